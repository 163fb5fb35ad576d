"""A speaker-independent model with its front end: it finds the claimed words in a recording."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from tdsv.compensation import Take
from tdsv.features import FrontEnd
from tdsv.features.recording import Recording
from tdsv.formats.stored import Stored
from tdsv.hmm.phones import Alignment, Decoder, Grammar, PhoneModels
from tdsv.lexicon import Lexicon
from tdsv.methods import Arrays, Words, nest, unnest
from tdsv.system.search import Search


@dataclass(frozen=True, eq=False)
class Segmenter(Stored):
    front_end: FrontEnd
    models: PhoneModels
    lexicon: Lexicon
    vocabulary: Words = ()  # if given, claims within it are decoded by a loose grammar over it
    search: Search | None = None  # without one, the whole recording is taken to be the claim

    kind = "phone model"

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

    def segment(self, recording: Recording, claim: Grammar) -> "Segmentation":
        spans = self.search.spans(recording.samples) if self.search else None
        phrase = recording.cut(spans)
        return Segmentation(self, claim, spans, phrase, self.align(phrase.features(self.front_end), claim))

    def describe(self) -> dict[str, Any]:
        return {
            "front_end": self.front_end.describe(),
            "lexicon": self.lexicon,
            "vocabulary": self.vocabulary,
            "search": self.search.describe() if self.search else None,
        }

    def to_arrays(self) -> Arrays:
        return self.models.to_arrays() | nest("front_end", self.front_end.state)

    @classmethod
    def restore(cls, description: dict[str, Any], arrays: Arrays) -> "Segmenter":
        return cls(
            FrontEnd.restore(description["front_end"], unnest("front_end", arrays)),
            PhoneModels.from_arrays(arrays),
            {word: tuple(map(tuple, ways)) for word, ways in description["lexicon"].items()},
            tuple(description["vocabulary"]),
            Search.restore(description["search"], {}) if description["search"] else None,
        )


@dataclass(frozen=True, eq=False)
class Segmentation:
    """Where a claim lies in a recording. Everything after the search sees `phrase` alone."""

    segmenter: Segmenter
    claim: Grammar
    spans: np.ndarray | None  # [n, 2] the samples that were kept; none if there was no search
    phrase: Recording
    alignment: Alignment  # of `phrase`, by the segmenter's frames

    def take(self, front_end: FrontEnd, features: np.ndarray | None = None) -> Take:
        """The phrase by another front end, or those `features` once compensated, aligned at its frame rate."""
        if features is None:
            features = self.phrase.features(front_end)
        stride = front_end.step_ms / self.segmenter.front_end.step_ms
        return Take(features, self.alignment.resampled(len(features), stride))

    @cached_property
    def observations(self) -> Take:
        """What the phone models see, aligned to the claim by force."""
        front_end, alignment = self.segmenter.front_end, self.alignment
        observations = front_end.observe(self.phrase.features(front_end))
        if alignment.decoder.grammar.loose:
            alignment = self.segmenter.models.decoder(self.claim).align(observations)
        return Take(observations, alignment)
