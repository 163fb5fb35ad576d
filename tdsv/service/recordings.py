"""A caller's recording, as samples at the telephone rate."""

import numpy as np

from tdsv.audio.decode import Audio, load_audio

MAX_SECONDS = 60


def samples_of(audio: Audio, rate: float | None, channel: int | None) -> np.ndarray:
    return load_audio(audio, rate, channel, MAX_SECONDS)
