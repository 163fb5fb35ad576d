"""The comparison that a report opens with: the systems in `lead`, against the best of each group in `against`."""

from math import isfinite

from tdsv.evaluation.report.formats import INTERVAL, Cell, Table, percent, percent_range
from tdsv.evaluation.report.notes import label, listed, supervision, verdict
from tdsv.evaluation.results import Evaluation, Result, best_of

_VERDICTS = {"better": "better than", "worse": "worse than", "unclear": "not clearly different from"}


def _contest(evaluation: Evaluation) -> tuple[list[Result], dict[str, Result]]:
    """The leading systems, and their rivals by group. Both are empty unless the report has some of each."""
    settings = evaluation.settings
    rivals = {}
    for group, names in settings.against.items():
        members = evaluation.named([name for name in names if name not in settings.lead])
        if members:
            rivals[group] = best_of(members)
    leaders = evaluation.named(settings.lead)
    return (leaders, rivals) if leaders and rivals else ([], {})


def sentences(evaluation: Evaluation) -> list[str]:
    leaders, rivals = _contest(evaluation)
    said = []
    for leader in leaders:
        by_verdict: dict[str, list[str]] = {}
        for group, rival in rivals.items():
            described = f"{group} ({label(rival)}, {percent(rival.measures['eer'])} %)"
            by_verdict.setdefault(verdict(leader.minus(rival)["eer"]), []).append(described)
        clauses = [f"{words} {listed(by_verdict[name])}" for name, words in _VERDICTS.items() if name in by_verdict]
        eer = leader.estimates["eer"]
        interval = f" ({INTERVAL} {percent_range(eer.interval)})" if isfinite(eer.interval[0]) else ""
        said.append(f"{label(leader)} has a pooled EER of {percent(eer.value)} %{interval}: {'; '.join(clauses)}.")
    return said


def table(evaluation: Evaluation) -> Table:
    leaders, rivals = _contest(evaluation)
    shown = [(label(leader), leader) for leader in leaders]
    shown += [(f"{label(rival)}, {group}", rival) for group, rival in rivals.items()]
    rows: list[list[Cell]] = []
    for name, result in shown:
        row: list[Cell] = [name]
        for estimate in result.estimates.values():
            row += [percent(estimate.value), percent_range(estimate.interval)]
        rows.append(row)
    header = ["System", "Pooled EER %", INTERVAL, "Speaker EER %", INTERVAL]
    note = "A group's best is chosen on these trials. Verdicts come from the paired comparison of pooled EERs. "
    if any(result.system.supervised for _, result in shown):
        note += supervision(evaluation)
    return Table("The main comparison", header, rows, note)
