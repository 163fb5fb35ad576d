"""The verifier of `default`: two utterances are compared sound by sound along the known text."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from tdsv.compensation import Take
from tdsv.grouping import grouped, subsample
from tdsv.methods import Arrays, added, from_strings, setting, to_strings
from tdsv.scoring.cohort import cohort_voices
from tdsv.scoring.normalisation import cohort_moments, normalise
from tdsv.verifiers.base import Example, PerClaim
from tdsv.verifiers.supervector.sounds import SoundStatistics, among, pooled
from tdsv.verifiers.supervector.variability import Repeatability, Sparse, principal_directions, shared

_MOST_PAIRS = 2500


@dataclass(frozen=True)
class _Vector:
    """Of unit length once the channel is gone: the supervector, then the coordinates of its channel part."""

    values: np.ndarray
    moments: np.ndarray  # of its similarities to the cohort
    words: frozenset[str]


class _Space:
    """The channel directions and the cohort, for one claim's sounds."""

    def __init__(self, channels: np.ndarray, cohort: np.ndarray, least_coverage: float) -> None:
        self._channels = _rows(channels)
        gram = (self._channels @ self._channels.T).astype(np.float64)
        ridge = np.eye(len(gram)) * (1e-3 * gram.diagonal().sum() / max(len(gram), 1) + 1e-6)
        self._orthonormal = np.linalg.inv(np.linalg.cholesky(gram + ridge)).astype(np.float32)
        coverage = cohort.any(axis=2).mean(axis=0)
        self.cohort = self.mirrored(
            self.embedded(_rows(cohort[:, coverage >= least_coverage * np.quantile(coverage, 0.8)]))
        )

    def embedded(self, vectors: np.ndarray) -> np.ndarray:
        coordinates = vectors @ self._channels.T @ self._orthonormal.T
        lengths = np.einsum("ij,ij->i", vectors, vectors) - np.einsum("ij,ij->i", coordinates, coordinates)
        with np.errstate(invalid="ignore", divide="ignore"):  # a model with none of the claim's sounds cannot judge it
            return np.hstack([vectors, coordinates]) * lengths[:, None] ** -0.5

    def mirrored(self, embedded: np.ndarray) -> np.ndarray:
        """The other side of a dot product, which then takes the channel parts off."""
        mirrored = embedded.copy()
        mirrored[..., self._channels.shape[1] :] *= -1
        return mirrored


class Supervector(SoundStatistics, name="supervector"):
    """Cosine similarity without the directions that channels move, under adaptive S-norm for the same sounds."""

    dimensions: int = setting("dimensions", default=48)
    # How much the directions that repeat between calls count; 0 treats all alike.
    emphasis: float = setting("emphasis", default=0.75)
    relevance: float = setting("relevance", default=3.0)
    power: float = setting("power", default=0.75)  # of the count that divides a sum: 1 gives means
    channels: int = setting("channels", default=60)  # directions to remove
    cohort: int = setting("cohort", default=160)  # voices, at most; 0 leaves the cosine as it is
    top: float = setting("top", default=0.5)  # the share of the cohort, nearest first, that normalises a score
    least_top: int = setting("least_top", default=12)  # but never fewer voices than this
    # A cohort voice serves a claim if it said this share of the sounds that the fullest voices said.
    least_coverage: float = setting("least_coverage", default=0.8)

    # No cohort has said a word that training lacks, so it cannot show how alike any two voices are in that word.
    novel_offset: float = setting("novel_offset", default=0.18)  # what such words add to an impostor's cosine
    novel_spread: float = setting("novel_spread", default=0.075)  # and its standard deviation in them
    # For callers so unlike the cohort that it understates how near impostors come.
    least_spread: float = setting("least_spread", default=0.0)

    upgrades = (added(least_top=12, least_coverage=0.8),)
    positive = ("context", "trajectories", "gaussians", "temperature", "dimensions", "relevance", "top")

    def fit(self, training: Sequence[Example[Take]]) -> None:
        self.fit_sounds(training)
        self._fit_variability(training)
        self._gather_cohort(training)

    def _fit_variability(self, training: Sequence[Example[Take]]) -> None:
        """Other takes show what a voice repeats; the same take through other phones shows what channels do."""
        repeatability, differences, rng = Repeatability(len(self.state["whitening"])), [], np.random.default_rng(0)
        for voice in _voices(training, _MOST_PAIRS):
            vectors = [self._sparse(self.statistics(example.load(), phones_too=True)) for example in voice]
            for example, vector in zip(voice, vectors, strict=True):
                others = [
                    (e, v)
                    for e, v in zip(voice, vectors, strict=True)
                    if e is not example and (e.call is None or e.call != example.call)
                ]
                takes = [(e, v) for e, v in others if e.recording != example.recording]
                if repeats := [v for e, v in takes if e.words == example.words] or [v for _, v in takes]:
                    repeatability.add(vector, repeats[rng.integers(len(repeats))])
                if copies := [v for e, v in others if e.recording == example.recording] or repeats:
                    sounds, first, second = shared(vector, copies[rng.integers(len(copies))])
                    differences += [Sparse(sounds, first - second)] if len(sounds) else []
        metric = self.state["metric"] = repeatability.metric(self.dimensions, self.emphasis)
        self.state["channels"] = _quantised(
            principal_directions(differences, metric, self.state["constants"].shape, self.channels)
        )

    def _gather_cohort(self, training: Sequence[Example[Take]]) -> None:
        """Each member is all of one voice's takes, weighing as two takes of any phrase would."""
        members, everything = [], np.arange(len(self.state["constants"]))
        for voice in cohort_voices(training, max(self.cohort, 1)):
            takes = [self.statistics(example.load(), phones_too=True) for example in subsample(voice, 60)]
            total = pooled(takes)
            weight = np.minimum(2 / np.bincount(np.concatenate([take["sounds"] for take in takes]))[total["sounds"]], 1)
            scaled = self._scaled(
                {"counts": total["counts"] * weight[:, None], "sums": total["sums"] * weight[:, None, None]}
            )
            members.append(
                among(everything, total["sounds"], np.float32(scaled) @ self.state["metric"]).reshape(
                    len(everything), -1
                )
            )
        blocks = _quantised(np.stack(members, axis=1))
        # Few voices say every word, so only the blocks that hold something are kept; row 0 stands for the rest.
        said = blocks.any(axis=2)
        self.state["cohort_rows"] = (np.cumsum(said).reshape(said.shape) * said).astype(np.int32)
        self.state["cohort"] = np.concatenate([np.zeros_like(blocks[0, :1]), blocks[said]])

    def prepare(self, take: Take) -> Arrays:
        statistics = self.statistics(take)
        sums = statistics["sums"]
        return {
            **statistics,
            "sums": (sums.reshape(-1, sums.shape[2]) @ self.state["metric"]).reshape(*sums.shape[:2], -1),
            "words": from_strings(take.alignment.words),
        }

    def enrol(self, probes: Sequence[Arrays]) -> Arrays:
        words = sorted({word for probe in probes for word in to_strings(probe["words"])})
        return {**pooled(probes), "words": from_strings(words)}

    def adapt(self, model: Arrays, probe: Arrays) -> Arrays:
        return self.enrol([model, probe])

    def _scaled(self, statistics: Arrays) -> np.ndarray:
        return statistics["sums"] * ((statistics["counts"] + self.relevance) ** -self.power)[..., None]

    def _sparse(self, statistics: Arrays) -> Sparse:
        return Sparse(statistics["sounds"], self._scaled(statistics))

    def panel(self, models: Sequence[Arrays]) -> PerClaim[_Vector]:
        return PerClaim(models)

    def score(self, panel: PerClaim[_Vector], rows: np.ndarray, probe: Arrays) -> np.ndarray:
        sounds = probe["sounds"]
        space = self._space_for(sounds.tobytes())
        models = panel.get(rows, sounds.tobytes(), lambda batch: self._vectors(batch, sounds, space))
        (test,) = self._vectors([probe], sounds, space)
        mirrored = space.mirrored(test.values)
        cosines = np.array([model.values @ mirrored for model in models])
        if novel := self._novelty(sounds):
            in_common = np.array([len(model.words & test.words) for model in models]) / len(test.words)
            cosines -= novel * in_common * self.novel_offset
        return (
            normalise(cosines, np.array([model.moments for model in models]), test.moments) if self.cohort else cosines
        )

    def _vectors(self, statistics: Sequence[Arrays], sounds: np.ndarray, space: _Space) -> list[_Vector]:
        vectors = space.embedded(
            np.array([among(sounds, each["sounds"], self._scaled(each)).ravel() for each in statistics])
        )
        size = len(space.cohort)
        with np.errstate(invalid="ignore"):
            mean, deviation = cohort_moments(vectors @ space.cohort.T, max(round(self.top * size), self.least_top)).T
        novel = self._novelty(sounds)
        deviation = np.sqrt((1 - novel) * np.maximum(deviation, self.least_spread) ** 2 + novel * self.novel_spread**2)
        words = (frozenset(to_strings(each["words"])) for each in statistics)
        return list(map(_Vector, vectors, np.column_stack([mean, deviation]), words))

    def _novelty(self, sounds: np.ndarray) -> float:
        """The share of the sounds that are phones' because training lacks their words."""
        return float(np.mean(sounds < self.state["first_sounds"][0])) if self.word_sounds else 0.0

    @cached_property
    def _space_for(self) -> Callable[[bytes], _Space]:
        @lru_cache(maxsize=8)
        def space(sounds: bytes) -> _Space:
            wanted = np.frombuffer(sounds, int)
            return _Space(
                self.state["channels"][wanted],
                self.state["cohort"][self.state["cohort_rows"][wanted]],
                self.least_coverage,
            )

        return space


def _voices(training: Sequence[Example[Take]], most: int) -> list[list[Example[Take]]]:
    """About `most` examples, by voice. Each gives whole texts, those with repeats first, so that pairs survive."""
    voices = subsample(list(grouped(training, lambda example: example.voice).values()), most // 6)
    chosen = []
    for turn, voice in enumerate(voices):
        texts = list(grouped(voice, lambda example: example.words).values())
        texts = texts[turn % len(texts) :] + texts[: turn % len(texts)]
        texts.sort(key=lambda same: len({example.recording for example in same}) < 2)
        ordered = [e for same in texts for e in sorted(same, key=lambda example: example.recording)[:12]]
        chosen.append(ordered[: -(-most // len(voices))])
    return chosen


def _rows(blocks: np.ndarray) -> np.ndarray:
    """[sounds, n, values] as n float32 rows."""
    return (
        blocks.transpose(1, 0, 2)
        .astype(np.float32, order="C")
        .reshape(blocks.shape[1], blocks.shape[0] * blocks.shape[2])
    )


def _quantised(blocks: np.ndarray) -> np.ndarray:
    """[sounds, n, values] in a byte a value. Only the directions of the n matter, so no scale is kept."""
    return np.round(blocks * (127 / (np.abs(blocks).max(axis=(0, 2), keepdims=True) + 1e-30))).astype(np.int8)
