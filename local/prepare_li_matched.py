"""`dspspeech` with Li's two-second phrase, and phones as mild as the paper's baseline shows."""

import prepare_dspspeech
from prepare_dspspeech import LiOptions
from pydantic import Field, NonNegativeFloat

from tdsv.corpus.api import Corpus, Request


class MatchedOptions(LiOptions):
    words: int = Field(4, ge=2, le=6)
    phone_scale: NonNegativeFloat = 0.4


def prepare(request: Request) -> Corpus:
    return prepare_dspspeech.prepare(request, MatchedOptions)
