"""Stage 6: a score for every trial of the protocol."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from tdsv.corpus.protocol import Trial
from tdsv.errors import Unscorable
from tdsv.evaluation.score_output import write_scores
from tdsv.formats.container import load, save
from tdsv.recipe import adaptation
from tdsv.recipe.arks import ExperimentOutput
from tdsv.recipe.backend import Backend
from tdsv.recipe.enrolment import Enrolment
from tdsv.recipe.experiment import TEST, Claimed, Experiment
from tdsv.recipe.fingerprints import file_digest
from tdsv.recipe.outputs import Job, Output, shards
from tdsv.recipe.stored_features import archive_digest
from tdsv.system import Voiceprint

_PHRASES_A_JOB = 1000
_TRIALS_A_JOB = 250_000


class _Layout(NamedTuple):
    """The protocol by phrase: each (trial, phrase) is an entry, and entries are sorted by phrase."""

    models: list[str]
    phrases: list[Claimed]
    edges: np.ndarray  # phrase p has the entries edges[p] to edges[p + 1]
    trial: np.ndarray  # [entries]
    model: np.ndarray  # [entries]


@lru_cache(maxsize=1)
def _layout(experiment: Experiment) -> _Layout:
    trials = experiment.trials()
    rows: dict[tuple[Any, Any], list[int]] = {}
    for row, trial in enumerate(trials):
        rows.setdefault((trial.utterances, trial.claims), []).append(row)
    by_phrase: dict[Claimed, list[int]] = {}
    for (utterances, claims), own in rows.items():
        for phrase in zip(utterances, claims, strict=True):
            by_phrase.setdefault(phrase, []).extend(own)
    phrases = sorted(by_phrase, key=lambda phrase: phrase[::-1])
    numbers = {model: number for number, model in enumerate(dict.fromkeys(trial.model for trial in trials))}
    entries = np.concatenate([by_phrase[phrase] for phrase in phrases])
    edges = np.cumsum([0] + [len(by_phrase[phrase]) for phrase in phrases])
    return _Layout(list(numbers), phrases, edges, entries, np.array([numbers[t.model] for t in trials])[entries])


@dataclass(frozen=True, eq=False)
class Scores(ExperimentOutput):
    """The phrases of one call make one decision by the mean of their scores; one that is unscorable makes it so."""

    name: str

    stage = 6

    @property
    def directory(self) -> Path:
        return self.experiment.directory / "scoring" / self.name

    @property
    def path(self) -> Path:
        return self.experiment.directory / "scores" / f"{self.name}.txt"

    def exports(self) -> Sequence[Path]:
        return [self.path, self.path.with_suffix(".unscorable")]

    @cached_property
    def adapts(self) -> bool:
        return self.experiment.config.system(self.name).adapt

    @cached_property
    def backend(self) -> Backend:
        shared = self.name not in self.experiment.config.systems
        return Backend(self.experiment, self.name.removesuffix("-adapt") if shared else self.name)

    @cached_property
    def enrolment(self) -> Enrolment:
        return Enrolment(self.experiment, self.backend)

    def needs(self) -> Sequence[Output]:
        if self.experiment.enrolled(self.name):
            return [self.backend]
        return [self.enrolment, *self.backend.sources(TEST)]

    def inputs(self) -> Any:
        labels = file_digest(self.experiment.key) if self.adapts else None
        enrolled = self.experiment.enrolled(self.name)
        voiceprints = archive_digest(enrolled / "voiceprints.scp") if enrolled else None
        return [self.experiment.audio_digest(TEST), self.experiment.labels_digest(TEST), labels, voiceprints]

    def make(self) -> Iterator[Sequence[Job]]:
        trials, layout = self.experiment.trials(), _layout(self.experiment)
        versions, updates = self._adaptation(trials)
        version_count = len(adaptation.ADAPTING_TESTS) + 1
        size = max(min(_PHRASES_A_JOB, _TRIALS_A_JOB * len(layout.phrases) // len(layout.trial)), 1)
        jobs = []
        for number, piece in enumerate(shards(range(len(layout.phrases)), size), 1):
            edges = layout.edges[piece[0] : piece[-1] + 2]
            entries = slice(edges[0], edges[-1])
            wanted, rows = np.unique(
                layout.model[entries] * version_count + versions[layout.trial[entries]], return_inverse=True
            )
            names = [(layout.models[code // version_count], code % version_count) for code in wanted.tolist()]
            models = [(model, updates.get(model, [])[:version]) for model, version in names]
            phrases = list(zip([layout.phrases[p] for p in piece], np.split(rows, edges[1:-1] - edges[0]), strict=True))
            jobs.append(self.job(str(number), self.score, number, models, phrases))
        yield jobs
        results = [load(self.work / f"{number}.scores") for number in range(1, len(jobs) + 1)]
        values = np.concatenate([arrays["scores"] for arrays, _ in results])
        why = [reason for _, description in results for reason in description["reasons"]]
        pairs = [(trial.model, trial.test) for trial in trials]
        reasons = {pairs[row]: reason for row, reason in zip(layout.trial[np.isnan(values)].tolist(), why, strict=True)}
        write_scores(self.path, pairs, np.bincount(layout.trial, values) / np.bincount(layout.trial), reasons)

    def _adaptation(self, trials: Sequence[Trial]) -> tuple[np.ndarray, dict[str, list[Trial]]]:
        if not self.adapts:
            return np.zeros(len(trials), int), {}
        return _adaptation_plans(self.experiment)

    def _voiceprints(self, models: Sequence[tuple[str, list[Trial]]]) -> Iterator[Voiceprint | str]:
        """Each version of a model, or why there is none. Versions of one model come in order."""
        system, last, applied = self.backend.system(), None, 0
        for model, updates in models:
            try:
                if model != last:
                    voiceprint, last, applied = self.enrolment.voiceprint(model), model, 0
            except Unscorable as reason:
                yield str(reason)
                continue
            for update in updates[applied:]:
                for phrase in zip(update.utterances, update.claims, strict=True):
                    with suppress(Unscorable):
                        voiceprint = system.adapt(voiceprint, system.prepare(self.backend.utterance(TEST, *phrase)))
            applied = len(updates)
            yield voiceprint

    def score(
        self, number: int, models: Sequence[tuple[str, list[Trial]]], phrases: Sequence[tuple[Claimed, np.ndarray]]
    ) -> None:
        """Each phrase against its rows of `models`."""
        system, found = self.backend.system(), list(self._voiceprints(models))
        enrolled = np.array([isinstance(voiceprint, Voiceprint) for voiceprint in found])
        voiceprints = [voiceprint for voiceprint in found if isinstance(voiceprint, Voiceprint)]
        panel = system.panel(voiceprints) if voiceprints else None
        panel_row = np.cumsum(enrolled) - 1
        results, reasons = [], []
        for phrase, rows in phrases:
            scores, usable = np.full(len(rows), np.nan), enrolled[rows]
            cause = "the model does not cover the claim, or the test is too short for it"
            try:
                if panel and usable.any():
                    probe = system.prepare(self.backend.utterance(TEST, *phrase))
                    scores[usable] = system.score(system.evidence(panel, panel_row[rows[usable]], probe))
            except Unscorable as reason:
                cause = str(reason)
                print(f"{phrase[0]}: {cause}")
            scores[np.isinf(scores)] = np.nan
            reasons += [cause if enrolled[row] else found[row] for row in rows[np.isnan(scores)]]
            results.append(scores)
        save(self.work / f"{number}.scores", {"scores": np.concatenate(results)}, reasons=reasons)


@lru_cache(maxsize=1)
def _adaptation_plans(experiment: Experiment) -> tuple[np.ndarray, dict[str, list[Trial]]]:
    return adaptation.plan(experiment.trials(), experiment.is_target())
