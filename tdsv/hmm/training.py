"""Viterbi training: accumulate along alignments, update, and now and then split."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from tdsv.errors import TdsvError
from tdsv.hmm.mixtures import Mixtures, by_state, expand
from tdsv.hmm.phones import PhoneModels

_BATCH_FRAMES = 50_000
_STAY_RANGE = (0.05, 0.98)
_MIN_COUNT = 1e-3

Labelled = tuple[np.ndarray, np.ndarray]  # features [frames, dimensions] and states [frames]


@dataclass(frozen=True)
class Schedule:
    """How mixtures grow: they double after every `passes_per_size` passes until they reach `gaussians`."""

    gaussians: int = 32
    frames_per_gaussian: int = 60  # a state stops growing where its data would thin out past this
    first_passes: int = 8
    passes_per_size: int = 4
    variance_floor: float = 0.02  # of the variance of all the data
    shared_variance: bool = False

    def sizes(self) -> list[int]:
        """The most Gaussians that a state may have in each pass."""
        doublings = range(1, (self.gaussians - 1).bit_length() + 1)
        later = [min(2**k, self.gaussians) for k in doublings for _ in range(self.passes_per_size)]
        return [1] * self.first_passes + later


@dataclass
class Statistics:
    moments: np.ndarray  # [Gaussians, 2 × dimensions + 1]: the sums of 1, x and x²
    visits: np.ndarray  # [states] how often each was entered
    log_likelihood: np.ndarray  # a scalar: the emissions along the paths

    def __add__(self, other: "Statistics") -> "Statistics":
        return Statistics(
            self.moments + other.moments, self.visits + other.visits, self.log_likelihood + other.log_likelihood
        )

    @property
    def counts(self) -> np.ndarray:
        return self.moments[:, 0]


def accumulate(mixtures: Mixtures, utterances: Iterable[Labelled]) -> Statistics:
    statistics = Statistics(np.zeros(mixtures.coefficients.shape), np.zeros(len(mixtures.sizes)), np.zeros(()))
    for features, states, firsts in _batches(utterances):
        entered = np.diff(states, prepend=-1) != 0
        entered[firsts] = True
        statistics.visits += np.bincount(states[entered], minlength=len(statistics.visits))
        for state, frames in by_state(states):
            expanded = expand(features[frames])
            posteriors, log_likelihoods = mixtures.posteriors(state, expanded)
            statistics.moments[mixtures.offsets[state] : mixtures.offsets[state + 1]] += posteriors @ expanded.T
            statistics.log_likelihood += log_likelihoods.sum(dtype=np.float64)
    return statistics


def _batches(utterances: Iterable[Labelled]) -> Iterator[tuple[np.ndarray, np.ndarray, list[int]]]:
    """Utterances joined into batches of bounded size, with the first frame of each."""
    batch: list[Labelled] = []
    ends = [0]
    for utterance in utterances:
        if not len(utterance[1]):
            continue
        if ends[-1] >= _BATCH_FRAMES:
            yield np.concatenate([u[0] for u in batch]), np.concatenate([u[1] for u in batch]), ends[:-1]
            batch, ends = [], [0]
        batch.append(utterance)
        ends.append(ends[-1] + len(utterance[1]))
    if batch:
        yield np.concatenate([u[0] for u in batch]), np.concatenate([u[1] for u in batch]), ends[:-1]


def update(mixtures: Mixtures, statistics: Statistics, schedule: Schedule) -> Mixtures:
    """The most likely parameters above the variance floor. A Gaussian with no data models all the data."""
    total = statistics.moments.sum(axis=0)
    if total[0] < 2:
        raise TdsvError("no training utterance could be used; check the transcripts and the audio")
    seen = statistics.counts > _MIN_COUNT
    moments = np.where(seen[:, None], statistics.moments, total * (_MIN_COUNT / total[0]))
    counts = moments[:, 0]
    means, squares = np.split(moments[:, 1:] / counts[:, None], 2, axis=1)
    variances = squares - means**2
    if schedule.shared_variance:
        variances[:] = np.average(variances, axis=0, weights=counts)
    overall_mean, overall_square = np.split(total[1:] / total[0], 2)
    floor = np.maximum(schedule.variance_floor * (overall_square - overall_mean**2), 1e-8)
    weights = counts / np.repeat(np.add.reduceat(counts, mixtures.offsets[:-1]), mixtures.sizes)
    return Mixtures(weights, means, np.maximum(variances, floor), mixtures.offsets)


def split(mixtures: Mixtures, counts: np.ndarray, size: int, frames_per_gaussian: int) -> Mixtures:
    """Split each state's heaviest Gaussians, up to `size` of them or as many as its data can carry."""
    rng = np.random.default_rng(size)
    rows, shifts, offsets = [], [], [0]
    for first, end in zip(mixtures.offsets[:-1], mixtures.offsets[1:], strict=True):
        wanted = min(size, int(counts[first:end].sum() / frames_per_gaussian))
        for rank, row in enumerate(first + np.argsort(-counts[first:end], kind="stable")):
            pieces = [-1, 1] if rank < wanted - (end - first) else [0]
            rows += [row] * len(pieces)
            shifts += pieces
        offsets.append(len(rows))
    directions = rng.choice([-0.2, 0.2], mixtures.means.shape) * np.sqrt(mixtures.variances)
    shift = np.array(shifts)
    means = mixtures.means[rows] + shift[:, None] * directions[rows]
    return Mixtures(mixtures.weights[rows] / (1 + np.abs(shift)), means, mixtures.variances[rows], np.array(offsets))


def stay_probabilities(frames: np.ndarray, visits: np.ndarray) -> np.ndarray:
    return np.where(visits > 0, 1 - visits / np.maximum(frames, 1), 0.5).clip(*_STAY_RANGE)


def next_models(models: PhoneModels, statistics: Statistics, schedule: Schedule, finished_pass: int) -> PhoneModels:
    """The models for the pass after `finished_pass`, which counts from 0."""
    mixtures = update(models.mixtures, statistics, schedule)
    stay = stay_probabilities(np.add.reduceat(statistics.counts, mixtures.offsets[:-1]), statistics.visits)
    sizes = schedule.sizes()[finished_pass : finished_pass + 2]
    if sizes[-1] > sizes[0]:
        mixtures = split(mixtures, statistics.counts, sizes[-1], schedule.frames_per_gaussian)
    return replace(models, mixtures=mixtures, stay=stay)


def adapted(start: PhoneModels, statistics: Statistics, relevance: float) -> PhoneModels:
    """MAP adaptation: `start` counts for `relevance` frames of each state, and `statistics` are under its Gaussians."""
    mixtures = start.mixtures
    moments = np.column_stack([np.ones(len(mixtures.means)), mixtures.means, mixtures.variances + mixtures.means**2])
    prior = Statistics(relevance * mixtures.weights[:, None] * moments, relevance * (1 - start.stay), np.zeros(()))
    return next_models(start, prior + statistics, Schedule(gaussians=1), finished_pass=0)


def mean_log_likelihood(models: PhoneModels, statistics: Statistics) -> float:
    """Of the accumulated paths, a frame: emissions and transitions."""
    frames = np.add.reduceat(statistics.counts, models.mixtures.offsets[:-1])
    transitions = (frames - statistics.visits) @ np.log(models.stay) + statistics.visits @ np.log1p(-models.stay)
    return float((statistics.log_likelihood + transitions) / frames.sum())


def train_on_labels(models: PhoneModels, utterances: Sequence[Labelled], schedule: Schedule) -> PhoneModels:
    """Grow flat `models` along alignments that are already known."""
    for index in range(len(schedule.sizes())):
        models = next_models(models, accumulate(models.mixtures, utterances), schedule, index)
    return models


def train_mixtures(states: int, utterances: Sequence[Labelled], schedule: Schedule) -> Mixtures:
    """The same for states that belong to no phones."""
    flat = PhoneModels.flat((), states, utterances[0][0].shape[1])
    return train_on_labels(flat, utterances, schedule).mixtures
