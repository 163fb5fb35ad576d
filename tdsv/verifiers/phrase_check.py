"""Were the claimed words said? Each word is judged alone, so that two right words cannot hide a wrong one."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

import numpy as np

from tdsv.compensation import Take
from tdsv.errors import Unscorable
from tdsv.grouping import grouped, spread
from tdsv.hmm.graphs import SILENCE_WORD
from tdsv.methods import Arrays, Words, from_strings, to_strings
from tdsv.verifiers.base import Example, PerClaim, Verifier
from tdsv.verifiers.calibration import fit_logistic, log_likelihood_ratio

_WORST_FRAME = -12.0  # so that a click or a breath cannot condemn a word
_MOST_UTTERANCES = 600
_PHRASE_WORDS = 6
_OVERLAP = 0.75  # the two kinds of evidence are not independent, so their sum would claim too much

_Reference = tuple[np.ndarray, np.ndarray, np.ndarray]  # node means, node weights, word lengths


class PhraseCheck(Verifier, name="phrase-check"):
    """It is given the segmenter's observations. Its score is the log odds of the right words against one wrong word.

    The evidence is how well the phone models fit each word and how close the word is to the speaker's enrolled one.
    It learns to weigh these from training utterances in which a word has been replaced, dropped or moved.
    """

    def fit(self, training: Sequence[Example[Take]]) -> None:
        mixtures = training[0].load().alignment.decoder.models.mixtures
        scales = mixtures.variances.mean(axis=0) ** -0.5
        state_means = np.add.reduceat(mixtures.weights[:, None] * mixtures.means, mixtures.offsets[:-1]) * scales
        self.state = {"scales": scales.astype(np.float32), "state_means": state_means.astype(np.float32)}
        trials = list(self._edited_trials(training))
        for kind, column in ("alone", 1), ("enrolled", 2):
            if len({trial[3].all() for trial in trials if trial[column] is not None}) == 2:
                probes, cues, right = zip(
                    *((t[0], t[column], t[3]) for t in trials if t[column] is not None), strict=True
                )
                clear = np.concatenate([r.all() | ~r for r in right])  # an edit also disturbs its neighbours
                self.state[f"{kind}/word"] = fit_logistic(np.concatenate(cues)[clear], np.concatenate(right)[clear])
                summaries = np.array([self._summary(kind, *pair) for pair in zip(cues, probes, strict=True)])
                self.state[f"{kind}/phrase"] = fit_logistic(summaries, np.array([r.all() for r in right]))
        if "alone/phrase" not in self.state:
            raise Unscorable("the phrase check needs training speakers who say more than one word")

    def _edited_trials(
        self, training: Sequence[Example[Take]]
    ) -> Iterator[tuple[Arrays, np.ndarray, np.ndarray | None, np.ndarray]]:
        """A probe, its words' cues without and with an enrolment, and which of its words are right."""
        rng, voices = np.random.default_rng(0), grouped(training, lambda example: example.voice)
        # The phone models have heard the originals, and would fit them too well.
        unheard = [example for example in training if example.speed != 1] or training
        for example in spread([e for e in unheard if len(e.words) <= _PHRASE_WORDS] or unheard, _MOST_UTTERANCES):
            take, own = example.load(), voices[example.voice]
            others = [e for e in own if e.recording != example.recording and e.call != example.call]
            same = [e for e in others if e.words == example.words]
            sources = same or [e for e in others if set(e.words) & set(example.words)]
            model = self.enrol([self.prepare(e.load()) for e in spread(sources, 2 if same else 8)]) if sources else None
            donors = [e for e in own if e.call == example.call and e.words != example.words] or own
            edits = _edits(take, donors[rng.integers(len(donors))].load(), rng)
            for features, right in [(take.features, np.ones(len(example.words), bool)), *edits]:
                with suppress(Unscorable):
                    probe = self.prepare(Take(features, take.alignment.decoder.align(features)))
                    reference = model and _reference(model, example.words, probe)
                    yield probe, probe["cues"], _compared([reference], probe)[0] if reference else None, right

    def prepare(self, take: Take) -> Arrays:
        alignment = take.alignment
        graph, states = alignment.decoder.graph, alignment.states
        models, frame = alignment.decoder.models, np.arange(len(states))
        scores = models.mixtures.log_likelihoods(take.features)
        fit = np.clip(scores[states, frame] - scores[models.any_phones(scores), frame], _WORST_FRAME, -_WORST_FRAME)
        sizes = [
            len(ways[0]) * alignment.decoder.models.states_per_phone
            for ways in alignment.decoder.grammar.pronunciations
        ]
        edges, word = np.cumsum([0, *sizes]), np.repeat(np.arange(len(sizes)), sizes)
        slots = np.where(graph.word == SILENCE_WORD, -1, edges[graph.word] + alignment.decoder.slots)
        member = (np.arange(edges[-1])[:, None] == slots[alignment.nodes]).astype(np.float32)
        frames = member.sum(axis=1)
        visited, lengths = np.bincount(word, frames > 0), np.bincount(word, frames)
        means = member @ (take.features * self.state["scales"]) / np.maximum(frames, 1)[:, None]
        usual = member @ self.state["state_means"][states] / np.maximum(frames, 1)[:, None]
        cues = [
            _likeness(means, usual, np.minimum(frames, 1), edges),
            np.bincount(word, member @ fit) / lengths,
            np.bincount(word, member @ fit / np.maximum(frames, 1)) / visited,
            np.log(lengths / visited),
            np.bincount(word, frames == 1) / visited,  # a word that is not there is squeezed through
        ]
        return {
            "words": from_strings(alignment.words),
            "edges": edges,
            "means": means,
            "weights": np.minimum(frames, 1),
            "lengths": np.log(lengths),
            "takes": np.ones(len(lengths)),
            "cues": np.column_stack([*cues, np.ones(len(sizes))]) * _reach(edges)[:, None],
            "stray": np.log1p(
                np.maximum(-fit[~alignment.speech].sum(keepdims=True), 0) / 100
            ),  # speech that no word accounts for
        }

    def enrol(self, probes: Sequence[Arrays]) -> Arrays:
        """A model has the form of a probe that says each word once."""
        said = [(word, probe, index) for probe in probes for index, word in enumerate(to_strings(probe["words"]))]
        words = grouped(said, lambda entry: entry[0])
        means, weights, lengths, takes = [], [], [], []
        for entries in words.values():
            nodes = [(probe, slice(*probe["edges"][index : index + 2])) for _, probe, index in entries]
            weights.append(sum(probe["weights"][own] for probe, own in nodes))
            total = sum(probe["means"][own] * probe["weights"][own, None] for probe, own in nodes)
            means.append(total / np.maximum(weights[-1], 1)[:, None])
            takes.append(sum(probe["takes"][index] for _, probe, index in entries))
            lengths.append(
                sum(probe["lengths"][index] * probe["takes"][index] for _, probe, index in entries) / takes[-1]
            )
        return {
            "words": from_strings(list(words)),
            "edges": np.cumsum([0, *map(len, weights)]),
            "means": np.concatenate(means),
            "weights": np.concatenate(weights),
            "lengths": np.array(lengths),
            "takes": np.array(takes),
        }

    def adapt(self, model: Arrays, probe: Arrays) -> Arrays:
        return self.enrol([model, probe])

    def panel(self, models: Sequence[Arrays]) -> PerClaim[_Reference | None]:
        return PerClaim(models)

    def score(self, panel: PerClaim[_Reference | None], rows: np.ndarray, probe: Arrays) -> np.ndarray:
        scores, words = np.full(len(rows), self.score_alone(probe)), tuple(to_strings(probe["words"]))
        if "enrolled/phrase" in self.state:
            references = panel.get(rows, words, lambda models: [_reference(model, words, probe) for model in models])
            if known := [place for place, reference in enumerate(references) if reference]:
                cues = _compared([reference for reference in references if reference], probe)
                scores[known] += log_likelihood_ratio(
                    self._summary("enrolled", cues, probe), self.state["enrolled/phrase"]
                )
                scores[known] *= _OVERLAP
        return scores

    def score_alone(self, probe: Arrays) -> float:
        """From the phone models only, for words that nobody has enrolled."""
        return float(log_likelihood_ratio(self._summary("alone", probe["cues"], probe), self.state["alone/phrase"]))

    def _summary(self, kind: str, cues: np.ndarray, probe: Arrays) -> np.ndarray:
        odds = log_likelihood_ratio(cues, self.state[f"{kind}/word"])
        worst = odds.min(axis=-1)
        return np.stack([worst, odds.mean(axis=-1), np.full_like(worst, probe["stray"][0])], axis=-1)


def _reference(model: Arrays, words: Words, probe: Arrays) -> _Reference | None:
    """The enrolled words in the order of the claim, if all were enrolled."""
    enrolled = to_strings(model["words"])
    if not set(words) <= set(enrolled):
        return None
    order = [enrolled.index(word) for word in words]
    nodes = np.concatenate([np.arange(*model["edges"][index : index + 2]) for index in order])
    if len(nodes) != len(probe["weights"]):
        return None
    return model["means"][nodes], np.minimum(model["weights"][nodes], 1), model["lengths"][order]


def _likeness(first: np.ndarray, second: np.ndarray, weights: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """Each word's cosine over its states: noise and echo shrink a word's contrasts, but leave their directions."""

    def products(a: np.ndarray, b: np.ndarray) -> np.ndarray:
        return np.add.reduceat(weights * np.einsum("...d,...d->...", a, b), edges[:-1], axis=-1)

    return products(first, second) / np.sqrt(products(first, first) * products(second, second) + 1e-9)


def _reach(edges: np.ndarray) -> np.ndarray:
    """A word with more states gives more evidence, either way."""
    return np.sqrt(np.diff(edges) / 18)


def _compared(references: Sequence[_Reference], probe: Arrays) -> np.ndarray:
    """[references, words, cues]."""
    means, weights, lengths = map(np.array, zip(*references, strict=True))
    stretch = probe["lengths"] - lengths
    likeness = _likeness(means, probe["means"], weights * probe["weights"], probe["edges"])
    shared, starts = weights * probe["weights"], probe["edges"][:-1]
    gaps = np.log(np.square(means - probe["means"]).mean(axis=2) + 0.1)
    distance = np.add.reduceat(shared * gaps, starts, axis=1) / (np.add.reduceat(shared, starts, axis=1) + 1e-6)
    stretch = np.abs(stretch - stretch.mean(axis=1, keepdims=True))
    compared = np.stack(
        [likeness, distance, distance - distance.mean(axis=1, keepdims=True), stretch, np.ones_like(stretch)], axis=2
    )
    return compared * _reach(probe["edges"])[:, None]


def _edits(take: Take, donor: Take, rng: np.random.Generator) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The features with one word replaced by the donor's, and with one dropped or two swapped; which words stay right."""
    spans = take.alignment.word_spans()
    cuts = [
        0,
        *((before[2] + after[1]) // 2 for before, after in zip(spans, spans[1:], strict=False)),
        len(take.features),
    ]
    pieces = [take.features[first:end] for first, end in zip(cuts, cuts[1:], strict=False)]
    index, positions = int(rng.integers(len(spans))), np.arange(len(spans))
    word, first, end = spans[index]
    if choices := [donor.features[a:b] for other, a, b in donor.alignment.word_spans() if other != word]:
        yield (
            np.concatenate([take.features[:first], choices[rng.integers(len(choices))], take.features[end:]]),
            positions != index,
        )
    if len(spans) > 1:
        other = index - 1 if index else 1
        if rng.random() < 0.5 or spans[other][0] == word:
            yield np.concatenate(pieces[:index] + pieces[index + 1 :]), positions != index
        else:
            pieces[index], pieces[other] = pieces[other], pieces[index]
            yield np.concatenate(pieces), ~np.isin(positions, (index, other))
