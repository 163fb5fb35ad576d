"""Li's verifier: a speaker-dependent HMM of the phrase, against speaker-independent phone HMMs (Eq. 8–10)."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from tdsv.compensation import Take, rst
from tdsv.errors import Unscorable
from tdsv.grouping import grouped, subsample
from tdsv.hmm import kernels
from tdsv.hmm.chains import ChainModel, train_chain
from tdsv.hmm.mixtures import expand
from tdsv.hmm.phones import PhoneModels
from tdsv.hmm.training import Labelled, Schedule, accumulate, train_on_labels
from tdsv.methods import Arrays, Words, added, from_strings, nest, setting, to_strings, unnest
from tdsv.verifiers.base import Example, PerClaim, Verifier

_MODELS_AT_ONCE = 8  # keeps the Gaussians' scores in cache between the product and the exponentials
_MOST_TRAINING_UTTERANCES = 5000


@dataclass(frozen=True)
class _Target:
    """An enrolled HMM made ready for a claim, with R_train^½ and m_train folded in if there are any."""

    linear: np.ndarray  # [Gaussians, dimensions + 1], to multiply [1, frame]
    quadratic: np.ndarray  # what every Gaussian shares, to multiply the sum of the frames' outer products
    log_stay: np.ndarray
    log_leave: np.ndarray
    colouring: np.ndarray  # [dimensions, dimensions + 1], from [1, frame] to the frame that is scored
    drift: float  # what adaptation has added to anyone's score


class PhraseHmm(Verifier, name="phrase-hmm"):
    """Takes of one text make one HMM. Takes of several make one a word, and a prompt joins them."""

    states_per_phone: float = setting("states_per_phone", default=1.5)
    gaussians: int = setting("gaussians", default=4)
    # The shared variance, as a share of the variance within the background's states.
    variance_scale: float = setting("variance_scale", default=0.6)
    background_gaussians: int = setting("background_gaussians", default=32)
    frames_per_gaussian: int = setting("frames_per_gaussian", default=200)
    rst: bool = setting("rst", default=False)
    passes: int = setting("passes", default=10)  # of enrolment, with one Gaussian a state and again with all
    # Drawn from the background, to measure what an adaptation adds to anyone's score; with 0 it is not taken off.
    reference_takes: int = setting("reference_takes", default=8)

    upgrades = (added(passes=10), added(reference_takes=8))
    positive = ("states_per_phone", "gaussians", "variance_scale", "background_gaussians", "frames_per_gaussian")

    def fit(self, training: Sequence[Example[Take]]) -> None:
        chosen = subsample(training, _MOST_TRAINING_UTTERANCES)
        labelled = [(take.speech, take.alignment.speech_only().states) for take in (e.load() for e in chosen)]
        segmenter = chosen[0].load().alignment.decoder.models
        flat = PhoneModels.flat(segmenter.phones[1:], segmenter.states_per_phone, labelled[0][0].shape[1])
        background = train_on_labels(
            flat, labelled, Schedule(self.background_gaussians, self.frames_per_gaussian, first_passes=1)
        )
        self.state = {**nest("background", background.to_arrays()), "variance": _within_state(flat, labelled)}

    @cached_property
    def background(self) -> PhoneModels:
        return PhoneModels.from_arrays(unnest("background", self.state))

    @property
    def variance(self) -> np.ndarray:
        return self.variance_scale * self.state["variance"]

    def prepare(self, take: Take) -> Arrays:
        frames, alignment = take.speech, take.alignment.speech_only()
        if not len(frames):
            raise Unscorable("no speech", code="no_speech")
        starts, spans = alignment.phone_starts(), alignment.word_spans()
        length = alignment.decoder.models.states_per_phone
        layout = {
            "phones": np.column_stack(
                [starts, [*starts[1:], len(frames)], alignment.states[starts] // length * length]
            ),
            "words": from_strings([word for word, _, _ in spans]),
            "word_edges": np.array([0] + [end for _, _, end in spans]),
        }
        return self._probe(layout, frames)

    def _probe(self, layout: Arrays, frames: np.ndarray) -> Arrays:
        probe = layout | {"frames": frames}
        if self.rst:
            test = rst.moments(frames)
            frames = (frames - test.mean) @ rst.matrix_power(test.covariance, -0.5)
        else:
            probe["background"] = self.background_scores(frames[None], probe["phones"])
        return probe | self.columns(frames)

    @staticmethod
    def columns(frames: np.ndarray) -> Arrays:
        """[1, frame] for each frame, and the sum of their outer products."""
        columns = np.vstack([np.ones(len(frames)), frames.T])
        return {"columns": columns.astype(np.float32, order="C"), "products": (columns @ columns.T).ravel()}

    def enrol(self, probes: Sequence[Arrays]) -> Arrays:
        whole = len({probe["words"].tobytes() for probe in probes}) == 1
        units = grouped((piece for probe in probes for piece in _pieces(probe, whole)), lambda piece: piece[0])
        model = {"units": from_strings(list(units))}
        for index, pieces in enumerate(units.values()):
            takes = [frames for _, frames, _ in pieces]
            states = round(self.states_per_phone * np.mean([phones for _, _, phones in pieces]))
            chain = train_chain(takes, min(states, *map(len, takes)), self.gaussians, self.variance, self.passes)
            model |= nest(str(index), chain.to_arrays())
        if self.rst:
            model |= _stored(rst.training_moments([rst.moments(probe["frames"]) for probe in probes]))
            model["utterances"] = np.array([len(probes)])
        return model

    def adapt(self, model: Arrays, probe: Arrays) -> Arrays:
        """A model that has heard more fits everyone better. That drift is taken off, so one threshold still holds."""
        updated = self._updated(model, probe)
        if not self.reference_takes:
            return updated
        panel = self.panel([model, updated])
        scores = np.array([self.score(panel, np.arange(2), each) for each in self._references(probe)])
        gain = np.nan_to_num(np.mean(scores[:, 1] - scores[:, 0]))  # none if the model cannot judge these words
        for index in set(_units_of(model, tuple(to_strings(probe["words"])))):
            updated[f"{index}/drift"] = model.get(f"{index}/drift", np.zeros(1)) + gain
        return updated

    def _references(self, probe: Arrays) -> Iterator[Arrays]:
        """The probe's phones at the same times, as nobody in particular would say them."""
        length, rng = self.background.states_per_phone, np.random.default_rng(0)
        states = [state + np.arange(end - first) * length // (end - first) for first, end, state in probe["phones"]]
        for _ in range(self.reference_takes):
            yield self._probe(probe, self.background.mixtures.sample(np.concatenate(states), rng))

    def _updated(self, model: Arrays, probe: Arrays) -> Arrays:
        """Count-weighted updates of the HMM, from frames matched to it, and of R_train and m_train."""
        model, units = dict(model), to_strings(model["units"])
        if self.rst:
            train, test = rst.Moments(model["mean"], model["covariance"]), rst.moments(probe["frames"])
            probe = {**probe, "frames": self.matched(model, probe["frames"])}
            model |= _stored(rst.training_moments([train, test], [model["utterances"][0], 1]))
            model["utterances"] = model["utterances"] + 1
        for unit, frames, _ in _pieces(probe, " ".join(to_strings(probe["words"])) in units):
            if unit in units:
                chain = ChainModel.from_arrays(unnest(str(units.index(unit)), model))
                model |= nest(str(units.index(unit)), chain.adapted(frames, self.variance).to_arrays())
        return model

    def matched(self, model: Arrays, frames: np.ndarray) -> np.ndarray:
        """The frames as the model meets them: with RST, given the mean and covariance of its enrolment."""
        if not self.rst:
            return frames
        rotation, shift = rst.transform(rst.Moments(model["mean"], model["covariance"]), rst.moments(frames))
        return frames @ rotation.T + shift

    def could_have_made(self, model: Arrays) -> bool:
        if "0/means" not in model:
            return False
        return model["0/means"].shape[1:] == (self.gaussians, len(self.variance)) and ("mean" in model) == self.rst

    def panel(self, models: Sequence[Arrays]) -> PerClaim[_Target | None]:
        return PerClaim(models)

    @staticmethod
    def chain(model: Arrays, claim: Words) -> ChainModel | None:
        """The HMM of the claimed phrase, or those of its words in a row; none if the model lacks them."""
        chains = [ChainModel.from_arrays(unnest(str(index), model)) for index in _units_of(model, claim)]
        return ChainModel.joined(chains) if chains else None

    def target(self, model: Arrays, claim: Words) -> _Target | None:
        chain = self.chain(model, claim)
        if chain is None:
            return None
        size = len(self.variance)
        colouring = np.eye(size + 1)
        if self.rst:
            colouring[1:] = np.column_stack([model["mean"], rst.matrix_power(model["covariance"], 0.5)])
        linear = chain.linear_coefficients(self.variance) @ colouring
        quadratic = -0.5 * (colouring[1:].T / self.variance) @ colouring[1:]
        log_stay, log_leave = np.log([chain.stay, 1 - chain.stay], dtype=np.float32)
        drift = np.mean([model.get(f"{index}/drift", np.zeros(1)) for index in _units_of(model, claim)])
        return _Target(linear.astype(np.float32), quadratic.ravel(), log_stay, log_leave, colouring[1:], float(drift))

    def score(self, panel: PerClaim[_Target | None], rows: np.ndarray, probe: Arrays) -> np.ndarray:
        scores = np.full(len(rows), np.nan)
        claim = tuple(to_strings(probe["words"]))
        shaped = panel.get(rows, claim, lambda models: [self.target(model, claim) for model in models])
        usable = [(place, target) for place, target in enumerate(shaped) if target]
        for first in range(0, len(usable), 256):
            places, targets = zip(*usable[first : first + 256], strict=True)
            if self.rst:
                matched = np.array([target.colouring for target in targets], np.float32) @ probe["columns"]
                background = self.background_scores(matched.transpose(0, 2, 1), probe["phones"])
            else:
                background = probe["background"]
            ratios = (self.target_scores(targets, probe) - background) / len(probe["frames"])
            scores[list(places)] = ratios - [target.drift for target in targets]
        return scores

    def target_scores(self, targets: Sequence[_Target], probe: Arrays) -> np.ndarray:
        """The Viterbi log-likelihoods of Eq. 9."""
        paths = []
        for first in range(0, len(targets), _MODELS_AT_ONCE):
            batch = targets[first : first + _MODELS_AT_ONCE]
            scores = np.concatenate([target.linear for target in batch]) @ probe["columns"]
            emissions = kernels.mix(scores, np.arange(0, len(scores) + 1, self.gaussians), False)
            stay, leave = np.concatenate([t.log_stay for t in batch]), np.concatenate([t.log_leave for t in batch])
            paths.append(
                kernels.chain_scores(emissions, stay, leave, np.cumsum([0] + [len(t.log_stay) for t in batch]))
            )
        best = np.concatenate(paths)
        shared = np.array([target.quadratic for target in targets]) @ probe["products"]
        return np.where(best > kernels.IMPOSSIBLE / 2, best + shared, np.nan)

    def background_scores(self, versions: np.ndarray, phones: np.ndarray) -> np.ndarray:
        """Eq. 10's sum for each version of the frames [versions, frames, dimensions]: Viterbi within each phone."""
        mixtures, length, count = self.background.mixtures, self.background.states_per_phone, len(versions)
        total = np.zeros(count)
        log_stay, log_leave = np.log([self.background.stay, 1 - self.background.stay], dtype=np.float32)
        for first, end, state in phones.tolist():
            offsets, states = (
                mixtures.offsets[state : state + length + 1],
                np.tile(np.arange(state, state + length), count),
            )
            frames = expand(versions[:, first:end].reshape(-1, versions.shape[2]))
            emissions = kernels.mix(
                mixtures.coefficients[offsets[0] : offsets[-1]] @ frames, offsets - offsets[0], False
            )
            if end - first < length:  # frames longer than the segmenter's can be too few to pass through every state
                total += emissions.max(axis=0).reshape(count, -1).sum(axis=1)
                continue
            chains = np.ascontiguousarray(emissions.reshape(length, count, -1).transpose(1, 0, 2)).reshape(
                len(states), -1
            )
            total += kernels.chain_scores(chains, log_stay[states], log_leave[states], np.arange(count + 1) * length)
            total += log_leave[state + length - 1]
        return total


def _units_of(model: Arrays, claim: Words) -> list[int]:
    """The model's HMM of the phrase, or those of its words; none if it lacks any."""
    units = to_strings(model["units"])
    wanted = [" ".join(claim)] if " ".join(claim) in units else claim
    return [units.index(unit) for unit in wanted] if set(wanted) <= set(units) else []


def _stored(moments: rst.Moments) -> Arrays:
    return {"mean": moments.mean, "covariance": moments.covariance}


def _pieces(probe: Arrays, whole: bool) -> list[tuple[str, np.ndarray, int]]:
    """The phrase, or each word: its text, its frames and its number of phones."""
    words, frames, starts = to_strings(probe["words"]), probe["frames"], probe["phones"][:, 0]
    if whole:
        return [(" ".join(words), frames, len(starts))]
    spans = zip(words, pairwise(probe["word_edges"]), strict=True)
    return [(word, frames[first:end], int(((first <= starts) & (starts < end)).sum())) for word, (first, end) in spans]


def _within_state(flat: PhoneModels, labelled: Sequence[Labelled]) -> np.ndarray:
    moments = accumulate(flat.mixtures, labelled).moments
    counts, (sums, squares) = moments[:, :1], np.split(moments[:, 1:], 2, axis=1)
    return (squares - sums**2 / np.maximum(counts, 1)).sum(axis=0) / counts.sum()
