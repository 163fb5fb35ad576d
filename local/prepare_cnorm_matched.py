"""CNORM as near as DSPSpeech allows: phones as mild as the paper's baseline shows, and its calls of four phrases."""

from dspspeech_words import DspOptions
from huang_calls import FIRST_TAKES, calls_corpus, decide_by_call
from pydantic import NonNegativeFloat

from tdsv.corpus.api import Corpus, Request, cnorm_protocol


class MatchedOptions(DspOptions):
    phone_scale: NonNegativeFloat = 0.5


def prepare(request: Request) -> Corpus:
    options = request.parse(MatchedOptions)
    enrolment = [(name, FIRST_TAKES[turn :: len(options.phones)]) for turn, name in enumerate(options.phones)]
    corpus = calls_corpus(request, options, "cnorm", enrolment)
    cnorm_protocol(corpus)
    decide_by_call(corpus)
    return corpus
