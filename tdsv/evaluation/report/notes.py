"""The sentences that say what a report's figures cover and how far to trust them."""

import numpy as np

from tdsv.evaluation.bootstrap import Estimate
from tdsv.evaluation.inputs import CorpusInfo
from tdsv.evaluation.results import Evaluation, Result

FEW_SPEAKERS = 10


def counted(count: int | np.integer, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed(items: list[str]) -> str:
    return f"{', '.join(items[:-1])} and {items[-1]}" if len(items) > 1 else items[0]


def label(result: Result) -> str:
    return f"{result.title} †" if result.system.supervised else result.title


def verdict(gap: Estimate) -> str:
    """On a system whose EER is `gap` above another's."""
    if not gap.excludes_zero:
        return "unclear"
    return "worse" if sum(gap.interval) > 0 else "better"


def operating_points(evaluation: Evaluation) -> str:
    text = ""
    for number, point in enumerate(evaluation.settings.dcf, 1):
        name = "DCF" if number == 1 else f"DCF {number}"
        text += f"{name}: target prior {point.target_prior:g}, miss cost {point.miss:g}, "
        text += f"false-accept cost {point.false_accept:g}. "
    return text


def scope(evaluation: Evaluation) -> str:
    targets, nontargets = evaluation.speaker_trials()
    kind = "impostor" if evaluation.plan.has_impostors else "wrong-phrase"
    claimed = counted(np.count_nonzero(targets + nontargets), "speaker" if evaluation.key.speakers_known else "model")
    calls = ", each a whole call" if evaluation.plan.unit == "call" else ""
    return f"{targets.sum():,} target and {counted(nontargets.sum(), f'{kind} trial')} on {claimed}{calls}"


def supervision(evaluation: Evaluation) -> str:
    supervised = any(result.system.supervised for result in evaluation.results)
    return "† Supervised: the true labels choose the tests that adapt its models. " if supervised else ""


def source(corpus: CorpusInfo | None) -> str:
    """The line that travels with each plot and table."""
    sentences = [corpus.name, corpus.caveat, corpus.credit] if corpus else []
    return " ".join(f"{sentence.rstrip('.')}." for sentence in sentences if sentence)


def provenance(corpus: CorpusInfo | None) -> list[str]:
    if corpus is None:
        return []
    return [*corpus.notes, f"Credit: {corpus.credit}"] if corpus.credit else list(corpus.notes)


def warnings(evaluation: Evaluation) -> list[str]:
    key, results = evaluation.key, evaluation.results
    targets, nontargets = evaluation.speaker_trials()
    found = []
    if reversed_systems := [result.title for result in results if result.worse_than_chance]:
        found.append(
            f"Worse than chance: {listed(reversed_systems)}. A higher score must be more alike; if lower is more "
            "alike, as for distances, negate the scores or give steps/report_scores.sh --lower-is-alike SYSTEM."
        )
    if not evaluation.plan.has_impostors:
        found.append("No impostor says the right phrase, so these figures measure the rejection of wrong phrases.")
    if not key.speakers_known:
        found.append("With no model-to-speaker map each model counts as a speaker, and intervals may be too narrow.")
    if (speakers := np.count_nonzero(targets)) < FEW_SPEAKERS:
        found.append(f"The targets come from only {counted(speakers, 'speaker')}: the intervals are unreliable.")
    if without := [key.speaker_ids.names[code] for code in np.flatnonzero((targets == 0) | (nontargets == 0))]:
        names = ", ".join(without[:5]) + (f" and {len(without) - 5:,} more" if len(without) > 5 else "")
        found.append(f"Without both kinds of trial, and so with no EER of their own: {names}.")
    if most := max(len(result.unscorable) for result in results):
        found.append(f"Up to {most:,} of all {len(key):,} trials of a system are unscorable and count as rejections.")
    if any(result.system.subset for result in results):
        found.append(f"Scores of trials that {key.path.name} does not list were left out.")
    present = {result.name for result in results}
    if absent := [name for name in evaluation.settings.plot if name not in present]:
        found.append(f"Chosen for the plots, but not in this report: {listed(absent)}.")
    return found
