"""A speaker-independent model with its front end: it finds the claimed words in an utterance."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from tdsv.compensation import Compensation, Take
from tdsv.features import FrontEnd
from tdsv.formats.container import Stored
from tdsv.hmm.phones import Alignment, Decoder, Grammar, PhoneModels
from tdsv.lexicon import Lexicon
from tdsv.methods import Arrays, Words, nest, unnest


@dataclass(frozen=True, eq=False)
class Segmenter(Stored):
    front_end: FrontEnd
    models: PhoneModels
    lexicon: Lexicon
    vocabulary: Words = ()  # if given, claims within it are decoded by a loose grammar over it

    def claim(self, words: Words) -> Grammar:
        return Grammar.of(words, self.lexicon)

    def decodes_loosely(self, words: Words) -> bool:
        return bool(self.vocabulary) and set(words) <= set(self.vocabulary)

    def decoder(self, claim: Grammar) -> Decoder:
        if self.decodes_loosely(claim.words):
            claim = Grammar.of(self.vocabulary, self.lexicon, loose=True)
        return self.models.decoder(claim)

    def align(self, features: np.ndarray, claim: Grammar) -> Alignment:
        return self.decoder(claim).align(self.front_end.observe(features))

    def describe(self) -> dict[str, Any]:
        return {"front_end": self.front_end.describe(), "lexicon": self.lexicon, "vocabulary": self.vocabulary}

    def to_arrays(self) -> Arrays:
        return self.models.to_arrays()

    @classmethod
    def restore(cls, description: dict[str, Any], arrays: Arrays) -> "Segmenter":
        lexicon = {word: tuple(map(tuple, ways)) for word, ways in description["lexicon"].items()}
        front_end = FrontEnd.create(description["front_end"])
        return cls(front_end, PhoneModels.from_arrays(arrays), lexicon, tuple(description["vocabulary"]))


@dataclass(frozen=True, eq=False)
class Compensator(Stored):
    """A fitted compensation with the segmenter that it leans on, for use outside any system."""

    segmenter: Segmenter
    compensation: Compensation

    def apply(self, features: np.ndarray, claim: Grammar, segmenter_features: np.ndarray) -> Take:
        return self.compensation.checked(Take(features, self.segmenter.align(segmenter_features, claim)))

    def describe(self) -> dict[str, Any]:
        return {"segmenter": self.segmenter.describe(), "compensation": self.compensation.describe()}

    def to_arrays(self) -> Arrays:
        return nest("segmenter", self.segmenter.to_arrays()) | nest("compensation", self.compensation.state)

    @classmethod
    def restore(cls, description: dict[str, Any], arrays: Arrays) -> "Compensator":
        segmenter = Segmenter.restore(description["segmenter"], unnest("segmenter", arrays))
        return cls(segmenter, Compensation.create(description["compensation"], unnest("compensation", arrays)))
