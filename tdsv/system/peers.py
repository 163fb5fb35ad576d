"""Others who enrolled the same phrase. For words that training lacked, they alone show how near impostors come."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tdsv.methods import Arrays, Words
from tdsv.scoring.shared_conditions import SharedConditions
from tdsv.system.system import Probe, System
from tdsv.system.voiceprint import Voiceprint
from tdsv.verifiers.algebra import unit_rows

_SAME_PERSON_RATE = 0.01  # two enrolments that match at this false-accept rate count as one person's
_UNLIKE, _ALIKE = 0.15, 0.6  # the cosine between two voices' places, from where a peer counts to where in full


class PeerPool:
    """Enrolments of one phrase, oldest first."""

    def __init__(self, system: System, voiceprints: Sequence[Voiceprint]) -> None:
        assert isinstance(system.calibration, SharedConditions)
        self._system, self.calibration, self._voiceprints = system, system.calibration, voiceprints
        self._panel = system.panel(voiceprints)
        self._same_person = self.calibration.threshold(max(_SAME_PERSON_RATE, self.calibration.lowest_rate))

    @staticmethod
    def can_serve(system: System) -> bool:
        return isinstance(system.calibration, SharedConditions) and system.calibration.learns_from_peers

    def peers_of(self, voiceprint: Voiceprint, own_row: int | None) -> "Peers":
        """Those who resemble the speaker, as a likely impostor would, without being the speaker under another name."""
        rows = np.array([row for row in self._people if row != own_row], int)
        resemblance = self._places[rows] @ self._place(voiceprint)
        rows, weights = rows[resemblance > _UNLIKE], resemblance[resemblance > _UNLIKE]
        odds = self._against_enrolment(rows, voiceprint)
        others = odds < self._same_person
        weights = np.interp(weights[others], (_UNLIKE, _ALIKE), (0, 1))
        return Peers(self, rows[others], weights, odds[others], self.calibration.margin(voiceprint.language) > 0)

    def odds(
        self, rows: np.ndarray, probes: Sequence[Arrays | None], words: Words, conditions: np.ndarray
    ) -> np.ndarray:
        """The log odds for the voices of `rows`, by the parts that have a probe."""
        scores = np.full((len(rows), len(probes)), np.nan)
        for index, (part, probe) in enumerate(zip(self._system.parts, probes, strict=True)):
            if probe is not None and self._serving[index]:
                scores[:, index] = part.compare(self._panel.parts[index], rows, probe, words).scores
        return self.calibration.log_odds(scores, 1.0, self._panel.conditions[rows], conditions)

    @cached_property
    def _people(self) -> list[int]:
        """One row for each person, however many names they enrolled under."""
        rows: list[int] = []
        for row, voiceprint in enumerate(self._voiceprints):
            alike = np.array(rows, int)[self._places[rows] @ self._places[row] > _UNLIKE]
            if not (self._against_enrolment(alike, voiceprint) >= self._same_person).any():
                rows.append(row)
        return rows

    @cached_property
    def _serving(self) -> list[bool]:
        return [probe is not None for probe in self._as_probes(self._voiceprints[0])]

    @cached_property
    def _places(self) -> np.ndarray:
        return np.array([self._place(voiceprint) for voiceprint in self._voiceprints])

    def _place(self, voiceprint: Voiceprint) -> np.ndarray:
        places = [part.verifier.place(model) for part, model in zip(self._system.parts, voiceprint.parts, strict=True)]
        return unit_rows(np.concatenate(places)[None])[0]

    def _as_probes(self, voiceprint: Voiceprint) -> list[Arrays | None]:
        pairs = zip(self._system.parts, voiceprint.parts, strict=True)
        return [part.verifier.as_probe(model, voiceprint.claim.words) for part, model in pairs]

    def _against_enrolment(self, rows: np.ndarray, voiceprint: Voiceprint) -> np.ndarray:
        return self.odds(rows, self._as_probes(voiceprint), voiceprint.claim.words, voiceprint.conditions)


@dataclass(frozen=True)
class Peers:
    """Of one speaker."""

    pool: PeerPool
    rows: np.ndarray
    weights: np.ndarray
    enrolment_odds: np.ndarray
    foreign: bool  # then they give no relief, since the usual peers' level is known only in calibration's language

    def allowance(self, probe: Probe) -> float:
        """What the log odds for the voice lose, or gain if it is negative, in a phrase of novel words."""
        if not len(self.rows):
            return 0.0
        test_odds = self.pool.odds(self.rows, probe.parts, probe.claim.words, probe.conditions)
        allowance = self.pool.calibration.peer_allowance(np.array([self.enrolment_odds, test_odds]), self.weights)
        return max(allowance, 0.0) if self.foreign else allowance
