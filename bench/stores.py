"""Measure phrases that the bundled models have not heard, across simulated phones, in stores of several sizes."""

import tempfile
from collections import Counter
from contextlib import suppress
from functools import partial
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np
import spoken_words
from conditions import PHONES
from pages import publish
from spoken_words import Phrase, SpokenWords, Take, said

import tdsv
from tdsv.audio import RATE
from tdsv.audio.telephone import transmit
from tdsv.commands.shell import Parser, run
from tdsv.pool import process_pool

_POLICY = tdsv.Policy(max_failures=0, refuse_replayed_calls=False)
_MEASURED = {"en": 20, "cmn": 16}  # the last so many speakers; the others, who were tuned on, only fill the stores
_MANY_NAMES = 19


class Row(NamedTuple):
    model: str
    language: str
    size: int
    many_names: bool = False  # the others in the store are all one person


def heard(take: Take, phrase: Phrase, phone: int) -> np.ndarray:
    return transmit(said(take, phrase), PHONES[phone % len(PHONES)], np.random.default_rng(0))


class Store:
    """Speaker number n enrols through phone n, and calls through the other three."""

    def __init__(self, voices: tdsv.Voices, corpus: SpokenWords, phrase: Phrase, language: str) -> None:
        self.voices, self.corpus, self.phrase, self.language = voices, corpus, phrase, language
        self.numbers = {speaker: number for number, speaker in enumerate(corpus.calls)}

    def enrol(self, speaker: str, alias: int = 0) -> bool:
        takes = [heard(take, self.phrase, self.numbers[speaker] + alias) for take in self.corpus.calls[speaker][0]]
        name = f"{speaker} {alias}" if alias else speaker
        with suppress(tdsv.TdsvError):
            return bool(self.voices.enrol(name, takes, " ".join(self.phrase), language=self.language, rate=RATE))
        return False

    def accepts(self, victim: str, caller: str, call: int) -> bool:
        samples = heard(self.corpus.calls[caller][call][0], self.phrase, self.numbers[caller] + call)
        return bool(self.voices.verify(victim, samples, rate=RATE))

    def empty(self) -> None:
        for speaker in self.voices.speakers():
            self.voices.delete(speaker.name)


def count_attempts(
    store: Store, row: Row, victims: list[str], impostors: list[str], fillers: list[str]
) -> Counter[str]:
    counts = Counter[str]()
    together, victims = (1, victims[::2]) if row.many_names else (row.size, victims)
    for first in range(0, len(victims), together):
        group = victims[first : first + together]
        enrolled = [victim for victim in group if store.enrol(victim)]
        if row.many_names:
            for alias in range(1, _MANY_NAMES + 1):
                store.enrol(fillers[first], alias)
        for filler in fillers[: together - len(group)]:
            store.enrol(filler)
        counts.update(enrolments=len(group), refused=len(group) - len(enrolled))
        for victim in enrolled:
            for call in 1, 2, 3:
                counts.update(true=1, rejected=not store.accepts(victim, victim, call))
            for turn, impostor in enumerate(impostors * (1 if row.model == "neural" else 2)):
                counts.update(impostors=1, accepted=store.accepts(victim, impostor, 1 + turn % 3))
        store.empty()
    return counts


def measure(corpora: Path, row: Row) -> list[object]:
    english = row.language == "en"
    corpus = spoken_words.dspspeech(corpora, everyone=True) if english else spoken_words.mandarin(corpora, slice(None))
    speakers, counts = list(corpus.calls), Counter[str]()
    fillers, measured = speakers[: -_MEASURED[row.language]], speakers[-_MEASURED[row.language] :]
    with tempfile.TemporaryDirectory() as scratch:
        voices = tdsv.Voices(Path(scratch, "store"), row.model, _POLICY)
        for phrase, half in product(corpus.phrases()[::3], (0, 1)):
            store = Store(voices, corpus, phrase, row.language)
            counts += count_attempts(store, row, measured[half::2], measured[1 - half :: 2], fillers)
    rates = counts["accepted"] / counts["impostors"], counts["rejected"] / counts["true"]
    size = f"1, and one person {_MANY_NAMES} times" if row.many_names else row.size
    refused = f"{counts['refused']} of {counts['enrolments']}"
    language = "English" if english else "Mandarin"
    return [f"`{row.model}`", language, size, *(f"{100 * rate:.1f}" for rate in rates), counts["impostors"], refused]


def main() -> None:
    parser = Parser(prog="bench/run.sh stores", description=__doc__)
    parser.add_argument("corpora", metavar="CORPORA", type=Path, help="a directory that holds dspspeech/")
    parser.add_argument("--nj", type=int, default=2, help="rows at a time")
    arguments = parser.parse_args()
    rows = []
    for language in _MEASURED:
        rows += [Row("default", language, size) for size in (1, 5, 20)]
    rows += [Row("default", "cmn", 20, many_names=True)]
    rows += [Row("neural", language, size) for language, size in product(_MEASURED, (1, 20))]
    with process_pool(arguments.nj) as pool:
        table = list(pool.map(partial(measure, arguments.corpora.resolve()), rows))
    header = ["Model", "Words", "In the store", "False accepts %", "False rejects %", "Impostors", "Enrolments refused"]
    publish("docs/model-card.md", "stores", header, table)


if __name__ == "__main__":
    run(main)
