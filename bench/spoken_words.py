"""Corpora of single words, arranged as calls from which any phrase can be joined."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import dspspeech_words
import numpy as np
import wuw_calls
from timing import ROOT

from tdsv.corpus.api import DIGITS, File, Request, Trimmed, grouped
from tdsv.corpus.sources import Source

Phrase = tuple[str, ...]
Take = dict[str, Source]  # by word
Call = list[Take]  # all its takes enrol; the first alone is a test

_TAKES_A_CALL = 3
_MANDARIN = {"数字": "00", "识别": "03", "中国": "04", "北京": "06", "上海": "08", "背景": "07"}


@dataclass(frozen=True)
class SpokenWords:
    vocabulary: Sequence[str]
    phrase_length: int
    turns: int  # so many of each speaker's calls enrol, in turn
    calls: dict[str, list[Call]]  # by speaker
    genders: dict[str, str]  # empty if they are unknown or all alike

    def phrases(self, length: int | None = None) -> list[Phrase]:
        """One that starts at each word of the vocabulary."""
        twice = tuple(self.vocabulary) * 2
        return [twice[first : first + (length or self.phrase_length)] for first in range(len(self.vocabulary))]

    def can_enrol(self, speaker: str, turn: int, phrase: Phrase) -> bool:
        calls = self.calls[speaker]
        return len(calls) > 1 and all(word in take for take in calls[turn] for word in phrase)

    def true_tests(self, speaker: str, turn: int) -> list[Take]:
        return [call[0] for number, call in enumerate(self.calls[speaker]) if number != turn]

    def impostor_tests(self, speaker: str, impostors: Sequence[str]) -> Iterator[tuple[str, Take]]:
        """From those who share the speaker's gender."""
        for impostor in impostors:
            if impostor != speaker and self.genders.get(impostor) == self.genders.get(speaker):
                yield from ((impostor, call[0]) for call in self.calls[impostor])


def said(take: Take, phrase: Phrase) -> np.ndarray:
    return np.concatenate([_samples(take[word]) for word in phrase])


@cache
def _samples(source: Source) -> np.ndarray:
    return source.load()


def request(directory: Path) -> Request:
    """For a script in local/, which reads `directory` and writes nothing."""
    return Request(directory, ROOT / "data", ROOT / "data", phones={}, options={}, nj=1)


def wuw(corpora: Path) -> SpokenWords:
    """The dev callers. A call has two takes: the keywords said alone, and cut from sentences."""

    def take(call: wuw_calls.Call, kind: str) -> Take:
        return {word: found for word in wuw_calls.KEYWORDS if (found := call.keyword(word, kind))}

    corpus, calls = wuw_calls.read_calls(request(corpora / "wuw"))
    by_speaker = {
        speaker: [[take(call, kind) for kind in wuw_calls.TAKES] for call in own]
        for speaker, own in grouped(calls, lambda call: call.speaker).items()
    }
    return SpokenWords(wuw_calls.KEYWORDS, 3, 2, by_speaker, corpus.genders)


def dspspeech(corpora: Path, everyone: bool = False) -> SpokenWords:
    """Unless `everyone`, those outside the bundled model's calibration. Three takes in a row stand for a call."""
    reading = request(corpora / "dspspeech")
    takes, first, others = dspspeech_words.read_words(reading, reading.parse(dspspeech_words.DspOptions))
    speakers = first + others if everyone else others

    def take(speaker: str, number: int) -> Take:
        return {word: takes.sources[speaker, word, number] for word in takes.vocabulary}

    calls = {speaker: [[take(speaker, n) for n in call] for call in _runs(range(1, 20, 5))] for speaker in speakers}
    return SpokenWords(takes.vocabulary, 3, 1, calls, {})


def mandarin(corpora: Path, speakers: slice) -> SpokenWords:
    """DSPSpeech's Mandarin words. 背景 sounds like 北京, so it is recorded and is in no phrase."""

    def take(folder: Path, number: int) -> Take:
        return {word: Trimmed(File(next(folder.glob(f"*-{code}-{number:02}.*")))) for word, code in _MANDARIN.items()}

    folders = sorted((corpora / "dspspeech/speech_data").iterdir())[speakers]
    calls = {each.name: [[take(each, n) for n in call] for call in ((1, 2, 3), (5,), (7,), (9,))] for each in folders}
    return SpokenWords(list(_MANDARIN)[:-1], 3, 1, calls, {})


def fsdd(corpora: Path) -> SpokenWords:
    """All six speakers, who are men. Three takes in a row stand for a call."""
    recordings = request(corpora / "fsdd/recordings").root("FSDD's recordings")
    speakers = sorted({path.stem.split("_")[1] for path in recordings.glob("*.wav")})

    def take(speaker: str, number: int) -> Take:
        return {word: File(recordings / f"{digit}_{speaker}_{number}.wav") for digit, word in enumerate(DIGITS)}

    calls = {speaker: [[take(speaker, n) for n in call] for call in _runs(range(0, 18, 3))] for speaker in speakers}
    return SpokenWords(DIGITS, 5, 1, calls, {})


def _runs(firsts: range) -> list[range]:
    return [range(first, first + _TAKES_A_CALL) for first in firsts]
