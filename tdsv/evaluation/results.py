"""Measure every system on a key: all the numbers of a report, with no presentation."""

from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial

import numpy as np

from tdsv.errors import FLOOR_SCORE, TdsvError
from tdsv.evaluation.bootstrap import Estimate, SpeakerBootstrap
from tdsv.evaluation.inputs import SystemScores
from tdsv.evaluation.key import TAGS, Key, trial_ids
from tdsv.evaluation.metrics import Detection, identification_accuracy, mean_group_eer
from tdsv.evaluation.roc import Runs
from tdsv.evaluation.scores import scores_for, unscorable_reasons
from tdsv.evaluation.settings import ReportSettings
from tdsv.evaluation.splits import Plan, plan

WORST_TRIALS = 5
HISTOGRAM_BINS = 50
Measures = dict[str, float]


@dataclass(frozen=True)
class Histogram:
    edges: np.ndarray
    counts: dict[str, np.ndarray]  # by class; the end bins hold the scores beyond them, floors too


@dataclass(frozen=True)
class Result:
    """One system's figures. All are over the headline trials, but for `splits`, `worst` and `unscorable`."""

    system: SystemScores
    title: str  # the name to show
    measures: Measures
    estimates: dict[str, Estimate]  # eer and mean_speaker_eer
    splits: dict[str, Measures]
    speaker_eers: np.ndarray  # by the key's speaker codes; NaN without both kinds of trial
    speaker_unscorable: np.ndarray
    curve: tuple[np.ndarray, np.ndarray]  # miss and false-accept rates
    histogram: Histogram
    worst: dict[int, float]  # score by row of the key
    unscorable: dict[int, str]  # reason by row of the key
    worse_than_chance: bool  # on the trials that it could score

    @property
    def name(self) -> str:
        return self.system.name

    def minus(self, other: "Result") -> dict[str, Estimate]:
        return {measure: estimate - other.estimates[measure] for measure, estimate in self.estimates.items()}


@dataclass(frozen=True)
class Evaluation:
    key: Key
    plan: Plan
    results: list[Result]
    settings: ReportSettings

    @property
    def best(self) -> Result:
        return best_of(self.results)

    @property
    def plotted(self) -> list[Result]:
        return self.named(self.settings.plot) or self.results

    def named(self, names: Sequence[str]) -> list[Result]:
        """Those of these systems that the report has, in this order."""
        by_name = {result.name: result for result in self.results}
        return [by_name[name] for name in dict.fromkeys(names) if name in by_name]

    def speaker_trials(self) -> tuple[np.ndarray, np.ndarray]:
        """The headline's targets and nontargets for each speaker."""
        headline, is_target = self.plan.headline, self.key.is_target
        return _by_speaker(self.key, headline & is_target), _by_speaker(self.key, headline & ~is_target)


def best_of(results: Sequence[Result]) -> Result:
    """The system with the lowest pooled EER, among those that never saw the labels if there are any."""
    return min(results, key=lambda result: (result.system.supervised, result.measures["eer"]))


def dcf_measures(settings: ReportSettings) -> list[tuple[str, str]]:
    """The names of each operating point's minimum and actual cost. The first has no number."""
    suffixes = ["", *(f"_{number}" for number in range(2, len(settings.dcf) + 1))]
    return [(f"min_dcf{suffix}", f"actual_dcf{suffix}") for suffix in suffixes]


def evaluate(
    key: Key, systems: Sequence[SystemScores], nj: int = 1, settings: ReportSettings | None = None
) -> Evaluation:
    settings = settings or ReportSettings()
    if not systems:
        raise TdsvError("there is no system to report on")
    name, count = Counter(settings.names.get(system.name, system.name) for system in systems).most_common(1)[0]
    if count > 1:
        raise TdsvError(f"{count} systems are called {name!r}; give each its own name")
    trials = plan(key)
    lone_speaker = np.count_nonzero(_by_speaker(key, trials.headline & key.is_target)) == 1
    bootstrap = None if lone_speaker else SpeakerBootstrap.of(key, trials.headline)  # all draws would miss alike
    measure = partial(_evaluate_system, key, trials, bootstrap, settings)
    with ThreadPoolExecutor(nj) as pool:
        return Evaluation(key, trials, list(pool.map(measure, systems)), settings)


def _evaluate_system(
    key: Key, trials: Plan, bootstrap: SpeakerBootstrap | None, settings: ReportSettings, system: SystemScores
) -> Result:
    scores = scores_for(key, system.path, system.subset)
    if system.lower_is_alike:
        scores = np.where(scores > FLOOR_SCORE, -scores, scores)
    ranked = np.argsort(scores)
    rows = ranked[trials.headline[ranked]]
    headline = Detection(scores[rows], key.is_target[rows])
    measures = _measure(key, scores, rows, settings)
    measures["mean_model_eer"] = mean_group_eer(headline.scores, headline.is_target, key.model_ids.codes[rows])
    identified = identification_accuracy(headline.scores, headline.is_target, key.test_ids.codes[rows])
    measures["identification_accuracy"] = identified if trials.has_impostors else np.nan
    measures["word_accuracy"] = np.nan if system.word_accuracy is None else system.word_accuracy
    measures["channel_error_db"] = system.channels.rms_error_db() if system.channels else np.nan
    eer_draws = speaker_eer_draws = np.empty(0)
    if bootstrap:
        resampled = scores[trials.headline], key.is_target[trials.headline]
        eer_draws, speaker_eer_draws = bootstrap.eer(*resampled), bootstrap.mean_speaker_eer(*resampled)
    speaker_eers = np.full(len(key.speaker_ids.names), np.nan)
    eers = Runs.of(headline.scores, headline.is_target, key.speaker_ids.codes[rows]).eers()
    speaker_eers[: len(eers)] = eers
    return Result(
        system=system,
        title=settings.names.get(system.name, system.name),
        measures=measures,
        estimates={
            "eer": Estimate(measures["eer"], eer_draws),
            "mean_speaker_eer": Estimate(measures["mean_speaker_eer"], speaker_eer_draws),
        },
        splits={split.name: _measure(key, scores, ranked[split.mask[ranked]], settings) for split in trials.splits},
        speaker_eers=speaker_eers,
        speaker_unscorable=_by_speaker(key, trials.headline & (scores <= FLOOR_SCORE)),
        curve=headline.curve(),
        histogram=_histogram(key, scores, key.tags["unit"].equals(trials.unit)),
        worst=_worst(key, scores, ranked),
        unscorable=unscorable_reasons(key, system.path, scores, system.subset),
        worse_than_chance=measures["eer"] > 0.5 and _worse_than_chance(headline),
    )


def _worse_than_chance(trials: Detection) -> bool:
    scored = trials.scores > FLOOR_SCORE
    is_target = trials.is_target[scored]
    return len(np.unique(is_target)) == 2 and Detection(trials.scores[scored], is_target).eer() > 0.5


def _measure(key: Key, scores: np.ndarray, rows: np.ndarray, settings: ReportSettings) -> Measures:
    trials = Detection(scores[rows], key.is_target[rows])
    costs = {}
    for (minimum, actual), point in zip(dcf_measures(settings), settings.dcf, strict=True):
        costs[minimum] = trials.min_dcf(point.effective_prior)
        costs[actual] = trials.actual_dcf(point.effective_prior)
    return {
        "eer": trials.eer(),
        "mean_speaker_eer": mean_group_eer(trials.scores, trials.is_target, key.speaker_ids.codes[rows]),
        "hull_eer": trials.hull_eer(),
        **costs,
        "cllr": trials.cllr(),
        "min_cllr": trials.min_cllr(),
        "targets": int(trials.is_target.sum()),
        "nontargets": int((~trials.is_target).sum()),
        "unscorable": int((trials.scores <= FLOOR_SCORE).sum()),
    }


def _by_speaker(key: Key, mask: np.ndarray) -> np.ndarray:
    return np.bincount(key.speaker_ids.codes[mask], minlength=len(key.speaker_ids.names))


def _histogram(key: Key, scores: np.ndarray, pool: np.ndarray) -> Histogram:
    classes = {
        "target": key.is_target,
        "impostor": key.right_phrase & ~key.is_target,
        "wrong phrase": ~key.right_phrase,
    }
    sides = {name: scores[pool & mask] for name, mask in classes.items() if (pool & mask).any()}
    # Each class sets its own limits, or a few targets would be lost as outliers among many nontargets.
    scored = [side[side > FLOOR_SCORE] for side in sides.values()]
    limits = [np.quantile(side, [0.002, 0.998]) for side in scored if len(side)]
    edges = np.histogram_bin_edges(limits, HISTOGRAM_BINS)
    counts = {name: np.histogram(side.clip(edges[0], edges[-1]), edges)[0] for name, side in sides.items()}
    return Histogram(edges, counts)


def _worst(key: Key, scores: np.ndarray, ranked: np.ndarray) -> dict[int, float]:
    """The lowest targets and the highest nontargets of each type that have a real score; names break ties."""
    scored = ranked[scores[ranked] > FLOOR_SCORE]
    names = trial_ids(key.model_ids, key.test_ids)
    worst = {}
    for kind in TAGS["type"]:
        sign = 1 if kind == "target" else -1
        merit = sign * scores
        worst_first = scored[key.tags["type"].equals(kind)[scored]][::sign]
        cut_off = merit[worst_first[:WORST_TRIALS]].max(initial=-np.inf)
        with_ties = worst_first[merit[worst_first] <= cut_off]
        order = np.lexsort((names[with_ties], merit[with_ties]))
        for row in with_ties[order[:WORST_TRIALS]]:
            worst[int(row)] = float(scores[row])
    return worst
