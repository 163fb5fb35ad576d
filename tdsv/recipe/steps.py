"""The stages on one plain data directory: each function composes a step's outputs from its options."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from tdsv.compensation.bussgang import Bussgang
from tdsv.compensation.likelihood import MaximumLikelihood
from tdsv.compensation.offset import ObservationOffset
from tdsv.compensation.spectral import BlindDeconvolution
from tdsv.corpus import cuts
from tdsv.corpus.lists import KeyedList
from tdsv.errors import InputError, TdsvError
from tdsv.features import FilterPowers
from tdsv.lexicon import Lexicon, complete, read_lexicon
from tdsv.methods import Words
from tdsv.recipe import result_files
from tdsv.recipe.alignment import Alignments
from tdsv.recipe.backend import Backend
from tdsv.recipe.compensation import Compensated
from tdsv.recipe.config import Config, SiModel, SystemSpec
from tdsv.recipe.cut_sets import CutsAsDirectory
from tdsv.recipe.enrolment import Enrolment
from tdsv.recipe.experiment import CALIBRATION, ENROLL, TEST, TRAIN, utterances_in, words_of
from tdsv.recipe.feature_sources import feature_sources
from tdsv.recipe.features import Features
from tdsv.recipe.fingerprints import loaded
from tdsv.recipe.given_models import SI_FILE, SYSTEM_FILE, Given, add_front_end, find_models, on_given_model, si_spec
from tdsv.recipe.outputs import Output, build, with_needs
from tdsv.recipe.results import STAGES, Results, claim
from tdsv.recipe.scoring import Scores
from tdsv.recipe.si_training import SiTraining
from tdsv.recipe.step_experiment import DataSet, StepExperiment, TrialList
from tdsv.recipe.stored_features import StoredFeatures
from tdsv.system import System
from tdsv.system.segmenter import Segmenter

DATA = "data"  # the name of a set that plays no part in a trial
_USUAL_FRONT_END, _USUAL_SI_MODEL, _USUAL_SYSTEM = "lpcc", "lpcc", "default"


@dataclass
class Step:
    """A step's arguments. The models that it is given are added to `config`."""

    name: str
    config: Config
    data: Path
    out: Path
    systems: list[str]
    model: Path | None = None
    lexicon: Path | None = None
    front_end: str | None = None
    feats_are: str | None = None
    si_model: str | None = None
    method: str | None = None
    train: Path | None = None
    calibration: Path | None = None
    trials: Path | None = None
    prompted: bool = False
    notes: list[str] = field(default_factory=list)  # what it decided, for the user

    def results(self) -> Results:
        """All that it must make. Its inputs have been checked."""
        self.config = self.config.model_copy(
            update={"training": self.config.training.model_copy(update={"data": None, "other_texts": False})}
        )
        return _STEPS[self.name](self)


def make_features(step: Step) -> Results:
    config = step.config
    names = [_named(config.front_ends, step.front_end, "front end")] if step.front_end else []
    for system in _untrained_systems(step):
        si_model = config.si_models[system.si_model]
        names.append(si_model.front_end)
        if not (system.calibrated or si_model.search):  # a search has its parts' features computed afresh
            names += [part.front_end for part in system.parts.values()]
    data = _data_set(step, step.data)
    train = _data_set(step, step.train, TRAIN) if step.train else data
    experiment = _experiment(step, {DATA: data, TRAIN: train})
    goals = {name: Features(experiment, name, DATA) for name in names or [_USUAL_FRONT_END]}
    return _results(step, experiment, goals, result_files.write_features)


def train_si(step: Step) -> Results:
    config, data = step.config, _data_set(step, step.data)
    names = [_named(config.si_models, step.si_model, "SI model")] if step.si_model else []
    names += [system.si_model for system in _untrained_systems(step)]
    front_end = _named(config.front_ends, step.front_end, "front end") if step.front_end else None
    if not names and not front_end and data.features:
        front_end = add_front_end(config, data.features.front_end)
    if not names:
        usable = {name: spec for name, spec in config.si_models.items() if data.has_audio or not spec.simulated_copies}
        names = [name for name, spec in usable.items() if spec.front_end == front_end][:1] or [_USUAL_SI_MODEL]
    if front_end:
        for name in names:
            config.si_models[name] = config.si_models[name].model_copy(update={"front_end": front_end})
    experiment = _experiment(step, {TRAIN: data}, _lexicon(step, [], [data]))
    goals = {name: SiTraining(experiment, name) for name in names}
    return _results(step, experiment, goals, result_files.write_si_model)


def align(step: Step) -> Results:
    models, data = _si_models(step), _data_set(step, step.data)
    step.config.si_models.update(models)
    experiment = _experiment(step, {DATA: data}, _lexicon(step, _segmenters(models), [data]))
    goals = {name: Alignments(experiment, name, False, DATA) for name in models}
    return _results(step, experiment, goals, result_files.write_alignments)


def compensate(step: Step) -> Results:
    config, models, data = step.config, _si_models(step), _data_set(step, step.data)
    if not step.method:
        raise TdsvError(f"name a compensation with --method: {', '.join(config.compensations)}")
    method = _named(config.compensations, step.method, "compensation")
    train = _data_set(step, step.train, TRAIN) if step.train else data
    lexicon = _lexicon(step, _segmenters(models), [data, train])
    experiment = _experiment(step, {DATA: data, TRAIN: train}, lexicon)
    goals = {}
    for name, model in models.items():
        config.si_models[name] = model.model_copy(update={"search": False})  # so that the frames match the audio
        front_end = _named(config.front_ends, step.front_end or model.front_end, "front end")
        _require_powers(config, method, front_end, model)
        subset = DATA if step.train else TRAIN
        goals[name] = Compensated(experiment, front_end, method, Alignments(experiment, name, False, subset))
    return _results(step, experiment, goals, result_files.write_compensated)


def train_system(step: Step) -> Results:
    config, data = step.config, _data_set(step, step.data)
    models = _si_models(step) if step.model else {}
    systems = {name: config.system(name) for name in step.systems or [_USUAL_SYSTEM]}
    for name, system in systems.items():
        on_given = None if system.model else on_given_model(config, system, models)
        if models and not on_given and not system.model:
            step.notes.append(f"{name} cannot use {step.model}, so its own SI model, {system.si_model}, is trained")
        config.systems[name] = on_given or system
    sets = {TRAIN: data, ENROLL: data}  # a loose grammar is over the words of ENROLL
    if step.calibration:
        sets[CALIBRATION] = _data_set(step, step.calibration, CALIBRATION)
    experiment = _experiment(step, sets, _lexicon(step, _segmenters(models), sets.values()))
    return _results(step, experiment, {name: Backend(experiment, name) for name in systems}, result_files.write_system)


def enroll(step: Step) -> Results:
    systems, data = _systems(step, "train_system"), _data_set(step, step.data)
    step.prompted = step.prompted or any(given.about.get("prompted") for given in systems.values())
    segmenters = [loaded(System.load, given.path).segmenter for given in systems.values()]
    experiment = _experiment(step, {ENROLL: data}, _lexicon(step, segmenters, [data]))
    if not experiment.models():
        raise InputError(data.directory / "model2utt", "lists no models; fill it in or remove it")
    goals = {name: Enrolment(experiment, Backend(experiment, name)) for name in systems}
    return _results(step, experiment, goals, result_files.write_enrolled)


def score(step: Step) -> Results:
    systems, data = _systems(step, "enroll"), _data_set(step, step.data)
    phrases: dict[str, Words | None] = {}
    enrolled_words: Lexicon = {}
    for given in systems.values():
        if "phrases" not in given.about:
            raise InputError(given.path.parent, "holds no voiceprints; --model takes what steps/enroll.sh wrote")
        for model, words in given.about["phrases"].items():
            phrases[model] = None if step.prompted or words is None else tuple(words)
        enrolled_words |= {word: tuple(map(tuple, ways)) for word, ways in given.about["lexicon"].items()}
    trials = step.trials or data.directory / "trials"
    if not step.trials and not trials.exists():
        raise TdsvError(f"name the trials with --trials, since {step.data} has no file called trials")
    prompts = [data] if None in phrases.values() else []
    if prompts:
        step.notes.append("a model with no one phrase takes each test's transcript as its prompt")
    segmenters = [loaded(System.load, given.path).segmenter for given in systems.values()]
    experiment = _experiment(
        step,
        {TEST: data},
        _lexicon(step, segmenters, prompts, enrolled_words),
        trial_list=TrialList(trials.resolve(), phrases),
        voiceprints={name: given.path.parent for name, given in systems.items()},
    )
    experiment.trials()  # a fault in the list should come before any work
    goals = {name: Scores(experiment, name) for name in systems}
    for name, scores in goals.items():
        if scores.adapts:
            experiment.is_target()
            step.notes.append(f"{name} is supervised: the labels choose the tests that adapt its models")
    return _results(step, experiment, goals, result_files.write_scores)


_STEPS = {each.__name__: each for each in (make_features, train_si, align, compensate, train_system, enroll, score)}


def _named(section: Mapping[str, Any], name: str, kind: str) -> str:
    if name not in section:
        raise TdsvError(f"no {kind} is called '{name}': choose from {', '.join(section)}")
    return name


def _untrained_systems(step: Step) -> list[SystemSpec]:
    return [system for system in map(step.config.system, step.systems) if not system.model]


def _data_set(step: Step, path: Path, name: str = DATA) -> DataSet:
    if path.is_file():
        if not cuts.is_cut_set(path):
            raise InputError(path, "is neither a data directory nor a lhotse cut set")
        claim(step.out, step.name)
        converted = CutsAsDirectory(path.resolve(), step.out / STAGES / "cuts" / name)
        build(converted.stage, [converted], print)
        path = converted.directory
    directory = path.resolve()
    if step.out.is_relative_to(directory):
        raise InputError(step.out, f"lies in {path}, which is only read; name another directory")
    utterances_in(directory)
    front_ends = step.config.front_ends
    declared = front_ends[_named(front_ends, step.feats_are, "front end")] if step.feats_are else None
    return DataSet(directory, StoredFeatures.of(directory, declared))


def _si_models(step: Step) -> dict[str, SiModel]:
    if not step.model:
        raise TdsvError("name the SI model with --model; steps/train_si.sh makes one")
    found = find_models(step.model, SI_FILE, "train_si")
    return {name: si_spec(step.config, name, given) for name, given in found.items()}


def _segmenters(models: Mapping[str, SiModel]) -> list[Segmenter]:
    return [loaded(Segmenter.load, model.model) for model in models.values() if model.model]


def _systems(step: Step, made_by: str) -> dict[str, Given]:
    if not step.model:
        raise TdsvError(f"name what steps/{made_by}.sh wrote with --model")
    found = find_models(step.model, SYSTEM_FILE, made_by)
    chosen = {name: found[_named(found, name, f"system in {step.model}")] for name in step.systems or found}
    for name, given in chosen.items():
        step.config.systems[name] = SystemSpec(model=given.path, adapt=given.about.get("adapt", False))
    return chosen


def _lexicon(
    step: Step, segmenters: Iterable[Segmenter], sets: Iterable[DataSet], enrolled: Lexicon | None = None
) -> Lexicon:
    """The models' words, then those of --lexicon, and CMUdict's for any other in these sets' transcripts."""
    lexicon = {word: ways for segmenter in segmenters for word, ways in segmenter.lexicon.items()}
    lexicon |= enrolled or {}
    lexicon |= read_lexicon(step.lexicon) if step.lexicon else {}
    words: set[str] = set()
    for data in sets:
        texts = KeyedList(data.directory / "text")
        for name in utterances_in(data.directory):
            said = words_of(texts[name], lexicon)
            if not said:
                raise texts.fault(name, f"'{name}' has no words; give its transcript, or take it out")
            words.update(said)
    return complete(lexicon, words)


def _require_powers(config: Config, method: str, front_end: str, model: SiModel) -> None:
    compensation = config.compensations[method]
    on_powers = isinstance(config.front_ends[front_end], FilterPowers)
    decodes = isinstance(compensation, MaximumLikelihood | Bussgang | ObservationOffset)
    if decodes and not (on_powers and model.front_end == front_end):
        raise TdsvError(f"{method} needs filter powers, and an SI model of them: train_si.sh --front-end powers")
    if isinstance(compensation, BlindDeconvolution) and not on_powers:
        raise TdsvError(f"{method} needs filter powers; add --front-end powers")


def _experiment(step: Step, sets: dict[str, DataSet], lexicon: Lexicon | None = None, **more: Any) -> StepExperiment:
    return StepExperiment(step.config, step.data, step.out / STAGES, sets, lexicon or {}, step.prompted, **more)


def _results(
    step: Step, experiment: StepExperiment, goals: Mapping[str, Output], write: Callable[[Any, Path], None]
) -> Results:
    step.notes += feature_sources(experiment, with_needs(goals.values()))
    lists = [data.directory / name for data in experiment.sets.values() for name in result_files.COPIED_LISTS]
    return Results(step.out, step.name, goals, write, lists)
