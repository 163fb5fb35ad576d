"""wuw's trials, for a phrase that nobody else has said.

It trains on AN4, DSPSpeech's English words, and the background calls' sentences with the five keywords cut out.
--corpus-dir, if given, holds `wuw`, `an4` and `dspspeech`.
"""

from dataclasses import replace

import dspspeech_words
import prepare_an4
import prepare_wuw

from tdsv.corpus.api import Corpus, Request, Utterance

TAKES = range(1, 21, 4)  # of each DSPSpeech word: all 20 would outweigh the telephone speech


def prepare(request: Request) -> Corpus:
    def within(name: str) -> Request:
        return replace(request, corpus_dir=request.corpus_dir and request.corpus_dir / name, options={})

    calls = prepare_wuw.prepare(replace(within("wuw"), options=request.options), keywords=False)
    letters = prepare_an4.prepare(within("an4"))
    return replace(
        calls,
        credit=f"{calls.credit}; {letters.credit}; {dspspeech_words.CREDIT}",
        train=calls.train + letters.train + _dspspeech_phrases(within("dspspeech")),
        genders=calls.genders | letters.genders,
        lexicon=letters.lexicon | calls.lexicon,
        notes=[*calls.notes, "No training recording holds any of the five keywords."],
        lists=calls.lists + letters.lists,
    )


def _dspspeech_phrases(request: Request) -> list[Utterance]:
    takes, first, others = dspspeech_words.read_words(request, request.parse(dspspeech_words.DspOptions))
    phrases = tuple(takes.vocabulary[:3]), tuple(takes.vocabulary[3:])
    utterances = []
    for speaker in first + others:
        for take in TAKES:
            utterances += takes.prompted(speaker, take, phrases, f"t{take:02}", "train")
    return utterances
