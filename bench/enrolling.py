"""Enrols speakers for the scorecard. Any release of tdsv can run it, so it uses only the public API.

As a program, it reads the arguments of `enrol` as one line of JSON a store, and answers each with a line.
"""

import json
import sys
from contextlib import suppress

import tdsv


def enrol(voices: tdsv.Voices, text: str, takes: dict[str, list[str]]) -> list[str]:
    """The speakers who were not refused. `takes` has the audio files of each."""
    enrolled = []
    for speaker, paths in takes.items():
        with suppress(tdsv.TdsvError):
            voices.enrol(speaker, paths, text)
            enrolled.append(speaker)
    return enrolled


if __name__ == "__main__":
    for line in sys.stdin:
        store, model, text, takes = json.loads(line)
        print(json.dumps(enrol(tdsv.Voices(store, model), text, takes)), flush=True)
