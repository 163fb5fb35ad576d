"""The bundled model's data: wuw's background calls and AN4 to train on, and wuw's repeat callers to calibrate on.

--corpus-dir, if given, holds `wuw` and `an4`.
"""

from dataclasses import replace

import prepare_an4
import prepare_wuw

from tdsv.corpus.api import Corpus, Options, Request


def prepare(request: Request) -> Corpus:
    request.parse(Options)

    def within(name: str, **options: bool) -> Request:
        return replace(request, corpus_dir=request.corpus_dir and request.corpus_dir / name, options=options)

    calls, letters = prepare_wuw.prepare(within("wuw", sentences=True)), prepare_an4.prepare(within("an4"))
    return Corpus(
        f"{calls.credit}; {letters.credit}",
        train=calls.train + letters.train,
        calibration=list({each.id: each for each in calls.enroll + calls.test}.values()),
        genders=calls.genders | letters.genders,
        lexicon=letters.lexicon | calls.lexicon,
        lists=calls.lists + letters.lists,
    )
