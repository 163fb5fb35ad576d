"""Stage 5: each system's back end and calibration, saved as one model file."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from tdsv.corpus.datadir import read_genders
from tdsv.errors import TdsvError
from tdsv.features import FrontEnd
from tdsv.features.recording import Loader, Recording
from tdsv.formats.container import load, save
from tdsv.hmm.phones import Grammar
from tdsv.methods import Arrays, Method, Words
from tdsv.recipe.alignment import Alignments
from tdsv.recipe.arks import ExperimentOutput
from tdsv.recipe.compensation import Compensated
from tdsv.recipe.config import SystemSpec
from tdsv.recipe.experiment import CALIBRATION, SIMULATED, TRAIN
from tdsv.recipe.fingerprints import file_digest, loaded
from tdsv.recipe.outputs import Job, Output
from tdsv.recipe.simulation import origin
from tdsv.recipe.stored_features import read_features
from tdsv.system import BUNDLED_MODELS, AlignedUtterance, System
from tdsv.system.part import Part
from tdsv.system.training import Training, recalibrated
from tdsv.verifiers import Example


@dataclass(frozen=True, eq=False)
class Backend(ExperimentOutput):
    """A system that is already trained skips stages 1 to 4, and starts each utterance from its audio."""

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
        if self.name not in BUNDLED_MODELS:
            bundled = " and ".join(f"`{name}`" for name in BUNDLED_MODELS)
            raise TdsvError(
                f"{self.experiment.data} has no train set, so only the bundled {bundled} can run, not {self.name}"
            )
        return BUNDLED_MODELS[self.name]

    @cached_property
    def _sources(self) -> dict[str, list[Compensated]]:
        return {}

    def sources(self, subset: str) -> list[Compensated]:
        """What each part is given of a set."""
        if subset not in self._sources:
            alignments = Alignments(self.experiment, self.spec.si_model, self.spec.loose, subset, self.spec.calibrated)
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
        config = self.experiment.config
        calibration = [config.calibration] if self.spec.calibrated or self._calibration_set else []
        if self.trained:
            return [*methods_of(loaded(System.load, self.trained)), *calibration]
        verifiers = [config.verifiers[part.verifier] for part in self.spec.parts.values()]
        return [*verifiers, *config.checks_of(self.spec), *calibration]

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

    def utterance(self, subset: str, name: str, words: Words) -> AlignedUtterance:
        """`System.align`, from the archives of stages 1 to 4 where there are any."""
        if self.trained:
            return self.system().align(self._recording(subset, name), Grammar.of(words, self.experiment.lexicon))
        sources = self.sources(subset)
        segmentation = sources[0].alignments.segmentation(name, words, *(source.features for source in sources))
        return AlignedUtterance(segmentation, [source.take(name, segmentation) for source in sources])

    def _recording(self, subset: str, name: str) -> Recording:
        """With those of the system's features that its data directory came with."""
        if name not in self.experiment.utterances(subset):
            raise self.experiment.missing(name)
        stored: dict[str, Loader] = {}
        for front_end in front_ends_of(self.system()):
            if scp := self.experiment.stored_features(subset, front_end):
                stored[front_end.key] = partial(read_features, scp, name)
        return Recording(partial(self.experiment.samples, subset, name), stored)

    def examples(self, subset: str) -> list[Example[AlignedUtterance]]:
        experiment, real_set = self.experiment, TRAIN if subset == SIMULATED else subset
        real, genders = experiment.utterances(real_set), read_genders(experiment.set_directory(real_set))
        failed = set[str]()
        for source in self.sources(subset):
            failed.update(source.reasons(), source.features.reasons(), source.alignments.reasons())
        examples = []
        for name, words in experiment.claims(subset):
            if name in failed:
                continue
            original, copy, speed = origin(experiment, name) if subset == SIMULATED else (name, None, 1.0)
            speaker, call = real[original].speaker, real[original].call if copy is None else f"copy {copy}"
            load = partial(self.utterance, subset, name, words)
            examples.append(
                Example(speaker, original, words, load, call, genders.get(speaker), copy is not None, speed)
            )
        return examples

    def _calibration_examples(self) -> list[Example[AlignedUtterance]]:
        return self.examples(CALIBRATION) if self._calibration_set else []

    def _training(self) -> Training:
        config, sources = self.experiment.config, self.sources(TRAIN)
        parts = []
        for source, spec in zip(sources, self.spec.parts.values(), strict=True):
            methods = source.features.front_end, source.fitting.fitted(), config.verifiers[spec.verifier]
            parts.append(
                Part(*methods, spec.norm, spec.top, spec.simulated, weights=spec.weights, relevance=spec.relevance)
            )
        calibration = config.calibration if self.spec.calibrated else None
        system = System(self.name, sources[0].alignments.segmenter(), parts, config.checks_of(self.spec), calibration)
        examples = [example for subset in self._training_sets for example in self.examples(subset)]
        return Training(system, examples, self._calibration_examples(), self.experiment.prompted)

    def make(self) -> Iterator[Sequence[Job]]:
        tasks = [] if self.trained else list(self._training().tasks())
        yield [self.job(task, self.run_task, task) for task in tasks]
        later = [] if self.trained else list(self._training().later_tasks())
        yield [self.job(task, self.run_later_task, task, tasks) for task in later]
        yield [self.job("finish", self.assemble, tasks + later)]

    def run_task(self, task: str) -> None:
        save(self.work / task, self._training().tasks()[task]())

    def run_later_task(self, task: str, earlier: Sequence[str]) -> None:
        save(self.work / task, self._training().later_tasks()[task](self._results(earlier)))

    def _results(self, tasks: Sequence[str]) -> dict[str, Arrays]:
        return {task: load(self.work / task)[0] for task in tasks}

    def assemble(self, tasks: Sequence[str]) -> None:
        if not self.trained:
            system = self._training().finish(self._results(tasks))
        elif self._calibration_set:
            system = recalibrated(self.system(), self._calibration_examples(), self.experiment.prompted)
        else:
            system = self.system()
        system.save(self.path)


def front_ends_of(system: System) -> list[FrontEnd]:
    return [system.segmenter.front_end, *(part.front_end for part in system.parts)]


def methods_of(system: System) -> list[Method]:
    parts = [method for part in system.parts for method in (part.compensation, part.verifier)]
    return [*front_ends_of(system), *parts, *system.checks]
