"""Phrases joined from corpora of single words, in which every speaker says every word many times."""

import random
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace

from tdsv.audio.telephone import Handset
from tdsv.corpus.datadir import Utterance
from tdsv.corpus.sources import Joined, Simulated, Source
from tdsv.errors import TdsvError

Prompt = tuple[str, ...]
LINE = Handset(carbon=0.0)  # a plain line, for training speech, which must not meet the phones of the tests


@dataclass
class WordTakes:
    vocabulary: Sequence[str]
    sources: dict[tuple[str, str, int], Source]  # by speaker, word and take

    def split(self, train_speakers: int, takes: Iterable[int]) -> tuple[list[str], list[str]]:
        """The training and the evaluated speakers, in order, of those who have every word in all of `takes`."""
        needed = [(word, take) for take in takes for word in self.vocabulary]
        speakers = sorted({speaker for speaker, _, _ in self.sources})
        speakers = [speaker for speaker in speakers if all((speaker, *each) in self.sources for each in needed)]
        if len(speakers) < train_speakers + 2:
            raise TdsvError(
                f"{len(speakers)} speakers have every take of every word: too few to train on {train_speakers} "
                "(`train_speakers`) and evaluate two"
            )
        return speakers[:train_speakers], speakers[train_speakers:]

    def phrase(self, speaker: str, take: int, prompt: Prompt, name: str, call: str | None = None) -> Utterance:
        source = Joined(tuple(self.sources[speaker, word, take] for word in prompt))
        return Utterance(f"{speaker}-{name}", speaker, " ".join(prompt), source, call and f"{speaker}-{call}")

    def prompts(self, seed: str, avoiding: Collection[Prompt] = ()) -> tuple[Prompt, Prompt]:
        """Two prompts that use each word once between them, in an order that `seed` picks."""
        rng, half = random.Random(seed), len(self.vocabulary) // 2
        while True:
            words = sorted(self.vocabulary, key=lambda _: rng.random())  # only random() is stable across Pythons
            first, second = tuple(words[:half]), tuple(words[half:])
            if first not in avoiding and second not in avoiding:
                return first, second

    def prompted(
        self, speaker: str, take: int, prompts: Iterable[Prompt], name: str, call: str | None = None
    ) -> list[Utterance]:
        return [self.phrase(speaker, take, prompt, f"{name}-{n}", call) for n, prompt in enumerate(prompts, 1)]


def through(utterance: Utterance, name: str | None, phone: Handset, seed: int = 0) -> Utterance:
    """`utterance` as heard through the simulated phone called `name`."""
    assert utterance.source
    return replace(utterance, source=Simulated(utterance.source, phone, f"{seed} {utterance.id}"), channel=name)


def in_noise(phone: Handset, noises: Sequence[str], snr_db: float | None, turn: int) -> Handset:
    """`phone` with the next of `noises` at `snr_db`; as it is if that is none."""
    noisy = {"noise": noises[turn % len(noises)], "snr_db": snr_db}
    return phone if snr_db is None else phone.model_copy(update=noisy)
