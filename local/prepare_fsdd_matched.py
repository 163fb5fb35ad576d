"""The papers' matched conditions on six of FSDD's digits: speakers and words that chose none of the settings."""

from typing import Literal

from dspspeech_words import TAKES
from huang_calls import cnorm_corpus, decided_by_phrase, demo_rv1_corpus
from prepare_dspspeech import LiOptions, li_corpus
from prepare_fsdd import COMMIT, CREDIT, URL, read_digits
from pydantic import NonNegativeFloat, NonNegativeInt

from tdsv.corpus.api import Corpus, Request, WordTakes

WORDS = ["zero", "one", "five", "six", "seven", "nine"]


class MatchedOptions(LiOptions):
    url: str = URL
    commit: str = COMMIT
    train_speakers: NonNegativeInt = 3
    phone_scale: NonNegativeFloat = 0.5
    protocol: Literal["cnorm", "demo-rv1", "li"] = "cnorm"


def prepare(request: Request) -> Corpus:
    options = request.parse(MatchedOptions)
    files = read_digits(request, options)
    takes = WordTakes(WORDS, {(speaker, word, take + 1): file for (speaker, word, take), file in files.items()})
    spoken = takes, *takes.split(options.train_speakers, TAKES)
    if options.protocol == "li":
        corpus = li_corpus(request, options, spoken)
    else:  # so few speakers make almost no error on whole calls
        calls = cnorm_corpus if options.protocol == "cnorm" else demo_rv1_corpus
        corpus = decided_by_phrase(calls(request, options, spoken))
    corpus.credit = CREDIT
    return corpus
