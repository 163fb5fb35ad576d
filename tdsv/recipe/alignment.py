"""Stage 3: where the claimed words lie in each utterance."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from tdsv.files import write_lines
from tdsv.hmm.phones import Alignment
from tdsv.methods import Arrays, Words
from tdsv.recipe.arks import ArkOutput, joined_lines
from tdsv.recipe.experiment import ENROLL, TEST, Claimed
from tdsv.recipe.features import Features
from tdsv.recipe.outputs import Job, Output
from tdsv.recipe.si_training import SiTraining
from tdsv.system.segmenter import Segmenter


@dataclass(frozen=True, eq=False)
class Alignments(ArkOutput):
    """Graph nodes by frame. A test that is decoded by force has the key UTTERANCE@WORD_WORD for each of its claims."""

    si_model: str
    loose: bool
    subset: str

    stage = 3
    main = "ali"

    @property
    def name(self) -> str:
        return f"{self.si_model}-loose" if self.loose else self.si_model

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

    def inputs(self) -> Any:
        return [self.experiment.labels_digest(subset) for subset in (self.subset, *([ENROLL] if self.loose else []))]

    @cached_property
    def _segmenter(self) -> Segmenter:
        vocabulary = {word for _, words in self.experiment.claims(ENROLL) for word in words} if self.loose else ()
        return replace(self.training.segmenter(), lexicon=self.experiment.lexicon, vocabulary=tuple(sorted(vocabulary)))

    def segmenter(self) -> Segmenter:
        return self._segmenter

    def key(self, utterance: str, words: Words) -> str:
        same_for_every_claim = self.subset != TEST or self._segmenter.decodes_loosely(words)
        return utterance if same_for_every_claim else f"{utterance}@{'_'.join(words)}"

    def items(self) -> dict[str, Any]:
        return {self.key(*claimed): claimed for claimed in self.experiment.claims(self.subset)}

    @cached_property
    def _ctm(self) -> list[str]:
        return []

    def compute(self, item: Claimed) -> Arrays:
        utterance, words = item
        alignment = self._segmenter.align(self.features.read(utterance), self._segmenter.claim(words))
        key, step = self.key(*item), self._segmenter.front_end.step_ms / 1000
        self._ctm.extend(f"{key} 1 {a * step:.2f} {(b - a) * step:.2f} {word}" for word, a, b in alignment.word_spans())
        return {"ali": alignment.nodes}

    def write(self, number: int, items: Sequence[tuple[str, Any]]) -> None:
        self._ctm.clear()
        super().write(number, items)
        write_lines(self.work / f"{number}.ctm", self._ctm)

    def make(self) -> Iterator[Sequence[Job]]:
        yield from super().make()
        lines = joined_lines(self.work, "[!.]*.ctm")
        write_lines(
            self.directory / "words.ctm", sorted(lines, key=lambda line: (line.split()[0], float(line.split()[2])))
        )

    def alignment(self, utterance: str, words: Words) -> Alignment:
        nodes = self.read(self.key(utterance, words))
        return Alignment(self._segmenter.decoder(self._segmenter.claim(words)), nodes)
