"""Trials among speakers whom a system has not learnt from, to calibrate it on."""

import zlib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from tdsv.errors import TdsvError, Unscorable
from tdsv.examples import Example
from tdsv.grouping import grouped, subsample
from tdsv.scoring.calibration import Trials
from tdsv.system.system import AlignedUtterance, Probe, System

_FOLDS = 3
_MOST_UTTERANCES, _MOST_MODELS = 3000, 1000
_PHRASE_TAKES, _PROMPTED_TAKES = 3, 12

Takes = list[Example[Probe]]


class Pairing(NamedTuple):
    """Which models and tests make a trial. A target pair never shares a call: a simulated copy is a call of its own."""

    any_text: bool
    same_recording: bool

    def allows(self, model: Takes, test: Example[Probe]) -> bool:
        first = model[0]
        if not self.any_text and first.words != test.words:
            return False
        if first.speaker != test.speaker:
            return True
        unknown = not (first.simulated or test.simulated) and None in (first.call, test.call)
        fresh = self.same_recording or all(take.recording != test.recording for take in model)
        return first.call != test.call and not unknown and fresh

    def models(self, takes: Takes) -> Iterator[Takes]:
        """The takes of each call. Where the tests are copies of the same recordings, some are left out in turn too."""
        most = _PROMPTED_TAKES if self.any_text else _PHRASE_TAKES
        copied = any(take.simulated for take in takes)
        calls = grouped(takes, lambda take: (take.speaker, take.call, None if self.any_text else take.words))
        for call in calls.values():
            yield call[:most]
            if copied and 1 < len(call) <= most:
                yield from (call[1:], call[:-1])

    def gives_targets(self, takes: Takes) -> bool:
        for own in grouped(takes, lambda take: take.speaker).values():
            for model in self.models(own):
                if any(self.allows(model, test) for test in own):
                    return True
        return False


def choose_pairing(takes: Takes, prompted: bool) -> Pairing:
    """The first that gives any targets: repeats of a text, else other texts, else one recording through two phones."""
    if not prompted and Pairing(False, False).gives_targets(takes):
        return Pairing(False, False)
    return Pairing(any_text=True, same_recording=not Pairing(True, False).gives_targets(takes))


def folds(speakers: Sequence[str]) -> list[set[str]]:
    """Groups to hold out in turn. Each has two speakers or more, so that it holds impostors."""
    everyone = sorted(set(speakers))
    if len(everyone) < 3:
        raise TdsvError("calibration needs three training speakers or more, or a calibration set")
    count = min(_FOLDS, len(everyone) // 2)
    return [set(everyone[fold::count]) for fold in range(count)] if count > 1 else [set(everyone[:2])]


def prepared(system: System, examples: Sequence[Example[AlignedUtterance]]) -> Takes:
    """Of a large set, all the takes of some of each speaker's texts; those with simulated copies first."""
    texts = list(grouped(examples, lambda example: (example.speaker, example.words)).values())
    copied = [same for same in texts if any(example.simulated for example in same)] or texts
    utterances = max(sum(map(len, copied)), 1)
    takes = []
    for same in subsample(copied, max(_MOST_UTTERANCES * len(copied) // utterances, 1)):
        for example in same:
            with suppress(Unscorable):
                takes.append(example.viewed(system.prepare).loaded())
    return takes


def scored_trials(
    system: System, enrolments: Takes, tests: Takes, pairing: Pairing, most: int, line: int = 0
) -> list[Trials]:
    """About `most` trials at most, a test at a time. Impostors share the model's gender, where it is known."""
    models = subsample(list(pairing.models(enrolments)), _MOST_MODELS)
    if not models:
        return []
    panel = system.panel([system.enrol([take.load() for take in model]) for model in models])
    speakers, genders = [model[0].speaker for model in models], [model[0].gender for model in models]
    by_gender = len(set(speakers)) > len(set(genders))  # or no two speakers would share one
    trials = []
    for number, test in enumerate(sorted(tests, key=lambda take: sorted(take.words))):
        allowed = [row for row, model in enumerate(models) if pairing.allows(model, test)]
        own = [row for row in allowed if speakers[row] == test.speaker]
        others = [row for row in allowed if speakers[row] != test.speaker]
        if by_gender:
            others = [row for row in others if genders[row] == test.gender]
        rows, probe = own + subsample(others, max(most // len(tests), 1), seed=number), test.load()
        if not rows:
            continue
        try:
            comparisons = system.compare(panel, np.array(rows), probe)
        except Unscorable:
            continue
        count, scores = len(rows), np.column_stack([each.scores for each in comparisons])
        piece = Trials(
            scores=scores,
            novelty=np.full(count, max(each.novelty for each in comparisons)),
            enrolled=panel.conditions[rows].astype(np.float32),
            test=np.tile(probe.conditions.astype(np.float32), (count, 1)),
            is_target=np.arange(count) < len(own),
            speakers=np.array([(_number(speakers[row]), _number(test.speaker)) for row in rows]),
            recording=np.full(count, _number(test.recording)),
            same_gender=np.array([test.gender is not None and genders[row] == test.gender for row in rows]),
            states=np.full(count, system.segmenter.distinct_states(probe.claim)),
            line=np.full(count, line),
        )
        trials.append(piece[np.isfinite(scores[:, 0] if system.weights is not None else scores.sum(axis=1))])
    return trials


def _number(name: str) -> int:
    return zlib.crc32(name.encode())
