"""Where a step gets each front end's features: from its data directory's feats.scp if they fit, else from the audio."""

from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

import numpy as np

from tdsv.errors import InputError, Unscorable
from tdsv.features import FrontEnd, KaldiFeatures
from tdsv.grouping import subsample
from tdsv.recipe.alignment import Alignments
from tdsv.recipe.backend import Backend, front_ends_of
from tdsv.recipe.config import Config
from tdsv.recipe.experiment import SIMULATED, utterances_in
from tdsv.recipe.features import Features
from tdsv.recipe.fingerprints import loaded
from tdsv.recipe.outputs import Output
from tdsv.recipe.si_training import SiTraining
from tdsv.recipe.step_experiment import DataSet, StepExperiment
from tdsv.recipe.stored_features import read_features, require_features, width_of
from tdsv.system import System
from tdsv.system.segmenter import Segmenter

_SAMPLED_UTTERANCES = 200
_MOST_SPREAD_RATIO = 2.0


def feature_sources(experiment: StepExperiment, outputs: list[Output]) -> list[str]:
    """A sentence for each front end and set, or an error if the outputs cannot have their features."""
    wanted: list[tuple[str, FrontEnd]] = []
    segmenters, needs_audio = [], False
    for output in outputs:
        if type(output) is Features and output.subset != SIMULATED:
            wanted.append((output.subset, output.methods()[0]))
        elif isinstance(output, Features) or (isinstance(output, Alignments) and output.searches):
            needs_audio = True
        elif isinstance(output, SiTraining) and output.spec.model:
            segmenters.append(loaded(Segmenter.load, output.spec.model))
        elif isinstance(output, Backend) and output.trained:
            system = loaded(System.load, output.trained)
            segmenters.append(system.segmenter)
            needs_audio = needs_audio or bool(system.segmenter.search)
            wanted += [(subset, front_end) for subset in experiment.sets for front_end in front_ends_of(system)]
    for data in experiment.sets.values():
        if needs_audio and not data.has_audio:
            raise InputError(data.directory, "has no wav.scp, and a phrase search or a simulated phone needs the audio")
    notes = [_source(experiment.config, experiment.sets[subset], each, segmenters) for subset, each in wanted]
    return list(dict.fromkeys(notes))


def _source(config: Config, data: DataSet, front_end: FrontEnd, segmenters: list[Segmenter]) -> str:
    stored, utterances, name = data.features, utterances_in(data.directory), _name_of(config, front_end)
    if stored and stored.are_of(front_end):
        require_features(stored.scp, utterances)
        for segmenter in segmenters:
            if stored.are_outside and stored.are_of(segmenter.front_end):
                _require_like_training(stored.scp, segmenter, utterances)
        if stored.are_outside:
            return f"using {stored.scp}, made outside tdsv: every set must be made with the same options"
        return f"using {stored.scp}, which holds {name} features"
    computable = data.has_audio and not isinstance(front_end, KaldiFeatures)
    if not stored:
        if not computable:
            raise InputError(data.directory, f"has no feats.scp, and the model needs {name} features")
        return f"computing {name} features of {data.directory}"
    misfit = f"holds {_name_of(config, stored.front_end)} features, which do not fit where {name} features are needed"
    if not computable:
        remedy = "" if data.has_audio else ", and there is no wav.scp to compute them from"
        raise InputError(stored.scp, misfit + remedy)
    return f"{stored.scp} {misfit}; computing those from the audio"


def _name_of(config: Config, front_end: FrontEnd) -> str:
    if isinstance(front_end, KaldiFeatures):
        return f"outside {front_end.step_ms} ms"
    names = [name for name, each in config.front_ends.items() if each.key == front_end.key]
    return names[0] if names else f"other {front_end.name}"


def _require_like_training(scp: Path, segmenter: Segmenter, utterances: Collection[str]) -> None:
    """Nothing names the maker of outside features, so their size and spread must be those that the model knows."""
    sample = []
    for utterance in subsample(list(utterances), _SAMPLED_UTTERANCES):
        with suppress(Unscorable):
            sample.append(segmenter.front_end.observe(read_features(scp, utterance)))
    if not sample:
        raise InputError(scp, "holds no usable features")
    observed = np.concatenate(sample).var(axis=0)
    states = segmenter.models.mixtures.merged()
    modelled = states.variances.mean(axis=0) + states.means.var(axis=0)
    if len(observed) != len(modelled):
        width = width_of(scp)
        wanted = len(modelled) * width // len(observed)
        raise InputError(scp, f"has features of {width} dimensions, and the model was trained on {wanted}")
    log_ratios = np.log(np.maximum(observed, 1e-20) / modelled) / 2
    ratio = np.exp(np.sqrt(np.mean(log_ratios**2)))
    if ratio > _MOST_SPREAD_RATIO:
        cause = f"their spread differs {ratio:.1f} times"
        raise InputError(scp, f"has another kind of features than the model was trained on: {cause}")
