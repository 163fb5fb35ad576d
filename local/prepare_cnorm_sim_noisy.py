"""`cnorm-sim` with noise on the tests."""

import prepare_cnorm_sim
from dspspeech_words import DspOptions

from tdsv.corpus.api import Corpus, Request


class NoisyOptions(DspOptions):
    snr_db: float | None = 10.0


def prepare(request: Request) -> Corpus:
    return prepare_cnorm_sim.prepare(request, NoisyOptions)
