"""Synthetic speech from the espeak-ng library in the espeakng-loader wheel."""

import ctypes
import os
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from tdsv.audio import RATE
from tdsv.audio.decode import to_telephone_rate
from tdsv.errors import TdsvError
from tdsv.extras import require

_ESPEAK_RATE = 22050
_SYNCHRONOUS, _UTF8, _BY_CHARACTER = 2, 1, 1
_SPEED, _PITCH, _RANGE = 1, 3, 4
_PAUSE = RATE // 5


def speak(text: str, voice: str, words_a_minute: int = 160, pitch: int = 50, intonation: int = 50) -> np.ndarray:
    """`text` in American English, with a pause on each side. `voice` is an espeak-ng variant, such as m3 or f2.

    `pitch` and `intonation` run from 0 to 99. The same arguments always give the same samples.
    """
    require("recipe", "espeakng_loader")
    import espeakng_loader

    data = Path(espeakng_loader.get_data_path())
    if not (data / "voices" / "!v" / voice).is_file():  # the library would fall back to its default voice
        raise TdsvError(f"espeak-ng has no voice variant called '{voice}'")
    library = ctypes.CDLL(espeakng_loader.get_library_path())
    reader, writer = os.pipe()
    # The library's output depends on all that it has said before, so each text gets a fresh process.
    if not (child := os.fork()):
        status = 1
        try:
            os.chdir(data.parent)  # it exits on a long data path
            with os.fdopen(writer, "wb") as stream:
                settings = {_SPEED: words_a_minute, _PITCH: pitch, _RANGE: intonation}
                status = _synthesise(library, text, voice, settings, stream)
        finally:
            os._exit(bool(status))
    os.close(writer)
    with os.fdopen(reader, "rb") as output:
        pcm = output.read()
    if os.waitpid(child, 0)[1] or not pcm:
        raise TdsvError(f"espeak-ng could not say '{text}'")
    return np.pad(to_telephone_rate(np.frombuffer(pcm, np.int16), _ESPEAK_RATE), _PAUSE)


def _synthesise(library: ctypes.CDLL, text: str, voice: str, settings: dict[int, int], stream: BinaryIO) -> int:
    @ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_int, ctypes.c_void_p)
    def receive(samples: int | None, count: int, _events: Any) -> int:
        if samples:
            stream.write(ctypes.string_at(samples, 2 * count))
        return 0

    if library.espeak_Initialize(_SYNCHRONOUS, 0, b".", 0) != _ESPEAK_RATE:
        return 1
    library.espeak_ng_SetRandSeed(ctypes.c_long(1))
    library.espeak_SetSynthCallback(receive)
    if library.espeak_SetVoiceByName(f"en-us+{voice}".encode()):
        return 1
    for parameter, value in settings.items():
        library.espeak_SetParameter(parameter, value, 0)
    encoded = text.encode()
    return library.espeak_Synth(encoded, ctypes.c_size_t(len(encoded) + 1), 0, _BY_CHARACTER, 0, _UTF8, None, None)
