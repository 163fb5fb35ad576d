"""DEMO_RV1 as near as DSPSpeech allows: two quiet calls enrol from one phone, and noisy ones test from any.

Nobody disguises their voice, as the paper's callers did.
"""

from dspspeech_words import DspOptions, read_words
from huang_calls import decided_by_call, demo_rv1_corpus
from pydantic import NonNegativeFloat

from tdsv.corpus.api import Corpus, Request


class NoisyOptions(DspOptions):
    phone_scale: NonNegativeFloat = 0.1
    snr_db: float | None = 15.0


def prepare(request: Request) -> Corpus:
    options = request.parse(NoisyOptions)
    return decided_by_call(demo_rv1_corpus(request, options, read_words(request, options)))
