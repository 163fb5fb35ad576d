"""Words outside CMUdict, other languages and a user's lexicon. All speech here is synthetic."""

import random
import re
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import espeakng_loader
import pytest
from callers import ONE_FILE, PHRASE, say, takes, wav

import tdsv
from tdsv.commands.main import run
from tdsv.errors import InputError, TdsvError
from tdsv.lexicon import complete, english, espeak, normalise, readings
from tdsv.lexicon.ipa import to_arpabet
from tdsv.lexicon.languages import foreign_readings
from tdsv.lexicon.pronunciations import are_arpabet
from tdsv.lexicon.user import user_lexicon

PHONES = ["AH", "IH", "IY", "N", "NG", "W"]
SCRIPTS = "мир γεια բարեւ שלום سلام नमस्ते বাংলা தமிழ் ไทย မြန်မာ სალამი ሰላም さくら 北京 안녕"
DATA = Path(espeakng_loader.get_data_path())


def phones(word, language):
    return " ".join(complete({}, [word], language)[word][0])


@pytest.fixture
def plain_install(monkeypatch):
    espeak._voice.cache_clear()
    monkeypatch.setitem(sys.modules, "espeakng_loader", None)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Zürich", "Z UH R IH K"),
        ("Wi-Fi", "W AY F AY"),
        ("café", "K AH F EY"),
        ("voiceprint", "V OY S P R IH N T"),
        ("voiceprints", "V OY S P R IH N T S"),
        ("voiceprint's", "V OY S P R IH N T S"),
        ("passphrase's", "P AE S F R EY Z IH Z"),
        ("TDSV", "T IY D IY EH S V IY"),
    ],
)
def test_english_words_made_from_known_ones_need_no_extra(plain_install, text, expected):
    (word,) = normalise(text)
    assert phones(word, "en_GB") == expected


def test_a_missing_extra_names_both_remedies(plain_install):
    with pytest.raises(TdsvError, match=r"for: xylqua;.*--lexicon.*pip install.*\[languages\]"):
        phones("xylqua", "en")


@pytest.mark.parametrize(
    ("word", "language", "expected"),
    [
        ("was", "de-DE", "V AA S"),
        ("häuser", "de", "HH OY Z ER"),
        ("baby", "de", "B EY B IY"),
        ("3", "de", "D R AY"),
        ("bon", "fr", "B AO N"),
        ("niño", "es_MX", "N IY N Y OW"),
        ("нет", "ru", "N Y EY T"),
        ("すし", "ja", "S UW SH IY"),
        *[(word, "zh", "B EY JH IY NG") for word in ("北京", "beijing", "běijīng", "bei3jing1")],
        ("银行", "cmn", "Y IY N HH AA NG"),
        ("行", "cmn", "SH IY NG"),
        ("他", "cmn", "T AA"),
        ("熊猫", "cmn", "SH Y UH NG M AW"),
        ("xiong", "cmn", "SH Y UH NG"),
    ],
)
def test_other_languages(word, language, expected):
    assert phones(word, language) == expected


def test_guesses_of_english_agree_with_cmudict():
    words = ["water", "button", "judge", "thinking", "measure", "boy", "house", "church", "yellow", "bird", "this"]
    for word, guess in zip(words, espeak.guessed(words, "en"), strict=True):
        assert guess in english(word)


def test_every_language_maps_to_arpabet(monkeypatch):
    strange = []

    def watched(ipa):
        try:
            return to_arpabet(ipa)
        except TdsvError:
            strange.append((language, ipa))
            raise

    monkeypatch.setattr(espeak, "to_arpabet", watched)
    rng = random.Random(0)
    syllables = [start + end for start in [*"bcdfghjklmnpqrstvwxyz", "ch", "ng"] for end in ["ai", "ou", *"aeiouyéöü"]]
    files = [path for path in (DATA / "lang").rglob("*") if path.is_file()]
    languages = {re.search(r"^language\s+(\S+)", path.read_text("utf-8"), re.M)[1].lower() for path in files}
    lacking = set()
    for language in languages:
        words = [" ".join(rng.sample(syllables, 60)), "1234567 890", SCRIPTS.replace("北京", "")]
        try:
            guesses = espeak.guessed(words, language)
        except TdsvError:
            lacking.add(language)
            continue
        assert are_arpabet({phone for guess in guesses for phone in guess})
    assert strange == []
    assert len(languages - lacking) > 130


def test_a_word_does_not_depend_on_other_words_or_threads():
    words = ["baby", "北京", "haus", "team", "42", "привет"]
    alone = {word: espeak.guessed([word], "de")[0] for word in words}
    orders = [random.Random(seed).sample(words, len(words)) for seed in range(4)]
    with ThreadPoolExecutor(4) as pool:
        for order, guesses in zip(orders, pool.map(lambda order: espeak.guessed(order, "de"), orders), strict=True):
            assert dict(zip(order, guesses, strict=True)) == alone


@pytest.mark.parametrize(
    ("word", "language", "cause"),
    [
        ("hallo", "xx", "has no language 'xx'"),
        ("hallo", "../de", "is not a language"),
        ("hallo", 7, "is not a language"),
        ("東京", "ja", "cannot read them"),
        ("привет", "en", "cannot read them"),
        ("ab" * 900, "en", "64 letters at most"),
    ],
)
def test_what_cannot_be_read_is_refused(word, language, cause):
    with pytest.raises(TdsvError, match=cause):
        phones(word, language)


@pytest.mark.parametrize(
    ("text", "known", "ways"),
    [
        ("北京背景上海。", (), "北京 背景 上海"),
        ("中国 图书馆", (), "中国 图书馆"),
        ("我爱图书馆啊", ("图书馆",), "我爱 图书馆 啊"),
        ("房间１２３", (), "房间 123|房间 1 2 3|房间 1 23"),
        ("わたしのこえ", (), "わたし のこえ"),
        ("ภาษาไทย", (), "ภาษา ไทย"),
        ("L’eau [rire] à 3,5 €", (), "l'eau à 3,5 €|l'eau à 3 5 €"),
        ("0612", (), "0 6 1 2|0 6 12"),
    ],
)
def test_foreign_text_as_words(text, known, ways):
    assert foreign_readings(text, known) == [tuple(way.split()) for way in ways.split("|")]


def test_any_text_gives_words_or_a_clear_error():
    rng = random.Random(0)
    signs = [*"0123456789 /.,:-$€#°½=()'AIVXkmé北ーんเ", "Sept", "million", "٤"]
    for _ in range(300):
        text = "".join(rng.choices(signs, k=rng.randint(1, 12)))
        for words in readings(text) + foreign_readings(text):
            assert all(word.split() == [word] for word in words), text


def test_a_lexicon_in_arpabet_or_ipa(tmp_path):
    path = tmp_path / "names.txt"
    path.write_text("Nguyen W IH1 N\nnguyen(2) w ih n\nnguyen /ˈŋwiən/\nnguyen ŋ w iː ə n\n", "utf-8")
    expected = {"nguyen": (("W", "IH", "N"), ("NG", "W", "IY", "AH", "N"))}
    assert user_lexicon(path, PHONES) == user_lexicon({"Nguyen": ["W IH N", "ŋwiən"]}, PHONES) == expected
    assert user_lexicon({"妈": "m a1"}, ["m", "a1"]) == {"妈": (("m", "a1"),)}


@pytest.mark.parametrize(("line", "cause"), [("W AX N", "no phone AX"), ("wɪʒ", "no phone ZH"), ("wɪ*", "not an IPA")])
def test_a_bad_phone_names_its_line(tmp_path, line, cause):
    (tmp_path / "names.txt").write_text(f"in IH N\nwin {line}\n", "utf-8")
    with pytest.raises(InputError, match=f"names.txt:2: 'win': .*{cause}"):
        user_lexicon(tmp_path / "names.txt", PHONES)


@pytest.mark.parametrize("lexicon", [3, {"win": 3}, {3: "W IH N"}, {"win": ""}, {"win": ["W", "IH", "N"]}])
def test_a_bad_mapping_is_refused(lexicon):
    with pytest.raises(TdsvError, match="lexicon"):
        user_lexicon(lexicon, PHONES)


def test_verifying_needs_neither_espeak_nor_the_lexicon(tmp_path, request):
    (tmp_path / "names.txt").write_text("operator ˈɑpəɹeɪtɚ\nr2d2 V OY AH JH ER\n", "utf-8")
    files = [str(wav(tmp_path, take, f"{number}.wav")) for number, take in enumerate(takes())]
    store, text, call = tmp_path / "voices.db", "Operator Uaildfaier R2D2", say(1)
    options = ["--text", text, "--language", "de", "--lexicon", str(tmp_path / "names.txt")]
    assert not run(["enroll", str(store), "ann", *files, *options])
    (tmp_path / "names.txt").unlink()
    request.getfixturevalue("plain_install")
    voices = tdsv.Voices(store, policy=ONE_FILE)
    assert voices.verify("ann", call, rate=8000)
    assert voices.identify(call, text=text, language="de", rate=8000).speaker == "ann"


def test_one_text_with_two_pronunciations_is_identified_under_each(tmp_path):
    voices, other = tdsv.Voices(tmp_path / "voices.db", policy=ONE_FILE), "telephone umbrella crocodile"
    lexicon = {word: " ".join(english(said)[0]) for word, said in zip(PHRASE.split(), other.split(), strict=True)}
    voices.enrol("ann", takes(), PHRASE, rate=8000)
    voices.enrol("bo", takes(other), PHRASE, lexicon=lexicon, rate=8000)
    assert [voices.identify(say(1, text), rate=8000).speaker for text in (PHRASE, other)] == ["ann", "bo"]


def test_prompts_take_no_language(tmp_path):
    with pytest.raises(TdsvError, match="prompted digits"):
        tdsv.Voices(tmp_path / "voices.db").enrolment("ann", prompted=True, language="de")


def test_another_language_than_the_calibrations_needs_a_higher_score(tmp_path):
    voices = tdsv.Voices(tmp_path / "store", policy=ONE_FILE)
    for name, language in ("ann", "en-GB"), ("bo", "de"):
        voices.enrol(name, takes(), PHRASE, rate=8000, language=language)
    assert voices.adapt("bo", say(3), rate=8000).adapted
    english, german = (voices._claimant(name) for name in ("ann", "bo"))
    assert german.threshold() - 1 == pytest.approx(english.threshold()) == english.system.threshold(0.01)
    assert replace(german.system.calibration, language="de-AT").margin("de") == 0
