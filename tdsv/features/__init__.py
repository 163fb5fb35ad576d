"""Front ends: samples in, one row of features a frame out."""

from tdsv.features.base import FrontEnd, KaldiFeatures
from tdsv.features.fbank import WeSpeakerFbank
from tdsv.features.filterbank import Cepstra, FilterPowers
from tdsv.features.lpc import LpcCepstra
from tdsv.features.whisper import Whisper
from tdsv.features.whisper_components import WhisperComponents

__all__ = [
    "Cepstra",
    "FilterPowers",
    "FrontEnd",
    "KaldiFeatures",
    "LpcCepstra",
    "WeSpeakerFbank",
    "Whisper",
    "WhisperComponents",
]
