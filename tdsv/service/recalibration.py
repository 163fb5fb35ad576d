"""Calibration on a user's own calls."""

from functools import partial
from pathlib import Path

from tdsv.audio import RATE
from tdsv.corpus.datadir import Utterance, read_data_dir, read_genders
from tdsv.errors import InputError
from tdsv.hmm.phones import Grammar
from tdsv.lexicon import complete, normalise
from tdsv.service.recordings import Recording
from tdsv.system.held_out import trial_scores
from tdsv.system.system import Heard, System
from tdsv.verifiers import Example


def recalibrated(system: System, calls: Path) -> System:
    """`calls` is a Kaldi data directory with `text` and `utt2call`: several speakers, with several calls each."""
    utterances, genders = read_data_dir(calls), read_genders(calls)
    if not all(utterance.text and utterance.call for utterance in utterances):
        raise InputError(calls, "needs `text` and `utt2call` for every utterance, so that no target pair shares a call")
    said = {utterance.id: normalise(utterance.text, system.segmenter.lexicon) for utterance in utterances}
    lexicon = complete(system.segmenter.lexicon, {word for words in said.values() for word in words})

    def hear(utterance: Utterance) -> Heard:
        return system.hear(Recording.of(utterance.load(), RATE).samples, Grammar.of(said[utterance.id], lexicon))

    examples = [
        Example(u.speaker, u.id, said[u.id], partial(hear, u), u.call, genders.get(u.speaker)) for u in utterances
    ]
    return system.calibrate(trial_scores(system, examples, prompted=False))
