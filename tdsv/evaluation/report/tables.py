"""The report's tables, each built once for the terminal, the page, Markdown and LaTeX."""

from collections import defaultdict
from dataclasses import replace

import numpy as np

from tdsv.errors import TdsvError
from tdsv.evaluation.bootstrap import Estimate
from tdsv.evaluation.inputs import CorpusInfo
from tdsv.evaluation.report import lead, papers
from tdsv.evaluation.report.formats import INTERVAL, Cell, Number, Table, number, percent, percent_range
from tdsv.evaluation.report.notes import label, operating_points, supervision, verdict
from tdsv.evaluation.results import Evaluation, Measures, Result, dcf_measures
from tdsv.evaluation.splits import Split

HEADINGS = {
    "eer": "Pooled EER %",
    "mean_speaker_eer": "Speaker EER %",
    "mean_model_eer": "Model EER %",
    "hull_eer": "Hull EER %",
    "min_dcf": "minDCF",
    "actual_dcf": "Actual DCF",
    "cllr": "Cllr",
    "min_cllr": "Min Cllr",
    "identification_accuracy": "Ident. %",
    "word_accuracy": "Word acc. %",
    "targets": "Targets",
    "nontargets": "Nontargets",
    "unscorable": "Unscorable",
}
MOST_REASONS = 20


def is_rate(measure: str) -> bool:
    return measure.endswith(("eer", "accuracy"))


def heading(measure: str) -> str:
    if measure in HEADINGS:
        return HEADINGS[measure]
    cost, _, operating_point = measure.rpartition("_")
    return f"{HEADINGS[cost]} {operating_point}"


def build(evaluation: Evaluation, corpus: CorpusInfo | None) -> dict[str, Table]:
    """Every table by file name; one that does not apply has no rows."""
    splits = evaluation.plan.splits
    unusable: list[list[Cell]] = [list(row) for row in sorted(corpus.bad_recordings)] if corpus else []
    tables = {
        "lead": lead.table(evaluation),
        "results": _results(evaluation),
        "measures": _measures(evaluation),
        "comparisons": comparisons(evaluation, [(result, evaluation.best) for result in evaluation.results]),
        **{name: papers.beside(paper, evaluation, corpus) for name, paper in papers.PUBLISHED.items()},
        "splits": _split_eers(evaluation, "kind of trial", [split for split in splits if split.tag != "condition"]),
        "conditions": _split_eers(evaluation, "condition", [split for split in splits if split.tag == "condition"]),
        "split_measures": _split_measures(evaluation),
        "speakers": _speakers(evaluation),
        "channels": _channels(evaluation),
        "worst_trials": _worst_trials(evaluation),
        "unscorable": _unscorable(evaluation),
        "bad_recordings": Table("Recordings that could not be used", ["Utterance", "Part", "Reason"], unusable),
    }
    for name, caption in evaluation.settings.captions.items():
        if name not in tables:
            raise TdsvError(f"report.captions: no table is called '{name}': choose from {', '.join(tables)}")
        tables[name] = replace(tables[name], title=caption)
    return tables


def comparisons(evaluation: Evaluation, pairs: list[tuple[Result, Result]]) -> Table:
    def cells(difference: Estimate) -> list[Cell]:
        interval = percent_range(difference.interval, "+.2f", " to ")
        return [percent(difference.value, "+.2f"), interval, verdict(difference)]

    rows: list[list[Cell]] = []
    for result, reference in pairs:
        if result is not reference:
            gaps = result.minus(reference)
            rows.append([label(reference), label(result), *cells(gaps["eer"]), *cells(gaps["mean_speaker_eer"])])
    header = [
        "Reference",
        "System",
        "Pooled EER gap",
        INTERVAL,
        "Difference",
        "Speaker EER gap",
        INTERVAL,
        "Difference",
    ]
    note = (
        "A gap is the system's EER minus the reference's, in points, on the same draws of speakers. A difference is "
        "unclear if its interval includes zero, with no correction for the number of pairs. "
    )
    return Table("Paired comparisons", header, rows, note + supervision(evaluation), chooser=True)


def _cell(result: Result, measures: Measures, measure: str) -> Number:
    value = measures[measure]
    if measure.startswith(("actual_dcf", "cllr")) and not result.system.calibrated:
        return Number(f"({value:.3f})", value, faint=True)
    return percent(value) if is_rate(measure) else number(value, "," if isinstance(value, int) else ".3f")


def _calibration(evaluation: Evaluation) -> str:
    if all(result.system.calibrated for result in evaluation.results):
        return ""
    return "In brackets: the scores are not log-likelihood ratios, so actual DCF and Cllr mean little. "


def _by_system(evaluation: Evaluation, measures: list[str], intervals: bool) -> tuple[list[str], list[list[Cell]]]:
    """A column for each of the measures that some system has."""
    results = evaluation.results
    columns: list[tuple[str, list[Cell]]] = [("System", [label(result) for result in results])]
    for measure in measures:
        if any(np.isfinite(result.measures[measure]) for result in results):
            columns.append((heading(measure), [_cell(result, result.measures, measure) for result in results]))
            if intervals and measure in results[0].estimates:
                columns.append((INTERVAL, [percent_range(result.estimates[measure].interval) for result in results]))
    header, cells = zip(*columns, strict=True)
    return list(header), [list(row) for row in zip(*cells, strict=True)]


def _results(evaluation: Evaluation) -> Table:
    costs = [minimum for minimum, _ in dcf_measures(evaluation.settings)]
    measures = ["eer", "mean_speaker_eer", *costs, "identification_accuracy", "word_accuracy", "unscorable"]
    header, rows = _by_system(evaluation, measures, intervals=True)
    for split in evaluation.plan.splits:
        if split.name in ("type=wrong-phrase", "unit=call"):
            header.insert(-1, f"{split.title} EER %")
            for row, result in zip(rows, evaluation.results, strict=True):
                row.insert(-1, percent(result.splits[split.name]["eer"]))
    note = "Speaker EER is the mean of the speakers' own. Intervals resample speakers. "
    return Table("Error rates", header, rows, note + operating_points(evaluation) + supervision(evaluation))


def _measures(evaluation: Evaluation) -> Table:
    costs = [name for pair in dcf_measures(evaluation.settings) for name in pair]
    measures = ["eer", "mean_speaker_eer", "mean_model_eer", "hull_eer", *costs, "cllr", "min_cllr"]
    note = operating_points(evaluation) + _calibration(evaluation) + supervision(evaluation)
    return Table("Detection and calibration", *_by_system(evaluation, measures, intervals=False), note)


def _split_eers(evaluation: Evaluation, subject: str, splits: list[Split]) -> Table:
    rows: list[list[Cell]] = [
        [label(result), *(percent(result.splits[split.name]["eer"]) for split in splits)]
        for result in (evaluation.results if splits else ())
    ]
    note = ""
    for side in ("targets", "nontargets"):
        if titles := [split.title for split in splits if split.borrowed == side]:
            note += f"Against all {side}, having none of their own: {', '.join(titles)}. "
    header = ["System", *(split.title for split in splits)]
    return Table(f"Pooled EER % by {subject}", header, rows, note + supervision(evaluation))


def _split_measures(evaluation: Evaluation) -> Table:
    measures = list(next(iter(evaluation.best.splits.values()), {}))
    rows: list[list[Cell]] = [
        [split.title, label(result), *(_cell(result, result.splits[split.name], measure) for measure in measures)]
        for split in evaluation.plan.splits
        for result in evaluation.results
    ]
    header = ["Trials", "System", *(heading(measure) for measure in measures)]
    note = operating_points(evaluation) + _calibration(evaluation) + supervision(evaluation)
    return Table("Every measure by kind of trial", header, rows, note, chooser=True)


def _speakers(evaluation: Evaluation) -> Table:
    results = best_first(evaluation)
    eers = np.array([result.speaker_eers for result in results]).T
    longest = np.nanmax(eers, initial=0.01)
    speakers = zip(evaluation.key.speaker_ids.names, *evaluation.speaker_trials(), eers.tolist(), strict=True)
    rows: list[list[Cell]] = []
    for name, targets, nontargets, own_eers in speakers:
        bars = [replace(percent(eer, ".1f"), bar=eer / longest) for eer in own_eers]
        rows.append([name, number(targets), number(nontargets), *bars])
    header = ["Speaker", "Targets", "Nontargets", *map(label, results)]
    note = "A speaker without both kinds of trial has no EER. "
    return Table("EER % by speaker", header, rows, note + supervision(evaluation))


def _channels(evaluation: Evaluation) -> Table:
    errors = {result.title: result.measures["channel_error_db"] for result in evaluation.results}
    rows: list[list[Cell]] = [[name, number(error, ".2f")] for name, error in errors.items() if np.isfinite(error)]
    note = "The RMS difference in shape between one utterance's estimate and its phone's true response."
    return Table("Error of the channel estimates", ["System", "RMS error dB"], rows, note)


def _worst_trials(evaluation: Evaluation) -> Table:
    key, types = evaluation.key, evaluation.key.tags["type"]
    rows: list[list[Cell]] = [
        [label(result), types.names[types.codes[row]], key.models[row], key.tests[row], number(score, ".3f")]
        for result in best_first(evaluation)
        for row, score in result.worst.items()
    ]
    note = "The lowest targets, and the highest nontargets of each type. One that all systems fail may be mislabelled."
    return Table("Worst trials", ["System", "Type", "Model", "Test", "Score"], rows, note, chooser=True)


def _unscorable(evaluation: Evaluation) -> Table:
    key = evaluation.key
    rows: list[list[Cell]] = []
    for result in best_first(evaluation):
        by_reason = defaultdict(list)
        for row, reason in result.unscorable.items():
            by_reason[reason].append(row)
        for reason, trials in sorted(by_reason.items(), key=lambda item: (-len(item[1]), item[0]))[:MOST_REASONS]:
            tests = sorted({key.tests[row] for row in trials})
            counts = len(trials), key.is_target[trials].sum(), len(tests)
            rows.append([label(result), reason, *map(number, counts), ", ".join(tests[:3])])
    header = ["System", "Reason", "Trials", "Targets", "Tests", "First tests"]
    note = f"Each counts as a rejection. A system's {MOST_REASONS} commonest reasons are listed."
    return Table("Unscorable trials", header, rows, note, chooser=True)


def best_first(evaluation: Evaluation) -> list[Result]:
    best = evaluation.best
    return sorted(evaluation.results, key=lambda result: result is not best)
