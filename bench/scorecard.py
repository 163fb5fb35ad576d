"""Measure false accepts and false rejects through tdsv.Voices, under what real lines add to a call.

The policy is the default, with lockouts off. A retry or a refused enrolment is a false reject. Impostors know the
phrase, share the caller's gender where it is known, and are not enrolled. A full run of the bundled model is also
written into its model card.
"""

import json
import random
import subprocess
import tempfile
from argparse import Namespace
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache, partial
from itertools import product
from pathlib import Path
from typing import NamedTuple

import enrolling
import numpy as np
import soundfile
import spoken_words
from conditions import Change, Condition, familiar, unfamiliar
from pages import publish
from spoken_words import Phrase, SpokenWords, Take, said

import tdsv
from tdsv.audio import RATE
from tdsv.commands.shell import Parser, run
from tdsv.pool import process_pool
from tdsv.system import BUNDLED_MODELS

CORPORA = {
    "wuw": (spoken_words.wuw, familiar),
    "dspspeech": (spoken_words.dspspeech, unfamiliar),
    "fsdd": (spoken_words.fsdd, unfamiliar),
}
HEADER = ["Condition", "False accepts %", "False rejects %", "Impostors", "True callers", "Enrolments refused"]
POLICY = tdsv.Policy(max_failures=0)
_IMPOSTORS = 600
# Whisper makes an attempt five times as slow. The other rows test the search, which the two models share.
_NEURAL_ROWS = ["clean", "two-words", "beep-both", "buzz-both", "white-both", "cafe-both", "cafe-test", "muffled-both"]
_NEURAL_IMPOSTORS = 400
_PACKET = RATE // 50

Enrol = Callable[[tdsv.Voices, str, dict[str, list[str]]], list[str]]


class Group(NamedTuple):
    """The speakers of one store. Each has a new store, so no recording meets a voiceprint twice."""

    phrase: Phrase
    turn: int
    members: list[str]


@dataclass
class Tally:
    impostors: int = 0
    false_accepts: int = 0
    true_callers: int = 0
    refused_enrolments: int = 0
    false_rejects: Counter[str] = field(default_factory=Counter)  # by code

    def cells(self) -> list[object]:
        let_in = f"{100 * self.false_accepts / self.impostors:.1f}" if self.impostors else "–"
        turned_away = f"{100 * self.false_rejects.total() / self.true_callers:.1f}"
        return [let_in, turned_away, self.impostors, self.true_callers, self.refused_enrolments]


@dataclass
class Row:
    """One condition on one corpus."""

    corpus: SpokenWords
    condition: Condition
    tally: Tally = field(default_factory=Tally)
    chance: random.Random = field(default_factory=lambda: random.Random(0))  # picks speakers and attempts
    rng: np.random.Generator = field(default_factory=lambda: np.random.default_rng(0))  # makes sounds

    def measure(self, model: Path | None, enrolled_by: Path | None, most_impostors: int) -> Tally:
        groups = self._groups()
        with enroller(enrolled_by, model) as enrol:
            for group in groups:
                with tempfile.TemporaryDirectory() as scratch:
                    voices = tdsv.Voices(Path(scratch, "store"), model, POLICY)
                    takes = self._write_takes(group, Path(scratch))
                    enrolled = enrol(voices, " ".join(group.phrase), takes)
                    self.tally.refused_enrolments += len(takes) - len(enrolled)
                    for speaker in takes:
                        self._true_callers(voices, group, speaker, speaker in enrolled)
                    self._impostors(voices, group, enrolled, max(most_impostors // len(groups), 1))
        return self.tally

    def _groups(self) -> list[Group]:
        speakers, groups = sorted(self.corpus.calls), []
        stores = len(speakers) if self.condition.alone else 2
        for phrase, turn in product(self.corpus.phrases(self.condition.words), range(self.corpus.turns)):
            shuffled = self.chance.sample(speakers, len(speakers))
            groups += [Group(phrase, turn, shuffled[first::stores]) for first in range(stores)]
        return groups

    def _write_takes(self, group: Group, directory: Path) -> dict[str, list[str]]:
        paths: dict[str, list[str]] = {}
        for speaker in group.members:
            if not self.corpus.can_enrol(speaker, group.turn, group.phrase):
                continue
            for number, take in enumerate(self.corpus.calls[speaker][group.turn]):
                path = str(directory / f"{speaker}-{number}.wav")
                soundfile.write(path, self._received(take, group.phrase, self.condition.enrolment), RATE)
                paths.setdefault(speaker, []).append(path)
        return paths

    def _true_callers(self, voices: tdsv.Voices, group: Group, speaker: str, is_enrolled: bool) -> None:
        for take in self.corpus.true_tests(speaker, group.turn):
            self.tally.true_callers += 1
            if not is_enrolled:
                self.tally.false_rejects["not enrolled"] += 1
            elif not (decision := self._attempt(voices, speaker, take, group.phrase)):
                self.tally.false_rejects[decision.code] += 1

    def _impostors(self, voices: tdsv.Voices, group: Group, enrolled: list[str], most: int) -> None:
        outsiders = sorted(set(self.corpus.calls) - set(group.members))
        attempts = [(victim, take) for victim in enrolled for _, take in self.corpus.impostor_tests(victim, outsiders)]
        for victim, take in self.chance.sample(attempts, min(len(attempts), most)):
            self.tally.impostors += 1
            self.tally.false_accepts += bool(self._attempt(voices, victim, take, group.phrase))

    def _attempt(self, voices: tdsv.Voices, speaker: str, take: Take, phrase: Phrase) -> tdsv.Decision:
        samples = self._received(take, phrase, self.condition.test)
        if not self.condition.streamed:
            return voices.verify(speaker, samples, rate=RATE)
        stream = voices.stream(speaker)
        for start in range(0, len(samples), _PACKET):
            if stream.feed(samples[start : start + _PACKET].tobytes()) is not None:
                break
        return stream.finish()

    def _received(self, take: Take, phrase: Phrase, change: Change) -> np.ndarray:
        samples = change(said(take, phrase), self.rng)
        return np.round(samples * 32767 / max(np.abs(samples).max(), 1)).astype("<i2")


@contextmanager
def enroller(python: Path | None, model: Path | None) -> Iterator[Enrol]:
    """Enrols in this process, or in another Python with its own tdsv."""
    if not python:
        yield enrolling.enrol
        return
    command, pipe = [str(python), "-I", enrolling.__file__], subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True, cwd=tempfile.gettempdir()) as process:

        def enrol(voices: tdsv.Voices, text: str, takes: dict[str, list[str]]) -> list[str]:
            assert process.stdin and process.stdout
            print(json.dumps([voices.store, model, text, takes], default=str), file=process.stdin, flush=True)
            if not (answer := process.stdout.readline()):
                raise tdsv.TdsvError(f"{python} could not enrol")
            return json.loads(answer)

        yield enrol


@cache
def read(corpora: Path, name: str) -> tuple[SpokenWords, dict[str, Condition]]:
    words, conditions = CORPORA[name]
    return words(corpora), conditions(corpora)


def measure(arguments: Namespace, name: str, condition: str) -> Tally:
    corpus, conditions = read(arguments.corpora, name)
    return Row(corpus, conditions[condition]).measure(arguments.model, arguments.enrolled_by, arguments.impostors)


def scorecard(arguments: Namespace, name: str) -> list[list[object]]:
    """One corpus's table. Meanwhile, it prints each row with the causes of its false rejects."""
    conditions, table = read(arguments.corpora, name)[1], list[list[object]]()
    chosen = arguments.conditions or list(conditions)
    if unknown := set(chosen) - set(conditions):
        raise tdsv.TdsvError(f"{name} has no condition {min(unknown)}; it has: {', '.join(conditions)}")
    with process_pool(arguments.nj) as pool:
        for condition, tally in zip(chosen, pool.map(partial(measure, arguments, name), chosen), strict=True):
            table.append([condition, *tally.cells()])
            print(name, *table[-1], dict(tally.false_rejects.most_common()), flush=True)
    return table


def absolute(path: str) -> Path:
    return Path(path).absolute()  # a virtual environment's python is a link, which must not be followed


def main() -> None:
    parser = Parser(prog="bench/run.sh scorecard", description=__doc__)
    parser.add_argument("corpora", metavar="CORPORA", type=absolute, help="holds the corpora, noise/ and microphones/")
    parser.add_argument("--corpus", nargs="+", choices=CORPORA, default=list(CORPORA), help="default: all three")
    parser.add_argument("--conditions", nargs="+", metavar="NAME", help="only these rows")
    parser.add_argument("--model", type=absolute, help="default: the bundled one")
    parser.add_argument(
        "--neural", action="store_true", help="the bundled neural model, on the rows that it is shown for"
    )
    parser.add_argument("--impostors", type=int, default=_IMPOSTORS, help="about the most attempts a row")
    parser.add_argument("--enrolled-by", metavar="PYTHON", type=absolute, help="a Python with an earlier tdsv")
    parser.add_argument("--nj", type=int, default=2, help="rows at a time")
    arguments = parser.parse_args()
    is_full = not (arguments.conditions or arguments.model) and arguments.impostors == _IMPOSTORS
    if arguments.neural:
        arguments.model, arguments.corpus = BUNDLED_MODELS["neural"], ["wuw"]
        arguments.conditions, arguments.impostors = arguments.conditions or _NEURAL_ROWS, _NEURAL_IMPOSTORS
    for name in arguments.corpus:
        section = f"{name}-format-1" if arguments.enrolled_by else f"{name}-neural" if arguments.neural else name
        publish("docs/model-card.md", section if is_full else "none", HEADER, scorecard(arguments, name))


if __name__ == "__main__":
    run(main)
