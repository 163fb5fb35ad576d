import os
import subprocess
import sys
from pathlib import Path

import pytest
from made_trials import HEADER, trial, write_key

from tdsv.errors import InputError
from tdsv.evaluation.inputs import CorpusInfo
from tdsv.evaluation.key import read_key
from tdsv.evaluation.scores import read_scores, scores_for, unscorable_reasons

TRIALS = "a u target\na v nontarget\nb v target\n"
KEY_HEADER = "model\ttest\tlabel\ttype\n"


@pytest.fixture
def file(tmp_path):
    def write(name, text):
        (tmp_path / name).write_bytes(text.encode())
        return tmp_path / name

    return write


@pytest.mark.parametrize(
    "text",
    [
        TRIALS,
        "1 a u\n0 a v\n1 b v",
        "\ufeffa\tu\tTarget \r\n\r\n  a  v  NONTARGET\r\nb v target\r\n\r\n",
        '"Label"\tModel \ttest\tnote\t\n"target"\ta\tu\t\t\n\t\t\t\nnontarget\ta\tv\tx y\t\ntarget\tb\tv\t\t\n',
    ],
)
def test_every_form_of_a_trial_list_gives_the_same_key(file, text):
    key = read_key(file("trials", text))
    assert (key.models, key.tests, key.is_target.tolist()) == (list("aab"), list("uvv"), [True, False, True])
    assert key.right_phrase.all() and not key.speakers_known


def test_a_trial_list_may_come_from_a_pipe():
    source, sink = os.pipe()
    os.write(sink, TRIALS.encode())
    os.close(sink)
    with os.fdopen(source):
        assert len(read_key(Path(f"/dev/fd/{source}"))) == 3


def test_numeric_names_are_not_taken_for_labels(file):
    assert read_key(file("trials", "1 5 target\n0 5 nontarget\n")).models == ["1", "0"]


def test_a_key_gives_speakers_and_phrases(tmp_path):
    rows = [trial("m", kind, kind, speaker='"Ann" Lee') for kind in ("target", "wrong-phrase", "impostor")]
    key = read_key(write_key(tmp_path / "key.tsv", rows))
    assert key.speakers == ['"Ann" Lee'] * 3
    assert key.right_phrase.tolist() == [True, False, True]


def test_test_speakers_come_from_the_map_or_the_targets(file):
    key = read_key(file("trials", TRIALS + "a w nontarget\na x nontarget\n"), file("map", "a A\nb B\nw W\n"))
    assert (key.speakers, key.test_speakers) == (list("AABAA"), list("ABBW-"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "trials: holds no trials"),
        ("a u target\n\na v impostor\n", "trials:3: unknown label 'impostor'"),
        ("1 a u\n2 a v\n", "trials:2: unknown label '2'"),
        ("a u target\na v\nb v w target\n", "trials:2: expected 3 fields"),
        ("a u nontarget\na v nontarget\n", "trials:2: the list ends with no target"),
        ("a u target\n", "trials:1: the list ends with no nontarget"),
        (TRIALS + "a v target\n", "trials:4: the trial 'a v' repeats line 2"),
        (KEY_HEADER + "a\tu\ttarget\timpostor\na\tv\tnontarget\timpostor\n", "trials:2: label 'target' contradicts"),
        (KEY_HEADER + "a\tu\ttarget\n", "trials:2: expected 4 tab-separated fields, found 3"),
        (KEY_HEADER + "a\tu\ttarget\ttarget\n\tv\tnontarget\timpostor\n", "trials:3: the model is empty"),
        (",".join(HEADER), "trials:1: expected a tab-separated header"),
    ],
)
def test_faults_in_a_trial_list(file, text, message):
    with pytest.raises(InputError, match=message):
        read_key(file("trials", text))


@pytest.mark.parametrize(
    ("text", "message"), [("a A\n", "trials:3: unknown model 'b'"), ("a A\nb B\na B\n", "map:3: model 'a' already")]
)
def test_faults_in_a_speaker_map(file, text, message):
    with pytest.raises(InputError, match=message):
        read_key(file("trials", TRIALS), file("map", text))


def test_scores_follow_the_key_in_any_order(file):
    key, path = read_key(file("trials", TRIALS)), file("scores", "b v 3e0\r\na u\t-1.5\n\na v +2")
    assert scores_for(key, path).tolist() == [-1.5, 2, 3]
    assert read_scores(path) == {("a", "u"): -1.5, ("a", "v"): 2, ("b", "v"): 3}


def test_accents_match_however_they_are_encoded(file):
    key = read_key(file("trials", "e\u0301 u target\ne\u0301 v nontarget\n"), file("map", "\u00e9 A\n"))
    assert key.speakers == ["A", "A"]
    assert scores_for(key, file("scores", "\u00e9 u 1\n\u00e9 v 2\n")).tolist() == [1, 2]


def test_a_heading_may_be_typed_as_words(file):
    key = read_key(file("key.tsv", "Model\tTest\tLabel\tTest Speaker\na\tu\ttarget\tA\na\tv\tnontarget\tB\n"))
    assert key.test_speakers == ["A", "B"]


def test_a_subset_may_leave_scores_out(file):
    key, path = read_key(file("trials", TRIALS)), file("scores", "c u 9\nb u 8\na u 1\na v 2\nb v 3\n")
    assert scores_for(key, path, subset=True).tolist() == [1, 2, 3]


@pytest.mark.parametrize(
    ("last", "message"),
    [
        ("", "trials:3: the trial 'b v' has no score in .*scores"),
        ("b v", "scores:3: expected 3 fields"),
        ("b v NaN", "scores:3: the score is NaN"),
        ("b v -inf", "scores:3: the score is -inf"),
        ("b v 1,5\nb u 1", "scores:3: the score '1,5' is not a number"),
        ("c v 1", "scores:3: unknown model 'c'"),
        ("b w 1", "scores:3: unknown test utterance 'w'"),
        ("b u 1", "scores:3: the trial 'b u' is not in"),
        ("a u 1", "scores:3: the trial 'a u' repeats line 1"),
    ],
)
def test_faults_in_a_score_file(file, last, message):
    with pytest.raises(InputError, match=message):
        scores_for(read_key(file("trials", TRIALS)), file("scores", f"a u 1\na v 2\n{last}"))


@pytest.mark.parametrize("names", ["abuv", "1023"], ids=["words", "numbers"])
@pytest.mark.parametrize(
    "layout",
    [
        "{model} {test} {score}",
        "{score} {model} {test}",
        "{model} {test} {score} {label}",
        "{model} {test} {score} {flag}",
        "{model} {test} {flag} {score}",
        "{model} {test} {label} {score}",
        "{flag} {model} {test} {score}",
        "{score} {flag} {model} {test}",
    ],
)
def test_other_toolkits_score_files(file, layout, names):
    a, b, u, v = names
    trials = [(a, u, "target", 1, 1), (a, v, "nontarget", 0, -0.5), (b, v, "target", 1, 7)]
    rows = [dict(zip(("model", "test", "label", "flag", "score"), each, strict=True)) for each in trials]
    key = read_key(file("trials", "\n".join("{model} {test} {label}".format(**row) for row in rows)))
    path = file("scores", "\n".join(layout.format(**row) for row in reversed(rows)))
    assert scores_for(key, path).tolist() == [1, -0.5, 7]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a u 1.5 target\nb v 2.5 nontarget\na v 0.5 nontarget", "scores:2: the label .* contradicts .*trials:3"),
        ("a u 1.5 0.25\na v 2.5 0.5\nb v 0.5 0.75", "scores:1: unknown label '0.25'"),
    ],
)
def test_a_fourth_column_must_be_the_trials_label(file, text, message):
    with pytest.raises(InputError, match=message):
        scores_for(read_key(file("trials", TRIALS)), file("scores", text))


def test_reasons_must_match_the_floors(file):
    key, path = read_key(file("trials", TRIALS)), file("s.txt", "a u -1000000\na v 2\nb v -1e6\n")
    file("s.unscorable", "a u digital silence\n")
    assert unscorable_reasons(key, path, scores_for(key, path)) == {0: "digital silence", 2: "no reason given"}
    file("s.unscorable", "a u digital silence\na v clipped\n")
    with pytest.raises(InputError, match=r"s\.unscorable:2: listed as unscorable, but"):
        unscorable_reasons(key, path, scores_for(key, path))


@pytest.mark.parametrize(
    ("text", "message"),
    [('{\n"name": }', "json:2: not JSON"), ('{"name": "x", "protocol": "nist"}', "json: protocol:"), ("[]", "top")],
)
def test_faults_in_a_corpus_description(file, text, message):
    with pytest.raises(InputError, match=message):
        CorpusInfo.read(file("corpus.json", text).parent)


def test_reading_a_key_imports_no_heavy_library():
    code = "import sys, tdsv.evaluation.scores; sys.exit(bool({'matplotlib', 'scipy'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
