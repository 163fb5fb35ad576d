"""The verifier of `default`: two utterances are compared sound by sound along the known text."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from tdsv.compensation import Take
from tdsv.grouping import grouped, subsample
from tdsv.methods import Arrays, Words, added, from_strings, setting, to_strings
from tdsv.scoring.cohort import cohort_voices
from tdsv.scoring.comparison import Comparison
from tdsv.scoring.normalisation import cohort_moments, normalise
from tdsv.verifiers.base import Example, PerClaim
from tdsv.verifiers.supervector.sounds import SoundStatistics, among, pooled
from tdsv.verifiers.supervector.space import Space, products_by_sound
from tdsv.verifiers.supervector.variability import Repeatability, Sparse, principal_directions, shared


@dataclass(frozen=True)
class _Vector:
    voice: np.ndarray
    moments: np.ndarray  # of its similarities to the cohort
    words: frozenset[str]


class Supervector(SoundStatistics, name="supervector"):
    """Cosine similarity without the directions that channels move, under adaptive S-norm for the same sounds."""

    dimensions: int = setting("dimensions", default=48)
    # How much the directions that repeat between calls count; 0 treats all alike.
    emphasis: float = setting("emphasis", default=0.75)
    relevance: float = setting("relevance", default=3.0)
    power: float = setting("power", default=0.75)  # of the count that divides a sum: 1 gives means
    channels: int = setting("channels", default=60)  # directions to remove
    pairs: int = setting("pairs", default=2500)  # the most training takes that the directions are learnt from
    # 1 gives every sound the same length, so that no click or odd sound outweighs the rest; 0 leaves them.
    evenness: float = setting("evenness", default=0.5)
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

    upgrades = (added(least_top=12, least_coverage=0.8, evenness=0.0, pairs=2500),)
    positive = ("trajectories", "gaussians", "temperature", "dimensions", "relevance", "top")

    def fit(self, training: Sequence[Example[Take]]) -> None:
        self.fit_sounds(training)
        self._fit_variability(training)
        self._gather_cohort(training)

    def _fit_variability(self, training: Sequence[Example[Take]]) -> None:
        """Other takes show what a voice repeats; the same take through other phones shows what channels do."""
        repeatability, differences, rng = Repeatability(len(self.state["whitening"])), [], np.random.default_rng(0)
        for voice in _voices(training, self.pairs):
            vectors = [self._sparse(self.statistics(example.load(), phones_too=True)) for example in voice]
            for example, vector in zip(voice, vectors, strict=True):
                repeats, copies = _partners(example, voice)
                if repeats:
                    repeatability.add(vector, vectors[repeats[rng.integers(len(repeats))]])
                if partners := copies or repeats:
                    sounds, first, second = shared(vector, vectors[partners[rng.integers(len(partners))]])
                    if len(sounds):
                        differences.append(Sparse(sounds, first - second))
        metric = self.state["metric"] = repeatability.metric(self.dimensions, self.emphasis)
        directions = principal_directions(differences, metric, self.state["constants"].shape, self.channels)
        self.state["channels"] = _quantised(directions)

    def _gather_cohort(self, training: Sequence[Example[Take]]) -> None:
        """Each member is all of one voice's takes, weighing as two takes of any phrase would."""
        members, everything = [], np.arange(len(self.state["constants"]))
        for voice in cohort_voices(training, max(self.cohort, 1)):
            takes = [self.statistics(example.load(), phones_too=True) for example in subsample(voice, 60)]
            total = pooled(takes)
            weight = np.minimum(2 / np.bincount(np.concatenate([take["sounds"] for take in takes]))[total["sounds"]], 1)
            total["counts"] *= weight[:, None]
            total["sums"] *= weight[:, None, None]
            projected = self._scaled(total) @ self.state["metric"]
            members.append(among(everything, total["sounds"], projected).reshape(len(everything), -1))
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
            "word_sounds": self._inventory.by_word(take.alignment.decoder),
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

    def directions(self, models: Sequence[Arrays], words: Words) -> np.ndarray:
        sounds = models[0]["sounds"]
        return self._voices(models, sounds, self._space_for(sounds.tobytes()))

    def panel(self, models: Sequence[Arrays]) -> PerClaim[_Vector]:
        return PerClaim(models)

    def score(self, panel: PerClaim[_Vector], rows: np.ndarray, probe: Arrays) -> np.ndarray:
        return self.compare(panel, rows, probe).scores

    def compare(self, panel: PerClaim[_Vector], rows: np.ndarray, probe: Arrays) -> Comparison:
        sounds = probe["sounds"]
        space, novelty = self._space_for(sounds.tobytes()), self._novelty(sounds)
        models = panel.get(rows, sounds.tobytes(), lambda batch: self._vectors(batch, sounds, space))
        (test,) = self._vectors([probe], sounds, space)
        terms = np.empty((len(models), len(sounds)), np.float32)
        for model, row in zip(models, terms, strict=True):
            products_by_sound(model.voice, test.voice, row)
        if novelty:
            in_common = np.array([len(model.words & test.words) for model in models]) / len(test.words)
            novel = sounds < self.state["first_sounds"][0]
            terms -= np.outer(in_common, novel) * self.novel_offset / len(sounds)
        sizes = probe["word_sounds"].sum(axis=1)
        cosines = np.column_stack([terms.sum(axis=1), terms @ probe["word_sounds"].T * (len(sounds) / sizes)])
        if self.cohort:
            cosines = normalise(cosines, np.array([model.moments for model in models])[:, None], test.moments)
        return Comparison(cosines[:, 0].astype(float), cosines[:, 1:], sizes / sizes.sum(), novelty)

    def _voices(self, statistics: Sequence[Arrays], sounds: np.ndarray, space: Space) -> np.ndarray:
        supervectors = [among(sounds, each["sounds"], self._scaled(each)).ravel() for each in statistics]
        return space.voices(np.array(supervectors, np.float32))

    def _vectors(self, statistics: Sequence[Arrays], sounds: np.ndarray, space: Space) -> list[_Vector]:
        voices = self._voices(statistics, sounds, space)
        top = max(round(self.top * len(space.cohort)), self.least_top)
        with np.errstate(invalid="ignore"):
            mean, deviation = cohort_moments(voices @ space.cohort.T, top).T
        novelty = self._novelty(sounds)
        variance = (1 - novelty) * np.maximum(deviation, self.least_spread) ** 2 + novelty * self.novel_spread**2
        words = (frozenset(to_strings(each["words"])) for each in statistics)
        return list(map(_Vector, voices, np.column_stack([mean, np.sqrt(variance)]), words))

    def _novelty(self, sounds: np.ndarray) -> float:
        """The share of the sounds that are phones' because training lacks their words."""
        return np.count_nonzero(sounds < self.state["first_sounds"][0]) / len(sounds) if self.word_sounds else 0.0

    @cached_property
    def _space_for(self) -> Callable[[bytes], Space]:
        @lru_cache(maxsize=8)
        def space(sounds: bytes) -> Space:
            wanted = np.frombuffer(sounds, int)
            rows = self.state["cohort_rows"][wanted]
            coverage = (rows > 0).mean(axis=0)
            serving = coverage >= self.least_coverage * np.quantile(coverage, 0.8)
            return Space(self.state["channels"][wanted], self.state["cohort"][rows[:, serving]], self.evenness)

        return space


def _partners(example: Example[Take], voice: Sequence[Example[Take]]) -> tuple[list[int], list[int]]:
    """In the voice's other calls: its other takes, of this text if there are any; and the copies of this take."""
    repeats, takes, copies = [], [], []
    for index, other in enumerate(voice):
        if other is example or (other.call is not None and other.call == example.call):
            continue
        if other.recording == example.recording:
            copies.append(index)
            continue
        takes.append(index)
        if other.words == example.words:
            repeats.append(index)
    return repeats or takes, copies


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


def _quantised(blocks: np.ndarray) -> np.ndarray:
    """[sounds, n, values] in a byte a value. Only the directions of the n matter, so no scale is kept."""
    return np.round(blocks * (127 / (np.abs(blocks).max(axis=(0, 2), keepdims=True) + 1e-30))).astype(np.int8)
