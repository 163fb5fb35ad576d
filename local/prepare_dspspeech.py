"""Li's protocol on DSPSpeech: two pass-phrases, five takes to enrol through one phone, 15 to test through others."""

from typing import Literal

from dspspeech_words import (
    CREDIT,
    NOTES,
    TAKES,
    DspOptions,
    Spoken,
    condition_notes,
    on_line,
    read_words,
    scaled_phones,
)
from pydantic import Field

from tdsv.corpus.api import LINE, Corpus, Handset, Request, in_noise, through

ENROLMENT_TAKES = 5
NO_PHONE = Handset(band=None, carbon=0.0, codec="none")


class LiOptions(DspOptions):
    words: int = Field(3, ge=2, le=6)
    test_phones: Literal["different", "same", "none"] = "different"


def prepare(request: Request, kind: type[LiOptions] = LiOptions) -> Corpus:
    options = request.parse(kind)
    return li_corpus(request, options, read_words(request, options))


def li_corpus(request: Request, options: LiOptions, spoken: Spoken) -> Corpus:
    takes, training, evaluated = spoken
    phrases = [tuple(takes.vocabulary[(first + step) % 6] for step in range(options.words)) for first in (0, 3)]
    simulated = options.test_phones != "none"
    phones = scaled_phones(request, options) | {"line": LINE} if simulated else {}
    test_phones = options.phones[1:] if options.test_phones == "different" else options.phones[:1]
    corpus = Corpus(CREDIT, protocol="li", phones=phones, notes=NOTES + condition_notes(options))
    for turn, speaker in enumerate(training + evaluated):
        for take in TAKES:
            if speaker in training:
                part, call, name = corpus.train, "train", "line"
            elif take <= ENROLMENT_TAKES:
                part, call, name = corpus.enroll, "enroll", options.phones[0]
            else:
                part, call, name = corpus.test, f"call{take:02}", test_phones[take % len(test_phones)]
            snr_db = options.snr_db if part is corpus.test else None
            phone = in_noise(phones.get(name, NO_PHONE), options.noises, snr_db, turn + take)
            phone = on_line(phone, options, f"{speaker} {call}")
            for number, phrase in enumerate(phrases, 1):
                said = takes.phrase(speaker, take, phrase, f"p{number}-t{take:02}", call)
                part.append(said if phone == NO_PHONE else through(said, name if simulated else None, phone))
    return corpus
