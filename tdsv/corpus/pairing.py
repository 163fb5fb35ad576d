"""Making models and trials for corpora that do not list their own."""

import random
from functools import cache

from tdsv.corpus.datadir import Utterance
from tdsv.corpus.description import Corpus, Pairing
from tdsv.errors import TdsvError
from tdsv.grouping import grouped


def default_models(corpus: Corpus) -> dict[str, list[str]]:
    """One model a speaker, or one for each of their pass-phrases, named `speaker-its_words`."""
    models = {}
    for speaker, utterances in grouped(corpus.enroll, lambda each: each.speaker).items():
        phrases = grouped(utterances, lambda each: phrase_of(each, corpus))
        for text, takes in phrases.items():
            name = speaker if len(phrases) == 1 else f"{speaker}-{text.replace(' ', '_')}"
            models[name] = [take.id for take in takes]
    return models


def calls_of_several(tests: list[Utterance]) -> dict[str, list[str]]:
    """Each call that has several phrases, as one more test. Call names must differ between speakers."""
    calls = grouped(tests, lambda each: each.call)
    return {call: [each.id for each in phrases] for call, phrases in calls.items() if call and len(phrases) > 1}


def occasions(utterances: list[Utterance]) -> set[tuple[str, str]]:
    """The calls and the recordings that the utterances come from."""
    found = set()
    for utterance in utterances:
        if utterance.call:
            found.add(("call", utterance.call))
        if utterance.source:
            found.update(("recording", take.recording()) for take in utterance.source.takes())
        else:
            found.add(("recording", utterance.id))
    return found


def phrase_of(utterance: Utterance, corpus: Corpus) -> str:
    """What an impostor must also say. With prompts, any text will do."""
    return "" if corpus.prompted else utterance.text


def default_trials(corpus: Corpus, impostors: int | None = None) -> list[Pairing]:
    """Each model against its speaker's tests from other calls and recordings, and against impostors.

    Impostors say the model's phrase (or any prompt) and are not of the other gender. `impostors` limits how many
    of their tests a model meets.
    """
    tests = corpus.tests()
    speaker_of = {test: phrases[0].speaker for test, phrases in tests.items()}
    by_speaker = grouped(tests, lambda test: speaker_of[test])
    by_phrase = grouped(sorted(tests), lambda test: phrase_of(tests[test][0], corpus))

    @cache
    def candidates(phrase: str, gender: str | None) -> list[str]:
        same_phrase = by_phrase.get(phrase, [])
        if gender is None:
            return same_phrase
        return [test for test in same_phrase if corpus.genders.get(speaker_of[test], gender) == gender]

    trials = []
    for model, enrolment in corpus.enrolments().items():
        speaker, enrolled_on = enrolment[0].speaker, occasions(enrolment)
        own = by_speaker.get(speaker, [])
        trials += [Pairing(model, test) for test in own if enrolled_on.isdisjoint(occasions(tests[test]))]

        pool = candidates(phrase_of(enrolment[0], corpus), corpus.genders.get(speaker))
        if impostors is not None and len(pool) > impostors:
            # The pool holds the speaker's own tests too, so draw enough to spare them.
            pool = random.Random(model).sample(pool, min(len(pool), impostors + len(own)))
        others = [test for test in pool if speaker_of[test] != speaker]
        trials += [Pairing(model, test) for test in others[:impostors]]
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
