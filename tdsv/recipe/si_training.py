"""Stage 2: speaker-independent phone HMMs. Jobs accumulate; models are updated between rounds."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, reduce
from operator import add
from pathlib import Path
from typing import Any

import numpy as np

from tdsv.errors import TdsvError, Unscorable
from tdsv.files import write_lines
from tdsv.formats.container import load, save
from tdsv.hmm.phones import Grammar, PhoneModels
from tdsv.hmm.training import Labelled, Statistics, accumulate, adapted, mean_log_likelihood, next_models
from tdsv.recipe.arks import ExperimentOutput
from tdsv.recipe.config import SiModel
from tdsv.recipe.experiment import SIMULATED, TRAIN, Claimed
from tdsv.recipe.features import Features
from tdsv.recipe.fingerprints import file_digest, loaded
from tdsv.recipe.outputs import Job, Output, shards
from tdsv.recipe.simulation import origin
from tdsv.system import BUNDLED_MODEL, System
from tdsv.system.segmenter import Segmenter

_ADAPTING_PASSES, _RELEVANCE = 3, 400.0


@dataclass(frozen=True, eq=False)
class SiTraining(ExperimentOutput):
    name: str

    stage = 2

    @property
    def directory(self) -> Path:
        return self.experiment.directory / "si" / self.name

    @property
    def spec(self) -> SiModel:
        return self.experiment.config.si_models[self.name]

    @cached_property
    def features(self) -> dict[str, Features]:
        subsets = [] if self.spec.model else [TRAIN, SIMULATED] if self.spec.simulated_copies else [TRAIN]
        return {subset: Features(self.experiment, self.spec.front_end, subset) for subset in subsets}

    def needs(self) -> Sequence[Output]:
        return list(self.features.values())

    def inputs(self) -> Any:
        source = file_digest(self.spec.model) if self.spec.model else self.experiment.labels_digest(TRAIN)
        return [
            self.spec.model_dump(exclude={"search"}),
            source,
            self.experiment.config.front_ends[self.spec.front_end].describe(),
            file_digest(BUNDLED_MODEL) if self._has_few_speakers() else None,
        ]

    def _has_few_speakers(self) -> bool:
        if self.spec.model or not self.spec.few_speakers:
            return False
        return len({each.speaker for each in self.experiment.utterances(TRAIN).values()}) < self.spec.few_speakers

    def _start(self, phones: Sequence[str]) -> PhoneModels | None:
        """The bundled phone models, where the training set is small and they fit its features and phones."""
        if not self._has_few_speakers():
            return None
        bundled = loaded(System.load, BUNDLED_MODEL).segmenter
        same_features = bundled.front_end.key == self.features[TRAIN].front_end.key
        same_states = bundled.models.states_per_phone == self.spec.states_per_phone
        return bundled.models if same_features and same_states and set(phones) <= set(bundled.models.phones) else None

    def segmenter(self) -> Segmenter:
        return loaded(Segmenter.load, self.directory / "final.tdsv")

    def make(self) -> Iterator[Sequence[Job]]:
        if self.spec.model:
            front_end = self.experiment.config.front_ends[self.spec.front_end]
            borrowed = Segmenter.load(self.spec.model)
            if borrowed.front_end.describe() != front_end.describe():
                raise TdsvError(f"{self.spec.model} was trained on other features than '{self.spec.front_end}'")
            borrowed.save(self.directory / "final.tdsv")
            return
        pieces = [(subset, piece) for subset in self.features for piece in shards(self._claims(subset), 1000)]
        phones = sorted({phone for ways in self.experiment.lexicon.values() for way in ways for phone in way})
        start = self._start(phones)
        models = start or PhoneModels.flat(phones, self.spec.states_per_phone, self._dimensions())
        progress = ["pass\tgaussians\tlog_likelihood\temissions"]
        for index in range(_ADAPTING_PASSES if start else len(self.spec.schedule.sizes())):
            yield [
                self.job(f"{index + 1}.{n}", self.accumulate, models, index, n, *piece, not (index or start))
                for n, piece in enumerate(pieces, 1)
            ]
            parts = (Statistics(**load(self.work / f"{index}.{n}.statistics")[0]) for n in range(1, len(pieces) + 1))
            statistics = reduce(add, parts)
            schedule = self.spec.schedule
            updated = (
                adapted(start, statistics, _RELEVANCE) if start else next_models(models, statistics, schedule, index)
            )
            likelihoods = mean_log_likelihood(models, statistics), statistics.log_likelihood / statistics.counts.sum()
            progress.append(f"{index + 1}\t{len(statistics.counts)}\t{likelihoods[0]:.4f}\t{likelihoods[1]:.4f}")
            models = updated
        write_lines(self.directory / "passes.tsv", progress)
        Segmenter(self.features[TRAIN].front_end, models, self.experiment.lexicon).save(self.directory / "final.tdsv")

    def _claims(self, subset: str) -> list[Claimed]:
        claims = self.experiment.claims(subset)
        return [c for c in claims if subset == TRAIN or origin(self.experiment, c[0])[1] < self.spec.simulated_copies]

    def _dimensions(self) -> int:
        features = self.features[TRAIN]
        for utterance, _ in self.experiment.claims(TRAIN):
            with suppress(Unscorable):
                return features.front_end.observe(features.read(utterance)).shape[1]
        raise TdsvError(f"no training utterance can be used; see {features.directory / 'unscorable'}")

    def realigns(self, index: int) -> bool:
        return index < self.spec.schedule.first_passes or (index + 1) % self.spec.realign_every == 0

    def accumulate(
        self, models: PhoneModels, index: int, number: int, subset: str, claims: Sequence[Claimed], flat: bool
    ) -> None:
        features, lexicon = self.features[subset], self.experiment.lexicon
        aligned_in = max(earlier for earlier in range(index + 1) if self.realigns(earlier))
        path = self.work / f"{aligned_in}.{number}.states"
        states = {} if aligned_in == index else load(path)[0]

        def labelled() -> Iterator[Labelled]:
            for utterance, words in claims:
                try:
                    observations = features.front_end.observe(features.read(utterance))
                    if aligned_in == index:
                        decoder = models.decoder(Grammar.of(words, lexicon))
                        alignment = decoder.align_evenly(len(observations)) if flat else decoder.align(observations)
                        states[utterance] = alignment.states.astype(np.int16)
                except Unscorable as reason:
                    print(f"left out {utterance}: {reason}")
                if utterance in states:
                    yield observations, states[utterance]

        statistics = accumulate(models.mixtures, labelled())
        if aligned_in == index:
            save(path, states)
        save(self.work / f"{index}.{number}.statistics", vars(statistics))
