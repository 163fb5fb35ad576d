"""Audio file formats, told apart by their first bytes. Every fault is a TdsvError that gives the cause alone."""

import io
import os
import re
import struct
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tdsv.audio import RATE
from tdsv.errors import TdsvError

HEAD_BYTES = 1 << 16  # one read holds a whole short telephone WAV
_UNKNOWN_LENGTH = 0x7FFF0000  # programs that write WAV to a pipe declare this much or more, or nothing
_CODEC_PADDING_SECONDS = 0.2
_TRUNCATED = "is truncated: it holds less audio than its header declares; copy or record it again"


class Sound(NamedTuple):
    """Audio that is open but perhaps not yet decoded. `read(first, last)` gives (frames,) or (frames, channels)."""

    rate: int
    frames: int
    read: Callable[[int, int], np.ndarray]


def _ulaw_table() -> np.ndarray:
    code = 255 - np.arange(256)
    magnitude = ((((code & 15) << 3) + 132) << (code >> 4 & 7)) - 132
    return (np.where(code & 128, -magnitude, magnitude) / 32768).astype(np.float32)


_ULAW = _ulaw_table()


def ulaw_to_float(data: bytes) -> np.ndarray:
    """G.711 µ-law bytes as float32 in ±1."""
    return _ULAW[np.frombuffer(data, np.uint8)]


def too_long(max_seconds: float) -> TdsvError:
    return TdsvError(f"is longer than the limit of {max_seconds:g} s; cut it to the phrase")


def open_sound(source: Path | bytes, max_seconds: float) -> Sound:
    """Open a file or its bytes. Codings that must be decoded whole are given up on after `max_seconds`."""
    if isinstance(source, bytes):
        head, size = source, len(source)
    else:
        descriptor = os.open(source, os.O_RDONLY)
        try:
            head = os.read(descriptor, HEAD_BYTES)
            size = len(head) if len(head) < HEAD_BYTES else os.fstat(descriptor).st_size
        finally:
            os.close(descriptor)

    def fetch(offset: int, count: int) -> bytes:
        if isinstance(source, bytes) or offset + count <= len(head) or size == len(head):
            return head[offset : offset + count]
        with source.open("rb", buffering=0) as stream:
            return os.pread(stream.fileno(), count, offset)

    if head[:4] == b"RIFF":
        return _wav(source, fetch, size)
    if not size:
        raise TdsvError("is empty")
    if head[:7] == b"NIST_1A":
        return _sphere(source, head, size, max_seconds)
    if head[:4] == b"fLaC":
        return _libsndfile(source)
    suffix = "" if isinstance(source, bytes) else source.suffix.lower()
    if suffix in (".ulaw", ".ul"):
        return Sound(RATE, size, lambda first, last: ulaw_to_float(fetch(first, last - first)))
    if suffix in (".pcm", ".raw"):
        raise TdsvError("has no header to give its rate and coding; convert it to WAV")
    return _ffmpeg(source, head, size, max_seconds)


def _wav(source: Path | bytes, fetch: Callable[[int, int], bytes], size: int) -> Sound:
    """Check a WAV file's length, which libsndfile does not, and open it here if it is 16-bit PCM."""
    offset, form = 12, b""
    while True:
        if offset + 8 > size:
            raise TdsvError(_TRUNCATED)
        name, length = struct.unpack("<4sI", fetch(offset, 8))
        offset += 8
        if name == b"data":
            break
        if name == b"fmt ":
            form = fetch(offset, 16)
        offset += length + length % 2
    if len(form) < 16:
        raise TdsvError("is a WAV file with no format chunk")
    if undeclared := length == 0 or length >= _UNKNOWN_LENGTH:
        length = size - offset
    if offset + length > size:
        raise TdsvError(_TRUNCATED)
    coding, channels, rate, _, _, bits = struct.unpack("<HHIIHH", form)
    if (coding, bits) != (1, 16) or not channels:
        if undeclared and length < _UNKNOWN_LENGTH:
            source = fetch(0, offset - 4) + struct.pack("<I", length) + fetch(offset, length)
        return _libsndfile(source)
    width = 2 * channels

    def read(first: int, last: int) -> np.ndarray:
        samples = np.frombuffer(fetch(offset + first * width, (last - first) * width), "<i2")
        return samples if channels == 1 else samples.reshape(-1, channels)

    return Sound(rate, length // width, read)


def _libsndfile(source: Path | bytes) -> Sound:
    import soundfile

    try:
        sound = soundfile.SoundFile(io.BytesIO(source) if isinstance(source, bytes) else source)
    except soundfile.LibsndfileError as error:
        raise TdsvError(f"cannot be decoded ({error.error_string.rstrip('.')})") from None
    if sound.frames >= 1 << 62:  # a FLAC stream written to a pipe does not know its length
        sound.close()
        return _ffmpeg(source, b"", 0, 4 * 3600)

    def read(first: int, last: int) -> np.ndarray:
        with sound:
            try:
                if first and sound.seekable():
                    sound.seek(first)
                elif first:  # GSM
                    sound.read(first, dtype="int16")
                samples = sound.read(last - first, dtype="float32")
            except soundfile.LibsndfileError:
                raise TdsvError("is truncated or damaged; copy or record it again") from None
        if len(samples) < last - first:
            raise TdsvError(_TRUNCATED)
        return samples

    return Sound(sound.samplerate, sound.frames, read)


def _sphere(source: Path | bytes, head: bytes, size: int, max_seconds: float) -> Sound:
    fields = dict(re.findall(r"^(\w+) -\w+ (.*?)\s*$", head[:4096].partition(b"end_head")[0].decode("latin-1"), re.M))
    coding, count = fields.get("sample_coding", "pcm"), fields.get("sample_count", "")
    if "shorten" in coding and not coding.startswith("pcm"):
        raise TdsvError(
            f"is SPHERE in µ-law under shorten ({coding}), which tdsv cannot decode; "
            "convert it with `sph2pipe -f wav IN OUT`, or name that command as a pipe in wav.scp"
        )
    sound = _ffmpeg(source, head, size, max_seconds) if "shorten" in coding else _libsndfile(source)
    if count.isdecimal() and sound.frames < int(count):
        raise TdsvError(_TRUNCATED)
    return sound


def _ffmpeg(source: Path | bytes, head: bytes, size: int, max_seconds: float) -> Sound:
    version = 0 if isinstance(source, bytes) else source.stat().st_mtime_ns
    samples, rate = _decode_whole(source, (size, version), b"Xing" in head or b"Info" in head, max_seconds)
    return Sound(rate, len(samples), lambda first, last: samples[first:last].copy())


@lru_cache(maxsize=1)  # the segments of one recording share its decoding
def _decode_whole(
    source: Path | bytes, _version: tuple[int, int], has_mp3_length: bool, max_seconds: float
) -> tuple[np.ndarray, int]:
    import av

    # The list keeps out playlists, which would make FFmpeg open other files and addresses.
    options = {"format_whitelist": "mp3,mov,aac,ogg,flac,nistsphere,matroska,amr,aiff,au,caf,w64,wav,asf"}
    blocks, frames, rate = [], 0, RATE
    try:
        with (
            io.BytesIO(source) if isinstance(source, bytes) else source.open("rb") as stream,
            av.open(stream, "r", options=options) as container,
        ):
            audio = container.streams.audio[0]
            # An MP3 file with no length tag has only an estimate of its duration, as has raw AAC.
            exact = has_mp3_length if container.format.name == "mp3" else container.format.name != "aac"
            declared = float(audio.duration * audio.time_base) if exact and audio.duration and audio.time_base else 0
            # No threads, and so no AudioResampler: a forked worker that collected either would wait for ever.
            audio.codec_context.thread_count = 1
            for frame in container.decode(audio):
                block = frame.to_ndarray()
                blocks.append(block.T if frame.format.is_planar else block.reshape(frame.samples, -1))
                frames, rate = frames + frame.samples, frame.sample_rate
                if frames > max_seconds * rate:
                    raise too_long(max_seconds)
    except (av.FFmpegError, IndexError, ValueError, OSError):
        raise TdsvError("is truncated, damaged or not audio; WAV, FLAC, MP3, M4A and SPHERE are read") from None
    if frames / rate < declared - _CODEC_PADDING_SECONDS:
        raise TdsvError(_TRUNCATED)
    return np.concatenate(blocks) if blocks else np.zeros(0, np.float32), rate
