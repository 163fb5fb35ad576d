"""Trials among speakers that a system has not learnt from, to calibrate it on."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

import numpy as np

from tdsv.errors import TdsvError, Unscorable
from tdsv.grouping import grouped, spread
from tdsv.methods import Arrays
from tdsv.verifiers.base import Example
from tdsv.verifiers.system import Heard, Probe, System

_FOLDS = 3
_MOST_PAIRS = 600
_PHRASE_TAKES, _PROMPTED_TAKES = 3, 12

Examples = Sequence[Example[Heard]]


def folds(people: Sequence[str]) -> list[set[str]]:
    """Groups to hold out in turn. Each has two people or more, so that it holds impostors."""
    everyone = sorted(set(people))
    if len(everyone) < 3:
        raise TdsvError("calibration needs three training speakers or more, or a calibration set")
    count = max(min(_FOLDS, len(everyone) // 2), 1)
    return [set(everyone[fold::count]) for fold in range(count)] if count > 1 else [set(everyone[:2])]


def trial_scores(system: System, examples: Examples, prompted: bool) -> Arrays:
    """The arguments of `System.calibrate`. No target pair shares a call or a recording; impostors share a gender."""
    plans = [] if prompted else list(_plans(examples, prompted=False))
    if len({takes[0].person for takes, _ in plans}) < 2:
        plans, prompted = list(_plans(examples, prompted=True)), True
    plans = spread(plans, _MOST_PAIRS)
    prepared: dict[int, Probe] = {}
    for example in {id(e): e for takes, tests in plans for e in (*takes, *tests)}.values():
        with suppress(Unscorable):
            prepared[id(example)] = system.prepare(example.load())
    plans = [
        ([e for e in takes if id(e) in prepared], [e for e in tests if id(e) in prepared]) for takes, tests in plans
    ]
    if not (plans := [(takes, tests) for takes, tests in plans if takes and tests]):
        return {"scores": np.zeros((0, len(system.parts))), "is_target": np.zeros(0, bool)}
    owners = [takes[0] for takes, _ in plans]
    panel = system.panel([system.enrol([prepared[id(e)] for e in takes]) for takes, _ in plans])
    targets = {(row, id(test)) for row, (_, tests) in enumerate(plans) for test in tests}
    tests = sorted({id(test): test for _, own in plans for test in own}.values(), key=lambda test: test.words)
    mixed = len({(e.person, e.gender) for e in owners}) == len({e.gender for e in owners})  # nobody shares a gender
    scores, labels = [], []
    for test in tests:
        rows = [
            row
            for row, owner in enumerate(owners)
            if (row, id(test)) in targets
            or (
                owner.person != test.person
                and (mixed or owner.gender == test.gender)
                and (prompted or owner.words == test.words)
            )
        ]
        with suppress(Unscorable):
            scores.append(system.part_scores(panel, np.array(rows), prepared[id(test)]))
            labels += [owners[row].person == test.person for row in rows]
    usable = np.isfinite(table := np.concatenate(scores)).all(axis=1)
    return {"scores": table[usable], "is_target": np.array(labels)[usable]}


def _plans(examples: Examples, prompted: bool) -> Iterator[tuple[Examples, Examples]]:
    """Enrolment takes from each call, with the same person's tests from other calls."""
    for own in grouped(examples, lambda e: (e.person, None if prompted else e.words)).values():
        calls = list(grouped(own, lambda e: e.call or e.recording).values())
        for turn, call in enumerate(calls):
            # Simulated calls hold the same recordings, so some must be left over to test with.
            spare = max(len(call) // 4, 1) if call[0].simulated else 0
            takes = (call[turn:] + call[:turn])[
                : min(len(call) - spare, _PROMPTED_TAKES if prompted else _PHRASE_TAKES)
            ]
            used = {take.recording for take in takes}
            tests = [e for other in calls if other is not call for e in other if e.recording not in used]
            if takes and tests:
                yield takes, spread(tests, 6)
