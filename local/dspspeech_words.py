"""The six English words of DSPSpeech-20, which each speaker recorded 20 times on their own device."""

import hashlib
import random
import re
from collections import Counter

from pydantic import Field, NonNegativeFloat, NonNegativeInt

from tdsv.corpus.api import File, Handset, Repository, Request, Trimmed, WordTakes, corpus_root

CREDIT = "DSPSpeech-20, Zhongyu Chen and 34 students, MIT licence"
WORDS = {"12": "speech", "13": "speaker", "14": "signal", "15": "process", "17": "open", "19": "project"}
TAKES = range(1, 21)
NOTES = [
    "Real speakers saying single words, trimmed and joined into phrases.",
    "The calls are simulated: each speaker recorded on one device of their own, which makes speakers easier to "
    "tell apart than over real calls.",
    "Genders are unknown, so impostors are of either.",
]

Spoken = tuple[WordTakes, list[str], list[str]]  # the takes, the training speakers and the evaluated ones


class DspOptions(Repository):
    url: str = "https://github.com/zhongyuchen/DSPSpeech-20"
    commit: str = "8165959c"
    train_speakers: NonNegativeInt = 12
    phones: list[str] = Field(["bright", "dull", "nasal", "hollow"], min_length=2)
    margin_seconds: float = Field(0.08, ge=0, le=1)
    phone_scale: NonNegativeFloat = 1.0
    snr_db: float | None = None
    noises: list[str] = Field(["pink"], min_length=1)
    line_snr_db: float | None = None
    level_spread_db: float = Field(0.0, ge=0, le=20)


def read_words(request: Request, options: DspOptions) -> Spoken:
    """A speaker with a duplicated file is left out."""
    paths = {}
    for path in sorted((corpus_root(request, options, "speech_data") / "speech_data").glob("*/[!.]*")):
        found = re.search(r"[-_](\d\d)[-_](\d\d)\.(wav|flac)$", path.name, re.IGNORECASE)
        if found and found[1] in WORDS:
            paths[path.parent.name, WORDS[found[1]], int(found[2])] = path
    digests = {key: hashlib.sha256(path.read_bytes()).digest() for key, path in paths.items()}
    copies = Counter(digests.values())
    copiers = {speaker for (speaker, _, _), digest in digests.items() if copies[digest] > 1}
    kept = {key: path for key, path in paths.items() if key[0] not in copiers}
    takes = WordTakes(list(WORDS.values()), {key: Trimmed(File(kept[key]), options.margin_seconds) for key in kept})
    return takes, *takes.split(options.train_speakers, TAKES)


def scaled_phones(request: Request, options: DspOptions) -> dict[str, Handset]:
    return {name: phone.scaled(options.phone_scale) for name, phone in request.phones_named(options.phones).items()}


def on_line(phone: Handset, options: DspOptions, call: str) -> Handset:
    """`phone` over the line of one call, which has a level of its own and may hiss."""
    level_db = options.level_spread_db * (2 * random.Random(f"level {call}").random() - 1)
    line: dict[str, object] = {"level_db": phone.level_db + level_db}
    if options.line_snr_db is not None:
        line |= {"line_noise": "white", "line_snr_db": options.line_snr_db}
    return phone.model_copy(update=line)


def condition_notes(options: DspOptions) -> list[str]:
    notes = []
    if options.phone_scale != 1:
        notes.append(f"The phones' responses have {options.phone_scale:g} times their usual decibels.")
    if options.snr_db is not None:
        noises = ", ".join(noise.rpartition("/")[2] for noise in options.noises)
        notes.append(f"The tests have added noise ({noises}) at {options.snr_db:g} dB SNR.")
    if options.line_snr_db is not None:
        notes.append(f"White noise joins every call after its phone, {options.line_snr_db:g} dB under usual speech.")
    if options.level_spread_db:
        notes.append(f"Each call's level is up to {options.level_spread_db:g} dB from the usual one.")
    return notes
