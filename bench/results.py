"""Measure our own systems, and write the tables and the DET plot of docs/results.md."""

from functools import partial
from pathlib import Path
from typing import Any

import yaml
from experiments import experiment
from pages import publish
from timing import ROOT

from tdsv.commands.shell import Parser, run
from tdsv.evaluation.bootstrap import SpeakerBootstrap, interval
from tdsv.evaluation.key import read_key
from tdsv.evaluation.metrics import eer, mean_group_eer
from tdsv.evaluation.report import SystemScores, save_det
from tdsv.evaluation.scores import scores_for
from tdsv.files import write_lines

table = partial(publish, "docs/results.md")
BEST = ["gmm-ubm", "default"]
PEERS = {"kaldi-gmm-ubm-snorm": "Kaldi GMM-UBM, S-norm", "resemblyzer-snorm": "Resemblyzer, S-norm"}


def pair(result: Any) -> str:
    return f"{result['eer']:.2f} / {result['mean_speaker_eer']:.2f}"


def against_peers(peer_scores: Path) -> None:
    lines = (ROOT / "data/wuw/key.tsv").read_text().splitlines()
    right = ROOT / "exp/wuw/right_phrase.tsv"
    write_lines(right, (line for line in lines if "wrong-phrase" not in line))
    key = read_key(right)
    systems = [
        SystemScores(f"tdsv {name}", ROOT / f"exp/wuw/scores/{name}.txt", subset=True) for name in ("default", "neural")
    ]
    systems += [
        SystemScores(title, path) for name, title in PEERS.items() if (path := peer_scores / f"{name}.txt").exists()
    ]
    bootstrap, rows, ours = SpeakerBootstrap(key.speakers, key.test_speakers), [], None
    for system in systems:
        scores = scores_for(key, system.path, subset=True)
        values = eer(scores[key.is_target], scores[~key.is_target]), mean_group_eer(scores, key.is_target, key.speakers)
        draws = bootstrap.eer(scores, key.is_target), bootstrap.mean_speaker_eer(scores, key.is_target)
        ours = ours or draws
        cells = [f"{100 * value:.2f} ({span(each)})" for value, each in zip(values, draws, strict=True)]
        rows.append(
            [system.name, *cells, *("" if ours is draws else span(a - b) for a, b in zip(draws, ours, strict=True))]
        )
    header = ["System", "Pooled EER %", "Per-speaker EER %", "Pooled, less default", "Per-speaker, less default"]
    table("peers", header, rows)
    publish("README.md", "peers", header[:3], [row[:3] for row in rows])
    systems += [
        SystemScores(name, ROOT / f"exp/wuw/scores/{name}.txt", subset=True) for name in ("hmm-cms", "nn-ml-channel")
    ]
    save_det(key, systems, ROOT / "docs/det.png")


def against_baseline(corpora: Path) -> None:
    """`neural` runs on the real calls and in noise, since Whisper makes it slow to train."""
    experiment(corpora, "an4", [], stop=0)
    runs = {
        "wuw": experiment(corpora, "wuw", [*BEST, "neural", "hmm-cms", "nn-ml-channel"]),
        "wuw-unseen": experiment(corpora, "wuw-unseen", [*BEST, "neural"]),
        "wuw, trained on AN4 alone": experiment(corpora, "wuw", BEST, "wuw-an4", {"training": {"data": "data/an4"}}),
        "dspspeech": experiment(corpora, "dspspeech", BEST),
        "cnorm-sim-noisy": experiment(corpora, "cnorm-sim-noisy", [*BEST, "neural"]),
        "fsdd": experiment(corpora, "fsdd", BEST),
    }
    rows = []
    for name, results in runs.items():
        rates = [pair(results[system]) if system in results else "" for system in (*BEST, "neural")]
        rows.append([name, *rates, f"{results['default']['cllr']:.3f} / {results['default']['min_cllr']:.3f}"])
    table("corpora", ["Corpus", *BEST, "neural", "default's Cllr / minimum"], rows)


def span(draws: Any) -> str:
    low, high = interval(draws)
    return f"{100 * low:.1f} to {100 * high:.1f}"


def main() -> None:
    parser = Parser(prog="bench/run.sh results", description=__doc__)
    parser.add_argument(
        "corpora", metavar="CORPORA", type=Path, help="holds the corpora; the peers' scores are in ../peer_scores"
    )
    parser.add_argument("--quick", action="store_true", help="only our own systems against the peers and the baseline")
    arguments = parser.parse_args()
    corpora = arguments.corpora.resolve()
    against_baseline(corpora)
    against_peers(corpora.parent / "peer_scores")
    if arguments.quick:
        return
    ablation = yaml.safe_load((ROOT / "bench/ablation.yaml").read_text())
    parts = list(ablation["systems"])
    main_runs = {
        corpus: experiment(corpora, corpus, BEST + parts, config=ablation)
        for corpus in ("wuw", "cnorm-sim", "cnorm-sim-noisy", "dspspeech")
    }
    table(
        "ablation",
        ["System", *main_runs],
        [[name, *(pair(r[name]) for r in main_runs.values())] for name in ["default", *parts]],
    )

    edits = experiment(corpora, "wuw-edits", ["default"])["default"]
    wrong = {
        "another phrase": main_runs["wuw"]["default"]["splits"]["type=wrong-phrase"],
        "any one edit": edits,
    }
    wrong |= {
        name.removeprefix("condition="): result
        for name, result in edits["splits"].items()
        if name.startswith("condition=")
    }
    table("words", list(wrong), [[f"{result['eer']:.2f}" for result in wrong.values()]])


if __name__ == "__main__":
    run(main)
