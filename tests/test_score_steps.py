"""The steps that normalise, calibrate and fuse anyone's scores, and score embeddings."""

import numpy as np
import pytest
from corpus_helpers import write as write_list
from recipes import ROOT, refusal, shell
from scipy.spatial.distance import cdist

from tdsv.corpus.archives import ArkWriter
from tdsv.corpus.trial_lists import read_trial_list
from tdsv.errors import FLOOR_SCORE
from tdsv.evaluation.metrics import cllr, eer, min_cllr
from tdsv.evaluation.scores import read_scores

STEPS = ROOT / "steps"


def write(directory, **files):
    for name, lines in files.items():
        (directory / name).write_text("".join(f"{line}\n" for line in lines))


@pytest.mark.parametrize(("options", "expected"), [("--z z --top 2", 4), ("--t t", 2), ("--z z --t t --top 2", 3)])
def test_normalisation_keeps_the_floor_and_its_reason(tmp_path, options, expected):
    write(tmp_path, s=["m a 6", f"m b {FLOOR_SCORE}"], z=["m c1 1", "m c2 3", "m c3 -9"], t=["c1 a 0", "c2 a 4"])
    (tmp_path / "s.unscorable").write_text("m b digital silence\n")
    shell(tmp_path, STEPS / "normalise_scores.sh", "s", "out", *options.split())
    assert read_scores(tmp_path / "out") == {("m", "a"): expected, ("m", "b"): FLOOR_SCORE}
    assert (tmp_path / "out.unscorable").read_text() == "m b digital silence\n"


def test_a_trial_without_cohort_scores_is_an_error(tmp_path):
    write(tmp_path, s=["other a 6"], z=["m c1 1", "m c2 3"])
    assert "fewer than two cohort scores for 'other'" in refusal(
        tmp_path, STEPS / "normalise_scores.sh", "s", "out", "--z", "z"
    )


def test_fusion_is_calibrated_and_beats_each_system(tmp_path, rng):
    is_target = np.arange(4000) % 4 == 0
    write(tmp_path, key=[f"d{n} t{n} {'target' if label else 'nontarget'}" for n, label in enumerate(is_target)])
    for side, (system, scale) in [(side, system) for side in "de" for system in (("a", 1), ("b", 40))]:
        scores = scale * (rng.standard_normal(4000) + 2 * is_target) + 7
        write(tmp_path, **{side + system: [f"{side}{n} t{n} {score}" for n, score in enumerate(scores)]})
    shell(tmp_path, STEPS / "calibrate_scores.sh", "key", "out", "--system", "da", "ea", "--system", "db", "eb")
    fused = np.array(list(read_scores(tmp_path / "out").values()))
    sides = fused[is_target], fused[~is_target]
    assert eer(*sides) < 0.1 < eer(scores[is_target], scores[~is_target])
    assert cllr(*sides) - min_cllr(*sides) < 0.02
    assert "same trials" in refusal(
        tmp_path, STEPS / "calibrate_scores.sh", "key", "out", "--system", "da", "ea", "--system", "db", "db"
    )


def test_embeddings_are_scored_by_cosine_with_s_norm(tmp_path, rng):
    vectors = {
        name: rng.standard_normal((count, 8)).astype(np.float32) for name, count in (("e", 2), ("t", 2), ("c", 30))
    }
    for name, rows in vectors.items():
        with ArkWriter(tmp_path / f"{name}.ark") as writer:
            for number, row in enumerate(rows):
                writer.write(f"{name}{number}", row)
    write(
        tmp_path,
        trials=["m t0 target", "m t1 nontarget"],
        model2utt=["m e0 e1"],
        wrong=["m t0 target", "m t9 nontarget"],
    )
    command = [
        STEPS / "score_embeddings.sh",
        "e.scp",
        "t.ark",
        "trials",
        "out",
        "--model2utt",
        "model2utt",
        "--cohort",
        "c.ark",
        "--top",
        "10",
    ]
    shell(tmp_path, *command)
    enrolled, tests, cohort = (rows - vectors["c"].mean(axis=0) for rows in vectors.values())
    model = (enrolled / np.linalg.norm(enrolled, axis=1, keepdims=True)).mean(axis=0, keepdims=True)
    raw, near = (
        1 - cdist(model, tests, "cosine")[0],
        [np.sort(1 - cdist(side, cohort, "cosine"))[:, -10:] for side in (model, tests)],
    )
    expected = np.mean([(raw - side.mean(axis=1)) / side.std(axis=1) for side in near], axis=0)
    np.testing.assert_allclose(list(read_scores(tmp_path / "out").values()), expected, atol=1e-4)
    labelled = (tmp_path / "out").read_text()
    for lines in (["m t0", "m t1"], ["1 m t0", "1 m t1"], ["test\tmodel\tlabel", "t0\tm\ttarget", "t1\tm\ttarget"]):
        assert [trial[1:3] for trial in read_trial_list(write_list(tmp_path / "trials", *lines))] == [
            ("m", "t0"),
            ("m", "t1"),
        ]
    write(tmp_path, trials=["m t0", "m t1"])
    shell(tmp_path, command[0], "scp:e.scp", "ark:cat t.ark |", *command[3:])
    assert (tmp_path / "out").read_text() == labelled
    command[3] = "wrong"
    assert "wrong:2: t.ark has no vector for 't9'" in refusal(tmp_path, *command)
