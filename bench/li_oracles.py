"""Experiments that the recipe must not offer, on a finished run of Li's protocol. Each gives per-speaker EERs in %."""

from collections.abc import Sequence
from copy import copy
from dataclasses import replace

import numpy as np

from tdsv.compensation import rst
from tdsv.corpus.protocol import Trial
from tdsv.evaluation.key import read_key
from tdsv.evaluation.metrics import mean_group_eer
from tdsv.grouping import grouped
from tdsv.methods import Arrays
from tdsv.recipe.adaptation import ADAPTING_TESTS, plan
from tdsv.recipe.backend import Backend
from tdsv.recipe.experiment import ENROLL, TEST, Claimed, Experiment
from tdsv.verifiers.phrase_hmm import PhraseHmm


class Trials:
    """One system's probes, in memory."""

    def __init__(self, experiment: Experiment, system: str) -> None:
        backend = Backend(experiment, system)
        verifier = backend.system().parts[0].verifier
        assert isinstance(verifier, PhraseHmm)
        self.verifier, self.trials, self.key = verifier, experiment.trials(), read_key(experiment.key)

        def probe(subset: str, claimed: Claimed) -> Arrays:
            return verifier.prepare(backend.utterance(subset, *claimed).takes[0])

        enrolled = {claimed[0]: probe(ENROLL, claimed) for claimed in experiment.claims(ENROLL)}
        self.enrolments = {model: [enrolled[name] for name in names] for model, names in experiment.models().items()}
        self.tests = {claimed: probe(TEST, claimed) for claimed in experiment.claims(TEST)}
        self.models = [verifier.enrol(probes) for probes in self.enrolments.values()]

    def scores(self, models: Sequence[Arrays]) -> np.ndarray:
        panel, scores = self.verifier.panel(models), np.empty(len(self.trials))
        model_rows = np.array([list(self.enrolments).index(trial.model) for trial in self.trials])
        for claimed, rows in grouped(range(len(scores)), lambda row: _claimed(self.trials[row])).items():
            scores[rows] = self.verifier.score(panel, model_rows[rows], self.tests[claimed])
        return scores

    def eer(self, scores: np.ndarray, among: np.ndarray | bool = True) -> float:
        chosen = self.key.right_phrase & among
        return 100 * mean_group_eer(scores[chosen], self.key.is_target[chosen], np.array(self.key.speakers)[chosen])


def adaptation(experiment: Experiment) -> dict[str, float]:
    trials = Trials(experiment, "hmm-cms")
    versions, updates = plan(trials.trials, trials.key.is_target)
    heard = [[trials.tests[_claimed(trial)] for trial in updates[model]] for model in trials.enrolments]
    drifting = replace(trials.verifier, reference_takes=0)
    drifting.state = trials.verifier.state

    def adapted_scores(verifier: PhraseHmm) -> list[np.ndarray]:
        models, scores = trials.models, [first]
        for count in range(len(ADAPTING_TESTS)):
            models = [verifier.adapt(model, own[count]) for model, own in zip(models, heard, strict=True)]
            scores.append(trials.scores(models))
        return scores

    first = trials.scores(trials.models)
    plain, mended = adapted_scores(drifting), adapted_scores(trials.verifier)
    afresh = [first]
    for count in range(1, len(ADAPTING_TESTS) + 1):
        pairs = zip(trials.enrolments.values(), heard, strict=True)
        afresh.append(trials.scores([trials.verifier.enrol(takes + own[:count]) for takes, own in pairs]))
    late = ~trials.key.is_target | (versions == len(ADAPTING_TESTS))
    return {
        "No adaptation": trials.eer(first),
        "Adapted, with the drift left in": trials.eer(np.choose(versions, plain)),
        "Enrolled afresh on the same recordings": trials.eer(np.choose(versions, afresh)),
        "Adapted, with the drift taken off": trials.eer(np.choose(versions, mended)),
        "The last seven tests: the first version alone": trials.eer(first, late),
        "The last seven tests: the last version alone": trials.eer(plain[-1], late),
        "The last seven tests: enrolled afresh on all nine takes": trials.eer(afresh[-1], late),
    }


def transform(experiment: Experiment) -> dict[str, float]:
    """RST taken apart. `hmm-rst-cms` is the same transform in a system that has subtracted every utterance's mean."""
    cms, printed, centred = (Trials(experiment, name) for name in ("hmm-cms", "hmm-rst", "hmm-rst-cms"))
    return {
        "hmm-cms": cms.eer(cms.scores(cms.models)),
        "hmm-rst": printed.eer(printed.scores(printed.models)),
        "Its translation alone": _translated(printed),
        "Its rotation and scale, after CMS": centred.eer(centred.scores(centred.models)),
        "The same, with the enrolment takes transformed too": _with_matched_enrolment(centred),
        "The same, with the covariance of five tests": _with_pooled_covariance(centred, experiment),
    }


def _translated(trials: Trials) -> float:
    moved = copy(trials)
    moved.tests = {
        claimed: probe | trials.verifier.columns(probe["frames"] - probe["frames"].mean(axis=0))
        for claimed, probe in trials.tests.items()
    }
    identity = {"covariance": np.eye(len(trials.verifier.variance))}
    return moved.eer(moved.scores([model | identity for model in trials.models]))


def _with_matched_enrolment(trials: Trials) -> float:
    verifier, models = trials.verifier, []
    for model, takes in zip(trials.models, trials.enrolments.values(), strict=True):
        models.append(verifier.enrol([take | {"frames": verifier.matched(model, take["frames"])} for take in takes]))
    return trials.eer(trials.scores(models))


def _with_pooled_covariance(trials: Trials, experiment: Experiment) -> float:
    """R_test comes from all five of the caller's tests on that phone."""
    utterances, pooled = experiment.utterances(TEST), copy(trials)

    def occasion(claimed: Claimed) -> object:
        utterance = utterances[claimed[0]]
        return utterance.speaker, utterance.channel, utterance.text, claimed[1]

    pooled.tests = {}
    for alike in grouped(trials.tests, occasion).values():
        moments = [rst.moments(trials.tests[claimed]["frames"]) for claimed in alike]
        whitening = rst.matrix_power(rst.training_moments(moments).covariance, -0.5)
        for claimed, own in zip(alike, moments, strict=True):
            probe = trials.tests[claimed]
            pooled.tests[claimed] = probe | trials.verifier.columns((probe["frames"] - own.mean) @ whitening)
    return pooled.eer(pooled.scores(trials.models))


def _claimed(trial: Trial) -> Claimed:
    return trial.utterances[0], trial.claims[0]
