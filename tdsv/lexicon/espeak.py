"""Pronunciations from espeak-ng, in ARPAbet."""

import re
import subprocess
import sys
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

from tdsv.errors import TdsvError
from tdsv.extras import require
from tdsv.lexicon import espeak_process
from tdsv.lexicon.derived import unaccented
from tdsv.lexicon.ipa import to_arpabet
from tdsv.lexicon.languages import HAN
from tdsv.lexicon.pinyin import numbered_pinyin

_SECONDS, _SECONDS_A_WORD = 30, 0.1
_CHINESE = ("cmn", "yue", "hak")
# Where espeak-ng's output is not IPA. Phonemes are separated by spaces by now.
_REPAIRS = (
    (r"\(.*?\)", ""),  # a switch of language, for a loanword
    (r"(?<=[^ ˈˌ])ɜ(?!\S)", ""),  # the third tone
    (r"(?<=[^ ˈˌ])h", "ʰ"),
    (r"s\.", "ʂ"),
    ("i[.\u032a]", "ɨ"),  # Mandarin shi and si
    ("nɡ", "ŋ"),
)
_OWN_NAMES = str.maketrans("ASZNXKΦε?", "ɑʃʒŋχɬɸɛʔ", '"#+^`')
# Its Mandarin lacks jiong, qiong and xiong, and reads them and their tone numbers as English.
_IONG = re.compile("(dʒ_ɪ|k_ɪ|[kɡ]_ʃ)_+ə_ŋ_+(w_ˈɒ_n|t_ˈuː|θ_ɹ_ˈiː|f_ˈɔː)")
_IONG_STARTS = {"dʒ_ɪ": "tɕ", "k_ɪ": "tɕʰ", "k_ʃ": "ɕ", "ɡ_ʃ": "ɕ"}
_VOICED = str.maketrans("ptksɕʂ", "bdɡzʑʐ")
_UNASPIRATED = re.compile(r"(?<!\S)([ptk]|t[sɕʂ])(?!\S)")


def guessed(words: Sequence[str], language: str) -> list[tuple[str, ...]]:
    """The phones of each word; none for a word that espeak-ng cannot read in that language."""
    language = "en-us" if language == "en" else language  # the accent of CMUdict
    voice = _voice(language)
    texts = [numbered_pinyin(word) for word in words] if voice.startswith("cmn") else words
    lines = _run(texts, language)[1:]
    return [_phones(word, line, voice) for word, line in zip(words, lines, strict=True)]


@lru_cache
def _voice(language: str) -> str:
    return _run([], language)[0]


def _run(texts: Sequence[str], language: str) -> list[str]:
    require("languages")
    import espeakng_loader

    command = [sys.executable, "-I", "-S", espeak_process.__file__, espeakng_loader.get_library_path(), language]
    done = subprocess.run(
        command,
        input="".join(f"{text}\n" for text in texts),
        cwd=Path(espeakng_loader.get_data_path()).parent,  # it exits on a long data path
        capture_output=True,
        encoding="utf-8",
        errors="replace",
        timeout=_SECONDS + _SECONDS_A_WORD * len(texts),
    )
    if done.returncode == espeak_process.NO_SUCH_LANGUAGE or "Can't read dictionary" in done.stderr:
        raise TdsvError(f"espeak-ng has no language '{language}'; give a code such as de, pt-BR or cmn")
    if done.returncode:
        raise TdsvError(f"espeak-ng failed with status {done.returncode}; install espeakng-loader again")
    return done.stdout.split("\n")[:-1]


def _phones(word: str, phonemes: str, voice: str) -> tuple[str, ...]:
    if voice.startswith("cmn"):
        phonemes = _IONG.sub(lambda match: f"{_IONG_STARTS[match[1]]}_j_ʊ_ŋ", phonemes)
    if _misread(word, phonemes, voice):
        return ()
    ipa = phonemes.replace("_", " ").translate(_OWN_NAMES)
    for pattern, replacement in _REPAIRS:
        ipa = re.sub(pattern, replacement, ipa)
    if voice.startswith("cmn"):  # its stops differ by aspiration alone, and so, mostly, do English b and p
        ipa = _UNASPIRATED.sub(lambda stop: stop[0].translate(_VOICED), ipa)
    if voice.startswith("en"):
        ipa = re.sub("[ɾʔ]", "t", ipa)  # as CMUdict writes "water" and "button"
    try:
        return to_arpabet(ipa)
    except TdsvError:
        return ()


def _misread(word: str, phonemes: str, voice: str) -> bool:
    """espeak-ng names the letters that it cannot read: 東 in Japanese is "Chinese letter", in English."""
    if re.search(HAN, word):
        return not voice.startswith(_CHINESE) or bool(re.search(r"\(en\)(?!_t?ɕ)", phonemes))
    return voice.startswith("en") and not unaccented(word).isascii()
