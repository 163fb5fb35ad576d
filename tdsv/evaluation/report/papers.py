"""The result tables of the two papers, with our figures beside the published ones."""

from dataclasses import dataclass

import numpy as np

from tdsv.evaluation.inputs import CorpusInfo
from tdsv.evaluation.report.formats import Cell, Table, number, percent, percent_range
from tdsv.evaluation.results import Evaluation


@dataclass(frozen=True)
class Published:
    title: str
    measure: str
    rows: dict[str, str]  # the paper's name for each of our systems, its baseline first
    eers: dict[str, tuple[str, ...]]  # in percent as printed, by protocol


PUBLISHED = {
    "li_table1": Published(
        "Li, Parthasarathy and Rosenberg (1997), Table 1: mean per-speaker EER",
        "mean_speaker_eer",
        {
            "hmm-none": "Baseline",
            "hmm-cms": "CMS",
            "hmm-rst": "RST",
            "hmm-none-adapt": "Baseline, adapted",
            "hmm-cms-adapt": "CMS, adapted",
            "hmm-rst-adapt": "RST, adapted",
        },
        {"li": ("5.98", "3.03", "2.61", "3.94", "1.96", "1.80")},
    ),
    "huang_table1": Published(
        "Huang and Rao (1995), Table 1: pooled EER with forced decoding",
        "eer",
        {"nn-none": "Baseline", "nn-ml-channel": "ML channel", "nn-ml-noise": "ML noise"},
        {"cnorm": ("21.7", "3.4", "7.0"), "demo-rv1": ("4.6", "3.3", "3.0")},
    ),
    "huang_table2": Published(
        "Huang and Rao (1995), Table 2: pooled EER with a loose grammar",
        "eer",
        {
            "nn-none-loose": "Baseline",
            "nn-blind-loose": "Blind deconvolution",
            "nn-bussgang-loose": "Bussgang",
            "nn-ml-channel-loose": "ML channel",
            "nn-ml-noise-loose": "ML noise",
        },
        {"cnorm": ("23.3", "8.7", "4.7", "3.6", "7.8")},
    ),
}


def beside(paper: Published, evaluation: Evaluation, corpus: CorpusInfo | None) -> Table:
    """The table has no rows unless the corpus follows the paper's protocol and one of its systems was run."""
    ours = {result.name: result.estimates[paper.measure] for result in evaluation.results if result.name in paper.rows}
    printed = paper.eers.get(corpus.protocol or "") if corpus and evaluation.plan.has_impostors else None
    rows: list[list[Cell]] = []
    if printed and ours:
        eers = [ours[name].value if name in ours else np.nan for name in paper.rows]
        for (name, title), theirs, eer in zip(paper.rows.items(), printed, eers, strict=True):
            spread = percent_range(ours[name].interval if name in ours else (np.nan, np.nan))
            gains = float(printed[0]) / float(theirs), eers[0] / eer if eer else np.nan
            published = number(float(theirs), f".{len(theirs.partition('.')[2])}f")
            rows.append(
                [
                    title,
                    evaluation.settings.names.get(name, name),
                    published,
                    percent(eer),
                    spread,
                    *(number(gain, ".1f") for gain in gains),
                ]
            )
    header = ["Method", "System", "Published %", "Ours %", "95 % interval", "Published gain ×", "Our gain ×"]
    note = "Gain is the baseline's EER divided by the row's. The paper used other recordings: compare order and gains."
    return Table(paper.title, header, rows, note)
