"""Experiments that the recipe must not offer, on a finished run of Li's protocol. Each gives per-speaker EERs in %."""

from collections.abc import Sequence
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


def covariance(experiment: Experiment) -> dict[str, float]:
    """RST with R_test from all five of the caller's tests on that phone, as if the phrase were five times as long."""
    cms, trials = Trials(experiment, "hmm-cms"), Trials(experiment, "hmm-rst")
    rates = {"hmm-cms": cms.eer(cms.scores(cms.models)), "hmm-rst": trials.eer(trials.scores(trials.models))}
    utterances = experiment.utterances(TEST)

    def occasion(claimed: Claimed) -> object:
        utterance = utterances[claimed[0]]
        return utterance.speaker, utterance.channel, utterance.text, claimed[1]

    for alike in grouped(trials.tests, occasion).values():
        moments = [rst.moments(trials.tests[claimed]["frames"]) for claimed in alike]
        whitening = rst.matrix_power(rst.training_moments(moments).covariance, -0.5)
        for claimed, own in zip(alike, moments, strict=True):
            probe = trials.tests[claimed]
            probe |= trials.verifier.columns((probe["frames"] - own.mean) @ whitening)
    return rates | {"hmm-rst, with five tests' covariance": trials.eer(trials.scores(trials.models))}


def _claimed(trial: Trial) -> Claimed:
    return trial.utterances[0], trial.claims[0]
