"""The report for programs: summary.json and per_speaker.csv."""

import csv
import json
from importlib.metadata import version
from itertools import combinations
from math import isfinite
from pathlib import Path
from typing import Any

from tdsv.evaluation.bootstrap import DRAWS, Estimate
from tdsv.evaluation.inputs import CorpusInfo
from tdsv.evaluation.report.tables import is_rate
from tdsv.evaluation.results import Evaluation, Measures, Result
from tdsv.files import atomic, write_lines


def write_json(evaluation: Evaluation, corpus: CorpusInfo | None, path: Path) -> None:
    key, plan = evaluation.key, evaluation.plan
    speakers = zip(key.speaker_ids.names, evaluation.best.speaker_eers, strict=True)
    summary = {
        "tdsv_version": version("tdsv"),
        "report": evaluation.settings.model_dump(),
        "corpus": corpus and vars(corpus),
        "trials": len(key),
        "headline": {"unit": plan.unit, "nontargets": "impostor" if plan.has_impostors else "wrong-phrase"},
        "speakers_known": key.speakers_known,
        "speakers_without_eer": [name for name, eer in speakers if not isfinite(eer)],
        "dcf": evaluation.settings.dcf[0].model_dump(),
        "bootstrap_draws": DRAWS,
        "systems": {result.name: _system(result) for result in evaluation.results},
        "comparisons": [
            {"a": a.name, "b": b.name, **{measure: _difference(gap) for measure, gap in a.minus(b).items()}}
            for a, b in combinations(evaluation.results, 2)
        ],
    }
    write_lines(path, [json.dumps(summary, indent=1, ensure_ascii=False, allow_nan=False)])


def write_speakers(evaluation: Evaluation, path: Path) -> None:
    speakers = list(map(_spreadsheet_text, evaluation.key.speaker_ids.names))
    trials = evaluation.speaker_trials()
    with atomic(path) as scratch, scratch.open("w", encoding="utf-8", newline="") as stream:
        writer = csv.writer(stream, lineterminator="\n")
        writer.writerow(["system", "speaker", "targets", "nontargets", "unscorable", "eer"])
        for result in evaluation.results:
            rows = zip(speakers, *trials, result.speaker_unscorable, map(_percent, result.speaker_eers), strict=True)
            writer.writerows([_spreadsheet_text(result.name), *row] for row in rows)


def _spreadsheet_text(text: str) -> str:
    """A leading apostrophe stops a spreadsheet from running a name as a formula."""
    return f"'{text}" if text.startswith(("=", "+", "-", "@")) else text


def _rounded(value: float) -> float | None:
    return round(value, 6) if isfinite(value) else None


def _percent(fraction: float) -> float | None:
    return _rounded(100 * fraction)


def _measures(measures: Measures) -> dict[str, float | None]:
    return {name: _percent(value) if is_rate(name) else _rounded(value) for name, value in measures.items()}


def _system(result: Result) -> dict[str, Any]:
    return {
        **_measures(result.measures),
        **{f"{name}_interval": list(map(_percent, estimate.interval)) for name, estimate in result.estimates.items()},
        "unscorable_in_key": len(result.unscorable),
        "calibrated": result.system.calibrated,
        "supervised": result.system.supervised,
        "lower_is_alike": result.system.lower_is_alike,
        "settings": result.system.settings,
        "splits": {name: _measures(measures) for name, measures in result.splits.items()},
    }


def _difference(gap: Estimate) -> dict[str, Any]:
    return {
        "a_minus_b": _percent(gap.value),
        "interval": list(map(_percent, gap.interval)),
        "differs": gap.excludes_zero,
    }
