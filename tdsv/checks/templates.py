"""Were the claimed words said as the speaker said them at enrolment? This asks little of the phone models.

Stored models depend on every number here: a change needs a new version of `TemplateCheck`.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from tdsv.audio import RATE
from tdsv.checks.phrase import PhraseCheck
from tdsv.checks.template_frames import averaged, content_frames, fit_projection, frame_loudness
from tdsv.checks.template_search import match_words
from tdsv.compensation import Take
from tdsv.examples import Example
from tdsv.grouping import grouped, subsample
from tdsv.methods import Arrays, from_strings, setting, to_strings
from tdsv.scoring.calibration import Found
from tdsv.scoring.comparison import Comparison
from tdsv.verifiers.algebra import unit_rows

_MOST_UTTERANCES = 2000
_STRIDE = 2  # of the frames that are matched
_WARP_COST = 0.1
_QUIET_PAUSE, _LOUD_PAUSE = 0.45, 0.1  # the likeness that a word must beat to take a frame
_SURE_ALONE = 3.0  # log odds by the phone models, above which the search has surely found the whole phrase
_SURROUNDINGS = RATE // 2
_UNPLACED = -7.0  # below these log odds the phone models cannot place the words, and equal pieces stand for them
_NO_TRUST, _FULL_TRUST = -10.0, -2.0  # a word's log odds by the phone models at enrolment
_LEAST_MEAN, _UNLIKE_COST = 0.36, 25.0  # below this mean likeness, every word may be wrong alike
_RIVAL_GAP = 0.18  # by which a word said another way is less like its best rival than the others are like themselves


class _Weights(NamedTuple):
    """Of a word's cues, in its log odds."""

    likeness: float
    mean_likeness: float  # of all the words: a line or a noise lowers them together
    lead: float  # over the best other enrolled word
    phones: float  # its fit to the phone models, against its fit at enrolment
    offset: float


_PASS_PHRASE = _Weights(likeness=36.0, mean_likeness=-25.0, lead=0.0, phones=1.4, offset=1.7)
_PIECES = _Weights(likeness=36.0, mean_likeness=-16.0, lead=0.0, phones=0.0, offset=-5.8)
_PROMPT = _Weights(likeness=15.0, mean_likeness=-9.0, lead=4.0, phones=0.8, offset=0.7)


class _Enrolled(NamedTuple):
    places: dict[str, int]
    templates: np.ndarray  # [dimensions, frames]
    edges: np.ndarray
    expected: np.ndarray  # [words] log odds by the phone models
    whole: np.ndarray  # [words]
    weights: _Weights
    unplaced: bool

    def order(self, words: list[str]) -> list[int]:
        """The claim, as templates; empty unless all its words were enrolled."""
        order = [self.places.get(name, -1) for name in _names(words, self.unplaced)]
        return [] if -1 in order else order

    def weights_for(self, order: np.ndarray) -> _Weights:
        """A claim of only some of the enrolled words is a prompt, even if every take said them in one order."""
        return _PROMPT if len(set(order.tolist())) < len(self.places) else self.weights


class TemplateCheck(PhraseCheck, name="template-check"):
    """Each enrolled word is a template. The worst word decides, and the phone models count as far as they fitted."""

    dimensions: int = setting("dimensions", default=48)
    prior: float = setting("prior", default=0.5)  # of the phone models' sounds in a template, against the speaker's
    weight: float = setting("weight", default=1.0)
    allowance: float = setting("allowance", default=1.0)
    doubt_ends: float = setting("doubt_ends", default=-2.5)

    upgrades = ()
    positive = ("dimensions",)

    def fit_takes(self, training: Sequence[Example[Take]]) -> None:
        phones = PhraseCheck(worst_frame=self.worst_frame)
        phones.fit_takes(training)
        states = len(phones.state["state_means"])
        takes = (example.load() for example in subsample(training, _MOST_UTTERANCES))
        projection, directions = fit_projection(takes, states, self.dimensions)
        self.state = phones.state | {"projection": projection.astype(np.float32), "directions": directions}

    def prepare(self, found: Found) -> Arrays:
        """The search can cut short a word that fits badly, so a doubtful phrase is also heard with its surroundings."""
        probe = self.prepare_take(found.observations)
        odds = self.score_alone(probe)
        if found.spans is not None and odds < _SURE_ALONE:
            reach = _SURROUNDINGS if odds > _UNPLACED else 4 * _SURROUNDINGS
            start, end = max(found.spans[0, 0] - reach, 0), found.spans[-1, 1] + reach
            samples = found.recording.samples[start:end]
            observations = found.front_end.observe(found.front_end.compute(samples))
            probe["wide"], probe["wide_pause"] = self._matched(observations, frame_loudness(samples, len(observations)))
        return probe

    def prepare_take(self, take: Take) -> Arrays:
        phones = super().prepare_take(take)
        frames, pause = self._matched(take.features, take.alignment.speech.astype(np.float32))
        spans = np.array([span[1:] for span in take.alignment.word_spans()])
        visited = np.add.reduceat(phones["weights"], phones["edges"][:-1]) / np.diff(phones["edges"])
        return {
            "words": phones["words"],
            "cues": phones["cues"],
            "whole": (visited > 0.5).astype(np.uint8),  # "oh" has few of the sounds of "zero"
            "frames": frames,
            "pause": pause,
            "states": take.alignment.states[::_STRIDE],
            "spans": np.column_stack([spans[:, 0] // _STRIDE, (spans[:, 1] - 1) // _STRIDE + 1]),
        }

    def _matched(self, observations: np.ndarray, loudness: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The frames, and how well each serves as a pause."""
        frames = content_frames(observations, loudness, self.state["projection"], _STRIDE)
        return frames, _QUIET_PAUSE + (_LOUD_PAUSE - _QUIET_PAUSE) * loudness[::_STRIDE]

    def enrol(self, probes: Sequence[Arrays]) -> Arrays:
        prompted = len({probe["words"].tobytes() for probe in probes}) > 1
        unplaced = not prompted and np.mean([self.score_alone(probe) for probe in probes]) < _UNPLACED
        model = _merged([self._model_of(probe, bool(unplaced)) for probe in probes])
        return model | {"prompted": np.array([prompted], np.uint8), "unplaced": np.array([unplaced], np.uint8)}

    def adapt(self, model: Arrays, probe: Arrays) -> Arrays:
        return model | _merged([model, self._model_of(probe, model["unplaced"][0])])

    def _model_of(self, probe: Arrays, unplaced: bool) -> Arrays:
        frames = unit_rows(probe["frames"] + self.prior * self.state["directions"][probe["states"]])
        templates = [frames[first:end] for first, end in probe["spans"]]
        if unplaced and "wide" in probe:
            speech = probe["wide"][probe["wide_pause"] < (_QUIET_PAUSE + _LOUD_PAUSE) / 2]
            if len(speech) >= len(templates):
                templates = np.array_split(speech, len(templates))
        return {
            "words": from_strings(_names(to_strings(probe["words"]), unplaced)),
            "templates": np.concatenate(templates),
            "edges": np.cumsum([0, *map(len, templates)]),
            "takes": np.ones(len(templates)),
            "odds": self.each_word_alone(probe),
            "whole": probe["whole"],
        }

    def panel(self, models: Sequence[Arrays]) -> Any:
        return [self._shaped(model) for model in models]

    def _shaped(self, model: Arrays) -> _Enrolled:
        usual, unplaced = self.state["usual_odds"], bool(model["unplaced"][0])
        return _Enrolled(
            {word: place for place, word in enumerate(to_strings(model["words"]))},
            np.ascontiguousarray(model["templates"].T, np.float32),
            model["edges"],
            usual - self.allowance * np.maximum(usual - model["odds"], 0),
            model["whole"] > 0.5,
            _PROMPT if model["prompted"][0] else _PIECES if unplaced else _PASS_PHRASE,
            unplaced,
        )

    def score(self, panel: Any, rows: np.ndarray, probe: Arrays, parts: Sequence[Comparison]) -> np.ndarray:
        scores, words = np.full(len(rows), self.score_alone(probe)), to_strings(probe["words"])
        claims = [panel[row].order(words) for row in rows]
        known = [index for index, order in enumerate(claims) if order]
        if not known:
            return scores
        enrolled = [panel[row] for row in rows[known]]
        orders = np.array([claims[index] for index in known])
        alone = self.each_word_alone(probe)
        expected = np.array([each.expected[order] for each, order in zip(enrolled, orders, strict=True)])
        trust = self.state["trust"] * np.interp(expected, (_NO_TRUST, _FULL_TRUST), (0, 1))
        whole = np.array([each.whole[order] for each, order in zip(enrolled, orders, strict=True)])
        chosen = [each.weights_for(order) for each, order in zip(enrolled, orders, strict=True)]
        weights = _Weights(*np.array(chosen).T[..., None])

        best = np.full(len(known), -np.inf)
        for frames, pause in ("frames", "pause"), ("wide", "wide_pause"):
            if frames in probe:
                likeness, lead, rival = _cues(enrolled, orders, probe[frames], probe[pause])
                mean = likeness.mean(axis=1, keepdims=True)
                odds = weights.likeness * likeness + weights.mean_likeness * mean + weights.lead * lead
                odds += weights.phones * trust * (alone - expected) + weights.offset
                odds -= _UNLIKE_COST * np.maximum(_LEAST_MEAN - mean, 0)
                # A word said another way has no template. The phone models judge it, unless it is like a rival.
                unlike = weights.likeness * (likeness.max(axis=1, keepdims=True) - rival - _RIVAL_GAP)
                odds = np.where(whole == probe["whole"], odds, np.maximum(odds, np.minimum(alone, unlike)))
                best = np.maximum(best, odds.min(axis=1))
        scores[known] = self.weight * best
        return scores


def _names(words: list[str], unplaced: bool) -> list[str]:
    """Of the templates. Equal pieces are not words, so two of them are never the same one."""
    return [f"{place} {word}" for place, word in enumerate(words)] if unplaced else words


def _cues(
    enrolled: Sequence[_Enrolled], orders: np.ndarray, frames: np.ndarray, pause: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each [models, words]: the likeness to the claimed word, its lead, and the likeness to its best rival."""
    found = [
        match_words(frames @ each.templates, each.edges, order, pause, _WARP_COST, each.weights_for(order).lead > 0)
        for each, order in zip(enrolled, orders, strict=True)
    ]
    lengths, totals, leads = np.array(found).transpose(2, 0, 1)
    lengths = np.maximum(lengths, 1)
    return totals / lengths, leads / np.sqrt(lengths), (totals - leads) / lengths


def _merged(models: Sequence[Arrays]) -> Arrays:
    """With one template for each different word."""
    said = [(word, model, index) for model in models for index, word in enumerate(to_strings(model["words"]))]
    words = grouped(said, lambda entry: entry[0])
    templates, columns = [], {name: list[float]() for name in ("takes", "odds", "whole")}
    for entries in words.values():
        takes = [model["takes"][index] for _, model, index in entries]
        own = [model["templates"][slice(*model["edges"][index : index + 2])] for _, model, index in entries]
        templates.append(averaged(own, takes))
        columns["takes"].append(sum(takes))
        for name in ("odds", "whole"):
            columns[name].append(np.average([model[name][index] for _, model, index in entries], weights=takes))
    return {
        "words": from_strings(list(words)),
        "templates": np.concatenate(templates).astype(np.float16),
        "edges": np.cumsum([0, *map(len, templates)]),
    } | {name: np.array(column) for name, column in columns.items()}
