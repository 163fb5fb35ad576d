"""Making models and trials for corpora that do not list their own."""

import random

from tdsv.corpus.datadir import Utterance
from tdsv.corpus.description import Corpus, Pairing
from tdsv.errors import TdsvError
from tdsv.grouping import grouped


def default_models(corpus: Corpus) -> dict[str, list[str]]:
    """One model a speaker, or one for each of their pass-phrases, named `speaker-its_words`."""
    models = {}
    for speaker, utterances in grouped(corpus.enroll, lambda each: each.speaker).items():
        phrases = grouped(utterances, lambda each: "" if corpus.prompted else each.text)
        for text, takes in phrases.items():
            name = speaker if len(phrases) == 1 else f"{speaker}-{text.replace(' ', '_')}"
            models[name] = [take.id for take in takes]
    return models


def calls_of_several(tests: list[Utterance]) -> dict[str, list[str]]:
    """Each call that has several phrases, as one more test. Call names must differ between speakers."""
    calls = grouped(tests, lambda each: each.call)
    return {call: [each.id for each in phrases] for call, phrases in calls.items() if call and len(phrases) > 1}


def _occasions(utterances: list[Utterance]) -> set[tuple[str, str]]:
    calls = {("call", each.call) for each in utterances if each.call}
    return calls | {("recording", take.recording()) for u in utterances if u.source for take in u.source.takes()}


def default_trials(corpus: Corpus, impostors: int | None = None) -> list[Pairing]:
    """Each model against its speaker's tests from other calls and recordings, and against impostors.

    Impostors say the model's phrase (or any prompt) and are not of the other gender. `impostors` limits how many
    of their tests a model meets.
    """
    tests = corpus.tests()
    by_speaker = grouped(tests, lambda test: tests[test][0].speaker)
    by_phrase = grouped(sorted(tests), lambda test: "" if corpus.prompted else tests[test][0].text)
    pools: dict[tuple[str, str | None], list[str]] = {}
    trials = []
    for model, enrolment in corpus.enrolments().items():
        speaker, used = enrolment[0].speaker, _occasions(enrolment)
        own = by_speaker.get(speaker, [])
        trials += [Pairing(model, test) for test in own if used.isdisjoint(_occasions(tests[test]))]
        phrase, gender = "" if corpus.prompted else enrolment[0].text, corpus.genders.get(speaker)
        if (phrase, gender) not in pools:
            pools[phrase, gender] = [
                test
                for test in by_phrase.get(phrase, [])
                if gender is None or corpus.genders.get(tests[test][0].speaker, gender) == gender
            ]
        pool = pools[phrase, gender]
        if impostors is not None and len(pool) > impostors:
            pool = random.Random(model).sample(pool, min(len(pool), impostors + len(own)))
        trials += [Pairing(model, test) for test in pool if tests[test][0].speaker != speaker][:impostors]
    return trials


def cnorm_protocol(corpus: Corpus) -> None:
    """Set Huang and Rao's models and trials.

    A test from phone X meets its speaker's model without their phone-X enrolments, and everyone else's with theirs.
    """
    enrolled = grouped(corpus.enroll, lambda each: each.speaker)
    corpus.models = {speaker: [each.id for each in utterances] for speaker, utterances in enrolled.items()}
    corpus.trials = []
    for test, (first, *_) in corpus.tests().items():
        corpus.trials += [Pairing(speaker, test) for speaker in enrolled if speaker != first.speaker]
        if first.speaker in enrolled:
            model = f"{first.speaker}-without-{first.channel}"
            corpus.models[model] = [each.id for each in enrolled[first.speaker] if each.channel != first.channel]
            if not corpus.models[model]:
                raise TdsvError(
                    f"speaker {first.speaker} is enrolled only from phone {first.channel}, which test {test} also "
                    "uses; the CNORM protocol needs enrolments from another phone (or set `protocol: demo-rv1`)"
                )
            corpus.trials.append(Pairing(model, test))
