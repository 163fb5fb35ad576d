"""Training a system on aligned utterances: its parts, its checks and its calibration."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

from tdsv.errors import TdsvError
from tdsv.examples import Example
from tdsv.methods import Arrays, nest_list, unnest
from tdsv.scoring.calibration import Trials
from tdsv.scoring.shared_conditions import SharedConditions
from tdsv.system.line_trials import line_trials
from tdsv.system.part import Part
from tdsv.system.system import AlignedUtterance, System
from tdsv.system.trials import choose_pairing, folds, prepared, scored_trials

Examples = Sequence[Example[AlignedUtterance]]

_MOST_TRIALS = 100_000
_TAKES_A_LINE, _FEWEST_LINES = 4, 36  # a small set cannot show more lines apart than this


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
            groups = folds([example.speaker for example in self.examples])
            for fold, speakers in enumerate(groups):
                tasks[f"held-out.{fold + 1}"] = partial(self._hold_out, speakers, slice(fold, None, len(groups)))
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
        system = replace(self.untrained, parts=parts, checks=checks)
        if not system.calibration:
            return system
        if self.calibration_set:
            return recalibrated(system, self.calibration_set, self.prompted)
        held_out = [Trials(**arrays) for name, arrays in results.items() if name.startswith("held-out") and arrays]
        return _calibrated(system, held_out)

    def _fit_parts(self) -> Arrays:
        return nest_list(part.to_arrays() for part in _fitted_parts(self.untrained, self.examples))

    def _fit_checks(self) -> Arrays:
        checks = [check.untrained() for check in self.untrained.checks]
        for check in checks:
            check.fit([example.viewed(lambda utterance: utterance.segmentation) for example in self.examples])
        return nest_list(check.state for check in checks)

    def _hold_out(self, speakers: set[str], lines: slice) -> Arrays:
        others = [example for example in self.examples if example.speaker not in speakers]
        held_out = [example for example in self.examples if example.speaker in speakers and example.speed == 1]
        system = replace(self.untrained, parts=_fitted_parts(self.untrained, others))
        trials = _trials(system, held_out, self.prompted, lines)
        return Trials.joined(trials).to_arrays() if trials else {}


def _fitted_parts(system: System, examples: Examples) -> list[Part]:
    def takes(index: int) -> list[Example]:
        return [example.viewed(lambda utterance: utterance.takes[index]) for example in examples]

    return [part.fitted(takes(index)) for index, part in enumerate(system.parts)]


def recalibrated(system: System, examples: Examples, prompted: bool = False) -> System:
    """`system` calibrated on other speakers' calls. A format-1 calibration gives way to today's."""
    if not isinstance(system.calibration, SharedConditions):
        system = replace(system, calibration=SharedConditions())
    return _calibrated(system, _trials(system, examples, prompted, slice(None)))


def _trials(system: System, examples: Examples, prompted: bool, lines: slice) -> list[Trials]:
    """Among the examples as they are, then over these of the calibration's simulated lines."""
    assert isinstance(system.calibration, SharedConditions)
    settings = system.calibration
    system = replace(system, checks=[check for check in system.checks if not check.evidence])
    takes = prepared(system, examples)
    pairing = choose_pairing(takes, prompted)
    trials = scored_trials(system, takes, takes, pairing, _MOST_TRIALS)
    count = min(settings.lines, max(len(takes) // _TAKES_A_LINE, _FEWEST_LINES))
    for line in range(1, count + 1)[lines]:
        trials += line_trials(system, examples, pairing, line, settings.line_takes)
    return trials


def _calibrated(system: System, trials: Sequence[Trials]) -> System:
    assert isinstance(system.calibration, SharedConditions)
    if not trials:
        raise TdsvError("calibration has no trials: give several speakers, each with several calls in utt2call")
    return replace(system, calibration=system.calibration.fitted(Trials.joined(trials)))
