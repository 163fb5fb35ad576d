"""A caller's recording: reading it, finding its speech, and how clean it is."""

import os
from pathlib import Path

import numpy as np

from tdsv.audio.decode import read_audio, to_telephone_rate
from tdsv.errors import InputError, TdsvError, Unscorable

MAX_SECONDS = 60

Audio = str | os.PathLike[str] | np.ndarray


def samples_of(audio: Audio, rate: int | None) -> np.ndarray:
    if isinstance(audio, np.ndarray) and rate is None:
        raise TdsvError("give the sample rate of an array, as in rate=8000")
    try:
        if isinstance(audio, np.ndarray):
            return to_telephone_rate(audio, int(rate or 0), MAX_SECONDS)
        return read_audio(Path(audio), MAX_SECONDS)
    except TdsvError as error:
        raise Unscorable(str(error) if isinstance(error, InputError) else f"unusable audio: {error}") from None
