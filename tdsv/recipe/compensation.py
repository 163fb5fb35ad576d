"""Stage 4: compensated features, and what was estimated, for each utterance and claim."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from tdsv.compensation import Compensation, Take
from tdsv.compensation.base import NoCompensation
from tdsv.compensation.calls import Calls
from tdsv.corpus.lists import natural
from tdsv.errors import Unscorable
from tdsv.grouping import grouped, subsample
from tdsv.methods import Arrays, Words
from tdsv.recipe.alignment import Alignments
from tdsv.recipe.arks import ArkOutput, ExperimentOutput
from tdsv.recipe.experiment import TRAIN, Claimed
from tdsv.recipe.features import Features, PhraseFeatures
from tdsv.recipe.fingerprints import loaded
from tdsv.recipe.outputs import Job, Output
from tdsv.system.compensator import Compensator
from tdsv.system.segmenter import Segmentation

_MOST_TRAINING_UTTERANCES = 5000


@dataclass(frozen=True, eq=False)
class Compensated(ArkOutput):
    front_end: str
    compensation: str
    alignments: Alignments

    stage = 4
    main = "feats"

    @property
    def directory(self) -> Path:
        name = f"{self.front_end}.{self.compensation}.{self.alignments.name}"
        return self.experiment.directory / "compensated" / name / self.alignments.subset

    @cached_property
    def features(self) -> Features:
        kind = PhraseFeatures if self.alignments.searches else Features
        return kind(self.experiment, self.front_end, self.alignments.subset)

    @cached_property
    def fitting(self) -> "CompensationFitting":
        return CompensationFitting(self.experiment, replace(self, alignments=replace(self.alignments, subset=TRAIN)))

    @cached_property
    def copies_nothing(self) -> bool:
        return isinstance(self.experiment.config.compensations[self.compensation], NoCompensation)

    @property
    def _follows_calls(self) -> bool:
        return self.experiment.config.compensations[self.compensation].follows_calls

    def needs(self) -> Sequence[Output]:
        return [self.fitting, self.features, self.alignments]

    def inputs(self) -> Any:
        if not self._follows_calls:
            return None
        return [
            (each.id, each.speaker, each.call) for each in self.experiment.utterances(self.alignments.subset).values()
        ]

    def items(self) -> dict[str, Any]:
        if self.copies_nothing:
            return {}
        in_turn = {self.alignments.key(*claimed): claimed for call in self._calls() for claimed in call}
        return in_turn | self.alignments.items()

    def _calls(self) -> list[list[Claimed]]:
        """Each call's phrases in the order of their ids, if the method follows calls.

        A test that is decoded under several claims is left out: none of them is what the line would have expected.
        """
        if not self._follows_calls:
            return []
        utterances = self.experiment.utterances(self.alignments.subset)
        claims = grouped(self.alignments.items().values(), lambda claimed: claimed[0])
        names = [name for name in sorted(claims, key=natural) if name in utterances and len(claims[name]) == 1]
        calls = grouped((utterances[name] for name in names), lambda each: (each.speaker, each.call))
        return [[claims[each.id][0] for each in phrases] for (_, call), phrases in calls.items() if call]

    @cached_property
    def _method(self) -> Calls[Claimed]:
        return Calls(self.fitting.fitted(), self._calls(), lambda claimed: self.uncompensated(*claimed))

    def compute(self, item: Claimed) -> Arrays:
        take = self._method.compensated(item)
        return {"feats": take.features, **take.estimates}

    def uncompensated(self, utterance: str, words: Words) -> Take:
        return self.alignments.segmentation(utterance, words, self.features).take(self.features.front_end)

    def take(self, utterance: str, segmentation: Segmentation) -> Take:
        key = self.alignments.key(utterance, segmentation.claim.words)
        return segmentation.take(self.features.front_end, None if self.copies_nothing else self.read(key))


@dataclass(frozen=True, eq=False)
class CompensationFitting(ExperimentOutput):
    """What a compensation learns from `train`, saved with the SI model so that it can be used alone."""

    train: Compensated

    stage = 4

    @property
    def directory(self) -> Path:
        return self.train.directory.with_name("model")

    def needs(self) -> Sequence[Output]:
        return [self.train.features, self.train.alignments]

    def methods(self) -> Sequence[Compensation]:
        return [self.experiment.config.compensations[self.train.compensation]]

    def make(self) -> Iterator[Sequence[Job]]:
        yield [self.job("fit", self.fit)]

    def fit(self) -> None:
        def takes() -> Iterator[Take]:
            for claimed in subsample(self.experiment.claims(TRAIN), _MOST_TRAINING_UTTERANCES):
                with suppress(Unscorable):
                    yield self.train.uncompensated(*claimed)

        compensation = self.methods()[0].untrained()
        compensation.fit(takes())
        Compensator(self.train.alignments.segmenter(), compensation, self.train.features.front_end.step_ms).save(
            self.directory / "final.tdsv"
        )

    def fitted(self) -> Compensation:
        return loaded(Compensator.load, self.directory / "final.tdsv").compensation
