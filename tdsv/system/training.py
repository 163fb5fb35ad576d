"""Training a system on aligned utterances: its parts, its checks and its calibration."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from tdsv.errors import TdsvError
from tdsv.examples import Example
from tdsv.methods import Arrays, nest_list, unnest
from tdsv.system.held_out import folds, trial_scores
from tdsv.system.part import Part
from tdsv.system.system import AlignedUtterance, System

Examples = Sequence[Example[AlignedUtterance]]


@dataclass(frozen=True)
class Training:
    """The `tasks` do not depend on one another, so the recipe runs them side by side; `run` does them in turn."""

    untrained: System
    examples: Examples
    calibration_set: Examples = ()  # without one, groups of the training speakers are held out in turn
    prompted: bool = False

    def run(self) -> System:
        return self.finish({name: task() for name, task in self.tasks().items()})

    def tasks(self) -> dict[str, Callable[[], Arrays]]:
        if not self.examples:
            raise TdsvError(f"{self.untrained.name} has no usable training utterance")
        tasks: dict[str, Callable[[], Arrays]] = {"parts": self._fit_parts}
        if self.untrained.calibration and not self.calibration_set:
            for number, speakers in enumerate(folds([example.speaker for example in self.examples]), 1):
                tasks[f"held-out.{number}"] = partial(self._hold_out, speakers)
        if self.untrained.checks:
            tasks["checks"] = self._fit_checks
        return tasks

    def finish(self, results: Mapping[str, Arrays]) -> System:
        """The trained system, from the result of each task."""
        parts = [
            Part.restore(part.describe(), unnest(str(index), results["parts"]))
            for index, part in enumerate(self.untrained.parts)
        ]
        checks = [check.untrained() for check in self.untrained.checks]
        for index, check in enumerate(checks):
            check.state = unnest(str(index), results["checks"])
        system = replace(self._with_usual_spectrum(self.untrained), parts=parts, checks=checks)
        if not system.calibration:
            return system
        if self.calibration_set:
            return recalibrated(system, self.calibration_set, self.prompted)
        held_out = [trials for name, trials in results.items() if name.startswith("held-out")]
        return _calibrated(system, {key: np.concatenate([trials[key] for trials in held_out]) for key in held_out[0]})

    def _with_usual_spectrum(self, system: System) -> System:
        if not system.calibration:
            return system
        calibration, front_end = system.calibration.untrained(), system.segmenter.front_end
        calibration.learn_usual(front_end, [e.viewed(lambda u: u.segmentation.take(front_end)) for e in self.examples])
        return replace(system, calibration=calibration)

    def _fit_parts(self) -> Arrays:
        return nest_list(part.to_arrays() for part in _fitted_parts(self.untrained, self.examples))

    def _fit_checks(self) -> Arrays:
        checks = [check.untrained() for check in self.untrained.checks]
        for check in checks:
            check.fit([example.viewed(lambda utterance: utterance.segmentation) for example in self.examples])
        return nest_list(check.state for check in checks)

    def _hold_out(self, speakers: set[str]) -> Arrays:
        others = [example for example in self.examples if example.speaker not in speakers]
        held_out = [example for example in self.examples if example.speaker in speakers and example.speed == 1]
        system = replace(
            self._with_usual_spectrum(self.untrained), parts=_fitted_parts(self.untrained, others), checks=()
        )
        return trial_scores(system, held_out, self.prompted)


def _fitted_parts(system: System, examples: Examples) -> list[Part]:
    def takes(index: int) -> list[Example]:
        return [example.viewed(lambda utterance: utterance.takes[index]) for example in examples]

    return [part.fitted(takes(index)) for index, part in enumerate(system.parts)]


def recalibrated(system: System, examples: Examples, prompted: bool = False) -> System:
    """`system` calibrated on other speakers' calls."""
    return _calibrated(system, trial_scores(system, examples, prompted))


def _calibrated(system: System, trials: Arrays) -> System:
    """`system` with its calibration fitted to trials among other speakers."""
    assert system.calibration
    return replace(system, calibration=system.calibration.fitted(**trials))
