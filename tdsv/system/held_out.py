"""Trials among speakers that a system has not learnt from, to calibrate it on."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from tdsv.errors import TdsvError, Unscorable
from tdsv.grouping import grouped, subsample
from tdsv.methods import Arrays
from tdsv.system.system import AlignedUtterance, Probe, System
from tdsv.verifiers.base import Example

_FOLDS = 3
_MOST_UTTERANCES, _MOST_MODELS, _MOST_TRIALS = 3000, 1000, 100_000
_PHRASE_TAKES, _PROMPTED_TAKES = 3, 12

Takes = list[Example[Probe]]


class _Rule(NamedTuple):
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


# The first that gives any targets is used: repeats of a text, else other texts, else one recording through two phones.
_RULES = (_Rule(False, False), _Rule(True, False), _Rule(True, True))


def folds(people: Sequence[str]) -> list[set[str]]:
    """Groups to hold out in turn. Each has two people or more, so that it holds impostors."""
    everyone = sorted(set(people))
    if len(everyone) < 3:
        raise TdsvError("calibration needs three training speakers or more, or a calibration set")
    count = min(_FOLDS, len(everyone) // 2)
    return [set(everyone[fold::count]) for fold in range(count)] if count > 1 else [set(everyone[:2])]


def trial_scores(system: System, examples: Sequence[Example[AlignedUtterance]], prompted: bool) -> Arrays:
    """What `System.calibrate` needs. Impostors share the model's gender, where it is known."""
    takes = list(_prepared(system, examples))
    people = grouped(takes, lambda take: take.speaker).values()
    rules = [rule for rule in _RULES if rule.any_text or not prompted]
    rule = next(
        (r for r in rules if any(r.allows(m, t) for each in people for m in _models(each, r) for t in each)), rules[-1]
    )
    models = subsample(list(_models(takes, rule)), _MOST_MODELS)
    trials: Arrays = {
        "scores": np.zeros((0, len(system.parts))),
        "conditions": np.zeros((0, 2)),
        "is_target": np.zeros(0, bool),
    }
    if not models:
        return {**trials, "encounters": np.zeros(1, int)}
    panel = system.panel([system.enrol([take.load() for take in model]) for model in models])
    by_gender = len({model[0].speaker for model in models}) > len({model[0].gender for model in models})
    found, encounters = [list(trials.values())], set()
    for test in sorted(takes, key=lambda take: sorted(take.words)):
        rows = [row for row, model in enumerate(models) if rule.allows(model, test)]
        own = [row for row in rows if models[row][0].speaker == test.speaker]
        others = [
            r
            for r in rows
            if models[r][0].speaker != test.speaker and (models[r][0].gender == test.gender or not by_gender)
        ]
        if rows := own + subsample(others, _MOST_TRIALS // len(takes), seed=len(found)):
            with suppress(Unscorable):
                scores = system.part_scores(panel, np.array(rows), test.load())
                found.append([scores, panel.conditions[rows] + test.load().conditions, np.arange(len(rows)) < len(own)])
                encounters |= {(models[row][0].speaker, test.recording) for row in rows[len(own) :]}
    columns = [np.concatenate(column) for column in zip(*found, strict=True)]
    usable = {name: column[np.isfinite(columns[0]).all(axis=1)] for name, column in zip(trials, columns, strict=True)}
    return {**usable, "encounters": np.array([len(encounters)])}


def _prepared(system: System, examples: Sequence[Example[AlignedUtterance]]) -> Iterator[Example[Probe]]:
    """Of a large set, all the takes of some of each speaker's texts; those with simulated copies first."""
    texts = list(grouped(examples, lambda example: (example.speaker, example.words)).values())
    copied = [same for same in texts if any(example.simulated for example in same)] or texts
    for same in subsample(copied, max(_MOST_UTTERANCES * len(copied) // max(sum(map(len, copied)), 1), 1)):
        for example in same:
            with suppress(Unscorable):
                yield example.viewed(system.prepare).loaded()


def _models(takes: Takes, rule: _Rule) -> Iterator[Takes]:
    """The takes of each call. Where the tests are copies of the same recordings, some are also left out in turn."""
    most = _PROMPTED_TAKES if rule.any_text else _PHRASE_TAKES
    copied = any(take.simulated for take in takes)
    for call in grouped(takes, lambda take: (take.speaker, take.call, None if rule.any_text else take.words)).values():
        yield call[:most]
        if copied and 1 < len(call) <= most:
            yield from (call[1:], call[:-1])
