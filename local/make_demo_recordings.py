"""Remake the synthetic recordings of `tdsv demo`: python local/make_demo_recordings.py tdsv/demo_recordings"""

import argparse
from pathlib import Path

import numpy as np
import soundfile

from tdsv.corpus.api import RATE, Spoken

PHRASE, OTHER_WORDS = "operator wildfire voyager", "please open the garden gate"
# Speed, pitch and intonation differ from take to take, as a person's do, so that none is a replay of another.
RECORDINGS = {
    "enrol-1": Spoken(PHRASE, "m3", words_a_minute=130, pitch=47, intonation=50, scale=0.9),
    "enrol-2": Spoken(PHRASE, "m3", words_a_minute=152, pitch=53, intonation=40, scale=0.9),
    "enrol-3": Spoken(PHRASE, "m3", words_a_minute=174, pitch=50, intonation=60, scale=0.9),
    "owner": Spoken(PHRASE, "m3", words_a_minute=163, pitch=44, intonation=70, scale=0.9),
    "owner-again": Spoken(PHRASE, "m3", words_a_minute=141, pitch=56, intonation=30, scale=0.9),
    "impostor": Spoken(PHRASE, "m1", words_a_minute=155, pitch=50, intonation=50, scale=1.08),
    "wrong-words": Spoken(OTHER_WORDS, "m3", words_a_minute=150, pitch=50, intonation=50, scale=0.9),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path)
    directory = parser.parse_args().directory
    directory.mkdir(parents=True, exist_ok=True)
    for seed, (name, source) in enumerate(RECORDINGS.items()):
        speech = 0.4 * np.pad(source.load(), RATE // 4)
        line_noise = np.random.default_rng(seed).normal(0, 3e-4, len(speech))
        soundfile.write(directory / f"{name}.wav", speech + line_noise, RATE, "ULAW")


if __name__ == "__main__":
    main()
