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

    def distinct_states(self, claim: Grammar) -> int:
        """The length of a claim as evidence of a voice: a word that is said again adds little."""
        words = dict(zip(claim.words, claim.pronunciations, strict=True))
        return sum(len(ways[0]) for ways in words.values()) * self.models.states_per_phone

    def decodes_loosely(self, words: Words) -> bool:
        return bool(self.vocabulary) and set(words) <= set(self.vocabulary)

    def decoder(self, claim: Grammar) -> Decoder:
        if self.decodes_loosely(claim.words):
            claim = Grammar.of(self.vocabulary, self.lexicon, loose=True)
        return self.models.decoder(claim)

    def align(self, features: np.ndarray, claim: Grammar) -> Alignment:
        return self.decoder(claim).align(self.front_end.observe(features))

    def segment(self, recording: Recording, claim: Grammar) -> "Segmentation":
        spans = self.search.spans(recording.samples, self.front_end, self.models, claim) if self.search else None
        return self.segment_at(recording, claim, spans)

    def segment_at(self, recording: Recording, claim: Grammar, spans: np.ndarray | None) -> "Segmentation":
        """With no search, where the phrase's place is known."""
        phrase = self.phrase(recording, spans)
        return Segmentation(self, claim, recording, spans, phrase, self.align(phrase.features(self.front_end), claim))

    def phrase(self, recording: Recording, spans: np.ndarray | None) -> Recording:
        return self.search.phrase(recording, spans) if self.search and spans is not None else recording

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
    recording: Recording
    spans: np.ndarray | None  # [n, 2] the samples that were kept; none if there was no search
    phrase: Recording
    alignment: Alignment  # of `phrase`, by the segmenter's frames

    @property
    def front_end(self) -> FrontEnd:
        return self.segmenter.front_end

    def take(self, front_end: FrontEnd, features: np.ndarray | None = None) -> Take:
        """The phrase by another front end, or those `features` once compensated, aligned at its frame rate."""
        if features is None:
            features = self.phrase.features(front_end)
        stride = front_end.step_ms / self.front_end.step_ms
        return Take(features, self.alignment.resampled(len(features), stride))

    @cached_property
    def observations(self) -> Take:
        """What the phone models see, aligned to the claim by force."""
        observations, alignment = self.front_end.observe(self.phrase.features(self.front_end)), self.alignment
        if alignment.decoder.grammar.loose:
            alignment = self.segmenter.models.decoder(self.claim).align(observations)
        return Take(observations, alignment)
