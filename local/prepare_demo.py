"""espeak-ng voices over simulated phones: a corpus that needs no download, and says nothing about real speech."""

import random

from pydantic import Field

from tdsv.corpus.api import LINE, Corpus, Options, Request, Spoken, TdsvError, Utterance, in_noise, through

PHRASES = ("I pledge allegiance to the flag", "my voice is my password", "forty six seventy nine")
VOICES = {  # espeak-ng's variants
    "m": ("m1", "m3", "m2", "m4", "m5", "m6", "m7", "m8", "Andy", "david", "john", "max", "paul", "robert"),
    "f": ("f1", "f2", "f3", "f4", "f5", "Alicia", "Andrea", "Annie", "anika", "aunty", "belinda", "linda", "steph",
          "grandma"),
}  # fmt: skip
SNR_DB = 25.0


class DemoOptions(Options):
    train_speakers: int = Field(16, ge=0)
    speakers: int = Field(12, ge=3)
    phrases: int = Field(3, ge=1, le=len(PHRASES))
    train_takes: int = Field(5, ge=1, le=20)
    enroll_takes: int = Field(5, ge=1, le=20)
    test_calls: int = Field(10, ge=1, le=50)
    phones: list[str] = Field(["bright", "dull", "nasal", "hollow"], min_length=1)


def prepare(request: Request) -> Corpus:
    options = request.parse(DemoOptions)
    if request.corpus_dir:
        raise TdsvError("the demo is generated and reads no --corpus-dir; for your own data, add --corpus kaldi")
    voices = [(gender, VOICES[gender][index]) for index in range(len(VOICES["m"])) for gender in VOICES]
    if options.speakers + options.train_speakers > len(voices):
        raise TdsvError(f"the demo has {len(voices)} voices; lower `speakers` or `train_speakers`")
    phones = request.phones_named(options.phones) | {"line": LINE}
    corpus = Corpus(
        "Synthetic speech from espeak-ng",
        protocol="li",
        synthetic_speech=True,
        phones={name: in_noise(phone, ["pink"], SNR_DB, 0) for name, phone in phones.items()},
        notes=["The speech is synthetic and the phones are simulated: these error rates say nothing about people."],
    )
    for number, (gender, voice) in enumerate(voices[: options.speakers + options.train_speakers]):
        speaker = f"{gender}{number + 1:02}"
        corpus.genders[speaker] = gender
        turns = [options.phones[(number // 2 + call) % len(options.phones)] for call in range(options.test_calls + 1)]
        if number < options.speakers:
            calls = [(corpus.enroll, turns[0], options.enroll_takes), *((corpus.test, name, 1) for name in turns[1:])]
        else:
            calls = [(corpus.train, "line", 1)] * options.train_takes
        scale = 0.85 + 0.3 * (number // 2 * 0.382 % 1)  # espeak's voices alone share their formants too closely
        rng, said = random.Random(speaker), set[Spoken]()
        for index, (part, name, takes) in enumerate(calls):
            call, mood = f"{speaker}-call{index:02}", (rng.uniform(145, 185), rng.uniform(45, 55), rng.uniform(35, 65))
            for phrase, text in enumerate(PHRASES[: options.phrases], 1):
                for take in range(1, takes + 1):
                    while True:
                        rate, pitch, intonation = (round(value + rng.uniform(-4, 4)) for value in mood)
                        if (speech := Spoken(text, voice, rate, pitch, intonation, scale)) not in said:
                            break
                    said.add(speech)
                    utterance = Utterance(f"{call}-p{phrase}-t{take}", speaker, text, speech, call)
                    part.append(through(utterance, name, corpus.phones[name]))
    return corpus
