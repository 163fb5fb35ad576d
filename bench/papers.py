"""Set the two papers' systems beside the published figures, and isolate each cause; the tables go in docs/papers.md."""

from functools import partial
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

    columns = {title: opened(name) for title, name in {"li-matched": "li-matched", "Harsh phones": "dspspeech"}.items()}
    for name, oracle in {"adaptation": li_oracles.adaptation, "covariance": li_oracles.covariance}.items():
        rates = [oracle(each) for each in columns.values()]
        table(name, ["", *columns], [[row, *(f"{each[row]:.2f}" for each in rates)] for row in rates[0]])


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
    parts = {part.__name__: part for part in (li, rst, huang, stress, line_noise, causes)}
    parser = Parser(prog="bench/run.sh papers", description=__doc__)
    parser.add_argument("corpora", metavar="CORPORA", type=Path, help="a directory that holds wuw/ and dspspeech/")
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts), help="remake only these tables")
    arguments = parser.parse_args()
    for name in arguments.only:
        parts[name](arguments.corpora.resolve())


if __name__ == "__main__":
    run(main)
