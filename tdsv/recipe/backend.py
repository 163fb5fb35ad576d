"""Stage 5: each system's back end and calibration, saved as one model file."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np

from tdsv.checks.phrase import PhraseCheck
from tdsv.compensation import Take
from tdsv.corpus.datadir import read_genders
from tdsv.errors import TdsvError
from tdsv.formats.container import load, save
from tdsv.hmm.phones import Grammar
from tdsv.methods import Method, Words
from tdsv.recipe.alignment import Alignments
from tdsv.recipe.arks import ExperimentOutput
from tdsv.recipe.compensation import Compensated
from tdsv.recipe.config import SystemSpec
from tdsv.recipe.experiment import CALIBRATION, SIMULATED, TRAIN
from tdsv.recipe.fingerprints import file_digest, loaded
from tdsv.recipe.outputs import Job, Output
from tdsv.recipe.simulation import origin
from tdsv.system.held_out import folds, trial_scores
from tdsv.system.part import Part
from tdsv.system.system import BUNDLED_MODEL, Heard, System
from tdsv.verifiers import Example


@dataclass(frozen=True, eq=False)
class Backend(ExperimentOutput):
    """A system that is already trained skips stages 1 to 4, and hears each utterance from its audio."""

    name: str

    stage = 5

    @property
    def directory(self) -> Path:
        return self.experiment.directory / "systems" / self.name

    @property
    def path(self) -> Path:
        return self.directory / "model.tdsv"

    @cached_property
    def spec(self) -> SystemSpec:
        return self.experiment.config.system(self.name)

    @cached_property
    def trained(self) -> Path | None:
        if self.spec.model or self.experiment.has(TRAIN):
            return self.spec.model
        if self.name != "default":
            raise TdsvError(
                f"{self.experiment.data} has no train set, so only the bundled `default` can run, not {self.name}"
            )
        return BUNDLED_MODEL

    @cached_property
    def _sources(self) -> dict[str, list[Compensated]]:
        return {}

    def sources(self, subset: str) -> list[Compensated]:
        """What each part hears of a set."""
        if subset not in self._sources:
            alignments = Alignments(self.experiment, self.spec.si_model, self.spec.loose, subset)
            parts = [] if self.trained else self.spec.parts.values()
            self._sources[subset] = [
                Compensated(self.experiment, p.front_end, p.compensation, alignments) for p in parts
            ]
        return self._sources[subset]

    @property
    def _calibration_set(self) -> bool:
        return self.experiment.has(CALIBRATION) and bool(self.spec.calibrated or self.trained)

    @property
    def _training_sets(self) -> list[str]:
        simulated = self.spec.calibrated or any(part.simulated for part in self.spec.parts.values())
        return [TRAIN, SIMULATED] if simulated else [TRAIN]

    def needs(self) -> Sequence[Output]:
        subsets = self._training_sets + [CALIBRATION] * self._calibration_set
        return [source for subset in subsets for source in self.sources(subset)]

    def methods(self) -> Sequence[Method]:
        return [] if self.trained else [self.experiment.config.verifiers[p.verifier] for p in self.spec.parts.values()]

    def inputs(self) -> Any:
        experiment = self.experiment
        calls = (
            [experiment.audio_digest(CALIBRATION), experiment.labels_digest(CALIBRATION)]
            if self._calibration_set
            else None
        )
        return [
            self.spec.model_dump(exclude={"adapt"}),
            self.trained and file_digest(self.trained),
            experiment.prompted,
            calls,
        ]

    def system(self) -> System:
        return loaded(System.load, self.trained if self.trained and not self.path.exists() else self.path)

    def claim(self, words: Words) -> Grammar:
        return Grammar.of(words, self.experiment.lexicon)

    def hear(self, subset: str, utterance: str, words: Words) -> Heard:
        if self.trained:
            if (found := self.experiment.utterances(subset).get(utterance)) is None:
                raise self.experiment.missing(utterance)
            return self.system().hear(found.load(), self.claim(words))
        sources = self.sources(subset)
        features = sources[0].alignments.features.read(utterance)  # first, since it knows why a recording is missing
        takes = [source.take(utterance, words) for source in sources]
        return Heard(self.claim(words), Take(features, takes[0].alignment), takes)

    def examples(self, subset: str) -> list[Example[Heard]]:
        experiment = self.experiment
        real = experiment.utterances(TRAIN if subset == SIMULATED else subset)
        failed = {
            key
            for source in self.sources(subset)
            for made in (source, source.features, source.alignments)
            for key in made.reasons()
        }
        genders = read_genders(experiment.set_directory(TRAIN if subset == SIMULATED else subset))
        examples = []
        for name, words in experiment.claims(subset):
            original, copy, speed = origin(experiment, name) if subset == SIMULATED else (name, None, 1.0)
            source = real[original]
            call = source.call if copy is None else f"copy {copy}"
            heard = partial(self.hear, subset, name, words)
            if name not in failed:
                examples.append(
                    Example(
                        source.speaker,
                        original,
                        words,
                        heard,
                        call,
                        genders.get(source.speaker),
                        copy is not None,
                        speed,
                    )
                )
        return examples

    def _training(self) -> list[Example[Heard]]:
        return [example for subset in self._training_sets for example in self.examples(subset)]

    def _unfitted(self) -> System:
        config, sources = self.experiment.config, self.sources(TRAIN)
        parts = [
            Part(
                source.features.front_end,
                source.fitting.fitted(),
                config.verifiers[spec.verifier],
                spec.norm,
                spec.top,
                spec.simulated,
            )
            for source, spec in zip(sources, self.spec.parts.values(), strict=True)
        ]
        return System(self.name, sources[0].alignments.segmenter(), parts)

    def make(self) -> Iterator[Sequence[Job]]:
        jobs = [self.job("fit", self.fit)]
        calibrates = self._calibration_set or (self.spec.calibrated and not self.trained)
        if calibrates and not self._calibration_set:
            count = len(folds([u.speaker for u in self.experiment.utterances(TRAIN).values()]))
            jobs += [self.job(f"held-out.{fold + 1}", self.hold_out, fold) for fold in range(count)]
        if self.spec.calibrated and self.spec.phrase_check and not self.trained:
            jobs.append(self.job("phrase-check", self.fit_phrase_check))
        yield jobs
        yield [self.job("calibrate", self.assemble, calibrates)]

    def fit(self) -> None:
        system = System.load(self.trained) if self.trained else self._unfitted().fit(self._training())
        system.save(self.work / "fitted")

    def hold_out(self, fold: int) -> None:
        training = self._training()
        people = folds([u.speaker for u in self.experiment.utterances(TRAIN).values()])[fold]
        system = self._unfitted().fit([example for example in training if example.speaker not in people])
        held_out = [e for e in training if e.speaker in people and e.speed == 1]
        save(self.work / f"{fold}.trials", trial_scores(system, held_out, self.experiment.prompted))

    def fit_phrase_check(self) -> None:
        check, segmenter = PhraseCheck(), self._unfitted().segmenter
        check.fit([example.viewed(partial(Heard.observed, segmenter=segmenter)) for example in self._training()])
        save(self.work / "phrase-check", check.state)

    def assemble(self, calibrates: bool) -> None:
        system = System.load(self.work / "fitted")
        if (self.work / "phrase-check").exists():
            check = PhraseCheck()
            check.state = load(self.work / "phrase-check")[0]
            system = replace(system, phrase_check=check)
        if self._calibration_set:
            system = system.calibrate(trial_scores(system, self.examples(CALIBRATION), self.experiment.prompted))
        elif calibrates:
            parts = [load(path)[0] for path in sorted(self.work.glob("[!.]*.trials"))]
            system = system.calibrate({name: np.concatenate([part[name] for part in parts]) for name in parts[0]})
        system.save(self.path)
