"""DEMO_RV1 as near as DSPSpeech allows: two quiet calls enrol from one phone, and noisy ones test from any.

Nobody disguises their voice, as the paper's callers did.
"""

from dspspeech_words import DspOptions
from huang_calls import FIRST_TAKES, calls_corpus, decide_by_call
from pydantic import NonNegativeFloat

from tdsv.corpus.api import Corpus, Request, default_models, default_trials


class NoisyOptions(DspOptions):
    phone_scale: NonNegativeFloat = 0.1
    snr_db: float | None = 15.0


def prepare(request: Request) -> Corpus:
    options = request.parse(NoisyOptions)
    enrolment = [(options.phones[0], takes) for takes in (FIRST_TAKES[-4:-2], FIRST_TAKES[-2:])]
    corpus = calls_corpus(request, options, "demo-rv1", enrolment)
    corpus.models = default_models(corpus)
    corpus.trials = default_trials(corpus)
    decide_by_call(corpus)
    return corpus
