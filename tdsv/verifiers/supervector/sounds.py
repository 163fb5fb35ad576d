"""An utterance as statistics of each of its sounds: how they differ from the training speakers' own."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from tdsv.compensation import Take
from tdsv.features.trajectories import trajectories
from tdsv.grouping import subsample
from tdsv.hmm import kernels
from tdsv.hmm.mixtures import Mixtures
from tdsv.hmm.training import Schedule, train_mixtures
from tdsv.methods import Arrays, setting
from tdsv.verifiers.algebra import whitening_of
from tdsv.verifiers.base import Example, Verifier
from tdsv.verifiers.supervector.inventory import Inventory

_MIXTURE_UTTERANCES, _MIXTURE_FRAMES = 2500, 300_000


class SoundStatistics(Verifier):
    """A sound is a state of a word that enough training speakers said or, in any other word, of a phone."""

    context: int = setting("context", default=10)  # frames on each side
    # Cosine components of each cepstrum's path through that context.
    trajectories: int = setting("trajectories", default=6)
    word_sounds: int = setting("word_sounds", default=300)  # the most; the commonest words get them
    gaussians: int = setting("gaussians", default=3)
    # Softens the Gaussians' posteriors, which in so many dimensions would jump.
    temperature: float = setting("temperature", default=3.0)

    def _frames(self, take: Take, speech: np.ndarray) -> np.ndarray:
        return trajectories(take.features, speech, self.context, self.trajectories)

    @cached_property
    def _inventory(self) -> Inventory:
        return Inventory(self.state)

    def fit_sounds(self, training: Sequence[Example[Take]]) -> None:
        takes = [(example.speaker, example.load()) for example in subsample(training, _MIXTURE_UTTERANCES)]
        self.state = Inventory.choose(takes, self.word_sounds)
        count = self._inventory.size
        share, rng = _MIXTURE_FRAMES // len(takes), np.random.default_rng(0)
        pieces = []
        for _, take in takes:
            kept = rng.permutation(np.flatnonzero(take.alignment.speech))[:share]
            sounds = self._inventory.sounds(take.alignment.decoder)[take.alignment.nodes[kept]]
            pieces.append((self._frames(take, kept), sounds, take.alignment.states[kept]))
        frames, sounds, states = (np.concatenate(column) for column in zip(*pieces, strict=True))
        means = train_mixtures(count, [(frames, sounds)], Schedule(1, first_passes=1)).means
        residuals = frames - means.astype(np.float32)[sounds]
        whitening = whitening_of(residuals.T @ residuals / len(frames)).astype(np.float32)
        frames = frames @ whitening
        # Phones learn from every word, so that they are ready for words that training lacks.
        labelled = [(frames, sounds), (frames[sounds != states], states[sounds != states])]
        schedule = Schedule(
            self.gaussians, frames_per_gaussian=40, first_passes=1, passes_per_size=3, variance_floor=0.2
        )
        self.state |= {"whitening": whitening, **self._tables(train_mixtures(count, labelled, schedule))}

    def _tables(self, mixtures: Mixtures) -> Arrays:
        """By [sound, Gaussian]; a sound with fewer Gaussians is filled up with some of no weight."""
        slots = np.arange(self.gaussians)
        rows = mixtures.offsets[:-1, None] + np.minimum(slots, mixtures.sizes[:, None] - 1)
        scales = mixtures.variances[rows] ** -0.5
        constants = np.log(mixtures.weights[rows]) + np.log(scales).sum(axis=2)
        tables = {
            "constants": np.where(slots < mixtures.sizes[:, None], constants, kernels.IMPOSSIBLE),
            "means": mixtures.means[rows],
            "scales": scales,
        }
        return {name: table.astype(np.float32) for name, table in tables.items()}

    def statistics(self, take: Take, phones_too: bool = False) -> Arrays:
        """For each sound that the claim may hold: counts [sounds, Gaussians] and sums [sounds, Gaussians, size]."""
        alignment, speech = take.alignment, np.flatnonzero(take.alignment.speech)
        possible = self._inventory.sounds(alignment.decoder)
        frames, sounds = self._frames(take, speech) @ self.state["whitening"], possible[alignment.nodes[speech]]
        if phones_too:
            again = sounds != (states := alignment.states[speech])
            frames = np.concatenate([frames, frames[again]])
            possible = sounds = np.concatenate([sounds, states[again]])
        wanted = np.flatnonzero(np.bincount(possible[possible >= 0]))
        constants, means, scales = (self.state[name] for name in ("constants", "means", "scales"))
        counts, sums = kernels.centred_statistics(frames, sounds, wanted, constants, means, scales, self.temperature)
        return {"sounds": wanted, "counts": counts, "sums": sums}


def pooled(statistics: Sequence[Arrays]) -> Arrays:
    sounds = np.unique(np.concatenate([each["sounds"] for each in statistics]))
    totals = {name: np.zeros((len(sounds), *statistics[0][name].shape[1:]), np.float32) for name in ("counts", "sums")}
    for each in statistics:
        rows = sounds.searchsorted(each["sounds"])
        for name, total in totals.items():
            total[rows] += each[name]
    return {"sounds": sounds, **totals}


def among(wanted: np.ndarray, sounds: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The rows of `values`, which belong to `sounds`, for the `wanted` sounds; zero where there is none."""
    if np.array_equal(wanted, sounds):
        return values
    place = sounds.searchsorted(wanted).clip(max=len(sounds) - 1)
    found = values[place]
    found[sounds[place] != wanted] = 0
    return found
