"""Grouping and sampling, the same on every run."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import TypeVar

import numpy as np

T = TypeVar("T")
K = TypeVar("K", bound=Hashable)


def grouped(items: Iterable[T], key: Callable[[T], K]) -> dict[K, list[T]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return dict(groups)


def subsample(items: Sequence[T], most: int, seed: int = 0) -> list[T]:
    """At most `most` of the items, the same ones on every run, in their order."""
    return [items[i] for i in np.sort(np.random.default_rng(seed).permutation(len(items))[:most])]
