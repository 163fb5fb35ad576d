"""Calibration trials over simulated lines: mostly impostors who share their victim's room, noise or line."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import chain, zip_longest

import numpy as np

from tdsv.audio.lines import Line
from tdsv.errors import Unscorable
from tdsv.examples import Example
from tdsv.features.recording import Recording
from tdsv.grouping import grouped, subsample
from tdsv.hmm.phones import Grammar
from tdsv.scoring.calibration import Trials
from tdsv.system.system import AlignedUtterance, Probe, System
from tdsv.system.trials import Pairing, Takes, scored_trials

Examples = Sequence[Example[AlignedUtterance]]

_MOST_TRIALS = 2000  # a line
_CUT_SHARE = 0.4  # of the lines, over which only some of the words are said
_MARGIN_FRAMES = 10


def line_trials(system: System, examples: Examples, pairing: Pairing, line: int, most_takes: int) -> list[Trials]:
    """The trials over the simulated line numbered `line`, which is from 1 up. The same number gives the same line."""
    rng = np.random.default_rng(line)
    chosen = _chosen(examples, pairing, most_takes, rng)
    if not chosen:
        return []
    words = slice(None)
    count = min(len(example.words) for example in chosen)
    if count > 1 and rng.random() < _CUT_SHARE:
        length = int(rng.integers(1, count, 2).max())
        first = int(rng.integers(count - length + 1))
        words = slice(first, first + length)

    def over(through: Line | None) -> Takes:
        takes = []
        for example in chosen:
            with suppress(Unscorable):
                take = example.viewed(partial(_probe, system, words, through, rng)).loaded()
                takes.append(replace(take, words=example.words[words]))
        return takes

    # One line on both sides; on neither; on the test's alone; and one for each side.
    layout, first_line = rng.choice(4, p=[0.62, 0.08, 0.15, 0.15]), Line.random(rng)
    tests = over(None if layout == 1 else first_line)
    enrolments = tests if layout < 2 else over(None if layout == 2 else Line.random(rng))
    return scored_trials(system, enrolments, tests, pairing, _MOST_TRIALS, line)


def _chosen(examples: Examples, pairing: Pairing, most: int, rng: np.random.Generator) -> Examples:
    """Whole calls of one text, or of any if texts may differ, from each speaker in turn."""
    real = [example for example in examples if not example.simulated]
    if real and not pairing.any_text:
        words = real[rng.integers(len(real))].words
        real = [example for example in real if example.words == words]
    turns = []
    for own in grouped(real, lambda example: example.speaker).values():
        calls = list(grouped(own, lambda example: example.call).values())
        turns.append([subsample(calls[index], 3, int(rng.integers(1 << 30))) for index in rng.permutation(len(calls))])
    turns = [turns[index] for index in rng.permutation(len(turns))]
    return list(chain(*chain(*zip_longest(*turns, fillvalue=[]))))[:most]


def _probe(
    system: System, words: slice, line: Line | None, rng: np.random.Generator, utterance: AlignedUtterance
) -> Probe:
    found = utterance.segmentation
    spans, frames = found.observations.alignment.word_spans(), len(found.alignment.nodes)
    first, end = words.indices(len(spans))[:2]
    start = max(spans[first - 1][2], spans[first][1] - _MARGIN_FRAMES) if first else 0
    stop = min(spans[end][1], spans[end - 1][2] + _MARGIN_FRAMES) if end < len(spans) else frames
    samples = found.phrase.samples[start * found.front_end.step : stop * found.front_end.step]
    if line:
        samples = line.transmit(samples, rng)
    claim = Grammar(found.claim.words[words], found.claim.pronunciations[words])
    segmentation = system.segmenter.segment_at(Recording.of(samples), claim, np.array([[0, len(samples)]]))
    return system.prepare(system.compensate(segmentation))
