"""The six English words of DSPSpeech-20, which each speaker recorded 20 times on their own device."""

import hashlib
import re
from collections import Counter

from pydantic import Field, NonNegativeInt

from tdsv.corpus.api import File, Repository, Request, Trimmed, WordTakes, corpus_root

CREDIT = "DSPSpeech-20, Zhongyu Chen and 34 students, MIT licence"
WORDS = {"12": "speech", "13": "speaker", "14": "signal", "15": "process", "17": "open", "19": "project"}
TAKES = range(1, 21)
NOTES = [
    "Real speakers saying single words, trimmed and joined into phrases.",
    "The calls are simulated: each speaker recorded on one device of their own, which makes speakers easier to "
    "tell apart than over real calls.",
    "Genders are unknown, so impostors are of either.",
]


class DspOptions(Repository):
    url: str = "https://github.com/zhongyuchen/DSPSpeech-20"
    commit: str = "8165959c"
    train_speakers: NonNegativeInt = 12
    phones: list[str] = Field(["bright", "dull", "nasal", "hollow"], min_length=2)
    snr_db: float | None = None
    noises: list[str] = Field(["pink"], min_length=1)


def read_words(request: Request, options: DspOptions) -> tuple[WordTakes, list[str], list[str]]:
    """The takes, and the training and the evaluated speakers. A speaker with a duplicated file is left out."""
    paths = {}
    for path in sorted((corpus_root(request, options, "speech_data") / "speech_data").glob("*/[!.]*")):
        found = re.search(r"[-_](\d\d)[-_](\d\d)\.(wav|flac)$", path.name, re.IGNORECASE)
        if found and found[1] in WORDS:
            paths[path.parent.name, WORDS[found[1]], int(found[2])] = path
    digests = {key: hashlib.sha256(path.read_bytes()).digest() for key, path in paths.items()}
    copies = Counter(digests.values())
    copiers = {speaker for (speaker, _, _), digest in digests.items() if copies[digest] > 1}
    takes = WordTakes(
        list(WORDS.values()), {key: Trimmed(File(path)) for key, path in paths.items() if key[0] not in copiers}
    )
    return takes, *takes.split(options.train_speakers, TAKES)


def noise_notes(options: DspOptions) -> list[str]:
    noises = ", ".join(noise.rpartition("/")[2] for noise in options.noises)
    return [] if options.snr_db is None else [f"The tests have added noise ({noises}) at {options.snr_db:g} dB SNR."]
