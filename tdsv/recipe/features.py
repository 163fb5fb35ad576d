"""Stage 1: one front end's features of one set of utterances."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np

from tdsv.corpus.datadir import Utterance
from tdsv.errors import TdsvError, Unscorable
from tdsv.features import FrontEnd, KaldiFeatures
from tdsv.features.recording import Recording
from tdsv.formats.container import load, save
from tdsv.grouping import subsample
from tdsv.methods import Arrays
from tdsv.recipe.arks import ArkOutput, ExperimentOutput
from tdsv.recipe.experiment import SIMULATED, TRAIN, samples_of
from tdsv.recipe.fingerprints import file_digest, loaded
from tdsv.recipe.outputs import Job, Output
from tdsv.recipe.simulation import SimulatedCopies
from tdsv.recipe.stored_features import archive_digest, identity, read_features, record_front_end, require_features

_MOST_TRAINING_UTTERANCES = 5000


@dataclass(frozen=True, eq=False)
class Features(ArkOutput):
    name: str
    subset: str

    stage = 1
    main = "feats"

    @property
    def directory(self) -> Path:
        return self.experiment.directory / "features" / self.name / self.subset

    @cached_property
    def _fitting(self) -> "FrontEndFitting | None":
        front_end = self.methods()[0]
        learns = type(front_end).fit is not FrontEnd.fit and not front_end.state  # a model's own has learnt already
        return FrontEndFitting(self.experiment, self.name) if learns else None

    @cached_property
    def _front_end(self) -> FrontEnd:
        return self._fitting.fitted() if self._fitting else self.methods()[0]

    @property
    def front_end(self) -> FrontEnd:
        """With whatever it has learnt, once stage 1 has run."""
        return self._front_end

    @cached_property
    def _outside_scp(self) -> Path | None:
        front_end = self.methods()[0]
        stored = self.experiment.stored_features(self.subset, front_end)
        if stored or not isinstance(front_end, KaldiFeatures):
            return stored
        if self.subset == SIMULATED:
            raise TdsvError(
                f"'{self.name}' is made outside tdsv, so no system that learns from simulated phones can use it"
            )
        return Path(front_end.scp.replace("{set}", self.subset))

    def needs(self) -> Sequence[Output]:
        copies: list[Output] = [SimulatedCopies(self.experiment)] if self.subset == SIMULATED else []
        return [*copies, self._fitting] if self._fitting else copies

    def methods(self) -> Sequence[FrontEnd]:
        return [self.experiment.config.front_ends[self.name]]

    def inputs(self) -> Any:
        if scp := self._outside_scp:
            return [archive_digest(scp), file_digest(self.experiment.set_directory(self.subset) / "utt2spk")]
        return [self.experiment.audio_digest(self.subset), identity(self.methods()[0])]

    def items(self) -> dict[str, Any]:
        return self.experiment.utterances(self.subset)

    def make(self) -> Iterator[Sequence[Job]]:
        if self._outside_scp:
            require_features(self._outside_scp, self.items())
        yield from super().make()
        record_front_end(self.directory, self.front_end)

    def compute(self, item: Utterance) -> Arrays:
        if scp := self._outside_scp:
            return {"feats": read_features(scp, item.id)}
        return {"feats": self.front_end.extract(samples_of(item))}

    def recording(self, utterance: str, *others: "Features") -> Recording:
        """It reads these features and the `others` from their archives."""
        stored = {each.front_end.key: partial(each.read, utterance) for each in (self, *others)}
        return Recording(partial(self.experiment.samples, self.subset, utterance), stored)


class PhraseFeatures(Features):
    """Those of a system that searches. They are computed from the cut phrase, so only the front end is stored."""

    @property
    def directory(self) -> Path:
        return super().directory.with_name("phrase")

    def needs(self) -> Sequence[Output]:
        return [self._fitting] if self._fitting else []

    def inputs(self) -> Any:
        return identity(self.methods()[0])

    def make(self) -> Iterator[Sequence[Job]]:
        yield from ()
        record_front_end(self.directory, self.front_end)

    def reasons(self) -> dict[str, str]:
        return {}


@dataclass(frozen=True, eq=False)
class FrontEndFitting(ExperimentOutput):
    """The state of a front end that learns from `train`."""

    name: str

    stage = 1

    @property
    def directory(self) -> Path:
        return self.experiment.directory / "features" / self.name / "model"

    def methods(self) -> Sequence[FrontEnd]:
        return [self.experiment.config.front_ends[self.name]]

    def inputs(self) -> Any:
        return self.experiment.audio_digest(TRAIN)

    def make(self) -> Iterator[Sequence[Job]]:
        yield [self.job("fit", self.fit)]

    def fit(self) -> None:
        def recordings() -> Iterator[np.ndarray]:
            for utterance in subsample(list(self.experiment.utterances(TRAIN)), _MOST_TRAINING_UTTERANCES):
                with suppress(Unscorable):
                    yield self.experiment.samples(TRAIN, utterance)

        front_end = self.methods()[0].untrained()
        front_end.fit(recordings())
        save(self.directory / "state", front_end.state)

    def fitted(self) -> FrontEnd:
        front_end = self.methods()[0].untrained()
        front_end.state = loaded(load, self.directory / "state")[0]
        return front_end
