"""Stage 1: one front end's features of one set of utterances."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from tdsv.corpus.archives import Archive
from tdsv.corpus.datadir import Utterance
from tdsv.errors import InputError, TdsvError, Unscorable
from tdsv.features import FrontEnd, KaldiFeatures
from tdsv.files import numbered_lines
from tdsv.methods import Arrays, Method
from tdsv.recipe.arks import ArkOutput
from tdsv.recipe.experiment import SIMULATED
from tdsv.recipe.fingerprints import file_digest, loaded, stamp
from tdsv.recipe.outputs import Output
from tdsv.recipe.simulation import SimulatedCopies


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
    def front_end(self) -> FrontEnd:
        return self.experiment.config.front_ends[self.name]

    @cached_property
    def _outside_scp(self) -> Path | None:
        if not isinstance(self.front_end, KaldiFeatures):
            return None
        if self.subset == SIMULATED:
            raise TdsvError(
                f"'{self.name}' is made outside tdsv, so no system that learns from simulated phones can use it"
            )
        return Path(self.front_end.scp.replace("{set}", self.subset))

    def needs(self) -> Sequence[Output]:
        return [SimulatedCopies(self.experiment)] if self.subset == SIMULATED else []

    def methods(self) -> Sequence[Method]:
        return [self.front_end]

    def inputs(self) -> Any:
        if scp := self._outside_scp:
            arks = {line.split(maxsplit=1)[-1].rpartition(":")[0] for _, line in numbered_lines(scp)}
            stamps = [(stamp(Path(ark)), stamp(scp.parent / Path(ark).name)) for ark in sorted(arks)]
            return [file_digest(scp), stamps, file_digest(self.experiment.set_directory(self.subset) / "utt2spk")]
        return self.experiment.audio_digest(self.subset)

    def items(self) -> dict[str, Any]:
        return self.experiment.utterances(self.subset)

    def compute(self, item: Utterance) -> Arrays:
        if scp := self._outside_scp:
            features = loaded(Archive, scp).get(item.id)
            if features is None or not len(features) or not np.isfinite(features).all():
                raise Unscorable(f"{scp} has no usable features for it")
            return {"feats": features.astype(np.float32)}
        try:
            return {"feats": self.front_end.extract(item.load())}
        except InputError as error:
            if item.digest:  # stage 0 could read it, so it has changed since
                raise
            raise Unscorable(str(error)) from None
