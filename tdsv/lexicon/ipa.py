"""The nearest ARPAbet phones to the sounds of any language, written in IPA."""

import re
import unicodedata

from tdsv.errors import TdsvError

# Every letter of the IPA chart, then affricates and diphthongs, under the English sound nearest in place and manner.
_NEAREST = {
    "P": "p ʘ",
    "B": "b ɓ ʙ",
    "T": "t ʈ ǀ ǃ ǂ ǁ",
    "D": "d ɖ ɗ",
    "K": "k q",
    "G": "ɡ g ɢ ɠ ʛ ɣ",
    "CH": "c ʧ ʨ tʃ tɕ tʂ ʈʂ",
    "JH": "ɟ ʄ ʤ ʥ dʒ dʑ dʐ ɖʐ",
    "T S": "ʦ",
    "D Z": "ʣ",
    "F": "f ɸ",
    "V": "v β ʋ ⱱ",
    "TH": "θ",
    "DH": "ð",
    "S": "s",
    "Z": "z",
    "SH": "ʃ ʂ ɕ ɧ ɬ",
    "ZH": "ʒ ʐ ʑ ɮ",
    "HH": "h ɦ x χ ħ ʜ ç",
    "M": "m ɱ",
    "N": "n ɳ",
    "N Y": "ɲ",
    "NG": "ŋ ɴ",
    "L": "l ɫ ɭ ʟ ɺ",
    "L Y": "ʎ",
    "R": "r ɹ ɻ ɾ ɽ ʀ ʁ",
    "W": "w ʍ ɰ ɥ",
    "Y": "j ʝ",
    "": "ʔ ʕ ʡ ʢ",
    "IY": "i y",
    "IH": "ɪ ɨ ᵻ ʏ",
    "EY": "e eɪ ei ɛɪ ɛi",
    "EH": "ɛ",
    "AE": "æ",
    "AA": "a ɑ ɒ ɶ",
    "AH": "ə ʌ ɐ ɘ ɤ",
    "ER": "ɜ ɝ ɚ ɞ ø œ ər əɹ ɜɹ",
    "AO": "ɔ",
    "OW": "o oʊ ou əʊ",
    "UH": "ʊ ɵ ᵿ",
    "UW": "u ʉ ɯ",
    "AY": "aɪ ai ɑɪ ɑi",
    "AW": "aʊ au ɑʊ ɑu",
    "OY": "ɔɪ ɔi oɪ oi ɔʏ ɔø",
}
_PHONES = {sound: phones.split() for phones, sounds in _NEAREST.items() for sound in sounds.split()}
_SOUND = re.compile("|".join(sorted(_PHONES, key=len, reverse=True)) + r"|\S")
_VOWELS = "iyɪɨʏeɛæaɑɒəʌɐɘɤɜøœɔoʊɵuʉɯ"
_REWRITES = (
    ("c\u0327", "ç"),
    ("([mnl])\u0329", r"ə\1"),  # syllabic consonants
    ("[rɹɻ]\u0329", "ɚ"),
    (f"(?<=[{_VOWELS}])\u0303(?![ ː]*[mnŋ])", "n"),  # a nasal vowel
    (f"ʲ(?=[ ˈˌ]*[{_VOWELS}])(?![ ˈˌ]*[iɪ])", "j"),
    (f"(?<![{_VOWELS}])[iy](?=[aɑæeɛoɔu])", "j"),  # rising diphthongs
    (f"(?<![{_VOWELS}])u(?=[aɑæeɛoɔə])", "w"),
)
_MARKS = {"Lm", "Mn", "Sk", "Nd", "No"}  # stress, length, aspiration, tone and other details that English lacks


def to_arpabet(ipa: str) -> tuple[str, ...]:
    """A diphthong or affricate has no space inside it. Marks that English has no use for are dropped."""
    ipa = unicodedata.normalize("NFD", ipa)
    for pattern, replacement in _REWRITES:
        ipa = re.sub(pattern, replacement, ipa)
    ipa = "".join(sign for sign in ipa if unicodedata.category(sign) not in _MARKS and sign not in "/[].:'‿-")
    phones: list[str] = []
    for sound in _SOUND.findall(ipa):
        if sound not in _PHONES:
            raise TdsvError(f"'{sound}' is not an IPA letter")
        for phone in _PHONES[sound]:
            if phones[-1:] != [phone]:  # a long sound may be written twice
                phones.append(phone)
    return tuple(phones)
