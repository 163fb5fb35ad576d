"""Wrong phrases made from right ones, for the phrase check to learn from."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from tdsv.compensation import Take


def edits(take: Take, donor: Take, rng: np.random.Generator) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Features with a word replaced by the donor's, then with one dropped or two swapped; and the words left right."""
    spans, features = take.alignment.word_spans(), take.features
    cuts = [0, *((before[2] + after[1]) // 2 for before, after in pairwise(spans)), len(features)]
    pieces = [features[first:end] for first, end in pairwise(cuts)]
    index, positions = int(rng.integers(len(spans))), np.arange(len(spans))
    word, first, end = spans[index]
    # With no other word to put there, the word played backwards is a wrong one.
    choices = [donor.features[a:b] for other, a, b in donor.alignment.word_spans() if other != word] or [
        features[first:end][::-1]
    ]
    yield np.concatenate([features[:first], choices[rng.integers(len(choices))], features[end:]]), positions != index
    if len(spans) > 1:
        other = index - 1 if index else 1
        if rng.random() < 0.5 or spans[other][0] == word:
            yield np.concatenate(pieces[:index] + pieces[index + 1 :]), positions != index
        else:
            pieces[index], pieces[other] = pieces[other], pieces[index]
            yield np.concatenate(pieces), ~np.isin(positions, (index, other))
