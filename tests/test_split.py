"""steps/split_data.sh: what it writes is checked from the files alone, and given to stage 0."""

import random
from dataclasses import replace

import kaldiio
import lhotse
import numpy as np
import pytest
from corpus_helpers import RECIPE, Prepared, noise_file, write
from recipes import refusal, shell

from tdsv.corpus.archives import ArkWriter
from tdsv.corpus.datadir import read_data_dir, read_model2utt
from tdsv.corpus.roles import Plan
from tdsv.corpus.splitting import split_data
from tdsv.errors import InputError

PLAN = Plan(train_share=0.3, calibration_share=0.2, takes=2, impostors=100, prompted=False, seed=0)
PHRASES = ("Open, 4!", "close five")
SPEAKERS = [f"{gender}{number}" for gender in "fm" for number in range(5)]


def data_dir(directory, rows, audio=True):
    """`rows` hold a speaker, a call and a text. Paths are relative, and every other one is a command."""
    names = [f"{speaker}-{number:03}" for number, (speaker, _, _) in enumerate(rows)]
    for column, listing in enumerate(("utt2spk", "utt2call", "text")):
        write(directory / listing, *(f"{name} {row[column]}" for name, row in zip(names, rows, strict=True)))
    write(directory / "spk2gender", *{f"{speaker} {speaker[0]}" for speaker, _, _ in rows})
    with ArkWriter(directory / "feats.ark") as writer:
        for number, name in enumerate(names):
            writer.write(name, np.full((3, 2), number, np.float32))
    write(directory / "feats.scp", (directory / "feats.scp").read_text().replace(f"{directory}/", ""))
    if audio:
        paths = [noise_file(directory / f"{name}.wav", 0.1).name for name in names]
        values = [path if number % 7 else f"cat {path} |" for number, path in enumerate(paths)]
        write(directory / "wav.scp", *map(" ".join, zip(names, values, strict=True)))
    return directory


def check_protocol(out, prompted=False):
    parts = {path.parent.name: read_data_dir(path.parent) for path in out.glob("*/utt2spk")}
    speakers = {part: {each.speaker for each in own} for part, own in parts.items()}
    roles = [speakers.get("train", set()), speakers.get("calibration", set()), speakers["enroll"] | speakers["test"]]
    assert sum(map(len, roles)) == len(set.union(*roles))
    assert not {each.call for each in parts["enroll"]} & {each.call for each in parts["test"]}
    by_id, models = {each.id: each for own in parts.values() for each in own}, read_model2utt(out / "enroll/model2utt")
    trials = [line.split() for line in (out / "test/trials").read_text().splitlines()]
    for model, test, label in trials:
        owner, caller = by_id[models[model][0]], by_id[test]
        assert owner.speaker[0] == caller.speaker[0]
        assert (label == "target") == (owner.speaker == caller.speaker and (prompted or owner.text == caller.text))
    assert {model for model, _, label in trials if label == "target"} == models.keys()
    assert {len(takes) for takes in models.values()} == {2}
    return parts


def test_the_step_keeps_ids_and_features_and_stage_0_takes_its_output(tmp_path):
    rows = [(speaker, call, text) for speaker in SPEAKERS for call in ("call2", "call10") for text in PHRASES * 2]
    data = data_dir(tmp_path / "far/all", rows)
    shell(tmp_path, RECIPE / "steps/split_data.sh", "--takes", "2", "far/all", "out")
    parts = check_protocol(tmp_path / "out")
    assert {part: len(own) for part, own in parts.items()} == {"train": 32, "calibration": 16, "enroll": 16, "test": 16}
    assert {each.call for each in parts["enroll"]} == {"call2"}
    originals = {each.id: each for each in read_data_dir(data)}
    for part, own in parts.items():
        features = kaldiio.load_scp(str(tmp_path / "out" / part / "feats.scp"))
        assert [features[each.id][0, 0] for each in own] == [int(each.id[-3:]) for each in own]
        assert all(replace(each, source=None) == replace(originals[each.id], source=None) for each in own)
        assert all(np.array_equal(each.load(), originals[each.id].load()) for each in own)
    prepared = Prepared("kaldi", tmp_path / "out", tmp_path / "data")
    assert [len(prepared.rows(type=kind)) for kind in ("target", "wrong-phrase", "impostor")] == [16, 16, 16]
    assert not prepared.facts["notes"] and not (prepared.dir / "renamed.tsv").exists()
    assert "is in use" in refusal(tmp_path, RECIPE / "steps/split_data.sh", "far/all", "out")
    assert (tmp_path / "out/test/trials").exists()


@pytest.mark.parametrize("seed", range(12))
def test_uneven_corpora_with_shared_calls_never_leak(tmp_path, seed):
    rng, prompted = random.Random(seed), seed % 3 == 0
    texts = [f"prompt {number}" for number in range(99)] if prompted else PHRASES
    rows = [(rng.choice("fm") + str(rng.randrange(10)), f"c{rng.randrange(30)}", rng.choice(texts)) for _ in range(200)]
    data, plan = data_dir(tmp_path / "all", rows, audio=False), replace(PLAN, prompted=prompted, seed=seed)
    first = split_data(data, tmp_path / "out", plan)
    check_protocol(tmp_path / "out", prompted)
    assert first == split_data(data, tmp_path / "again", plan)
    assert first.train != split_data(data, tmp_path / "other", replace(plan, seed=seed + 1)).train


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ([(speaker, "one", "yes") for speaker in SPEAKERS * 4], "0 of 10 speakers have 2 takes"),
        ([(speaker, call, "yes") for speaker in SPEAKERS[:4] for call in "112"], "1 to calibrate"),
        ([(speaker, call, speaker) for speaker in SPEAKERS for call in "112"], "none is an impostor"),
        ([(speaker, call, "") for speaker in SPEAKERS for call in "112"], "has no transcripts"),
    ],
)
def test_too_little_gets_its_cause_and_no_output(tmp_path, rows, cause):
    with pytest.raises(InputError, match=cause):
        split_data(data_dir(tmp_path / "all", rows, audio=False), tmp_path / "out", PLAN)
    assert not (tmp_path / "out").exists()


def test_a_cut_set_is_split_by_its_recordings(tmp_path):
    cuts = []
    for name in (f"{speaker}-{call}" for speaker in SPEAKERS for call in "ab"):
        recording = lhotse.Recording.from_file(noise_file(tmp_path / f"{name}.wav", 0.75, 16000))
        said = [
            lhotse.SupervisionSegment(f"{name}{n}", name, n / 4, 0.25, text="yes", speaker=name[:2], gender=name[0])
            for n in range(3)
        ]
        cuts.append(lhotse.MonoCut(name, 0, 0.75, 0, said, recording=recording).resample(8000))
    lhotse.CutSet.from_cuts(cuts).to_file(tmp_path / "cuts.jsonl.gz")
    with pytest.raises(InputError, match="too few"):
        split_data(tmp_path / "cuts.jsonl.gz", tmp_path / "out", replace(PLAN, takes=4))
    assert not (tmp_path / "out").exists()
    split_data(tmp_path / "cuts.jsonl.gz", tmp_path / "out", PLAN)
    parts = check_protocol(tmp_path / "out")
    assert {each.id[3:] for each in parts["enroll"]} == {"a0", "a1"}
    assert {each.id[3:] for each in parts["test"]} == {"b0", "b1", "b2"}
    assert len(Prepared("kaldi", tmp_path / "out", tmp_path / "data").rows(type="target")) == 15
