"""Small models, and features drawn from them, for tests that need to know the truth."""

import numpy as np

from tdsv.compensation import Take
from tdsv.hmm.mixtures import Mixtures
from tdsv.hmm.phones import Grammar, PhoneModels
from tdsv.verifiers import Example

LEXICON = {"ab": (("a", "b"),), "cd": (("c", "d"),), "either": (("a", "d"), ("c",)), "dab": (("d", "a", "b"),)}


def claim(text, loose=False):
    return Grammar.of(text.split(), LEXICON, loose)


def random_mixtures(rng, states, most, size, spread=3.0):
    sizes = rng.integers(1, most + 1, states)
    weights = np.concatenate([rng.dirichlet(np.full(count, 5.0)) for count in sizes])
    shape = (sizes.sum(), size)
    means = np.repeat(rng.normal(0, spread, (states, size)), sizes, axis=0) + rng.normal(0, 0.5, shape)
    return Mixtures(weights, means, rng.uniform(0.5, 1.5, shape), np.concatenate([[0], np.cumsum(sizes)]))


def random_models(rng, size=4, states_per_phone=2, most=3, spread=3.0):
    states = 5 * states_per_phone
    mixtures = random_mixtures(rng, states, most, size, spread)
    return PhoneModels(("<sil>", *"abcd"), mixtures, rng.uniform(0.6, 0.9, states))


def state_sequence(rng, models, text, frames=(4, 9)):
    phones = ["<sil>", *(phone for word in text.split() for phone in LEXICON[word][0]), "<sil>"]
    length = models.states_per_phone
    states = [models.phones.index(phone) * length + k for phone in phones for k in range(length)]
    return np.repeat(states, rng.integers(*frames, len(states)))


def draw(rng, mixtures, states):
    edges = [mixtures.offsets[state : state + 2] for state in states]
    rows = [first + rng.choice(end - first, p=mixtures.weights[first:end]) for first, end in edges]
    return rng.normal(mixtures.means[rows], np.sqrt(mixtures.variances[rows])).astype(np.float32)


class Speaker:
    """Moves every state of the models by an offset of their own."""

    def __init__(self, rng, models, name="someone", strength=0.7):
        self.rng, self.models, self.name = rng, models, name
        self.offsets = rng.normal(0, strength, (len(models.stay), models.mixtures.means.shape[1]))

    def say(self, text, frames=(8, 14)):
        states = state_sequence(self.rng, self.models, text, frames)
        features = (draw(self.rng, self.models.mixtures, states) + self.offsets[states]).astype(np.float32)
        return Take(features, self.models.decoder(claim(text)).align(features))

    def examples(self, text, count):
        takes = [self.say(text) for _ in range(count)]
        words = tuple(text.split())
        return [Example(self.name, f"{self.name} {text} {n}", words, lambda t=t: t) for n, t in enumerate(takes)]
