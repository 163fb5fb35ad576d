"""The sentences that say what a report's figures cover and how far to trust them."""

import numpy as np

from tdsv.evaluation.inputs import CorpusInfo
from tdsv.evaluation.results import Evaluation

FEW_SPEAKERS = 10


def counted(count: int | np.integer, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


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
    sentences = [f"Corpus: {corpus.name}", corpus.caveat, corpus.credit] if corpus else []
    return " ".join(f"{sentence.rstrip('.')}." for sentence in sentences if sentence)


def provenance(corpus: CorpusInfo | None) -> list[str]:
    if corpus is None:
        return []
    return [*corpus.notes, f"Credit: {corpus.credit}"] if corpus.credit else list(corpus.notes)


def warnings(evaluation: Evaluation) -> list[str]:
    key, results = evaluation.key, evaluation.results
    targets, nontargets = evaluation.speaker_trials()
    found = []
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
    return found
