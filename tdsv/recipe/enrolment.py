"""Stage 5: a voiceprint for each model."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from tdsv.errors import Unscorable
from tdsv.methods import Arrays
from tdsv.recipe.arks import ArkOutput
from tdsv.recipe.backend import Backend
from tdsv.recipe.experiment import ENROLL
from tdsv.recipe.fingerprints import file_digest
from tdsv.recipe.outputs import Output
from tdsv.system import Voiceprint


@dataclass(frozen=True, eq=False)
class Enrolment(ArkOutput):
    """A voiceprint's bytes are stored as if they were a vector. It is made from those takes that are usable."""

    backend: Backend

    stage = 5
    main = "voiceprints"
    shard_size = 200

    @property
    def directory(self) -> Path:
        return self.experiment.enrolled(self.backend.name) or self.experiment.directory / "enrolled" / self.backend.name

    @property
    def _listing(self) -> Path:
        return self.experiment.set_directory(ENROLL) / "model2utt"

    def needs(self) -> Sequence[Output]:
        return [self.backend, *self.backend.sources(ENROLL)]

    def inputs(self) -> Any:
        return [file_digest(self._listing), self.experiment.audio_digest(ENROLL), self.experiment.labels_digest(ENROLL)]

    def items(self) -> dict[str, Any]:
        words = dict(self.experiment.claims(ENROLL))
        return {model: [(u, words.get(u, ())) for u in takes] for model, takes in self.experiment.models().items()}

    def compute(self, item: Any) -> Arrays:
        system, probes, reasons = self.backend.system(), [], []
        for utterance, words in item:
            try:
                probes.append(system.prepare(self.backend.utterance(ENROLL, utterance, words)))
            except Unscorable as reason:
                reasons.append(f"{utterance}: {reason}")
                print(f"enrolled without {reasons[-1]}")
        if not probes:
            raise Unscorable(f"no usable enrolment take ({reasons[0]})")
        return {"voiceprints": np.frombuffer(system.enrol(probes).to_bytes(), np.float32)}

    def voiceprint(self, model: str) -> Voiceprint:
        return Voiceprint.from_bytes(self.read(model).tobytes())
