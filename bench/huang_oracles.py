"""Experiments that the recipe must not offer, on a finished run of `cnorm-matched`: each is told a hidden truth."""

import json
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from tdsv.audio.telephone import Handset
from tdsv.compensation import Compensation, Take, likelihood
from tdsv.compensation.bussgang import Bussgang
from tdsv.compensation.calls import Calls as Following
from tdsv.evaluation.key import read_key
from tdsv.evaluation.metrics import eer, mean_group_eer
from tdsv.examples import Example
from tdsv.features.filterbank import FilterPowers, olano
from tdsv.grouping import grouped
from tdsv.hmm.phones import PhoneModels
from tdsv.hmm.training import train_on_labels
from tdsv.methods import Arrays
from tdsv.recipe.backend import Backend
from tdsv.recipe.experiment import ENROLL, TEST, TRAIN, Experiment
from tdsv.verifiers.nearest import NearestNeighbour

Takes = dict[str, Take]  # every utterance of the corpus, by its id
Rates = tuple[float, float]


class _GivenLabels(NearestNeighbour):
    def prepare(self, take: Take) -> Arrays:
        return self.labelled(take, take.alignment)


class Calls:
    """The corpus in memory, as it was heard and, in `flat`, through the same phones with no response."""

    def __init__(self, experiment: Experiment, flat: Experiment) -> None:
        self.experiment, self.key = experiment, read_key(experiment.key)
        self.utterances = {n: u for subset in (TRAIN, ENROLL, TEST) for n, u in experiment.utterances(subset).items()}
        self.heard, self.flat = _takes(experiment, "nn-none"), _takes(flat, "nn-none")
        self.part = Backend(experiment, "nn-ml-channel").system().parts[0]
        phones, gain_db = json.loads((experiment.data / "corpus.json").read_text())["phones"], FilterPowers().gain_db
        gains = {name: gain_db(Handset(**phone).gain_db) - gain_db(Handset().gain_db) for name, phone in phones.items()}
        self.true_db = {name: gains[each.channel] for name, each in self.utterances.items()}

    def rates(self, takes: Takes, enrolled: slice = slice(None), **changes: object) -> Rates:
        """The pooled and the per-speaker EER in %, with `changes` to the part, from that share of each enrolment."""
        names, utterances = self.experiment.utterances(TRAIN), self.utterances
        training = [Example(utterances[n].speaker, n, takes[n].alignment.words, partial(takes.get, n)) for n in names]
        part = replace(self.part, **changes).fitted(training, prompted=True)  # type: ignore[arg-type]
        probes = {name: part.verifier.prepare(take) for name, take in takes.items() if name not in names}
        models, trials = self.experiment.models(), self.experiment.trials()
        panel = part.panel([part.enrol([probes[name] for name in own[enrolled]], ()) for own in models.values()])
        scores = np.zeros(len(trials))
        for call, rows in grouped(range(len(trials)), lambda row: trials[row].utterances).items():
            model_rows = np.array([list(models).index(trials[row].model) for row in rows])
            scores[rows] = np.mean([part.compare(panel, model_rows, probes[name], ()).scores for name in call], axis=0)
        is_target = self.key.is_target
        per_speaker = mean_group_eer(scores, is_target, self.key.speakers)
        return 100 * eer(scores[is_target], scores[~is_target]), 100 * per_speaker

    def each(self, change: Callable[[str, Take], Take]) -> Takes:
        return {name: change(name, take) for name, take in self.heard.items()}

    def in_turn(self, method: Compensation) -> Takes:
        names = sorted(self.heard)
        calls = Following(method, grouped(names, lambda n: self.utterances[n].call).values(), self.heard.__getitem__)
        return {name: calls.compensated(name) for name in names}


def floor(calls: Calls) -> dict[str, Rates]:
    likely = _takes(calls.experiment, "nn-ml-channel")
    true = calls.each(lambda name, take: take.with_features(take.features / 10 ** (calls.true_db[name] / 10)))
    clean_labels = {name: Take(take.features, calls.flat[name].alignment) for name, take in likely.items()}
    return {
        "nn-ml-channel": calls.rates(likely),
        "The true channel in its place": calls.rates(true),
        "No response in any phone, and no compensation": calls.rates(calls.flat),
        "Labels from those flat phones": calls.rates(clean_labels, verifier=_GivenLabels()),
        "An SI model that has heard the enrolments too": calls.rates(_with_better_model(calls, likely)),
        "A third of the enrolment": calls.rates(likely, slice(None, None, 3)),
        "Nodes shared between words": calls.rates(likely, verifier=NearestNeighbour(by_word=False)),
        "Plain S-norm of the distance": calls.rates(likely, verifier=NearestNeighbour(logarithm=False), relevance=0),
    }


def additive(calls: Calls) -> dict[str, Rates]:
    def best_constant(name: str, take: Take) -> Take:
        level = np.quantile(take.features, 0.1, axis=0).astype(np.float64)
        wanted, speech = olano(calls.flat[name].features).astype(np.float64), calls.flat[name].alignment.speech
        sure = np.full(len(level), 1e6)  # so that the Jacobian and the prior count for nothing
        problem = likelihood.Problem(take.features / level, level, wanted, sure, speech.astype(np.float64), 0.0, 1e-3)
        correction = likelihood.descend(np.zeros((2, len(level))), np.array([0.0, 1.0]), 60, problem)
        return take.with_features(likelihood.corrected(problem.relative, correction) * level)

    return {
        "No compensation": calls.rates(calls.heard),
        "The constant powers that come nearest to the flat phone's speech": calls.rates(calls.each(best_constant)),
    }


def bussgang(calls: Calls) -> dict[str, tuple[float, float]]:
    """The pooled EER, and how far the correction at the end of each phrase is from undoing the phone."""
    alone = Bussgang(average_frames=0, first_step=4, halving_frames=1, last_step=0.1, acoustic_scale=0.3, carry=False)
    methods = {
        "Eq. 9 alone, on every frame, afresh in each phrase": replace(alone, noise_margin_db=-200),
        "On speech alone": alone,
        "From the running average": Bussgang(carry=False),
        "Through the call: nn-bussgang": Bussgang(),
        "The same without Eq. 9": Bussgang(first_step=0, last_step=0),
    }
    results = {title: calls.in_turn(method) for title, method in methods.items()}
    final = {name: take.estimates["channel"] for name, take in results["Through the call: nn-bussgang"].items()}
    results["nn-bussgang's estimate, applied after each phrase"] = calls.each(
        lambda name, take: take.with_features(take.features * final[name], channel=final[name])
    )
    results["nn-ml-channel"] = calls.in_turn(calls.part.compensation)
    return {title: (calls.rates(takes)[0], _channel_error_db(calls, takes)) for title, takes in results.items()}


def _channel_error_db(calls: Calls, takes: Takes) -> float:
    """About each speaker's own mean error, which is their voice and their microphone."""
    variances = []
    for names in grouped(calls.experiment.utterances(TEST), lambda name: calls.utterances[name].speaker).values():
        errors = np.array([10 * np.log10(takes[name].estimates["channel"]) + calls.true_db[name] for name in names])
        variances.append((errors - errors.mean(axis=1, keepdims=True)).var(axis=0).mean())
    return float(np.sqrt(np.mean(variances)))


def _with_better_model(calls: Calls, likely: Takes) -> Takes:
    """ML channel again, by an SI model of the compensated speech of the training and the enrolled speakers."""
    tests, labelled = calls.experiment.utterances(TEST), []
    for name, take in likely.items():
        if name not in tests:
            labelled.append((olano(take.features), take.alignment.decoder.align(olano(take.features)).states))
    old = take.alignment.decoder.models
    flat = PhoneModels.flat(old.phones[1:], old.states_per_phone, take.features.shape[1])
    models = train_on_labels(flat, labelled, calls.experiment.config.si_models["olano"].schedule)

    def compensated(_: str, take: Take) -> Take:
        alignment = models.decoder(take.alignment.decoder.grammar).align(olano(take.features))
        return calls.part.compensation.apply(Take(take.features, alignment))

    return calls.each(compensated)


def _takes(experiment: Experiment, system: str) -> Takes:
    backend, takes = Backend(experiment, system), Takes()
    for subset in (TRAIN, ENROLL, TEST):
        takes |= {name: backend.utterance(subset, name, words).takes[0] for name, words in experiment.claims(subset)}
    return takes
