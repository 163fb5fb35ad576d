"""Measure how often right words fail and wrong ones pass, when the true speaker says them."""

import tempfile
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import numpy as np
import spoken_words
from conditions import PHONES
from pages import publish
from spoken_words import Phrase, SpokenWords, Take, said

import tdsv
from tdsv.audio import RATE
from tdsv.audio.telephone import transmit
from tdsv.commands.shell import Parser, run
from tdsv.corpus.api import DIGITS
from tdsv.system import BUNDLED_MODEL

_TUNED_ON = ("george", "jackson", "nicolas")
_LINES = ("clean", "other phone", "other phone, 10 dB noise")
_KINDS = ("right", "replaced", "dropped", "swapped")
_COLUMNS = ["Right: fail %", "Of which by the words", "Replaced: pass %", "Dropped: pass %", "Swapped: pass %"]

Decisions = dict[str, list[tdsv.Decision]]  # by what was done to the words


@dataclass
class Caller:
    """One speaker on one kind of line."""

    voices: tdsv.Voices
    number: int
    line: str
    rng: np.random.Generator
    pause: int = 0  # samples on each side of a word

    def says(self, take: Take, phrase: Phrase, enrolling: bool = False) -> np.ndarray:
        samples = np.concatenate([np.pad(said(take, (word,)), self.pause) for word in phrase])
        if self.line == "clean":
            return samples
        phone = PHONES[(self.number + (0 if enrolling else self.rng.integers(1, len(PHONES)))) % len(PHONES)]
        if "noise" in self.line and not enrolling:
            phone = phone.model_copy(update={"noise": "pink", "snr_db": 10.0})
        return transmit(samples, phone, self.rng)

    def verify(self, take: Take, phrase: Phrase) -> tdsv.Decision:
        return self.voices.verify("caller", self.says(take, phrase), rate=RATE)

    def edited(self, phrase: Phrase, kind: str, others: list[str]) -> Phrase:
        words, place = list(phrase), self.rng.integers(len(phrase) - (kind == "swapped"))
        if kind == "replaced":
            words[place] = self.rng.choice([word for word in others if word != words[place]])
        elif kind == "dropped":
            del words[place]
        elif kind == "swapped":
            words[place], words[place + 1] = words[place + 1], words[place]
        return tuple(words)


def cells(decisions: Decisions, refused: int) -> list[object]:
    def percent(flags: list[bool]) -> str:
        return f"{100 * np.mean(flags):.1f}" if flags else "-"

    right = decisions["right"]
    by_words = [each.code in ("wrong_words", "extra_digits") for each in right]
    passed = [percent([bool(each) for each in decisions[kind]]) for kind in _KINDS[1:]]
    return [percent([not each for each in right]), percent(by_words), *passed, len(right), refused]


def digit_rows(voices: tdsv.Voices, corpus: SpokenWords) -> Iterator[list[object]]:
    settings = [("clean", 400, 3), ("clean", 0, 3), ("clean", 400, 1), *((line, 400, 3) for line in _LINES[1:])]
    for (line, pause, times), tuned in product(settings, (False, True)):
        decisions, refused, rng = defaultdict[str, list[tdsv.Decision]](list), 0, np.random.default_rng(0)
        for number, (speaker, calls) in enumerate(corpus.calls.items()):
            if (speaker in _TUNED_ON) != tuned:
                continue
            caller = Caller(voices, number, line, rng, pause)
            halves = [
                (take, tuple(half)) for take in calls[0][:times] for half in rng.permutation(DIGITS).reshape(2, 5)
            ]
            takes, texts = [caller.says(*half, True) for half in halves], [" ".join(half) for _, half in halves]
            try:
                voices.enrol("caller", takes, texts, prompted=True, replace=True, rate=RATE)
            except tdsv.TdsvError:
                refused += 1
                continue
            for call, length, kind in product(calls[1:], (4, 6), _KINDS):
                caller.voices = opened(voices, length)
                for take in call if kind in _KINDS[:2] else call[:1]:
                    prompt = tuple(DIGITS[int(digit)] for digit in caller.voices.prompt("caller").split())
                    decisions[kind].append(caller.verify(take, caller.edited(prompt, kind, list(DIGITS))))
        title = f"{line}{'' if pause else ', no pauses'}{'' if times > 1 else ', enrolled once'}"
        yield [title, "tuned on" if tuned else "others", *cells(decisions, refused)]


def opened(voices: tdsv.Voices, prompt_digits: int) -> tdsv.Voices:
    return tdsv.Voices(voices.store, policy=policy(prompt_digits))


def policy(prompt_digits: int = 6) -> tdsv.Policy:
    return tdsv.Policy(max_failures=0, refuse_replayed_calls=False, prompt_digits=prompt_digits)


def phrase_decisions(voices: tdsv.Voices, corpus: SpokenWords, language: str, line: str) -> tuple[Decisions, int]:
    """And how many enrolments were refused."""
    decisions, refused, rng = defaultdict[str, list[tdsv.Decision]](list), 0, np.random.default_rng(0)
    phrases = corpus.phrases()
    for (number, speaker), turn in product(enumerate(corpus.calls), range(2)):
        phrase, caller = phrases[(number + 2 * turn) % len(phrases)], Caller(voices, number, line, rng)
        if not corpus.can_enrol(speaker, 0, phrase):
            continue
        takes = [caller.says(take, phrase, True) for take in corpus.calls[speaker][0]]
        try:
            voices.enrol("caller", takes, " ".join(phrase), language=language, replace=True, rate=RATE)
        except tdsv.TdsvError:
            refused += 1
            continue
        others = [word for word in corpus.vocabulary if word not in phrase]
        for take in corpus.true_tests(speaker, 0):
            for kind in _KINDS:
                decisions[kind].append(caller.verify(take, caller.edited(phrase, kind, others)))
            if "北京" in phrase:
                decisions["tone"].append(caller.verify(take, tuple(word.replace("北京", "背景") for word in phrase)))
    return decisions, refused


def main() -> None:
    parser = Parser(prog="bench/run.sh words", description=__doc__)
    parser.add_argument("corpora", metavar="CORPORA", type=Path, help="holds wuw/, dspspeech/ and fsdd/")
    parser.add_argument("--model", type=Path, help="default: the bundled one, whose model card is then updated")
    arguments = parser.parse_args()
    corpora, counts = arguments.corpora.resolve(), ["Right attempts", "Enrolments refused"]

    def table(name: str, header: list[str], rows: list[list[object]]) -> None:
        publish("docs/model-card.md", "none" if arguments.model else name, header, rows)

    with tempfile.TemporaryDirectory() as scratch:
        voices = tdsv.Voices(Path(scratch, "store"), arguments.model or BUNDLED_MODEL, policy())
        rows = list(digit_rows(voices, spoken_words.fsdd(corpora)))
        table("wrong-digits", ["Line", "Speakers", *_COLUMNS, *counts], rows)
        rows, tones = [], list[list[object]]()
        for name, corpus, language in (
            ("`wuw`", spoken_words.wuw(corpora), "en"),
            ("DSPSpeech, English", spoken_words.dspspeech(corpora), "en"),
            ("DSPSpeech, Mandarin", spoken_words.mandarin(corpora, slice(16)), "cmn"),
        ):
            for line in _LINES:
                decisions, refused = phrase_decisions(voices, corpus, language, line)
                rows.append([name, line, *cells(decisions, refused)])
                if tone := decisions["tone"]:
                    tones.append([line, len(tone), sum(map(bool, tone))])
        table("wrong-words", ["Callers", "Line", *_COLUMNS, *counts], rows)
        table("wrong-tones", ["Line", "背景 said for 北京", "Accepted"], tones)


if __name__ == "__main__":
    run(main)
