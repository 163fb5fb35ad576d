"""Lining a recording up with templates of words, with no phone models.

Every frame scores once, by a template or as a pause, so any two readings of the same frames compare. A path may stay
on a template's frame or skip one, at a cost.
"""

import numpy as np

from tdsv.kernel import inlined, kernel

_NEVER = -1e30


@inlined
def _through(
    likeness: np.ndarray, arrivals: np.ndarray, pause: np.ndarray, cost: float, ends: np.ndarray, starts: np.ndarray
) -> None:
    """Paths through one template [frames, its frames], then a pause: the best score after each frame, and its start."""
    frames, length = likeness.shape
    best, since = np.full(length + 2, _NEVER), np.zeros(length + 2, np.int64)
    ends[0] = _NEVER
    for t in range(frames):
        best[1], since[1] = arrivals[t], t
        for k in range(length + 1, 1, -1):
            score, start = best[k - 1], since[k - 1]
            if best[k] - cost > score:
                score, start = best[k] - cost, since[k]
            if best[k - 2] - cost > score:
                score, start = best[k - 2] - cost, since[k - 2]
            best[k], since[k] = score + likeness[t, k - 2], start
        if ends[t] + pause[t] > best[-1]:
            ends[t + 1], starts[t + 1, 0], starts[t + 1, 1] = ends[t] + pause[t], starts[t, 0], starts[t, 1]
        else:
            ends[t + 1], starts[t + 1, 0], starts[t + 1, 1] = best[-1], since[-1], t + 1


@kernel
def match_words(
    likeness: np.ndarray, edges: np.ndarray, order: np.ndarray, pause: np.ndarray, cost: float, rivals: bool
) -> np.ndarray:
    """[words, 3]: each claimed word's frames, its total likeness, and its lead over any other template in its place.

    `likeness` is [frames, all the templates' frames], which `edges` divides. `order` is the claim, as templates.
    Without `rivals`, which take most of the time, the lead is over a pause.
    A word has no frames if the recording is too short for the claim.
    """
    frames, words = len(likeness), len(order)
    paused = np.zeros(frames + 1)
    paused[1:] = np.cumsum(pause)
    ends, spans = np.empty((words + 1, frames + 1)), np.zeros((words + 1, frames + 1, 2), np.int64)
    ends[0] = paused
    for word in range(words):
        own = likeness[:, edges[order[word]] : edges[order[word] + 1]]
        _through(own, ends[word], pause, cost, ends[word + 1], spans[word + 1])
    found = np.zeros((words, 3))
    if ends[words, frames] < _NEVER / 2:
        return found

    last = frames
    for word in range(words - 1, -1, -1):
        start, end = spans[word + 1, last, 0], spans[word + 1, last, 1]
        first = spans[word, start, 1]  # where the word before it ends
        lead = ends[word + 1, last] - ends[word, first]
        found[word, 0], found[word, 1] = end - start, ends[word + 1, end] - ends[word, start]
        rival = paused[last] - paused[first]
        for other in range(len(edges) - 1):
            if rivals and other != order[word]:
                theirs = likeness[first:last, edges[other] : edges[other + 1]]
                _through(theirs, paused[first:] - paused[first], pause[first:], cost, ends[words], spans[words])
                rival = max(rival, ends[words, last - first])
        found[word, 2], last = lead - rival, start
    return found
