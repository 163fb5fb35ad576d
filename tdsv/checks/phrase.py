"""Were the claimed words said? Each word is judged alone, so that two right words cannot hide a wrong one."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import ClassVar, NamedTuple

import numpy as np

from tdsv.checks.base import Check
from tdsv.checks.phrase_edits import edits
from tdsv.compensation import Take
from tdsv.errors import Unscorable
from tdsv.examples import Example
from tdsv.grouping import grouped, subsample
from tdsv.hmm.graphs import SILENCE_WORD
from tdsv.methods import Arrays, Upgrade, Words, added, from_strings, setting, to_strings
from tdsv.scoring.calibration import Found
from tdsv.scoring.comparison import Comparison
from tdsv.scoring.logistic import fit_logistic, log_likelihood_ratio
from tdsv.verifiers.base import PerClaim

_MOST_UTTERANCES = 600
_PHRASE_WORDS = 6  # longer utterances are not like pass-phrases


class _Reference(NamedTuple):
    """Enrolled words in the order of a claim."""

    means: np.ndarray  # [states, dimensions]
    weights: np.ndarray  # [states]
    lengths: np.ndarray  # [words]
    cues: np.ndarray  # [words, cues]


class _Trial(NamedTuple):
    probe: Arrays
    reference: _Reference | None
    right: np.ndarray  # [words]


class PhraseCheck(Check, name="phrase-check"):
    """Its score is the log odds of the right words against one wrong word.

    One judge asks how well the phone models fit each word, another how like it is to the speaker's enrolled word.
    """

    # Of both judges together: they are not independent, so 2 would claim too much.
    weight: float = setting("weight", default=1.5)
    # How much of a word's poor fit is excused if it fitted as poorly at enrolment.
    allowance: float = setting("allowance", default=0.8)
    worst_frame: float = setting("worst_frame", default=12.0)  # so that a click or a breath cannot condemn a word
    least_odds: float = setting("least_odds", default=1.0)

    evidence, code, reason = "words", "wrong_words", "the words do not match"
    upgrades: ClassVar[tuple[Upgrade, ...]] = (added(doubt_ends=1.0, least_odds=1.0, worst_frame=12.0),)

    def fit(self, training: Sequence[Example[Found]]) -> None:
        self.fit_takes([example.viewed(lambda found: found.observations) for example in training])

    def fit_takes(self, training: Sequence[Example[Take]]) -> None:
        mixtures = training[0].load().alignment.decoder.models.mixtures
        scales = mixtures.variances.mean(axis=0) ** -0.5
        state_means = np.add.reduceat(mixtures.weights[:, None] * mixtures.means, mixtures.offsets[:-1]) * scales
        self.state = {"scales": scales.astype(np.float32), "state_means": state_means.astype(np.float32)}
        # Phone models from a few speakers fit a stranger far worse than they fit the speakers in these trials.
        people = len({example.speaker for example in training})
        self.state["trust"] = np.array([0.55 * people / (people + 7)])
        trials = list(self._edited_trials(training))
        self._fit_judge("alone", trials, [trial.probe["cues"] for trial in trials])
        right = np.concatenate([trial.probe["cues"] for trial in trials if trial.right.all()])
        self.state["usual_odds"] = np.median(self._word_odds("alone", right), keepdims=True)
        compared = [(trial, _compared([trial.reference], trial.probe)[0]) for trial in trials if trial.reference]
        if len({trial.right.all() for trial, _ in compared}) == 2:
            self._fit_judge("enrolled", *zip(*compared, strict=True))

    def _fit_judge(self, judge: str, trials: Sequence[_Trial], cues: Sequence[np.ndarray]) -> None:
        clear = np.concatenate(
            [trial.right.all() | ~trial.right for trial in trials]
        )  # an edit disturbs its neighbours
        right = np.concatenate([trial.right for trial in trials])
        self.state[f"{judge}/word"] = fit_logistic(np.concatenate(cues)[clear], right[clear])
        worst = [self._word_odds(judge, own).min(keepdims=True) for own in cues]
        self.state[f"{judge}/phrase"] = fit_logistic(np.array(worst), np.array([t.right.all() for t in trials]))

    def _edited_trials(self, training: Sequence[Example[Take]]) -> Iterator[_Trial]:
        rng, voices = np.random.default_rng(0), grouped(training, lambda example: example.voice)
        # The phone models have heard the originals, and would fit them too well.
        unheard = [example for example in training if example.speed != 1] or training
        for example in subsample([e for e in unheard if len(e.words) <= _PHRASE_WORDS] or unheard, _MOST_UTTERANCES):
            take, own = example.load(), voices[example.voice]
            others = [e for e in own if e.recording != example.recording and e.call != example.call]
            same = [e for e in others if e.words == example.words]
            sources = subsample(same, 2) or subsample([e for e in others if set(e.words) & set(example.words)], 8)
            model = self.enrol([self.prepare_take(source.load()) for source in sources]) if sources else None
            donors = [e for e in own if e.call == example.call and e.words != example.words] or own
            wrong = edits(take, donors[rng.integers(len(donors))].load(), rng)
            for features, right in [(take.features, np.ones(len(example.words), bool)), *wrong]:
                with suppress(Unscorable):
                    probe = self.prepare_take(Take(features, take.alignment.decoder.align(features)))
                    yield _Trial(probe, _reference(model, example.words, probe) if model else None, right)

    def prepare(self, found: Found) -> Arrays:
        return self.prepare_take(found.observations)

    def prepare_take(self, take: Take) -> Arrays:
        alignment, decoder = take.alignment, take.alignment.decoder
        states, frame = alignment.states, np.arange(len(take.features))
        scores = decoder.models.mixtures.log_likelihoods(take.features)
        fit = (scores[states, frame] - scores[decoder.models.any_phones(scores), frame]).clip(
            -self.worst_frame, self.worst_frame
        )
        sizes = [len(ways[0]) * decoder.models.states_per_phone for ways in decoder.grammar.pronunciations]
        edges, word = np.cumsum([0, *sizes]), np.repeat(np.arange(len(sizes)), sizes)
        slots = np.where(decoder.graph.word == SILENCE_WORD, -1, edges[decoder.graph.word] + decoder.slots)
        member = (np.arange(edges[-1])[:, None] == slots[alignment.nodes]).astype(np.float32)
        frames = member.sum(axis=1)
        average, weights = member / np.maximum(frames, 1)[:, None], np.minimum(frames, 1)
        visited, lengths = np.bincount(word, weights), np.bincount(word, frames)
        means = average @ (take.features * self.state["scales"])
        cues = [
            _likeness(means, average @ self.state["state_means"][states], weights, edges),
            np.bincount(word, member @ fit) / lengths,
            np.bincount(word, average @ fit) / visited,
            np.log(lengths / visited),
            np.bincount(word, frames == 1) / visited,  # a word that is not there is squeezed through
            np.ones(len(sizes)),
        ]
        return {
            "words": from_strings(alignment.words),
            "edges": edges,
            "means": means,
            "weights": weights,
            "lengths": np.log(lengths),
            "takes": np.ones(len(lengths)),
            "cues": np.column_stack(cues) * _reach(edges),
        }

    def enrol(self, probes: Sequence[Arrays]) -> Arrays:
        """A model has the form of a probe that says each word once."""
        said = [(word, probe, index) for probe in probes for index, word in enumerate(to_strings(probe["words"]))]
        words = grouped(said, lambda entry: entry[0])
        columns: dict[str, list[np.ndarray]] = {name: [] for name in ("means", "weights", "lengths", "cues", "takes")}
        for entries in words.values():
            states = [(probe, slice(*probe["edges"][index : index + 2])) for _, probe, index in entries]
            weights = np.array([probe["weights"][own] for probe, own in states])
            total = (np.array([probe["means"][own] for probe, own in states]) * weights[..., None]).sum(axis=0)
            columns["means"].append(total / np.maximum(weights.sum(axis=0), 1)[:, None])
            columns["weights"].append(weights.sum(axis=0))
            takes = np.array([probe["takes"][index] for _, probe, index in entries])
            columns["takes"].append(takes.sum(keepdims=True))
            for name in ("lengths", "cues"):
                columns[name].append(np.average([probe[name][index] for _, probe, index in entries], 0, takes)[None])
        edges = np.cumsum([0, *map(len, columns["weights"])])
        return {"words": from_strings(list(words)), "edges": edges} | {n: np.concatenate(c) for n, c in columns.items()}

    def adapt(self, model: Arrays, probe: Arrays) -> Arrays:
        return self.enrol([model, probe])

    def panel(self, models: Sequence[Arrays]) -> PerClaim[_Reference | None]:
        return PerClaim(models)

    def score(
        self, panel: PerClaim[_Reference | None], rows: np.ndarray, probe: Arrays, parts: Sequence[Comparison]
    ) -> np.ndarray:
        scores, words = np.full(len(rows), self.score_alone(probe)), tuple(to_strings(probe["words"]))
        references = panel.get(rows, words, lambda models: [_reference(model, words, probe) for model in models])
        if "enrolled/phrase" in self.state and (known := [reference for reference in references if reference]):
            shortfall = self.state["usual_odds"] - self._word_odds("alone", np.array([each.cues for each in known]))
            excused = self._word_odds("alone", probe["cues"]) + self.allowance * np.maximum(shortfall, 0)
            alike = self._word_odds("enrolled", _compared(known, probe))
            trust = self.state["trust"][0]
            odds = trust * self._phrase_odds("alone", excused) + (1 - trust) * self._phrase_odds("enrolled", alike)
            scores[[bool(reference) for reference in references]] = self.weight * odds
        return scores

    def score_alone(self, probe: Arrays) -> float:
        """From the phone models only, for words that nobody has enrolled."""
        return float(self._phrase_odds("alone", self.each_word_alone(probe)))

    def each_word_alone(self, probe: Arrays) -> np.ndarray:
        return self._word_odds("alone", probe["cues"])

    def _word_odds(self, judge: str, cues: np.ndarray) -> np.ndarray:
        return log_likelihood_ratio(cues, self.state[f"{judge}/word"])

    def _phrase_odds(self, judge: str, word_odds: np.ndarray) -> np.ndarray:
        return log_likelihood_ratio(word_odds.min(axis=-1, keepdims=True), self.state[f"{judge}/phrase"])


def _reference(model: Arrays, words: Words, probe: Arrays) -> _Reference | None:
    """None unless all the claim's words were enrolled."""
    enrolled = to_strings(model["words"])
    if not set(words) <= set(enrolled):
        return None
    order = [enrolled.index(word) for word in words]
    states = np.concatenate([np.arange(*model["edges"][index : index + 2]) for index in order])
    if len(states) != len(probe["weights"]):
        return None
    return _Reference(
        model["means"][states], np.minimum(model["weights"][states], 1), model["lengths"][order], model["cues"][order]
    )


def _likeness(first: np.ndarray, second: np.ndarray, weights: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """Each word's cosine over its states: noise and echo shrink a word's contrasts, but leave their directions."""

    def products(a: np.ndarray, b: np.ndarray) -> np.ndarray:
        return np.add.reduceat(weights * np.einsum("...d,...d->...", a, b), edges[:-1], axis=-1)

    return products(first, second) / np.sqrt(products(first, first) * products(second, second) + 1e-9)


def _reach(edges: np.ndarray) -> np.ndarray:
    """[words, 1]: a word with more states gives more evidence, either way."""
    return np.sqrt(np.diff(edges) / 18)[:, None]


def _compared(references: Sequence[_Reference], probe: Arrays) -> np.ndarray:
    """[references, words, cues]. A channel or a hurry moves every word, so each also counts against the others."""
    means, weights, lengths, _ = map(np.array, zip(*references, strict=True))
    weights, starts, gaps = weights * probe["weights"], probe["edges"][:-1], means - probe["means"]
    distances = np.log(np.einsum("rsd,rsd->rs", gaps, gaps) / gaps.shape[2] + 0.1)
    distance = np.add.reduceat(weights * distances, starts, axis=1) / (np.add.reduceat(weights, starts, axis=1) + 1e-6)
    stretch = probe["lengths"] - lengths
    cues = [
        _likeness(means, probe["means"], weights, probe["edges"]),
        distance,
        distance - distance.mean(axis=1, keepdims=True),
        np.abs(stretch - stretch.mean(axis=1, keepdims=True)),
        np.ones_like(stretch),
    ]
    return np.stack(cues, axis=2) * _reach(probe["edges"])
