"""Deciding who trains, who calibrates and who is evaluated, and which calls enrol."""

import random
from dataclasses import dataclass

from tdsv.corpus.datadir import Utterance
from tdsv.corpus.description import Corpus
from tdsv.corpus.lists import natural
from tdsv.corpus.pairing import default_models, default_trials, occasions, phrase_of
from tdsv.corpus.user_lists import seems_prompted
from tdsv.errors import TdsvError
from tdsv.grouping import grouped


@dataclass(frozen=True)
class Plan:
    train_share: float
    calibration_share: float
    takes: int
    impostors: int
    prompted: bool
    seed: int


def assign_roles(corpus: Corpus, plan: Plan) -> None:
    """Move `corpus.test`, which holds all the utterances, into the four parts, and add models and labelled trials."""
    in_time = sorted(corpus.test, key=lambda each: (natural(each.call or ""), natural(each.id)))
    by_speaker = grouped(in_time, lambda each: each.speaker)
    able = [speaker for speaker, own in by_speaker.items() if _enrolments(own, corpus, plan.takes)]
    able = _shuffled(able, corpus.genders, plan.seed)
    evaluated_count, calibration_count = _counts(len(by_speaker), len(able), plan)
    evaluated, calibrating = set(able[:evaluated_count]), set(able[evaluated_count:][:calibration_count])

    corpus.calibration = [each for each in in_time if each.speaker in calibrating]
    corpus.train = [each for each in in_time if each.speaker not in evaluated and each.speaker not in calibrating]
    if not plan.train_share:
        evaluated |= {each.speaker for each in corpus.train}  # they cannot enrol, but may be impostors
        corpus.train = []
    candidates = [each for each in in_time if each.speaker in evaluated and each.text]
    corpus.enroll = _enrolments(candidates, corpus, plan.takes)
    enrolled_on = occasions(corpus.enroll)
    corpus.test = [each for each in candidates if enrolled_on.isdisjoint(occasions([each]))]
    _add_trials(corpus, plan)

    if unused := len(in_time) - sum(map(len, corpus.parts().values())):
        corpus.notes.append(f"Utterances left out, as they share a call with an enrolment or hold no words: {unused}.")
    if any(each.call is None for each in candidates):
        corpus.notes.append("Calls are unknown, so a test may share one with its enrolment; give them in utt2call.")


def _enrolments(in_time: list[Utterance], corpus: Corpus, takes: int) -> list[Utterance]:
    """The first takes of each speaker's phrases, where a take from a call that enrols nobody is left to test."""
    enrolments: list[Utterance] = []
    enrolling: set[tuple[str, str]] = set()
    testing: set[tuple[str, str]] = set()
    with_words = [each for each in in_time if each.text]
    for own in grouped(with_words, lambda each: (each.speaker, phrase_of(each, corpus))).values():
        chosen = [each for each in own if testing.isdisjoint(occasions([each]))][:takes]
        used = occasions(chosen)
        tests = [each for each in own if enrolling.isdisjoint(occasions([each]))]
        tests = [each for each in tests if used.isdisjoint(occasions([each]))]
        if len(chosen) == takes and tests:
            enrolments += chosen
            enrolling |= used
            testing |= occasions(tests[-1:])
    return enrolments


def _shuffled(speakers: list[str], genders: dict[str, str], seed: int) -> list[str]:
    """In a seeded order that spreads each gender evenly, so that any stretch has its share of both."""
    rng = random.Random(seed)
    places: dict[str, tuple[float, float]] = {}
    for alike in grouped(sorted(speakers), genders.get).values():
        alike.sort(key=lambda _: rng.random())  # only random() is stable across Pythons
        places |= {speaker: ((rank + 0.5) / len(alike), rng.random()) for rank, speaker in enumerate(alike)}
    return sorted(speakers, key=places.__getitem__)


def _counts(speakers: int, able: int, plan: Plan) -> tuple[int, int]:
    """How many are evaluated and how many calibrate. Both come from the `able`, who can be enrolled and tested."""
    available = min(able, speakers - round(plan.train_share * speakers))
    calibrating = round(available * plan.calibration_share / (1 - plan.train_share))
    evaluated, training = available - calibrating, speakers - available
    if evaluated < 2 or (plan.calibration_share and calibrating < 2) or (plan.train_share and training < 1):
        takes = f"{plan.takes} utterances" if plan.prompted else f"{plan.takes} takes of a phrase"
        raise TdsvError(
            f"too few speakers or calls: {able} of {speakers} speakers have {takes} and one more in a later call, "
            f"which leaves {evaluated} to evaluate, {calibrating} to calibrate and {training} to train, where 2, 2 "
            "and 1 are needed; lower --takes, set a share to 0, or give --prompted if each text is a prompt"
        )
    return evaluated, calibrating


def _add_trials(corpus: Corpus, plan: Plan) -> None:
    """A speaker's other phrases are nontargets, which stage 0 tells from impostors by utt2spk."""
    corpus.models = default_models(corpus)
    if plan.prompted and not seems_prompted(corpus):
        raise TdsvError("most speakers would enrol on one text; leave out --prompted, or raise --takes")
    enrolments, tests = corpus.enrolments(), {each.id: each for each in corpus.test}
    corpus.trials, impostors = [], 0
    for trial in default_trials(corpus, plan.impostors):
        enrolment, test = enrolments[trial.model][0], tests[trial.test]
        is_owner = test.speaker == enrolment.speaker
        impostors += not is_owner
        corpus.trials.append(
            trial._replace(target=is_owner and phrase_of(test, corpus) == phrase_of(enrolment, corpus))
        )
    if not impostors:
        raise TdsvError(
            "too few speakers: no two of the evaluated have the same gender and phrase, so none is an impostor"
        )
