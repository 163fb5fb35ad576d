"""A test is warped onto the enrolment takes themselves, and the two voices are compared frame by frame."""

from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from tdsv.compensation import Take
from tdsv.errors import Unscorable
from tdsv.features.trajectories import trajectories
from tdsv.grouping import subsample
from tdsv.hmm.warping import warp
from tdsv.kernel import kernel
from tdsv.methods import Arrays, Words, from_strings, setting, to_strings
from tdsv.scoring.comparison import Comparison
from tdsv.verifiers.algebra import means_by_label, unit_rows
from tdsv.verifiers.base import Example, PerClaim, Verifier, enough_speakers
from tdsv.verifiers.template.codebook import Codebook
from tdsv.verifiers.template.frames import TrainingFrames, chosen_examples
from tdsv.verifiers.template.projections import content_projection, voice_projection
from tdsv.verifiers.template.words import WordFrames, from_words, merged, to_words

_LEAST_STRENGTH = 0.2
_PIECES_A_WORD = 8
_STRENGTH_FRAMES, _USUAL_FRAMES = 100, 130


class _Laid(NamedTuple):
    """A model's words in the order of a claim."""

    content: np.ndarray
    voice: np.ndarray
    holds: np.ndarray  # [the claim's words] whether each was enrolled
    gain: float


class Template(Verifier, name="template"):
    """It needs the phone models only to find the words, so it serves any words in any language alike."""

    stride: int = setting("stride", default=2)  # one frame in so many is used
    context: int = setting("context", default=10)  # frames on each side
    trajectories: int = setting("trajectories", default=6)  # cosine components of each feature's path through them
    content_dimensions: int = setting("content_dimensions", default=28)
    dimensions: int = setting("dimensions", default=72)  # of the voice
    emphasis: float = setting("emphasis", default=0.75)  # on the directions that repeat best; 0 treats all alike
    copies_weight: float = setting("copies_weight", default=0.2)  # of a take's simulated copies, against a repeat
    ridge: float = setting("ridge", default=0.0)
    codewords: int = setting("codewords", default=384)
    eigenvoices: int = setting("eigenvoices", default=32)
    takes: int = setting("takes", default=5000)  # the most that it learns from; fewer if they are long
    # The codebook learns nothing of these, so that calibration on them holds for words that nobody has said.
    unheard_words: tuple[str, ...] = setting("unheard_words", default=())
    penalty: float = setting("penalty", default=0.15)  # for a step of the warp that stays on a frame
    # The similarity that saying the same words gives any two voices; it is less if the codebook has heard them often.
    novel_offset: float = setting("novel_offset", default=0.23)
    known_offset: float = setting("known_offset", default=0.06)
    spread: float = setting("spread", default=0.1)  # of impostors' similarities
    # A similarity is divided by this power of each side's strength: how far it stands out among the cohort.
    strength_power: float = setting("strength_power", default=0.5)

    positive = ("stride", "trajectories", "content_dimensions", "dimensions", "codewords", "eigenvoices", "spread")

    def __post_init__(self) -> None:
        super().__post_init__()
        self.unheard_words = tuple(self.unheard_words)  # a saved model holds a list

    def fit(self, training: Sequence[Example[Take]]) -> None:
        length = np.mean([len(self._frames(example.load())[0]) for example in subsample(training, 50)])
        takes = int(self.takes * min(_USUAL_FRAMES / length, 1))  # so that memory is bounded however long they are
        frames = TrainingFrames.of(chosen_examples(training, takes), self._frames)
        self.state = {
            "centre": frames.features.mean(axis=0, dtype=np.float64).astype(np.float32),
            "content": content_projection(frames, self.content_dimensions),
            "voice": voice_projection(frames, self.dimensions, self.emphasis, self.copies_weight, self.ridge),
        }
        content, voice = self._views(frames.features)
        heard, words = frames.where(lambda said: said.word not in self.unheard_words), frames.numbered(lambda s: s.word)
        codebook = Codebook.fitted(content, voice, heard / np.sqrt(np.bincount(words))[words], self.codewords)

        # With too few real speakers for a cohort, those at other speeds fill it up.
        few = len({example.speaker for example in training}) < 2 * self.eigenvoices
        usable = heard & frames.where(lambda said: few or not said.example.simulated)
        voices = frames.numbered(lambda said: repr(said.example.voice))
        members = [usable & (voices == each) for each in np.unique(voices[usable])]
        cohort = [codebook.residuals(content[own], voice[own]) for own in members]
        self.state |= codebook.with_cohort(cohort, self.eigenvoices).arrays
        self.state["known_words"] = from_strings(sorted(_common_words(training) - set(self.unheard_words)))
        self.state["usual_strength"] = _usual_strength(codebook, cohort, self.eigenvoices)

    @cached_property
    def _codebook(self) -> Codebook:
        return Codebook(self.state)

    @cached_property
    def _known_words(self) -> set[str]:
        return set(to_strings(self.state["known_words"]))

    def _frames(self, take: Take) -> tuple[np.ndarray, np.ndarray]:
        spans = take.alignment.word_spans()
        if not spans:
            raise Unscorable("too short for its phrase", code="too_short")
        frames = np.concatenate([np.arange(first, end, self.stride) for _, first, end in spans])
        return frames, trajectories(take.features, frames, self.context, self.trajectories)

    def _views(self, features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        centred = features - self.state["centre"]
        return centred @ self.state["content"], centred @ self.state["voice"]

    def prepare(self, take: Take) -> Arrays:
        content, voice = self._views(self._frames(take)[1])
        residuals, nearest = self._codebook.residuals(content, voice)
        words, firsts, ends = zip(*take.alignment.word_spans(), strict=True)
        place = self._codebook.place(residuals, nearest) / self.state["usual_strength"]
        return {
            "words": from_strings(words),
            "ends": np.cumsum(-(np.subtract(firsts, ends) // self.stride)),
            "takes": np.ones(len(words), int),
            "content": unit_rows(content),
            "voice": residuals,
            "places": place[None],
        }

    def enrol(self, probes: Sequence[Arrays]) -> Arrays:
        return self._with_takes([], probes) | {"places": np.vstack([probe["places"] for probe in probes])}

    def adapt(self, model: Arrays, probe: Arrays) -> Arrays:
        return self._with_takes(to_words(model), [probe]) | {"places": np.vstack([model["places"], probe["places"]])}

    def _with_takes(self, words: list[WordFrames], probes: Sequence[Arrays]) -> Arrays:
        for probe in probes:
            words = merged(words, to_words(probe), self.penalty)
        model = from_words(words)
        return model | {name: model[name].astype(np.float16) for name in ("content", "voice")}

    def as_probe(self, model: Arrays, words: Words) -> Arrays:
        return _in_order(model, words) | {"places": model["places"]}

    def place(self, model: Arrays) -> np.ndarray:
        return model["places"].mean(axis=0)

    def directions(self, models: Sequence[Arrays], words: Words) -> np.ndarray:
        """The mean voice in equal pieces of each word, which stand in for the warp."""
        first_piece = {word: index * _PIECES_A_WORD for index, word in enumerate(dict.fromkeys(words))}
        rows = []
        for model in models:
            spans = zip(to_strings(model["words"]), np.diff(model["ends"], prepend=0).tolist(), strict=True)
            pieces = [first_piece.get(word, 0) + np.arange(length) * _PIECES_A_WORD // length for word, length in spans]
            voice = model["voice"].astype(np.float32)
            rows.append(means_by_label(voice, np.concatenate(pieces), len(first_piece) * _PIECES_A_WORD).ravel())
        return unit_rows(np.array(rows))

    def panel(self, models: Sequence[Arrays]) -> PerClaim[_Laid | None]:
        return PerClaim(models)

    def score(self, panel: PerClaim[_Laid | None], rows: np.ndarray, probe: Arrays) -> np.ndarray:
        return self.compare(panel, rows, probe).scores

    def compare(self, panel: PerClaim[_Laid | None], rows: np.ndarray, probe: Arrays) -> Comparison:
        """A word that a model lacks is left out of its score."""
        words, lengths = tuple(to_strings(probe["words"])), np.diff(probe["ends"], prepend=0)
        models = panel.get(rows, words, lambda batch: [self._laid(model, words) for model in batch])
        word_of_frame, gain = np.repeat(np.arange(len(words)), lengths), self._gain(probe)
        products, weights = np.zeros((2, len(rows), len(words)), np.float32)
        for row, model in enumerate(models):
            if model:
                kept = slice(None) if model.holds.all() else model.holds[word_of_frame]
                path = warp(model.content @ probe["content"][kept].T, self.penalty)
                _add_along(path, model.voice, probe["voice"][kept], word_of_frame[kept], products[row], weights[row])
                products[row] *= (model.gain + gain) / 2
        offsets = np.array([self.known_offset if word in self._known_words else self.novel_offset for word in words])
        excess = (products - weights * offsets) / self.spread
        with np.errstate(invalid="ignore"):
            return Comparison(excess.sum(axis=1) / weights.sum(axis=1), excess / weights, lengths / lengths.sum())

    def _laid(self, model: Arrays, words: Words) -> _Laid | None:
        holds = np.isin(words, to_strings(model["words"]))
        if not holds.any():
            return None
        laid = _in_order(model, words)
        return _Laid(laid["content"], laid["voice"], holds, self._gain(model))

    def _gain(self, arrays: Arrays) -> float:
        """A take on a poor line is a little like everyone, its own speaker included, and very like nobody."""
        strength = np.linalg.norm(arrays["places"], axis=1).mean()
        return float(max(strength, _LEAST_STRENGTH) ** -self.strength_power)


def _in_order(model: Arrays, words: Words) -> Arrays:
    """Those of the words that the model holds."""
    enrolled = {each.word: each for each in to_words(model)}
    laid = from_words([enrolled[word] for word in words if word in enrolled])
    # Takes that agree leave a longer mean, which would raise every score alike.
    return laid | {"voice": laid["voice"] / np.sqrt(np.square(laid["voice"]).sum(axis=1).mean())}


def _common_words(training: Sequence[Example[Take]]) -> set[str]:
    said = {(example.speaker, word) for example in training for word in example.words}
    enough = enough_speakers(len({speaker for speaker, _ in said}))
    return {word for word, count in Counter(word for _, word in said).items() if count >= enough}


def _usual_strength(codebook: Codebook, cohort: list[tuple[np.ndarray, np.ndarray]], rank: int) -> np.ndarray:
    """Of two seconds of speech by someone outside the cohort."""
    strengths = []
    for fold in range(min(len(cohort), 4)):
        rest = codebook.with_cohort([each for index, each in enumerate(cohort) if index % 4 != fold] or cohort, rank)
        for residuals, nearest in cohort[fold::4]:
            strengths.append(np.linalg.norm(rest.place(residuals[:_STRENGTH_FRAMES], nearest[:_STRENGTH_FRAMES])))
    return np.array([np.mean(strengths) + 1e-9], np.float32)


@kernel
def _add_along(
    path: np.ndarray, model: np.ndarray, test: np.ndarray, words: np.ndarray, products: np.ndarray, weights: np.ndarray
) -> None:
    """For each word, add up the weighted products of the frames that the path pairs, and the weights."""
    for step in range(len(path)):
        mine, theirs, product = model[path[step, 0]], test[path[step, 1]], np.float32(0)
        for d in range(len(mine)):
            product += mine[d] * theirs[d]
        products[words[path[step, 1]]] += path[step, 2] * product
        weights[words[path[step, 1]]] += path[step, 2]
