"""The bundled model's data. It trains on wuw's background calls and AN4.

It is calibrated on wuw's repeat callers and, for words that it has not heard, on DSPSpeech's training speakers.
--corpus-dir, if given, holds `wuw`, `an4` and `dspspeech`.
"""

from dataclasses import replace
from itertools import product

import dspspeech_words
import prepare_an4
import prepare_wuw

from tdsv.corpus.api import Corpus, Options, Request, Utterance

TAKES_A_CALL, CALLS = 3, 3


def prepare(request: Request) -> Corpus:
    request.parse(Options)

    def within(name: str, **options: bool) -> Request:
        return replace(request, corpus_dir=request.corpus_dir and request.corpus_dir / name, options=options)

    calls, letters = prepare_wuw.prepare(within("wuw", sentences=True)), prepare_an4.prepare(within("an4"))
    repeat_callers = list({each.id: each for each in calls.enroll + calls.test}.values())
    return Corpus(
        f"{calls.credit}; {letters.credit}; {dspspeech_words.CREDIT}",
        train=calls.train + letters.train,
        calibration=repeat_callers + novel_phrases(within("dspspeech")),
        genders=calls.genders | letters.genders,
        lexicon=letters.lexicon | calls.lexicon,
        lists=calls.lists + letters.lists,
    )


def novel_phrases(request: Request) -> list[Utterance]:
    """Four phrases of three words. Each few takes stand for a call."""
    takes, speakers, _ = dspspeech_words.read_words(request, request.parse(dspspeech_words.DspOptions))
    words = takes.vocabulary
    phrases = [tuple(words[:3]), tuple(words[3:]), tuple(words[::2]), tuple(words[1::2])]
    utterances = []
    for speaker, (number, phrase), take in product(speakers, enumerate(phrases), range(TAKES_A_CALL * CALLS)):
        call = take // TAKES_A_CALL
        spaced = take + 1 + 4 * call  # so that calls are not neighbours in the sitting
        utterances.append(takes.phrase(speaker, spaced, phrase, f"p{number}-t{spaced:02}", f"call{call}"))
    return utterances
