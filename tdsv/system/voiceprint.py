"""What is kept of an enrolled speaker."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from tdsv.formats.stored import Stored
from tdsv.hmm.phones import Grammar
from tdsv.methods import Arrays, nest, nest_list, unnest, unnest_list


@dataclass(frozen=True)
class Voiceprint(Stored):
    claim: Grammar  # the enrolled text with its pronunciations; no words if the takes said different things
    parts: list[Arrays]
    checks: dict[str, Arrays]  # by the name of their evidence
    conditions: np.ndarray  # the mean of the takes'
    language: str = "en"

    kind = "voiceprint"

    def describe(self) -> dict[str, Any]:
        return {"words": self.claim.words, "pronunciations": self.claim.pronunciations, "language": self.language}

    def to_arrays(self) -> Arrays:
        arrays = {"conditions": self.conditions, **nest("parts", nest_list(self.parts))}
        for name, model in self.checks.items():
            arrays |= nest(f"checks/{name}", model)
        return arrays

    @classmethod
    def restore(cls, description: dict[str, Any], arrays: Arrays) -> "Voiceprint":
        pronunciations = tuple(tuple(map(tuple, ways)) for ways in description["pronunciations"])
        checks = unnest("checks", arrays)
        names = {key.partition("/")[0] for key in checks}
        return cls(
            Grammar(tuple(description["words"]), pronunciations),
            unnest_list(unnest("parts", arrays)),
            {name: unnest(name, checks) for name in names},
            arrays["conditions"],
            description.get("language", "en"),
        )
