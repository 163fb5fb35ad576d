"""Where an utterance's audio comes from. Sources nest: a simulated call of joined, trimmed files."""

import re
import shlex
import zlib
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from tdsv.audio import RATE
from tdsv.audio.decode import decode_audio, read_audio, to_telephone_rate
from tdsv.audio.espeak import speak
from tdsv.corpus.pipes import run_pipe
from tdsv.errors import InputError, TdsvError

if TYPE_CHECKING:
    from tdsv.audio.telephone import Handset


class Source(ABC):
    @abstractmethod
    def load(self) -> np.ndarray:
        """Mono float32 at 8 kHz, or a TdsvError."""

    def takes(self) -> Iterator["Source"]:
        """The pieces of original speech in it. No trial may have one on both sides."""
        yield self

    def files(self) -> Iterator[Path]:
        """The files that it reads."""
        yield from ()

    def recording(self) -> str:
        """A name shared by all the segments of one recording."""
        return str(next(self.files(), self))


@dataclass(frozen=True)
class File(Source):
    """An audio file, or its part from `start` to `end` seconds."""

    path: Path
    start: float = 0.0
    end: float | None = None
    channel: int | None = None

    def load(self) -> np.ndarray:
        return read_audio(self.path, start=self.start, end=self.end, channel=self.channel)

    def files(self) -> Iterator[Path]:
        yield self.path


@dataclass(frozen=True)
class Archived(Source):
    """An audio file at `offset` in an archive, as Kaldi's wav-copy or ESPnet writes them, or a part of that file."""

    path: Path
    offset: int
    start: float = 0.0
    end: float | None = None
    channel: int | None = None

    def load(self) -> np.ndarray:
        try:
            return decode_audio(self._contents(), start=self.start, end=self.end, channel=self.channel)
        except TdsvError as error:
            raise InputError(self.recording(), str(error)) from None
        except OSError as error:
            raise InputError(self.path, f"cannot be read ({error.strerror})") from None

    def files(self) -> Iterator[Path]:
        yield self.path

    def recording(self) -> str:
        return f"{self.path}:{self.offset}"

    def _contents(self) -> bytes:
        size = self.path.stat().st_size
        with self.path.open("rb") as stream:
            stream.seek(min(self.offset, size))
            head = stream.read(16)
            if head.startswith(b"RIFF"):
                skipped, length = 0, 8 + int.from_bytes(head[4:8], "little")
            elif head.startswith(b"AUDIO") and len(head) > 5:  # then the width of the length, and the length
                skipped = 6 + head[5]
                length = int.from_bytes(head[6:skipped], "little")
            else:
                raise TdsvError("is not the start of an audio file (pickles are never loaded)")
            stream.seek(self.offset + skipped)
            return stream.read(min(length, size))


@dataclass(frozen=True)
class RawPcm(Source):
    """A headerless file of little-endian 16-bit samples."""

    path: Path
    rate: int

    def load(self) -> np.ndarray:
        try:
            return to_telephone_rate(np.fromfile(self.path, "<i2"), self.rate)
        except (TdsvError, OSError) as error:
            raise InputError(self.path, getattr(error, "strerror", None) or str(error)) from None

    def files(self) -> Iterator[Path]:
        yield self.path


@dataclass(frozen=True)
class Pipe(Source):
    """A shell command that prints an audio file, as named on a `line` of `listing`."""

    command: str
    listing: Path = field(compare=False)
    line: int = field(compare=False)
    bases: tuple[Path, ...] = field(compare=False)  # where its relative paths may start
    start: float = 0.0
    end: float | None = None
    channel: int | None = None

    def load(self) -> np.ndarray:
        run = _run_once if self.start or self.end is not None else run_pipe
        try:
            printed = run(self.command, self._directory())
        except TdsvError as error:
            raise InputError(self.listing, str(error), self.line) from None
        try:
            return decode_audio(printed, start=self.start, end=self.end, channel=self.channel)
        except TdsvError as error:
            raise InputError(self.listing, f"the command's output {error}", self.line) from None

    def files(self) -> Iterator[Path]:
        directory = self._directory()
        return (directory / word for word in self._words() if _is_file(directory / word))

    def recording(self) -> str:
        return self.command

    def from_anywhere(self) -> str:
        """The command, made to find its files from any directory."""
        directory = self._directory()
        if any(_is_file(directory / word) for word in self._words() if not word.startswith("/")):
            return f"cd {shlex.quote(str(directory))} && {self.command}"
        return self.command

    def _words(self) -> list[str]:
        return ["".join(groups) for groups in re.findall(r"""'([^']+)'|"([^"]+)"|([^\s'"|<>;]+)""", self.command)]

    def _directory(self) -> Path:
        relative = [word for word in self._words() if not word.startswith("/")]
        return max(reversed(self.bases), key=lambda base: sum(_is_file(base / word) for word in relative))


def _is_file(path: Path) -> bool:
    return len(path.name) < 256 and path.is_file()  # a command's argument may be longer than any file name


_run_once = lru_cache(maxsize=2)(run_pipe)  # the segments of a call's two sides share two runs


@dataclass(frozen=True)
class Spoken(Source):
    """Synthetic speech; all fields but the last are those of `speak`."""

    text: str
    voice: str
    words_a_minute: int
    pitch: int
    intonation: int
    scale: float  # of all its frequencies, as a shorter or longer vocal tract would

    def load(self) -> np.ndarray:
        samples = speak(self.text, self.voice, self.words_a_minute, self.pitch, self.intonation)
        return to_telephone_rate(samples, round(RATE * self.scale))


@dataclass(frozen=True)
class Joined(Source):
    """Several sources, one after another."""

    parts: tuple[Source, ...]

    def load(self) -> np.ndarray:
        return np.concatenate([part.load() for part in self.parts])

    def takes(self) -> Iterator[Source]:
        return (take for part in self.parts for take in part.takes())

    def files(self) -> Iterator[Path]:
        return (path for part in self.parts for path in part.files())


@dataclass(frozen=True)
class _Processed(Source):
    original: Source

    def takes(self) -> Iterator[Source]:
        return self.original.takes()

    def files(self) -> Iterator[Path]:
        return self.original.files()

    def recording(self) -> str:
        return self.original.recording()


@dataclass(frozen=True)
class Trimmed(_Processed):
    """The one word in a recording that is mostly silence, with `margin` seconds on each side."""

    margin: float = 0.08

    def load(self) -> np.ndarray:
        samples, block = self.original.load(), RATE // 100
        samples -= samples.mean()
        power = np.square(np.pad(samples, (0, -len(samples) % block))).reshape(-1, block).mean(axis=1)
        sustained = np.convolve(power, np.full(10, 0.1))[4 : 4 + len(power)]  # so that a click is not the peak
        peak = sustained.max()
        threshold = min(max(peak * 10**-3.5, np.percentile(power, 25) * 8), peak / 30)
        loud = np.flatnonzero(power >= threshold)
        # A stop's closure is shorter than 150 ms; a sound further off is a breath or a key.
        word = max(np.split(loud, np.flatnonzero(np.diff(loud) > 15) + 1), key=lambda run: power[run].sum())
        margin = round(self.margin * RATE)
        return samples[max(0, word[0] * block - margin) : (word[-1] + 1) * block + margin]


@dataclass(frozen=True)
class Simulated(_Processed):
    """A source as heard through a simulated phone. `seed` picks the stretch of noise."""

    phone: "Handset"
    seed: str

    def load(self) -> np.ndarray:
        from tdsv.audio.telephone import transmit

        return transmit(self.original.load(), self.phone, np.random.default_rng(zlib.crc32(self.seed.encode())))

    def files(self) -> Iterator[Path]:
        from tdsv.audio.telephone import GENERATED_NOISES

        yield from self.original.files()
        if self.phone.impulse_response:
            yield self.phone.impulse_response
        for noise in (self.phone.noise, self.phone.line_noise):
            if noise and noise not in GENERATED_NOISES:
                yield Path(noise)
