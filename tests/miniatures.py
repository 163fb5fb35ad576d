"""Tiny corpora in the layouts of those that cannot be shipped, with synthetic voices that say the transcripts.

`build(name, root)` returns the corpus directory; `OPTIONS[name]` are the options that it needs.
"""

import gzip
import itertools
import json
import zlib
from functools import cache

import numpy as np
import soundfile
import soxr

from tdsv.audio.espeak import speak
from tdsv.lexicon import normalise

NAMES = ("kaldi", "lhotse", "yoho", "cnorm", "phrase", "rsr2015", "reddots")
OPTIONS = {name: {} for name in NAMES} | {"yoho": {"train_speakers": 4}, "phrase": {"train_speakers": 4}}
VOICES = ("m1", "f1", "m3", "f2", "m2", "m4", "f3", "f4")  # the first four train
PHRASES = ("My voice is my password.", "Open the garden gate")
PROMPTS = ("46-79", "97-64", "69-47", "74-96", "49-76", "67-94")


def build(name, root):
    root = root / f"{name} corpus"
    globals()[f"_{name}"](root)
    return root


@cache
def _speech(text, voice, take):
    rng = np.random.default_rng(zlib.crc32(f"{text} {voice} {take}".encode()))
    samples = speak(" ".join(normalise(text)), voice, int(rng.integers(165, 200)), int(rng.integers(42, 58)))
    return 0.5 * samples + rng.normal(0, 0.002, len(samples))


def _say(path, text, voice, take, rate=8000, **coding):
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, soxr.resample(_speech(text, voice, take), 8000, rate), rate, "PCM_16", **coding)
    return path


def _write(path, lines, encoding="utf-8"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(f"{line}\n" for line in lines), encoding=encoding)


def shorten_sphere(samples):
    """16-bit samples at 8 kHz as SPHERE under shorten, YOHO's coding."""

    def rice(value, width):
        return "0" * (value >> width) + format(value & ((1 << width) - 1) | 1 << width, "b")

    def whole(value):
        return rice(value.bit_length(), 2) + rice(value, value.bit_length())

    steps = np.diff(samples.astype(int), prepend=0)
    folded = np.where(steps < 0, ~steps << 1 | 1, steps << 1).tolist()
    bits = [whole(value) for value in (5, 1, 256, 0, 0, 0)]  # little-endian, mono, blocks of 256, no LPC or means
    for start in range(0, len(folded), 256):
        block = folded[start : start + 256]
        bits += [rice(5, 2), whole(len(block))] if len(block) < 256 else []
        bits += [rice(1, 2), rice(9, 3), *(rice(value, 10) for value in block)]
    stream = "".join(bits) + rice(4, 2)
    stream += "0" * (-len(stream) % 32)
    header = (
        f"NIST_1A\n   1024\nchannel_count -i 1\nsample_count -i {len(samples)}\nsample_rate -i 8000\n"
        "sample_n_bytes -i 2\nsample_byte_format -s2 01\nsample_coding -s26 pcm,embedded-shorten-v2.00\nend_head\n"
    )
    return header.encode().ljust(1024) + b"ajkg\2" + int(stream, 2).to_bytes(len(stream) // 8)


def _pass_phrases(root):
    """(part, id, speaker, call, text, path) of two phrases: three takes to train or enrol, two calls to test."""
    for (index, voice), (number, text), take in itertools.product(enumerate(VOICES), enumerate(PHRASES), range(5)):
        part = "train" if index < 4 else "enroll" if take < 3 else "test"
        if part != "train" or take < 3:
            name = f"{voice}-p{number}-t{take}"
            path = _say(root / f"audio/{name}.wav", text, voice, take)
            yield part, name, voice, f"{voice}-call{max(take - 2, 0)}", text, path


def _kaldi(root):
    rows = list(_pass_phrases(root))
    for part in ("train", "enroll", "test"):
        own = [row[1:] for row in rows if row[0] == part]
        for column, listing in enumerate(("utt2spk", "utt2call", "text", "wav.scp"), 1):
            _write(root / part / listing, (f"{row[0]} {row[column]}" for row in own))
        _write(root / part / "spk2gender", sorted({f"{row[1]} {row[1][0]}" for row in own}))


def _lhotse(root):
    manifests = {}
    for part, name, speaker, call, text, path in _pass_phrases(root):
        frames = soundfile.info(path).frames
        common = {"id": name, "duration": frames / 8000}
        source = {"type": "file", "channels": [0], "source": str(path)}
        recording = common | {"sources": [source], "sampling_rate": 8000, "num_samples": frames}
        supervision = common | {"recording_id": name, "start": 0, "channel": 0, "text": text, "speaker": speaker}
        supervision |= {"gender": speaker[0], "custom": {"call": call}}
        for kind, item in (("recordings", recording), ("supervisions", supervision)):
            manifests.setdefault(f"mini_{kind}_{part}.jsonl.gz", []).append(json.dumps(item) + "\n")
    for name, lines in manifests.items():
        (root / name).write_bytes(gzip.compress("".join(lines).encode()))


def _yoho(root):
    """Speaker 105 is under shorten, 106 was converted to RIFF, and 107 is in upper case."""
    prompts = ("26_81_57", "62_31_53", "35_72_41", "57_26_83", "81_35_62", "41_53_72", "72_57_31", "31_62_26")
    for speaker, voice in enumerate(VOICES, 101):
        for part, session in (("enroll", 1), ("enroll", 2), ("verify", 1), ("verify", 10)):
            said = prompts[session - 1 :: 2] if part == "enroll" else [p[3:] + "_" + p[:2] for p in prompts[:4]]
            for prompt in said if part == "enroll" or speaker >= 104 else []:
                name = f"{part}/{speaker}/{session}/{prompt}.wav"
                path = root / (name.upper() if speaker == 107 else name)
                _say(path, prompt, voice, session, format="WAV" if speaker == 106 else "NIST")
                if speaker == 105:
                    path.write_bytes(shorten_sphere(soundfile.read(path, dtype="int16")[0]))
    genders = (f"{speaker}\t{voice[0].upper()}\tNY" for speaker, voice in enumerate(VOICES, 101))
    _write(root / "SPEAKER.DOC", ["Speaker Sex Origin", *genders])


def _cnorm(root):
    """Three enrolled speakers and one adjunct, f4, on two phones. In one call m4 claims to be m2."""
    rows = ["file,speaker,phone,call,role,prompt,claims"]
    for index, voice in enumerate(VOICES):
        roles = ["train"] if index < 4 else ["test"] if voice == "f4" else ["enroll", "test"]
        for role, phone in itertools.product(roles, ("desk", "mobile")):
            call = f"{role}-{phone}"
            claims = "m2" if (voice, call) == ("m4", "test-mobile") else ""
            for prompt in PROMPTS[4:] if role == "test" else PROMPTS[:4]:
                name = f"{voice}/{call}-{prompt}.wav"
                _say(root / name, prompt, voice, call)
                rows.append(f"{name},{voice},{phone},{call},{role},{prompt},{claims}")
    _write(root / "recordings.csv", rows)


def _phrase(root):
    """Speaker folders: five takes in call 1, then one in each of calls 2, 3 and 10."""
    for number, voice in enumerate(VOICES, 1):
        for call, take in [*((1, take) for take in range(5)), (2, 0), (3, 0), (10, 0)]:
            _say(root / f"s{number}/call {call}/{take}.wav", PHRASES[0], voice, (call, take))
    _write(root / "phrase.txt", PHRASES[:1])
    _write(root / "spk2gender", (f"s{number} {voice[0]}" for number, voice in enumerate(VOICES, 1)))


def _lists(trn, ndx, speakers, name_of):
    """Sessions 1 to 3 enrol, and 4 and 5 test."""
    models = list(itertools.product(speakers, (1, 2)))
    _write(trn, (f"{who}_{n:02} " + ",".join(name_of(who, s, n) for s in (1, 2, 3)) for who, n in models))
    trials = []
    for (who, n), (other, m), session in itertools.product(models, models, (4, 5)):
        flags = ["Y" if kind == 2 * (who != other) + (n != m) else "N" for kind in range(4)]
        trials.append(",".join([f"{who}_{n:02}", name_of(other, session, m), *flags]))
    _write(ndx, trials)


def _rsr2015(root):
    def name_of(speaker, session, sentence):
        return f"{'male' if speaker[0] == 'm' else 'female'}/{speaker}/{speaker}_{session:02}_{sentence:03}.sph"

    speakers = ("m001", "f001", "m002", "f002", "m101", "m102", "f101", "f102")
    for (speaker, voice), sentence in itertools.product(zip(speakers, VOICES, strict=True), (1, 2)):
        for session in range(1, 6 if speaker[1] == "1" else 4):
            path = root / "sph" / name_of(speaker, session, sentence)
            _say(path, PHRASES[sentence - 1], voice, session - 1, 16000, format="NIST")
    _write(root / "sentences.txt", (f"{number:03} {text}" for number, text in enumerate(PHRASES, 1)))
    for gender in "mf":
        trn, ndx = f"key/part1/trn/3sesspwd_eval_{gender}.trn", f"key/part1/ndx/3sess-pwd_eval_{gender}.ndx"
        _lists(root / trn, root / ndx, (f"{gender}101", f"{gender}102"), name_of)


def _reddots(root):
    def name_of(speaker, session, sentence):
        return f"{speaker}/201501{session:02}0842{sentence:02}628_{speaker}_{sentence:02}"

    script = ["20150101084299628_m0001_99;Un caf\xe9, a free-text sentence that Part 1 does not use"]
    speakers = zip(("m0001", "m0002", "f0001", "f0002"), VOICES[4:], strict=True)
    for (speaker, voice), session, sentence in itertools.product(speakers, range(1, 6), (1, 2)):
        name, text = name_of(speaker, session, sentence), PHRASES[sentence - 1]
        _say(root / f"pcm/{name}.pcm", text, voice, session - 1, 16000, format="RAW", endian="LITTLE")
        script.append(f"{name.partition('/')[2]};{text}")
    _write(root / "infos/script.txt", script, "latin-1")
    for gender in "mf":
        trn, ndx = (root / f"ndx/{gender}_part_01.{kind}" for kind in ("trn", "ndx"))
        _lists(trn, ndx, (f"{gender}0001", f"{gender}0002"), name_of)
