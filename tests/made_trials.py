"""Keys and score files with known properties, for the tests of the metrics and the report."""

from pathlib import Path

import numpy as np
import pytest

from tdsv.files import write_lines

HEADER = ["model", "test", "label", "type", "speaker", "test_speaker", "gender", "phones", "unit", "condition"]
PEER_SCORES = Path(__file__).parents[2] / "shared" / "peer_scores"
needs_peer_scores = pytest.mark.skipif(not PEER_SCORES.is_dir(), reason="../shared/peer_scores is absent")
HOSTILE = ["<b>x</b>", "=1+1", "$\\frac{a$_%&#", "[a|b]*c*", "</script><img/src=x>", "张伟"]


def trial(model, test, kind, **tags):
    label = "target" if kind == "target" else "nontarget"
    known = {"model": model, "test": test, "label": label, "type": kind, "speaker": model, "unit": "phrase"}
    return dict.fromkeys(HEADER, "-") | known | tags


def full_key(speakers, takes=6):
    """Two models a speaker, with every type of trial, both genders and phones, conditions and whole calls."""
    rows = []
    for i, speaker in enumerate(speakers):
        for j, talker in enumerate(speakers):
            if i % 2 != j % 2:
                continue
            tags = {"speaker": speaker, "test_speaker": talker, "gender": "mf"[i % 2]}
            right, wrong = ("target", "wrong-phrase") if i == j else ("impostor", "impostor-wrong-phrase")
            for phrase in "ab":
                model = f"{speaker}-{phrase}"
                rows.append(trial(model, f"{talker}-{phrase}-call", right, unit="call", **tags))
                for take in range(takes):
                    phones = "same" if take % 3 == 0 else "different"
                    rows.append(trial(model, f"{talker}-{phrase}-{take}", right, phones=phones, **tags))
                    condition = ("replace-1", "drop-2")[take % 2] if i == j else "-"
                    rows.append(trial(model, f"{talker}-{phrase}-x{take}", wrong, condition=condition, **tags))
    return rows


def random_scores(rows, separation, seed=0):
    means = {"target": 1, "wrong-phrase": 0.4, "impostor": 0, "impostor-wrong-phrase": -0.5}
    noise = np.random.default_rng(seed).normal(size=len(rows))
    return (separation * np.array([means[row["type"]] for row in rows]) + noise).round(4)


def write_key(path, rows):
    write_lines(path, ["\t".join(HEADER), *("\t".join(row[name] for name in HEADER) for row in rows)])
    return path


def write_scores(path, rows, scores):
    write_lines(path, (f"{row['model']} {row['test']} {score}" for row, score in zip(rows, scores, strict=True)))
    return path
