"""How many altered copies are caught as replays, and how many honest takes are mistaken for them.

usage: python bench/replays.py CORPORA    (the directory with dspspeech/, fsdd/ and noise/)

Each phrase is one to three words by one speaker. It meets 53 earlier phrases: other takes of the same words, then
the same words in other orders or other words.
"""

import io
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import soundfile
import soxr
from scipy import signal

from tdsv.audio import RATE
from tdsv.audio.decode import decode_audio, read_audio
from tdsv.checks.replay import Probe, fingerprint

Change = Callable[[np.ndarray], np.ndarray]
EARLIER = 53
rng = np.random.default_rng(0)


def trimmed(path: Path) -> np.ndarray:
    samples = read_audio(path)
    powers = samples[: len(samples) // 80 * 80].reshape(-1, 80).var(axis=1)
    loud = np.flatnonzero(powers > powers.max() / 300)
    return samples[max(loud[0] - 5, 0) * 80 : (loud[-1] + 6) * 80]


def speakers(corpora: Path) -> Iterator[list[list[np.ndarray]]]:
    """Twenty takes of each of three words."""
    for directory in sorted((corpora / "dspspeech/speech_data").iterdir()):
        yield [[trimmed(path) for path in sorted(directory.glob(f"*-{word}-*"))] for word in (12, 14, 17)]
    digits = corpora / "fsdd/recordings"
    for name in sorted({path.name.split("_")[1] for path in digits.iterdir()}):
        yield [[trimmed(path) for path in sorted(digits.glob(f"{digit}_{name}_*"))] for digit in (0, 5, 7)]


def mixed(samples: np.ndarray, noise: np.ndarray, snr_db: float) -> np.ndarray:
    noise = np.resize(noise, len(samples))
    return samples + noise * samples.std() / noise.std() * 10 ** (-snr_db / 20)


def coded(samples: np.ndarray, form: str, subtype: str) -> np.ndarray:
    data = io.BytesIO()
    soundfile.write(data, 0.5 * samples / np.abs(samples).max(), RATE, subtype, format=form)
    return decode_audio(data.getvalue())


def stretched(samples: np.ndarray, speed: float) -> np.ndarray:
    """Overlap and add, with each piece moved to where it continues the last one best."""
    padded, window = np.pad(samples, (40, 600)), signal.get_window("hann", 240)
    out, last = np.zeros(int(len(samples) / speed) + 240), 0
    for start in range(0, len(out) - 240, 120):
        near = int(start * speed)
        last = near + int(np.correlate(padded[near : near + 320], padded[last + 120 : last + 360]).argmax())
        out[start : start + 240] += window * padded[last : last + 240]
    return out


def conditions(corpora: Path) -> tuple[dict[str, Change], dict[str, Change]]:
    """What is done to a copy, and what honest takes all share."""
    cafe, city = (read_audio(corpora / f"noise/{name}.flac", end=8) for name in ("coffee-shop", "city"))
    seconds = np.arange(8 * RATE) / RATE
    hum = np.sum([np.sin(2 * np.pi * 60 * k * seconds) / k**0.5 for k in range(1, 50, 2)], axis=0)
    beep = np.sin(2 * np.pi * 1000 * seconds[:3200])
    band = signal.butter(4, [400, 2000], "bandpass", fs=RATE, output="sos")
    copies: dict[str, Change] = {
        "cut": lambda x: 0.1 * x[len(x) // 7 : -len(x) // 7],
        "padded": lambda x: np.pad(x, 3037),
        "2 % faster": lambda x: soxr.resample(x, 1.02 * RATE, RATE),
        "5 % faster": lambda x: soxr.resample(x, 1.05 * RATE, RATE),
        "4.4 % slower": lambda x: soxr.resample(x, 0.956 * RATE, RATE),
        "stretched 4 %": lambda x: stretched(x, 0.96),
        "white noise, 20 dB": lambda x: mixed(x, rng.normal(size=len(x)), 20),
        "white noise, 10 dB": lambda x: mixed(x, rng.normal(size=len(x)), 10),
        "cafe, 10 dB": lambda x: mixed(x, cafe, 10),
        "3 % faster, city, 10 dB": lambda x: mixed(soxr.resample(x, 1.03 * RATE, RATE), city, 10),
        "400 to 2000 Hz": lambda x: signal.sosfilt(band, x),
        "MP3": lambda x: coded(x, "MP3", "MPEG_LAYER_III"),
        "µ-law": lambda x: coded(x, "WAV", "ULAW"),
        "GSM": lambda x: coded(x, "WAV", "GSM610"),
    }
    shared: dict[str, Change] = {
        "nothing": lambda x: x,
        "hum, 10 dB": lambda x: mixed(x, hum, 10),
        "a beep": lambda x: np.append(2 * x.std() * beep, x),
        "one cafe recording, 10 dB": lambda x: mixed(x, cafe, 10),
    }
    return copies, shared


def main(corpora: Path) -> None:
    copies, shared = conditions(corpora)
    flagged: dict[str, dict[int, list[bool]]] = defaultdict(lambda: defaultdict(list))
    for words in speakers(corpora):
        for length in 1, 2, 3:
            phrases = [
                np.concatenate([words[(first + i) % 3][take] for i in range(length)])
                for first in range(3)
                for take in range(20)
            ]
            for name, change in shared.items():
                probes = [Probe(change(phrase)) for phrase in phrases]
                for take in range(20):
                    others = [probe.fingerprint for i, probe in enumerate(probes) if i % 20 != take]
                    flagged[f"honest, sharing {name}"][length].append(probes[take].matches(others[:EARLIER]))
            earlier = [fingerprint(phrase) for phrase in phrases[:EARLIER]]
            for name, change in copies.items():
                for take in 3, 24, 45:
                    flagged[f"copy, {name}"][length].append(Probe(change(phrases[take][37:])).matches(earlier))
    print(f"{'Called a replay':36}" + "".join(f"{length} word(s)".rjust(12) for length in (1, 2, 3)))
    for name, by_length in flagged.items():
        print(f"{name:36}" + "".join(f"{sum(each)}/{len(each)}".rjust(12) for each in by_length.values()))

    earlier = [fingerprint(np.resize(phrase, 20000)) for phrase in phrases[:EARLIER]]
    for seconds in 2.5, 60:
        samples, start = np.resize(phrases[-1], int(seconds * RATE)), time.process_time()
        for _ in range(50):
            Probe(samples).matches(earlier)
        print(f"{seconds} s against {EARLIER} of 2.5 s: {20 * (time.process_time() - start):.2f} ms of CPU")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
