"""Compare two utterances sound by sound: how each departs from the training speakers along the known text."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tdsv.compensation import Take
from tdsv.grouping import grouped, spread
from tdsv.hmm import kernels
from tdsv.hmm.mixtures import Mixtures
from tdsv.hmm.training import Schedule, train_mixtures
from tdsv.methods import Arrays, nest, unnest, vars_of
from tdsv.verifiers.base import Example, PerClaim, Verifier
from tdsv.verifiers.normalisation import cohort_moments, normalise

_MIXTURE_FRAMES = 400_000


@dataclass(frozen=True)
class _Vector:
    direction: np.ndarray
    moments: np.ndarray  # of its similarities to the cohort


class Supervector(Verifier, name="supervector"):
    """Cosine similarity of first-order statistics in the claim's HMM states, with adaptive S-norm for those states."""

    context: int = 8  # frames on each side
    trajectories: int = 5  # cosine components of each cepstrum's path through that context
    gaussians: int = 8
    dimensions: int = 48
    relevance: float = 3.0
    power: float = 0.75
    emphasis: float = 0.75  # how much the directions that repeat between calls count; 0 treats all alike
    cohort: int = 200
    top: float = 0.5  # the share of the cohort, nearest first, that normalises a score
    temper: float = 1.0
    cohort_speeds: bool = False

    @cached_property
    def _cosines(self) -> np.ndarray:
        length = 2 * self.context + 1
        phase = np.outer(np.arange(length) + 0.5, np.arange(self.trajectories)) * np.pi / length
        basis = np.cos(phase) * np.hanning(length + 2)[1:-1, None]
        basis[:, 1:] -= basis[:, 1:].mean(axis=0)  # a channel that is left over then moves only the first
        return basis.astype(np.float32)

    def _frames(self, take: Take) -> tuple[np.ndarray, np.ndarray]:
        """Each speech frame's trajectories, and its state."""
        alignment, features = take.alignment, take.features
        speech = np.flatnonzero(alignment.speech)
        around = (speech[:, None] + np.arange(-self.context, self.context + 1)).clip(0, len(features) - 1)
        return (self._cosines.T @ features[around]).reshape(len(speech), -1), alignment.states[speech]

    def fit(self, training: Sequence[Example[Take]]) -> None:
        self._fit_mixtures(training)
        self._fit_metric(training)
        self._gather_cohort(training)

    def _fit_mixtures(self, training: Sequence[Example[Take]]) -> None:
        chosen = spread(training, 2000)
        share, rng = _MIXTURE_FRAMES // len(chosen), np.random.default_rng(0)
        pieces = [
            (frames[kept], states[kept])
            for frames, states in (self._frames(e.load()) for e in chosen)
            for kept in [rng.permutation(len(states))[:share]]
        ]
        frames, states = (np.concatenate(column) for column in zip(*pieces, strict=True))
        count = len(chosen[0].load().alignment.decoder.models.stay)
        means = train_mixtures(count, [(frames, states)], Schedule(1, first_passes=1)).means.astype(np.float32)
        residuals = frames - means[states]
        values, vectors = np.linalg.eigh((residuals.T @ residuals).astype(np.float64) / len(frames))
        whitening = (vectors / np.sqrt(np.maximum(values, 1e-8 * values[-1]))).astype(np.float32)
        schedule = Schedule(self.gaussians, first_passes=1, passes_per_size=3)
        mixtures = train_mixtures(count, [(frames @ whitening, states)], schedule)
        self.state = {
            "whitening": whitening,
            **nest("mixtures", vars_of(mixtures)),
            "metric": np.eye(len(values), dtype=np.float32),
        }

    @cached_property
    def _tables(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Log weights, means and inverse deviations by [state, Gaussian]; a state with fewer has Gaussians of no weight."""
        mixtures, slots = Mixtures(**unnest("mixtures", self.state)), np.arange(self.gaussians)
        rows = mixtures.offsets[:-1, None] + np.minimum(slots, mixtures.sizes[:, None] - 1)
        scales = mixtures.variances[rows] ** -0.5
        constants = np.where(
            slots < mixtures.sizes[:, None], np.log(mixtures.weights[rows]) + np.log(scales).sum(axis=2), -1e30
        )
        return np.float32(constants), np.float32(mixtures.means[rows]), np.float32(scales)

    def _fit_metric(self, training: Sequence[Example[Take]]) -> None:
        """Find the directions in which a voice's statistics repeat from one call to another, and weigh them so."""
        size = len(self.state["metric"])
        total, repeated, rng = np.zeros((size, size)), np.zeros((size, size)), np.random.default_rng(0)
        for voice in grouped(spread(training, 20_000), lambda example: example.voice).values():
            probes = [self.prepare(example.load()) for example in voice]
            vectors = [self._scaled(probe) for probe in probes]
            for example, probe, vector in zip(voice, probes, vectors, strict=True):
                others = [
                    i
                    for i, e in enumerate(voice)
                    if e.recording != example.recording and (e.call is None or e.call != example.call)
                ]
                if others := [i for i in others if voice[i].words == example.words] or others:
                    partner = others[rng.integers(len(others))]
                    _, mine, theirs = np.intersect1d(probe["states"], probes[partner]["states"], True, True)
                    first, second = vector[mine].reshape(-1, size), vectors[partner][theirs].reshape(-1, size)
                    total += first.T @ first + second.T @ second
                    repeated += first.T @ second
        if total.any():
            values, vectors_ = np.linalg.eigh(total)
            whitening = vectors_ / np.sqrt(np.maximum(values, 1e-8 * values[-1]))
            correlation, directions = np.linalg.eigh(whitening.T @ (repeated + repeated.T) @ whitening)
            correlation = correlation.clip(0.02, 0.9)
            metric = whitening @ directions * (correlation / (1 - correlation**2)) ** (self.emphasis / 2)
            self.state["metric"] = np.float32(metric[:, -self.dimensions :] / np.abs(metric).max())

    def _gather_cohort(self, training: Sequence[Example[Take]]) -> None:
        """Each member is all of one speaker's takes, scaled to weigh as two takes of any phrase would."""
        voices = grouped(
            (e for e in training if not e.simulated or (self.cohort_speeds and e.speed != 1)), lambda e: e.voice
        )
        members = []
        for examples in spread(list(voices.values()), self.cohort):
            probes = [self.prepare(example.load()) for example in spread(examples, 200)]
            model, everything = self.enrol(probes), np.arange(len(self._tables[0]))
            takes = np.bincount(np.concatenate([probe["states"] for probe in probes]))[model["states"]]
            weight = np.minimum(2 / takes, 1)[:, None]
            members.append(
                _among(
                    everything,
                    model["states"],
                    self._scaled({"counts": model["counts"] * weight, "sums": model["sums"] * weight[..., None]}),
                )
            )
        self.state["cohort"] = np.stack(members, axis=1).astype(np.float16)

    def prepare(self, take: Take) -> Arrays:
        frames, states = self._frames(take)
        claimed = take.alignment.decoder.graph.states
        claimed = claimed[claimed >= take.alignment.decoder.models.states_per_phone]
        counts, sums = kernels.centred_statistics(
            frames @ self.state["whitening"], states, claimed, *self._tables, self.temper
        )
        projected = sums.reshape(-1, sums.shape[2]) @ self.state["metric"]
        return {"states": claimed, "counts": counts, "sums": projected.reshape(*counts.shape, -1)}

    def enrol(self, probes: Sequence[Arrays]) -> Arrays:
        states = np.unique(np.concatenate([probe["states"] for probe in probes]))
        totals = {
            name: sum(_among(states, probe["states"], probe[name]) for probe in probes) for name in ("counts", "sums")
        }
        return {"states": states, **totals}

    def adapt(self, model: Arrays, probe: Arrays) -> Arrays:
        return self.enrol([model, probe])

    def _scaled(self, statistics: Arrays) -> np.ndarray:
        """Between the sum and the mean: sounds held longer count for more, but not in proportion."""
        return statistics["sums"] * ((statistics["counts"] + self.relevance) ** -self.power)[..., None]

    def panel(self, models: Sequence[Arrays]) -> PerClaim[_Vector]:
        return PerClaim(models)

    def score(self, panel: PerClaim[_Vector], rows: np.ndarray, probe: Arrays) -> np.ndarray:
        states = probe["states"]
        models = panel.get(rows, states.tobytes(), lambda batch: self._vectors(batch, states))
        (test,) = self._vectors([probe], states)
        cosines = np.array([model.direction @ test.direction for model in models])
        return normalise(cosines, np.array([model.moments for model in models]), test.moments)

    def _vectors(self, statistics: Sequence[Arrays], states: np.ndarray) -> list[_Vector]:
        directions = _unit_rows(np.array([_among(states, each["states"], self._scaled(each)) for each in statistics]))
        cohort = self._cohort_for(states.tobytes())
        with np.errstate(invalid="ignore"):
            moments = cohort_moments(directions @ cohort.T, max(round(self.top * len(cohort)), min(len(cohort), 12)))
        return list(map(_Vector, directions, moments))

    @cached_property
    def _cohort_for(self):
        from functools import lru_cache

        @lru_cache(maxsize=8)
        def cohort(key: bytes) -> np.ndarray:
            members = self.state["cohort"][np.frombuffer(key, int)].astype(np.float32).transpose(1, 0, 2, 3)
            coverage = members.any(axis=(2, 3)).mean(axis=1)
            return _unit_rows(members[coverage >= 0.8 * np.quantile(coverage, 0.8)])

        return cohort


def _among(wanted: np.ndarray, states: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The rows of `values`, which belong to `states`, for the `wanted` states; zero where there is none."""
    if np.array_equal(wanted, states):
        return values
    place = states.searchsorted(wanted).clip(max=len(states) - 1)
    found = values[place]
    found[states[place] != wanted] = 0
    return found


def _unit_rows(vectors: np.ndarray) -> np.ndarray:
    rows = vectors.reshape(len(vectors), -1)
    with np.errstate(invalid="ignore"):  # a model with none of the claim's sounds cannot judge it
        return rows / np.sqrt(np.einsum("ij,ij->i", rows, rows))[:, None]
