import pytest

from tdsv.errors import InputError, TdsvError
from tdsv.lexicon import complete, normalise, read_lexicon, write_lexicon


def lexicon_of(tmp_path, text):
    (tmp_path / "lexicon.txt").write_bytes(text.encode())
    return read_lexicon(tmp_path / "lexicon.txt")


@pytest.mark.parametrize(
    ("text", "known", "words"),
    [
        ("46-79", (), "forty six seventy nine"),
        ("4 6 7", (), "four six seven"),
        ("62_13–40", (), "sixty two thirteen forty"),
        ("PIN 4079, room 07.", (), "pin four zero seven nine room zero seven"),
        ("  “It’s\u00a0OPEN,”\tshe said…", (), "it's open she said"),
        ("<s> 'yes' [door slam] & no </s>", (), "yes and no"),
        ("Cafe\u0301 नमस्ते।", (), "café नमस्ते"),
        ("Porte-clés, 46!", ("porte-clés", "46"), "porte-clés 46"),
        ("46", ("4", "6"), "4 6"),
        ("ni3 hao3 [laugh]", ("ni3", "hao3", "[laugh]"), "ni3 hao3 [laugh]"),
        ("?!", (), ""),
    ],
)
def test_normalise(text, known, words):
    assert normalise(text, known) == normalise(words, known) == tuple(words.split())


def test_kaldi_and_cmudict_forms_give_one_lexicon(tmp_path):
    expected = {"zero": (("Z", "IH", "R", "OW"), ("Z", "IY", "R", "OW"))}
    for text in (
        "zero Z IH R OW\nzero Z IY R OW\nzero Z IH R OW",
        "\ufeff;;; comment\r\nZERO\tZ IH1 R OW0\r\n\r\nZERO(2)  Z IY1 R OW0 # rarer\r\n",
        "zero 1.0 Z IH R OW\nzero 0.25 Z IY R OW\n",
    ):
        assert lexicon_of(tmp_path, text) == expected
    write_lexicon(tmp_path / "again.txt", expected)
    assert read_lexicon(tmp_path / "again.txt") == expected


def test_a_word_without_phones_names_its_line(tmp_path):
    with pytest.raises(InputError, match=r"lexicon.txt:3: 'two' has no phones"):
        lexicon_of(tmp_path, "one W AH N\n\ntwo\n")


def test_cmudict_fills_gaps_and_never_overrides(tmp_path):
    lexicon = complete(lexicon_of(tmp_path, "<unk> SPN\n!SIL SIL\nthe DH IY1\n"), ["the", "a", "zywicki"])
    assert lexicon["the"] == (("DH", "IY"),)
    assert lexicon["a"] == (("AH",), ("EY",))
    assert lexicon["zywicki"]
    assert complete({"no": (("n", "ow"),)}, ["nine"])["nine"] == (("n", "ay", "n"),)


def test_one_error_lists_every_unknown_word():
    with pytest.raises(TdsvError, match="for: onword, thinkengine;"):
        complete({}, ["thinkengine", "nine", "onword"])


def test_another_phone_set_keeps_its_digits_and_takes_no_english(tmp_path):
    lexicon = lexicon_of(tmp_path, "妈 m a1\n麻 m a2\n")
    assert complete(lexicon, ["妈"]) == {"妈": (("m", "a1"),), "麻": (("m", "a2"),)}
    with pytest.raises(TdsvError, match=r"for: nine;.*not ARPAbet"):
        complete(lexicon, ["nine"])
