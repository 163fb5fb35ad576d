"""Set the two papers' systems beside the published figures, and isolate each cause; the tables go in docs/papers.md."""

from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import huang_oracles
import li_oracles
from experiments import experiment, opened
from pages import publish

from tdsv.commands.shell import Parser, run
from tdsv.evaluation.report.papers import PUBLISHED

table = partial(publish, "docs/papers.md")
HMM = ["hmm-none", "hmm-cms", "hmm-rst", "hmm-rst-static"]
NN = ["nn-none", "nn-blind", "nn-bussgang", "nn-ml-channel", "nn-ml-noise", "nn-ml-both", "nn-ml-offset"]
ADAPTED, LOOSE = [f"{name}-adapt" for name in HMM], [f"{name}-loose" for name in NN]
RST_AFTER_CMS = {"systems": {"hmm-rst-cms": {"like": "hmm-rst", "parts": {"main": {"compensation": "cms"}}}}}
EVERY_FRAME = {"noise_margin_db": -200, "acoustic_scale": 1}


def published(system: str, protocol: str) -> str:
    for paper in PUBLISHED.values():
        if system in paper.rows and protocol in paper.eers:
            return paper.eers[protocol][list(paper.rows).index(system)]
    return "–"


def with_interval(result: Any, measure: str, digits: int) -> str:
    low, high = result[f"{measure}_interval"]
    return f"{result[measure]:.{digits}f} ({low:.1f} to {high:.1f})"


def variants(kind: str, like: str, methods: dict[str, dict[str, Any]]) -> dict[str, Any]:
    """The config of a system for each compensation or verifier in `methods`, under the same name."""
    systems = {name: {"like": like, "parts": {"main": {kind: name}}} for name in methods}
    return {f"{kind}s": methods, "systems": systems}


def li(corpora: Path) -> None:
    matched, calls, harsh = (experiment(corpora, name, HMM + ADAPTED) for name in ("li-matched", "wuw", "dspspeech"))
    rows = [
        [
            name,
            published(name, "li"),
            with_interval(matched[name], "mean_speaker_eer", 2),
            *(f"{results[name]['mean_speaker_eer']:.2f}" for results in (calls, harsh)),
        ]
        for name in HMM + ADAPTED
    ]
    table("li", ["System", "Published", "li-matched", "Real calls", "Harsh phones"], rows)

    columns = {"li-matched": "li-matched", "Real calls": "wuw", "Harsh phones": "dspspeech"}
    for name in columns.values():
        experiment(corpora, name, ["hmm-cms", "hmm-rst", "hmm-rst-cms"], config=RST_AFTER_CMS, stop=5)
    side_by_side(
        "transform", {title: li_oracles.transform(opened(name, RST_AFTER_CMS)) for title, name in columns.items()}
    )
    del columns["Real calls"]  # a model has too few tests there
    side_by_side("adaptation", {title: li_oracles.adaptation(opened(name)) for title, name in columns.items()})


def side_by_side(name: str, columns: dict[str, dict[str, float]]) -> None:
    rows = [[row, *(f"{rates[row]:.2f}" for rates in columns.values())] for row in next(iter(columns.values()))]
    table(name, ["", *columns], rows)


def rst(corpora: Path) -> None:
    conditions: dict[str, dict[str, Any]] = {
        "Same phone, 3 words": {"test_phones": "same"},
        "Same phone, 3 words, 10 dB noise": {"test_phones": "same", "snr_db": 10},
        "Other phones, 2 words": {"words": 2},
        "Other phones, 6 words": {"words": 6},
        "Other phones, 3 words, 10 dB noise": {"snr_db": 10},
    }
    rows = []
    for number, (title, options) in enumerate(conditions.items()):
        results = experiment(corpora, "dspspeech", HMM, f"rst-{number}", {"corpora": {"dspspeech": options}})
        rows.append([title, *(f"{results[name]['mean_speaker_eer']:.2f}" for name in HMM)])
    table("rst", ["Tests", *HMM], rows)


def huang(corpora: Path) -> None:
    matched, calls = (experiment(corpora, name, NN + LOOSE) for name in ("cnorm-matched", "wuw"))
    noisy = experiment(corpora, "demo-rv1-matched", NN)
    rows = [
        [
            name,
            f"{published(name, 'cnorm')} / {published(loose, 'cnorm')}",
            *(with_interval(matched[each], "eer", 1) for each in (name, loose)),
            published(name, "demo-rv1"),
            with_interval(noisy[name], "eer", 1),
            f"{calls[name]['eer']:.1f} / {calls[loose]['eer']:.1f}",
        ]
        for name, loose in zip(NN, LOOSE, strict=True)
    ]
    header = ["System", "CNORM, published", "cnorm-matched", "The same, loose"]
    table("huang", [*header, "DEMO_RV1, published", "demo-rv1-matched", "Real calls"], rows)


def gate(corpora: Path) -> None:
    ranges, bases = (25, 20, 15, 10), ("nn-none", "nn-ml-noise")
    config: dict[str, Any] = {"verifiers": {}, "systems": {}}
    for base, db in product(bases, ranges):
        config["verifiers"][f"within-{db}"] = {"type": "nearest-neighbour", "within_db": db}
        config["systems"][f"{base}-{db}"] = {"like": base, "parts": {"main": {"verifier": f"within-{db}"}}}
    results = experiment(corpora, "demo-rv1-matched", list(config["systems"]), config=config)
    rows = [[base, *(f"{results[f'{base}-{db}']['eer']:.1f}" for db in ranges)] for base in bases]
    table("gate", ["System", *(f"{db} dB" for db in ranges)], rows)


def stress(corpora: Path) -> None:
    runs = {name: experiment(corpora, name, NN) for name in ("cnorm-sim", "cnorm-sim-noisy")}
    table("stress", ["Corpus", *NN], [[name, *(f"{runs[name][each]['eer']:.1f}" for each in NN)] for name in runs])


def line_noise(corpora: Path) -> None:
    methods: dict[str, dict[str, Any]] = {}
    for passes in (1, 4, 12):
        methods[f"speech-{passes}"] = {"type": "ml", "passes": passes}
        methods[f"every-{passes}"] = {"type": "ml", "passes": passes, **EVERY_FRAME}
    rows = []
    for snr_db, scale in ((30, 0.5), (25, 1.0)):
        line = {"line_snr_db": snr_db, "level_spread_db": 6, "margin_seconds": 0.25, "phone_scale": scale}
        config = variants("compensation", "nn-none", methods) | {"corpora": {"cnorm-matched": line}}
        results = experiment(corpora, "cnorm-matched", ["nn-blind", *methods], f"line-{snr_db}", config)
        cells = [
            " / ".join(f"{results[f'{frames}-{passes}']['eer']:.1f}" for passes in (1, 4, 12))
            for frames in ("speech", "every")
        ]
        rows.append([f"{snr_db} dB, phones at {scale:g}", f"{results['nn-blind']['eer']:.1f}", *cells])
    table("line", ["Line", "nn-blind", "nn-ml-channel", "The same, with every frame trusted"], rows)


def held_out(corpora: Path) -> None:
    passes = {f"nn-ml-channel-{count}": {"type": "ml", "passes": count} for count in (1, 12)}
    conditions: dict[str, tuple[dict[str, Any], list[str]]] = {
        "CNORM": ({}, ["nn-none", "nn-blind", "nn-bussgang", "nn-ml-channel"]),
        "CNORM, with line noise at 25 dB": (
            {"line_snr_db": 25, "level_spread_db": 6},
            ["nn-blind", "nn-ml-channel-1", "nn-ml-channel", "nn-ml-channel-12"],
        ),
        "DEMO_RV1": ({"protocol": "demo-rv1", "phone_scale": 0.1, "snr_db": 15}, ["nn-none", "nn-ml-noise"]),
        "Li, two words at 20 dB": (
            {"protocol": "li", "phone_scale": 0.4, "words": 2, "snr_db": 20},
            ["hmm-cms", "hmm-cms-adapt", "hmm-rst", "hmm-rst-static"],
        ),
    }
    experiment(corpora, "an4", [], stop=0)
    rows = []
    for number, (title, (options, systems)) in enumerate(conditions.items()):
        config = variants("compensation", "nn-none", passes) | {"training": {"data": "data/an4"}}
        config["corpora"] = {"fsdd-matched": options | {"train_speakers": 0}}
        results = experiment(corpora, "fsdd-matched", systems, f"held-out-{number}", config)
        measure = "mean_speaker_eer" if options.get("protocol") == "li" else "eer"
        rows += [[title * (name == systems[0]), name, with_interval(results[name], measure, 1)] for name in systems]
    table("held-out", ["Condition", "System", "EER %"], rows)


def causes(corpora: Path) -> None:
    systems = ["nn-none", "nn-bussgang", "nn-ml-channel"]
    experiment(corpora, "cnorm-matched", systems, stop=5)
    experiment(corpora, "cnorm-matched", systems[:1], "flat", {"corpora": {"cnorm-matched": {"phone_scale": 0}}}, 5)
    calls = huang_oracles.Calls(opened("cnorm-matched"), opened("flat"))
    for name, oracle in {"floor": huang_oracles.floor, "additive": huang_oracles.additive}.items():
        rows = [[title, *(f"{rate:.1f}" for rate in rates)] for title, rates in oracle(calls).items()]
        table(name, ["", "Pooled EER %", "Per-speaker EER %"], rows)
    rows = [[title, *(f"{figure:.1f}" for figure in row)] for title, row in huang_oracles.bussgang(calls).items()]
    table("bussgang", ["", "Pooled EER %", "Final estimate's error, dB"], rows)


def main() -> None:
    parts = {part.__name__: part for part in (li, rst, huang, gate, stress, line_noise, held_out, causes)}
    parser = Parser(prog="bench/run.sh papers", description=__doc__)
    parser.add_argument("corpora", metavar="CORPORA", type=Path, help="holds wuw/, dspspeech/, fsdd/ and an4/")
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts), help="remake only these tables")
    arguments = parser.parse_args()
    for name in arguments.only:
        parts[name](arguments.corpora.resolve())


if __name__ == "__main__":
    run(main)
