"""Frames that are kept word by word, so that a model can be laid out for any claim of the words that it holds."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tdsv.hmm.warping import warp
from tdsv.methods import Arrays, from_strings, to_strings
from tdsv.verifiers.algebra import means_by_label


class WordFrames(NamedTuple):
    word: str
    content: np.ndarray  # [frames, dimensions]
    voice: np.ndarray  # [frames, dimensions]
    takes: int  # that they are the mean of


def to_words(arrays: Arrays) -> list[WordFrames]:
    content, voice = (np.split(arrays[name].astype(np.float32), arrays["ends"][:-1]) for name in ("content", "voice"))
    return list(map(WordFrames, to_strings(arrays["words"]), content, voice, arrays["takes"].tolist()))


def from_words(words: Sequence[WordFrames]) -> Arrays:
    return {
        "words": from_strings([each.word for each in words]),
        "ends": np.cumsum([len(each.content) for each in words]),
        "takes": np.array([each.takes for each in words]),
        "content": np.concatenate([each.content for each in words]),
        "voice": np.concatenate([each.voice for each in words]),
    }


def merged(enrolled: Sequence[WordFrames], take: Sequence[WordFrames], penalty: float) -> list[WordFrames]:
    """The running mean of each word, once the take has been warped onto them. A new word keeps the take's timing."""
    words = {each.word: each for each in enrolled}
    for said in take:
        words.setdefault(said.word, said._replace(takes=0))
    reference, new = from_words([words[said.word] for said in take]), from_words(take)
    rows, columns, _ = warp(reference["content"] @ new["content"].T, penalty).T
    for name in "content", "voice":
        reference[name] = means_by_label(new[name][columns], rows, len(reference[name]))
    for warped in to_words(reference):
        old = words[warped.word]
        share = np.float32(1 / (old.takes + 1))
        content, voice = (
            old.content + share * (warped.content - old.content),
            old.voice + share * (warped.voice - old.voice),
        )
        words[old.word] = WordFrames(old.word, content, voice, old.takes + 1)
    return list(words.values())
