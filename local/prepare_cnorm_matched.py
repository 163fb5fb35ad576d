"""CNORM as near as DSPSpeech allows: phones as mild as the paper's baseline shows, and its calls of four phrases."""

from dspspeech_words import DspOptions, read_words
from huang_calls import cnorm_corpus, decided_by_call
from pydantic import NonNegativeFloat

from tdsv.corpus.api import Corpus, Request


class MatchedOptions(DspOptions):
    phone_scale: NonNegativeFloat = 0.5


def prepare(request: Request) -> Corpus:
    options = request.parse(MatchedOptions)
    return decided_by_call(cnorm_corpus(request, options, read_words(request, options)))
