"""DSPSpeech's words as the calls of Huang and Rao: prompts of three words, four or more to a call."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from dspspeech_words import CREDIT, NOTES, TAKES, DspOptions, Spoken, condition_notes, on_line, scaled_phones

from tdsv.corpus.api import (
    LINE,
    Corpus,
    Handset,
    Request,
    Utterance,
    WordTakes,
    calls_of_several,
    cnorm_protocol,
    default_models,
    default_trials,
    in_noise,
    through,
)

FIRST_TAKES, TEST_TAKES = TAKES[:12], TAKES[12:]


@dataclass
class Calls:
    takes: WordTakes
    options: DspOptions

    def call(self, speaker: str, call: str, numbers: Sequence[int], name: str, phone: Handset) -> list[Utterance]:
        """Each take of the six words makes two prompts, in an order of its own."""
        phone, said = on_line(phone, self.options, f"{speaker} {call}"), []
        for take in numbers:
            prompts = self.takes.prompts(f"{speaker} {call} {take}")
            said += self.takes.prompted(speaker, take, prompts, f"{call}-t{take:02}", call)
        return [through(each, name, phone) for each in said]


def cnorm_corpus(request: Request, options: DspOptions, spoken: Spoken) -> Corpus:
    enrolment = [(name, FIRST_TAKES[turn :: len(options.phones)]) for turn, name in enumerate(options.phones)]
    corpus = _calls_corpus(request, options, spoken, "cnorm", enrolment)
    cnorm_protocol(corpus)
    return corpus


def demo_rv1_corpus(request: Request, options: DspOptions, spoken: Spoken) -> Corpus:
    enrolment = [(options.phones[0], takes) for takes in (FIRST_TAKES[-4:-2], FIRST_TAKES[-2:])]
    corpus = _calls_corpus(request, options, spoken, "demo-rv1", enrolment)
    corpus.models = default_models(corpus)
    corpus.trials = default_trials(corpus)
    return corpus


def _calls_corpus(
    request: Request,
    options: DspOptions,
    spoken: Spoken,
    protocol: Literal["cnorm", "demo-rv1"],
    enrolment: Sequence[tuple[str, Sequence[int]]],
) -> Corpus:
    """`enrolment` has the phone and the takes of each call. Each pair of test takes calls through every phone."""
    takes, training, evaluated = spoken
    calls, phones = Calls(takes, options), scaled_phones(request, options)
    notes = [*NOTES, "Each test take is heard through every phone."]
    notes += condition_notes(options)
    corpus = Corpus(CREDIT, protocol=protocol, prompted=True, phones=phones | {"line": LINE}, notes=notes)
    for speaker in training:
        for first in TAKES[::2]:
            corpus.train += calls.call(speaker, f"train{first:02}", (first, first + 1), "line", LINE)
    for turn, speaker in enumerate(evaluated):
        for number, (name, numbers) in enumerate(enrolment, 1):
            corpus.enroll += calls.call(speaker, f"enroll{number}", numbers, name, phones[name])
        tests = [(first, name) for first in TEST_TAKES[::2] for name in phones]
        for number, (first, name) in enumerate(tests, 1):
            phone = in_noise(phones[name], options.noises, options.snr_db, turn + number)
            corpus.test += calls.call(speaker, f"call{number:02}", (first, first + 1), name, phone)
    corpus.test_calls = calls_of_several(corpus.test)
    return corpus


def decided_by_call(corpus: Corpus) -> Corpus:
    corpus.trials = [trial for trial in corpus.trials or () if trial.test in corpus.test_calls]
    corpus.notes.append("A decision covers the four prompts of a call.")
    return corpus


def decided_by_phrase(corpus: Corpus) -> Corpus:
    corpus.trials = [trial for trial in corpus.trials or () if trial.test not in corpus.test_calls]
    corpus.test_calls = {}
    return corpus
