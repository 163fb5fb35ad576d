import pytest

from tdsv.errors import InputError, TdsvError
from tdsv.lexicon import complete, english, normalise, read_lexicon, readings, write_lexicon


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
        "zero 1 Z IH R OW\nzero 1 Z IY R OW\n",
        "zero 1 Z IH R OW\nzero 5e-05 Z IY R OW\n",
        "zero\t0.99\t0.16\t2.25\t1\tZ IH R OW\nzero\tZ IY R OW\n",
    ):
        assert lexicon_of(tmp_path, text) == expected
    write_lexicon(tmp_path / "again.txt", expected)
    assert read_lexicon(tmp_path / "again.txt") == expected


def test_a_digit_may_be_a_phone(tmp_path):
    for text in ("eux 2\nun 9 n\nla l a", "eux 1.0 2\nun 1.0 9 n\nla 1.0 l a"):
        assert lexicon_of(tmp_path, text) == {"eux": (("2",),), "un": (("9", "n"),), "la": (("l", "a"),)}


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


@pytest.mark.parametrize(
    "text",
    [
        "open (laughs) sesame",
        "open {breath} sesame",
        "open ((not clear)) sesame",
        "open（笑）sesame 【noise】",
        "[a (nested {mark}) here] open ＜s＞ sesame ⟨cough⟩",
        "open (0.5) sesame [00:12] (speaker 2)",
        "„open“ 「sesame」",
        "open) (sesame",
    ],
)
def test_marks_in_any_brackets_are_not_words(text):
    assert normalise(text) == ("open", "sesame")


def test_digits_in_brackets_are_not_lost():
    assert normalise("(555) 123") == normalise("[555] 123") == normalise("555 123")
    assert readings("open (room 46)")[:2] == [("open",), ("open", "room", "forty", "six")]
    assert readings("open (laughs)") == [("open",)]


@pytest.mark.parametrize(
    ("text", "ways"),
    [
        ("May 21st", "may twenty first|may the twenty first"),
        ("May 21", "may twenty one|may twenty first"),
        ("4th July", "fourth july|the fourth of july"),
        ("2nd, 12th, 30TH, 103rd", "second twelfth thirtieth one hundred third"),
        ("100", "one zero zero|one hundred|a hundred|one oh oh|one double oh"),
        ("47 11", "forty seven eleven|four seven one one|four seven double one|forty seven one one"),
        ("4711", "four seven one one|forty seven eleven|four thousand seven hundred and eleven"),
        ("1984", "one nine eight four|nineteen eighty four"),
        ("1905", "one nine zero five|nineteen oh five"),
        ("2005", "two zero zero five|two thousand five|two thousand and five|twenty oh five|two double oh five"),
        ("the 1990s", "the nineteen nineties"),
        ("1,000", "one thousand|a thousand|one zero zero zero"),
        ("1,500", "one thousand five hundred|fifteen hundred"),
        ("2000000", "two zero zero zero zero zero zero|two million"),
        ("3.14", "three point one four|three point fourteen|three fourteen"),
        ("0.5", "zero point five|point five|oh point five|naught point five"),
        ("12.34.56", "twelve thirty four fifty six|one two three four five six"),
        ("0 0 7", "zero zero seven|oh oh seven|double oh seven"),
        ("555 1", "five five five one|triple five one|double five five one"),
        ("$1", "one dollar|a dollar"),
        ("$5.50", "five dollars and fifty cents|five fifty|five dollars fifty"),
        ("£0.99", "ninety nine pence"),
        ("100%", "one hundred percent|a hundred percent"),
        ("10:30", "ten thirty|half past ten"),
        ("9:05", "nine oh five|five past nine"),
        ("12:45", "twelve forty five|quarter to one"),
        ("7:00", "seven o'clock|seven"),
        ("٤٦ ４th", "forty six fourth"),
        ("12 34 56 78 91 23", "twelve thirty four fifty six seventy eight ninety one twenty three"),
    ],
)
def test_readings_start_with_the_normal_one_and_can_all_be_pronounced(text, ways):
    expected, found = [tuple(way.split()) for way in ways.split("|")], readings(text)
    assert found[0] == normalise(text) == expected[0]
    assert set(expected) <= set(found)
    assert len(set(found)) == len(found) <= 32
    assert all(english(word) for words in found for word in words)


def test_many_numbers_keep_their_uniform_readings():
    found = readings("47 10 " * 20)
    assert len(found) == 32
    assert ("four", "seven", "one", "oh") * 20 in found
    assert readings("12" * 3000)[0] == ("one", "two") * 3000


def test_words_and_a_lexicons_own_digits_have_one_reading():
    assert readings("zero one one") == [("zero", "one", "one")]
    assert readings("1100", ("0", "1")) == [("1", "1", "0", "0")]


@pytest.mark.parametrize(
    ("text", "way"),
    [
        ("-5", "minus five"),
        ("2 1/2", "two and a half"),
        ("2¾", "two and three quarters"),
        ("5/21/1984", "may twenty first nineteen eighty four"),
        ("21.05.1984", "the twenty first of may nineteen eighty four"),
        ("1984-05-21", "may twenty first nineteen eighty four"),
        ("Sept. 21", "september twenty first"),
        ("#5", "number five"),
        ("$5m", "five million dollars"),
        ("£2.5 million", "two point five million pounds"),
        ("10k", "ten thousand"),
        ("5€", "five euros"),
        ("¥100", "a hundred yen"),
        ("20°C", "twenty degrees celsius"),
        ("2+2=4", "two plus two equals four"),
        ("Henry VIII", "henry the eighth"),
        ("Rocky IV", "rocky four"),
        ("10.0.0.1", "ten dot zero dot zero dot one"),
        ("1 000 000", "one million"),
        ("1-800-555-0199", "one eight hundred five five five oh one nine nine"),
        ("R2D2", "r two d two"),
        ("AB12 at UCSD", "a b twelve at u c s d"),
    ],
)
def test_signs_dates_and_initials_are_read_as_people_say_them(text, way):
    assert tuple(way.split()) in readings(text)
    assert readings(text)[0] == normalise(text)
