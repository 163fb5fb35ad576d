"""Stage 1: copies of training utterances at other speeds and through random simulated handsets and lines."""

import io
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, zip_longest
from pathlib import Path
from typing import Any

import numpy as np
import soundfile
import soxr

from tdsv.audio import RATE
from tdsv.audio.lines import Line
from tdsv.audio.telephone import random_handset, transmit
from tdsv.corpus.datadir import Utterance
from tdsv.files import atomic, write_lines
from tdsv.grouping import grouped, subsample
from tdsv.recipe.arks import ExperimentOutput
from tdsv.recipe.experiment import SIMULATED, TRAIN, Experiment
from tdsv.recipe.fingerprints import digest
from tdsv.recipe.outputs import Job, shards

_SEPARATOR = "-sim"


@dataclass(frozen=True, eq=False)
class SimulatedCopies(ExperimentOutput):
    """A Kaldi data directory. Copy k of a speaker's takes of one text is one simulated call, on one phone."""

    stage = 1

    @property
    def directory(self) -> Path:
        return self.experiment.set_directory(SIMULATED)

    def inputs(self) -> Any:
        experiment = self.experiment
        return [
            experiment.config.training.model_dump(),
            experiment.audio_digest(TRAIN),
            experiment.labels_digest(TRAIN),
        ]

    def make(self) -> Iterator[Sequence[Job]]:
        originals = self._originals()
        yield [self.job(str(number), self.render, piece) for number, piece in enumerate(shards(originals, 100), 1)]
        copies = range(self.experiment.config.training.copies)
        rows = sorted((_copy_id(u, copy), self._path(u, copy), u.text, u.speaker) for u in originals for copy in copies)
        for column, name in enumerate(("wav.scp", "text", "utt2spk"), 1):
            write_lines(self.directory / name, (f"{row[0]} {row[column]}" for row in rows))

    def _path(self, original: Utterance, copy: int) -> Path:
        return self.directory / "wav" / f"{digest(original.id)}-{copy}.wav"  # an id need not be a file name

    def _originals(self) -> list[Utterance]:
        """Speakers take turns, each giving two takes of a text where there are two: repeats show how a voice varies."""
        utterances = self.experiment.utterances(TRAIN)
        usable = [utterances[name] for name, _ in self.experiment.claims(TRAIN)]
        most = self.experiment.config.training.recordings
        turns = []
        for own in subsample(list(grouped(usable, lambda u: u.speaker).values()), max(most // 6, 1)):
            texts = grouped(own, lambda u: u.text).values()
            pairs = [
                (len(takes[i : i + 2]) < 2, i, takes[i : i + 2]) for takes in texts for i in range(0, len(takes), 2)
            ]
            turns.append([pair for *_, pair in sorted(pairs, key=lambda entry: entry[:2])])
        return [utterance for pair in chain(*zip_longest(*turns, fillvalue=[])) for utterance in pair][:most]

    def render(self, originals: Sequence[Utterance]) -> None:
        training = self.experiment.config.training
        for utterance in originals:
            samples = utterance.load()
            played = {speed: soxr.resample(samples, RATE * speed, RATE) for speed in set(training.speeds)}
            for copy in range(training.copies):
                call = np.random.default_rng([zlib.crc32(f"{utterance.speaker} {utterance.text}".encode()), copy])
                rng = np.random.default_rng([zlib.crc32(utterance.id.encode()), copy])
                speech = played[training.speeds[copy % len(training.speeds)]]
                if copy % 2:
                    received = Line.random(call).transmit(speech, rng)
                else:
                    received = transmit(speech, random_handset(call), rng)
                wav = io.BytesIO()  # libsndfile would not say why a write failed
                soundfile.write(wav, received, RATE, "PCM_16", format="WAV")
                with atomic(self._path(utterance, copy)) as scratch:
                    scratch.write_bytes(wav.getvalue())


def _copy_id(original: Utterance, copy: int) -> str:
    return f"{original.id}{_SEPARATOR}{copy}"


def origin(experiment: Experiment, copy_id: str) -> tuple[str, int, float]:
    """The utterance that a copy was made from, the copy's number and its speed."""
    original, _, copy = copy_id.rpartition(_SEPARATOR)
    speeds = experiment.config.training.speeds
    return original, int(copy), speeds[int(copy) % len(speeds)]
