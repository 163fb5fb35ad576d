"""The steps on one plain data directory. All speech is the demo's, which is synthetic."""

import gzip
import json
import os
import shutil
import sys
from pathlib import Path

import kaldiio
import numpy as np
import pytest
import soundfile
from recipes import finished_demo
from test_docs import run_examples

from tdsv.commands import stage
from tdsv.corpus.lists import KeyedList
from tdsv.errors import FLOOR_SCORE, TdsvError
from tdsv.evaluation.scores import read_scores
from tdsv.files import write_lines
from tdsv.lexicon import read_lexicon

pytestmark = pytest.mark.xdist_group("demo")
DISPATCHER = """#!/usr/bin/env bash
# Kaldi's convention: [--option value]... JOB=1:N LOG COMMAND. Like queue.pl, it passes on no variable but PATH.
while [[ $1 == --* ]]; do shift 2; done
last=${1#JOB=1:} log=$2
shift 2
for job in $(seq "$last"); do
  env -i PATH="$PATH" "${@//JOB/$job}" >"${log//JOB/$job}" 2>&1 || { echo "job $job failed" >&2; exit 1; }
done
"""


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    return finished_demo(tmp_path_factory.getbasetemp())


@pytest.fixture
def step(demo, tmp_path, monkeypatch, capsys):
    """Run a step in this process, from a directory that is not the recipe's; returns what it printed."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TDSV_RECIPE", str(demo.directory))
    for name in ("data", "exp"):
        Path(name).symlink_to(demo.directory / name / "demo")

    def run(line, *more):
        name, *words = line.split()
        monkeypatch.setattr(sys, "argv", ["stage", name, "--nj", "1", *more, *words])
        stage.main()
        return capsys.readouterr().out

    return run


def plain_copy(source, name, lists=("wav.scp", "utt2spk", "text")):
    Path(name).mkdir()
    for each in lists:
        shutil.copy(Path(source) / each, name)
    return Path(name)


def outside_copy(part, name, change=lambda matrix: matrix):
    """A directory with no audio, whose features another program wrote."""
    directory = plain_copy(f"data/{part}", name, ("utt2spk", "text"))
    features = kaldiio.load_scp(f"exp/features/lpcc/{part}/feats.scp")
    changed = {key: change(features[key][:, :12]) for key in features}
    kaldiio.save_ark(f"{name}/raw.ark", changed, f"{name}/feats.scp")
    return directory


def ctm(path):
    rows = [line.split() for line in Path(path).read_text().splitlines()]
    return [(key, float(start), float(start) + float(length), unit) for key, _, start, length, unit in rows]


def test_the_short_recipe_ends_with_the_scores_of_run_sh(demo):
    run_examples("docs/steps.md", demo.directory, "## A short recipe")
    for system in ("hmm-cms", "nn-ml-channel"):
        alone = read_scores(demo.directory / f"exp/steps/{system}/scores/scores.txt")
        assert alone == pytest.approx(read_scores(demo.directory / f"exp/demo/scores/{system}.txt"), abs=1e-4)


def test_several_systems_go_through_together_and_only_adaptation_needs_labels(step):
    printed = step("train_system --model exp/si/lpcc --systems hmm-rst-adapt,nn-blind data/train systems")
    assert "nn-blind cannot use exp/si/lpcc" in printed
    step("enroll --model systems data/enroll enrolled")
    assert "hmm-rst-adapt is supervised" in step("score --model enrolled data/test scores")
    assert read_scores(Path("scores/nn-blind/scores.txt")) == pytest.approx(
        read_scores(Path("exp/scores/nn-blind.txt")), abs=1e-4
    )
    write_lines(Path("pairs"), (" ".join(pair) for pair in read_scores(Path("exp/scores/nn-blind.txt"))))
    with pytest.raises(TdsvError, match="adapts needs `target`"):
        step("score --model enrolled --trials pairs data/test scores")
    step("score --model enrolled --systems nn-blind --trials pairs data/test scores")
    assert [path.parent.name for path in Path("scores").glob("*/scores.txt")] == []
    assert len(read_scores(Path("scores/scores.txt"))) == 96


def test_features_are_a_kaldi_directory_under_the_users_ids(step):
    recordings = list(KeyedList(Path("data/enroll/wav.scp")).values())
    Path("mine").mkdir()
    shutil.copy(recordings[0], "mine/call.wav")
    soundfile.write("mine/quiet.wav", np.zeros(8000), 8000)
    write_lines(Path("mine/wav.scp"), ["quiet mine/quiet.wav", "call mine/call.wav"])
    write_lines(Path("mine/segments"), ["b_2 call 0.5 1.5", "B_1 call 0 1", "c_1 quiet 0 1"])
    write_lines(Path("mine/utt2spk"), ["b_2 b", "B_1 B", "c_1 c"])
    before = {path: path.stat().st_mtime_ns for path in Path("mine").iterdir()}
    assert "1 could not be used" in step("make_features --front-end powers mine out")
    assert {path: path.stat().st_mtime_ns for path in Path("mine").iterdir()} == before
    for name in ("feats.scp", "utt2spk", "segments", "utt2num_frames"):
        assert list(KeyedList(Path("out") / name)) == ["B_1", "b_2"]
    assert Path("out/spk2utt").read_text() == "B B_1\nb b_2\n"
    assert Path("out/wav.scp").read_text() == f"call {Path('mine/call.wav').resolve()}\n"
    assert Path("out/frame_shift").read_text() == "0.02\n"
    assert kaldiio.load_scp("out/feats.scp")["b_2"].shape[0] == int(KeyedList(Path("out/utt2num_frames"))["b_2"]) == 50
    assert "up to date" in step("make_features --front-end powers mine out")

    dated = Path("mine/call.wav").stat()
    old = kaldiio.load_scp("out/feats.scp")["b_2"].copy()
    soundfile.write("mine/call.wav", soundfile.read("mine/call.wav")[0][::-1], 8000)
    os.utime("mine/call.wav", ns=(dated.st_atime_ns, dated.st_mtime_ns))
    assert Path("mine/call.wav").stat().st_size == dated.st_size
    step("make_features --front-end powers mine out")
    assert not np.allclose(kaldiio.load_scp("out/feats.scp")["b_2"], old)


def test_times_are_those_of_the_whole_utterance_after_a_search(step):
    name, path = next(iter(KeyedList(Path("data/enroll/wav.scp")).items()))
    text, speech = KeyedList(Path("data/enroll/text"))[name], soundfile.read(path)[0]
    beep = 0.3 * np.sin(np.arange(16000) * 2 * np.pi * 1000 / 8000)
    soundfile.write("late.wav", np.concatenate([beep, speech]), 8000)
    write_lines(Path("mine/wav.scp"), [f"early {path}", "late late.wav"])
    write_lines(Path("mine/utt2spk"), ["early s", "late s"])
    write_lines(Path("mine/text"), [f"early {text}", f"late {text}"])
    step("align --model exp/si/robust mine ali")
    early, late = ([row for row in ctm("ali/words.ctm") if row[0] == key] for key in ("early", "late"))
    assert [row[3] for row in late] == text.split()
    assert [row[1] - 2 for row in late] == pytest.approx([row[1] for row in early], abs=0.1)
    lexicon, phones = read_lexicon(Path("data/lexicon.txt")), ctm("ali/phones.ctm")
    for key, start, end, word in late:
        assert tuple(row[3] for row in phones if row[0] == key and start <= row[1] < end - 0.005) in lexicon[word]
    cut = json.loads(gzip.decompress(Path("ali/cuts.jsonl.gz").read_bytes()).splitlines()[1])
    assert [word for word, *_ in cut["supervisions"][0]["alignment"]["word"]] == text.split()
    assert len(kaldiio.load_mat(cut["features"]["storage_path"])) == cut["features"]["num_frames"]


def test_compensation_gives_the_features_of_stage_4(step):
    step("compensate --method ml-channel --model exp/si/olano --train data/train data/enroll out")
    staged = Path("exp/compensated/powers.ml-channel.olano/enroll").resolve()
    for name in ("feats.scp", "channel.scp"):
        alone, expected = kaldiio.load_scp(f"out/{name}"), kaldiio.load_scp(str(staged / name))
        assert list(alone) == list(expected)
        assert all(np.array_equal(alone[key], expected[key]) for key in expected)
    assert "computing those from the audio" in step("align --model exp/si/olano out ali")


def test_outside_features_serve_every_step_with_no_audio_and_others_are_refused(step):
    for part in ("train", "enroll", "test"):
        outside_copy(part, part)
    shutil.copy("data/enroll/model2utt", "enroll")
    assert "made outside tdsv" in step("train_si train si")
    step("compensate --method cms --model si enroll cms")
    step("train_system --systems hmm-cms --model si train system")
    step("enroll --model system enroll enrolled")
    Path("test/text").unlink()
    step("score --model enrolled --trials data/test/trials test scores")
    scores = np.array(list(read_scores(Path("scores/scores.txt")).values()))
    is_target = np.array([line.endswith(" target") for line in Path("data/test/trials").read_text().splitlines()])
    assert scores.min() > FLOOR_SCORE
    assert np.mean(scores[is_target, None] > scores[~is_target]) > 0.9

    outside_copy("enroll", "narrow", lambda matrix: matrix[:, :10])
    outside_copy("enroll", "scaled", lambda matrix: matrix * 10)
    listing = outside_copy("enroll", "partial") / "feats.scp"
    write_lines(listing, listing.read_text().splitlines()[1:])
    for data, cause in (
        ("narrow", "10 dimensions, and the model was trained on 12"),
        ("scaled", "another kind of features"),
        ("partial", "no features for 1 of"),
        ("data/enroll", "has no feats.scp"),
    ):
        with pytest.raises(TdsvError, match=cause):
            step(f"align --model si {data} ali")
        assert not Path("ali").exists()


def test_another_front_ends_features_of_the_right_size_are_never_used(step):
    Path("other.yaml").write_text("front_ends: {other: {type: lpc-cepstra, order: 8}}")
    step("make_features --config other.yaml --front-end other data/enroll other")
    assert "do not fit" in step("align --model exp/si/lpcc other ali")
    assert Path("ali/words.ctm").read_text() == Path("exp/alignments/lpcc/enroll/words.ctm").read_text()
    plain_copy("other", "no_audio", ("feats.scp", "utt2spk", "text"))
    with pytest.raises(TdsvError, match=r"do not fit where lpcc features are needed, and there is no wav\.scp"):
        step("align --model exp/si/lpcc no_audio ali")

    shutil.copy("exp/features/lpcc/enroll/feats.scp", "no_audio")
    assert "which holds lpcc features" in step("align --model exp/si/lpcc no_audio ali")
    kaldiio.save_ark("no_audio/raw.ark", dict(kaldiio.load_scp("no_audio/feats.scp")), "no_audio/feats.scp")
    with pytest.raises(TdsvError, match="holds outside"):
        step("align --model exp/si/lpcc no_audio ali")
    assert "which holds lpcc features" in step("align --model exp/si/lpcc --feats-are lpcc no_audio ali")


def test_new_features_behind_a_ranged_ark_are_noticed(step):
    scp = outside_copy("enroll", "ranged") / "feats.scp"
    ranges = [f"{line}[3:120]" for line in scp.read_text().splitlines()]
    Path("outside.yaml").write_text("front_ends: {outside: {type: kaldi, scp: feats.scp}}")
    made = []
    for _ in range(2):
        doubled = {key: 2 * matrix for key, matrix in kaldiio.load_ark("ranged/raw.ark")}
        kaldiio.save_ark("ranged/raw.ark", doubled)
        write_lines(scp, ranges)
        step("make_features --config outside.yaml --front-end outside ranged out")
        made.append(next(iter(kaldiio.load_scp("out/feats.scp").values())).copy())
    np.testing.assert_array_equal(made[1], 2 * made[0])


def test_a_cut_set_is_data_and_models_are_speakers_without_model2utt(step):
    step("make_features data/enroll features")
    step("enroll --model exp/systems/hmm-cms features/cuts.jsonl.gz enrolled")
    assert list(KeyedList(Path("enrolled/voiceprints.scp"))) == list(KeyedList(Path("data/enroll/spk2utt")))


def test_a_dispatcher_gives_the_same_features_and_its_failure_leaves_none(step):
    Path("run.pl").write_text(DISPATCHER)
    Path("broken.pl").write_text("#!/bin/sh\necho qsub: no such queue >&2; exit 1")
    for name in ("run.pl", "broken.pl"):
        Path(name).chmod(0o755)
    step("make_features data/enroll out", "--cmd", "./run.pl --mem 2G")
    ark = "features/lpcc/{}/feats.1.ark"
    assert Path("out/stages", ark.format("data")).read_bytes() == Path("exp", ark.format("enroll")).read_bytes()
    with pytest.raises(TdsvError, match=r"broken\.pl ended with status 1.*no such queue$"):
        step("make_features --cmd ./broken.pl --front-end powers data/enroll out")
    assert {path.name for path in Path("out").glob("[!.]*")} == {"log", "q", "stages"}


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("align --model exp/si/lpcc no_text out", "text: cannot be read"),
        ("make_features no_audio out", r"wav\.scp: cannot be read"),
        ("make_features no_speakers out", "utt2spk: cannot be read"),
        ("align --model exp/si/lpcc absent out", "no such data directory"),
        ("align --model data data/enroll out", r"holds no final\.tdsv"),
        ("align data/enroll out", "--model"),
        ("make_features no_text no_text/out", "only read"),
        ("make_features data/enroll no_text", "did not make"),
        ("make_features --front-end plp data/enroll out", "no front end is called 'plp'"),
        ("make_features --cmd absent.pl data/enroll out", "a dispatcher on the PATH"),
        ("compensate --method ml-channel --model exp/si/lpcc data/enroll out", "needs filter powers"),
        ("score --model exp/systems/hmm-cms data/test out", "holds no voiceprints"),
    ],
)
def test_a_mistake_is_named_before_anything_is_written(step, line, cause):
    plain_copy("data/enroll", "no_text", ("wav.scp", "utt2spk"))
    plain_copy("data/enroll", "no_audio", ("text", "utt2spk"))
    plain_copy("data/enroll", "no_speakers", ("text", "wav.scp"))
    before = set(Path().rglob("*"))
    with pytest.raises(TdsvError, match=cause):
        step(line)
    assert set(Path().rglob("*")) == before
