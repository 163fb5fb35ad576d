"""A program that prints espeak-ng's phonemes: first the name of its voice, then a line for each line of input.

It runs apart from tdsv because the library keeps state between calls, is not safe in threads, and may crash.
"""

import ctypes
import os
import sys

NO_SUCH_LANGUAGE = 3
_SYNCHRONOUS, _UTF8 = 2, 1
_IPA_WITH_UNDERSCORES = 2 | ord("_") << 8


class _Voice(ctypes.Structure):
    _fields_ = (
        ("name", ctypes.c_char_p),
        ("languages", ctypes.c_char_p),
        ("identifier", ctypes.c_char_p),
        ("rest", ctypes.c_byte * 16),
    )


def main(library_path: str, language: str) -> int:
    library = ctypes.CDLL(library_path)
    library.espeak_TextToPhonemes.restype = ctypes.c_char_p
    library.espeak_GetCurrentVoice.restype = ctypes.POINTER(_Voice)
    library.espeak_Initialize(_SYNCHRONOUS, 0, b".", 0)
    if library.espeak_SetVoiceByProperties(ctypes.byref(_Voice(languages=language.encode()))):
        return NO_SUCH_LANGUAGE
    os.write(1, library.espeak_GetCurrentVoice().contents.identifier.split(b"/")[-1] + b"\n")
    for word in sys.stdin.buffer.read().splitlines():
        if not os.fork():  # so that each word meets the library in the same state
            os.write(1, _phonemes(library, word))
            os._exit(0)
        os.wait()
        os.write(1, b"\n")
    return 0


def _phonemes(library: ctypes.CDLL, word: bytes) -> bytes:
    rest, clauses = ctypes.c_char_p(word), []
    while rest.value:
        clauses.append(library.espeak_TextToPhonemes(ctypes.byref(rest), _UTF8, _IPA_WITH_UNDERSCORES))
    return b" ".join(clauses)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
