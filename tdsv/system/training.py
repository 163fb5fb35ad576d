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
Results = Mapping[str, Arrays]

_CALIBRATION_TASKS = 4
_MOST_TRIALS = 100_000
_TAKES_A_LINE, _FEWEST_LINES = 4, 36  # a small set cannot show more lines apart than this


@dataclass(frozen=True)
class Training:
    """Two rounds of tasks. Those of a round do not depend on one another, so the recipe runs them side by side."""

    untrained: System
    examples: Examples
    calibration_set: Examples = ()  # without one, groups of the training speakers are held out in turn
    prompted: bool = False

    def run(self) -> System:
        results = {name: task() for name, task in self.tasks().items()}
        return self.finish(results | {name: task(results) for name, task in self.later_tasks().items()})

    def tasks(self) -> dict[str, Callable[[], Arrays]]:
        if not self.examples:
            raise TdsvError(f"{self.untrained.name} has no usable training utterance")
        tasks: dict[str, Callable[[], Arrays]] = {}
        for index in range(len(self.untrained.parts)):
            tasks[f"part.{index + 1}"] = partial(self._fit_part, index)
        if self.untrained.calibration and not self.calibration_set:
            groups = folds([example.speaker for example in self.examples])
            for fold, speakers in enumerate(groups):
                tasks[f"trials.{fold + 1}"] = partial(self._hold_out, speakers, slice(fold, None, len(groups)))
        if self.untrained.checks:
            tasks["checks"] = self._fit_checks
        return tasks

    def later_tasks(self) -> dict[str, Callable[[Results], Arrays]]:
        """Each takes the results of the first round."""
        shares = range(_CALIBRATION_TASKS if self.untrained.calibration and self.calibration_set else 0)
        return {f"trials.{share + 1}": partial(self._try_calibration_set, share) for share in shares}

    def finish(self, results: Results) -> System:
        """The trained system, from the result of each task."""
        system = self._uncalibrated(results)
        if not system.calibration:
            return system
        trials = [Trials(**arrays) for name, arrays in results.items() if name.startswith("trials") and arrays]
        return _calibrated(system, trials)

    def _uncalibrated(self, results: Results) -> System:
        parts = [
            Part.restore(part.describe(), results[f"part.{index + 1}"])
            for index, part in enumerate(self.untrained.parts)
        ]
        checks = [check.untrained() for check in self.untrained.checks]
        for index, check in enumerate(checks):
            check.state = unnest(str(index), results["checks"])
        return replace(self.untrained, parts=parts, checks=checks)

    def _fit_part(self, index: int) -> Arrays:
        return self._fitted_part(index, self.examples).to_arrays()

    def _fit_checks(self) -> Arrays:
        checks = [check.untrained() for check in self.untrained.checks]
        for check in checks:
            check.fit([example.viewed(lambda utterance: utterance.segmentation) for example in self.examples])
        return nest_list(check.state for check in checks)

    def _hold_out(self, speakers: set[str], lines: slice) -> Arrays:
        others = [example for example in self.examples if example.speaker not in speakers]
        held_out = [example for example in self.examples if example.speaker in speakers and example.speed == 1]
        parts = [self._fitted_part(index, others) for index in range(len(self.untrained.parts))]
        return _as_arrays(_trials(replace(self.untrained, parts=parts), held_out, self.prompted, lines))

    def _try_calibration_set(self, share: int, results: Results) -> Arrays:
        system, lines = self._uncalibrated(results), slice(share, None, _CALIBRATION_TASKS)
        return _as_arrays(_trials(system, self.calibration_set, self.prompted, lines, as_given=share == 0))

    def _fitted_part(self, index: int, examples: Examples) -> Part:
        takes = [example.viewed(lambda utterance: utterance.takes[index]) for example in examples]
        return self.untrained.parts[index].fitted(takes, self.prompted)


def _as_arrays(trials: Sequence[Trials]) -> Arrays:
    return Trials.joined(trials).to_arrays() if trials else {}


def recalibrated(system: System, examples: Examples, prompted: bool = False, language: str = "") -> System:
    """`system` calibrated on other speakers' calls. A format-1 calibration gives way to today's."""
    settings = system.calibration if isinstance(system.calibration, SharedConditions) else SharedConditions()
    system = replace(system, calibration=replace(settings, language=language or settings.language))
    return _calibrated(system, _trials(system, examples, prompted, slice(None)))


def _trials(system: System, examples: Examples, prompted: bool, lines: slice, as_given: bool = True) -> list[Trials]:
    """Among the examples as they were given, then over these of the calibration's simulated lines."""
    assert isinstance(system.calibration, SharedConditions)
    settings = system.calibration
    system = replace(system, checks=[check for check in system.checks if not check.evidence])
    takes = prepared(system, examples)
    pairing = choose_pairing(takes, prompted)
    trials = scored_trials(system, takes, takes, pairing, _MOST_TRIALS) if as_given else []
    count = min(settings.lines, max(len(takes) // _TAKES_A_LINE, _FEWEST_LINES))
    for line in range(1, count + 1)[lines]:
        trials += line_trials(system, examples, pairing, line, settings.line_takes)
    return trials


def _calibrated(system: System, trials: Sequence[Trials]) -> System:
    assert isinstance(system.calibration, SharedConditions)
    if not trials:
        raise TdsvError("calibration has no trials: give several speakers, each with several calls in utt2call")
    return replace(system, calibration=system.calibration.fitted(Trials.joined(trials), system.weights))
