"""Corpora of YOHO's size and shape from DSPSpeech's words, each voice at several speeds: for timing, not accuracy."""

from functools import cache
from pathlib import Path

import numpy as np
import soundfile
import soxr

from tdsv.audio import RATE
from tdsv.corpus.sources import File, Trimmed
from tdsv.files import write_lines

WORDS = {"speech": 12, "speaker": 13, "signal": 14, "process": 15, "open": 17, "project": 19}


def build(
    source: Path, directory: Path, trained: int, evaluated: int, enrolments: int, tests: int, prompted: bool
) -> None:
    """Speakers, then utterances a speaker. Unless `prompted`, all say one phrase and three takes make a model."""
    rng, folders = np.random.default_rng(0), sorted((source / "speech_data").iterdir())
    rows: dict[str, list[tuple[str, str, str]]] = {"train": [], "enroll": [], "test": []}

    @cache
    def word(voice: int, name: str, take: int) -> np.ndarray:
        samples = Trimmed(File(next(folders[voice % 32].glob(f"*-{WORDS[name]}-{take:02}.*")))).load()
        return soxr.resample(samples, RATE * (0.9 + 0.05 * (voice // 32)), RATE)

    (directory / "wav").mkdir(parents=True)
    for voice in range(trained + evaluated):
        word.cache_clear()
        for number in range(enrolments + tests):
            part = "train" if voice < trained else "enroll" if number < enrolments else "test"
            name, said = (
                f"v{voice:03}-{number:03}",
                [*(rng.permutation(list(WORDS)) if prompted else WORDS)][: 5 if prompted else 3],
            )
            samples = np.concatenate(
                [
                    word(voice, each, rng.integers(1, 15) if number < enrolments else rng.integers(15, 21))
                    for each in said
                ]
            )
            soundfile.write(directory / "wav" / f"{name}.wav", 0.8 * samples + rng.normal(0, 1e-4, len(samples)), RATE)
            rows[part].append((name, name[:4], " ".join(said)))
    for part, own in rows.items():
        write_lines(directory / part / "wav.scp", (f"{name} {directory}/wav/{name}.wav" for name, _, _ in own))
        write_lines(directory / part / "utt2spk", (f"{name} {speaker}" for name, speaker, _ in own))
        write_lines(directory / part / "text", (f"{name} {text}" for name, _, text in own))
    size = enrolments if prompted else 3
    models = [rows["enroll"][first : first + size] for first in range(0, len(rows["enroll"]), size)]
    write_lines(directory / "enroll/model2utt", (f"m{takes[0][0]} {' '.join(t[0] for t in takes)}" for takes in models))
    trials = (
        f"m{takes[0][0]} {name} {'non' * (speaker != takes[0][1])}target"
        for takes in models
        for name, speaker, _ in rows["test"]
    )
    write_lines(directory / "test/trials", trials)
