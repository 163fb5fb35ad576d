"""Stage 3: where the claimed words lie in each utterance."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from tdsv.features.recording import frames_within
from tdsv.files import read_text, write_lines
from tdsv.hmm.phones import Alignment
from tdsv.methods import Arrays, Method, Words
from tdsv.recipe.arks import ArkOutput
from tdsv.recipe.experiment import ENROLL, TEST, Claimed
from tdsv.recipe.features import Features
from tdsv.recipe.outputs import Job, Output
from tdsv.recipe.si_training import SiTraining
from tdsv.system.segmenter import Segmentation, Segmenter

CTM_FILES = ("words.ctm", "phones.ctm")


@dataclass(frozen=True, eq=False)
class Alignments(ArkOutput):
    """Graph nodes by frame. A test that is decoded by force has the key UTTERANCE@WORD_WORD for each of its claims.

    With a search, `spans` holds the first and the end sample of each stretch that was kept; the rest is silence.
    """

    si_model: str
    loose: bool
    subset: str
    calibrated: bool = False  # a system that may serve callers always searches

    stage = 3
    main = "ali"

    @property
    def name(self) -> str:
        added_search = self.searches and not self.training.spec.search
        return self.si_model + "-loose" * self.loose + "-search" * added_search

    @property
    def searches(self) -> bool:
        return self.calibrated or self.training.spec.search

    @property
    def directory(self) -> Path:
        return self.experiment.directory / "alignments" / self.name / self.subset

    @cached_property
    def training(self) -> SiTraining:
        return SiTraining(self.experiment, self.si_model)

    @cached_property
    def features(self) -> Features:
        return Features(self.experiment, self.training.spec.front_end, self.subset)

    def needs(self) -> Sequence[Output]:
        return [self.training, self.features]

    def methods(self) -> Sequence[Method]:
        return [self.experiment.config.phrase_search] if self.searches else []

    def inputs(self) -> Any:
        return [self.experiment.labels_digest(subset) for subset in (self.subset, *([ENROLL] if self.loose else []))]

    @cached_property
    def _segmenter(self) -> Segmenter:
        vocabulary = {word for _, words in self.experiment.claims(ENROLL) for word in words} if self.loose else ()
        return replace(
            self.training.segmenter(),
            lexicon=self.experiment.lexicon,
            vocabulary=tuple(sorted(vocabulary)),
            search=self.experiment.config.phrase_search if self.searches else None,
        )

    def segmenter(self) -> Segmenter:
        return self._segmenter

    def key(self, utterance: str, words: Words) -> str:
        same_for_every_claim = self.subset != TEST or self._segmenter.decodes_loosely(words)
        return utterance if same_for_every_claim else f"{utterance}@{'_'.join(words)}"

    def items(self) -> dict[str, Any]:
        return {self.key(*claimed): claimed for claimed in self.experiment.claims(self.subset)}

    @cached_property
    def _ctm_lines(self) -> dict[str, list[str]]:
        return {name: [] for name in CTM_FILES}

    def compute(self, item: Claimed) -> Arrays:
        utterance, words = item
        recording, front_end = self.features.recording(utterance), self._segmenter.front_end
        segmentation = self._segmenter.segment(recording, self._segmenter.claim(words))
        alignment, spans = segmentation.alignment, segmentation.spans
        frames = np.arange(len(alignment.nodes)) if spans is None else frames_within(spans, front_end.step)
        key, seconds = self.key(*item), front_end.step_ms / 1000
        for name, units in zip(CTM_FILES, (alignment.word_spans(), _phone_spans(alignment)), strict=True):
            for unit, first, end in units:
                start, length = frames[first], frames[end - 1] + 1 - frames[first]
                self._ctm_lines[name].append(f"{key} 1 {start * seconds:.2f} {length * seconds:.2f} {unit}")
        if spans is None:
            return {"ali": alignment.nodes}
        nodes = np.zeros(len(recording.samples) // front_end.step, np.int32)  # node 0 is silence
        nodes[frames] = alignment.nodes
        return {"ali": nodes, "spans": spans.ravel()}

    def write(self, number: int, items: Sequence[tuple[str, Any]]) -> None:
        super().write(number, items)
        for name, lines in self._ctm_lines.items():
            write_lines(self.work / f"{number}.{name}", lines)
            lines.clear()

    def make(self) -> Iterator[Sequence[Job]]:
        yield from super().make()
        for name in CTM_FILES:
            lines = [line for path in self.work.glob(f"[!.]*.{name}") for line in read_text(path).splitlines()]
            # A key's lines are in the order of time already.
            write_lines(self.directory / name, sorted(lines, key=lambda line: line.partition(" ")[0]))

    def segmentation(self, utterance: str, words: Words, *features: Features) -> Segmentation:
        """What `compute` found. With no search, it reads `features` from their archives."""
        key, segmenter, spans = self.key(utterance, words), self._segmenter, None
        claim, nodes = segmenter.claim(words), self.read(key)
        if self.searches:
            spans, features = self.read(key, "spans").reshape(-1, 2), ()
            nodes = nodes[frames_within(spans, segmenter.front_end.step)]
        recording, alignment = self.features.recording(utterance, *features), Alignment(segmenter.decoder(claim), nodes)
        return Segmentation(segmenter, claim, recording, spans, segmenter.phrase(recording, spans), alignment)


def _phone_spans(alignment: Alignment) -> list[tuple[str, int, int]]:
    """Each phone of the words, with its first frame and the frame after its last."""
    models, speech = alignment.decoder.models, alignment.speech
    phones = alignment.states // models.states_per_phone
    edges = [*alignment.phone_starts().tolist(), len(phones)]
    return [(models.phones[phones[first]], first, end) for first, end in pairwise(edges) if speech[first]]
