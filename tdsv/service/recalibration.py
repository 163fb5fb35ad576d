"""Calibration on a user's own calls."""

from functools import cache, partial
from pathlib import Path

from tdsv.corpus.datadir import read_data_dir, read_genders
from tdsv.corpus.description import spoken_words
from tdsv.errors import InputError
from tdsv.examples import Example
from tdsv.features.recording import Recording
from tdsv.hmm.phones import Grammar
from tdsv.lexicon import complete
from tdsv.lexicon.user import UserLexicon
from tdsv.service.claims import phrase_lexicon
from tdsv.system import System, training


def recalibrated(system: System, calls: Path, language: str = "en", given: UserLexicon | None = None) -> System:
    """`calls` is a Kaldi data directory with `text` and `utt2call`: several speakers, with several calls each."""
    utterances, genders = read_data_dir(calls), read_genders(calls)
    if not all(utterance.text and utterance.call for utterance in utterances):
        raise InputError(calls, "needs `text` and `utt2call` for every utterance, so that no target pair shares a call")
    known = phrase_lexicon(system, language, given)
    said = {utterance.id: spoken_words(utterance.text, known, language) for utterance in utterances}
    lexicon = complete(known, {word for words in said.values() for word in words}, language)
    examples = []
    for each in utterances:
        load = cache(partial(system.align, Recording(each.load), Grammar.of(said[each.id], lexicon)))
        examples.append(Example(each.speaker, each.id, said[each.id], load, each.call, genders.get(each.speaker)))
    return training.recalibrated(system, examples, language=language)
