"""Audio file formats, told apart by their first bytes or, if they have no header, by their suffix.

Every fault is an Unscorable that gives the cause alone.
"""

import errno
import io
import os
import re
import stat
import struct
from collections.abc import Callable
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np

from tdsv.audio import RATE, ffmpeg, g711
from tdsv.audio.faults import too_long, truncated
from tdsv.errors import Unscorable

_HEAD_BYTES = 1 << 16  # one read holds a whole short telephone WAV
_UNKNOWN_LENGTH = 0x7FFF0000  # programs that write WAV to a pipe declare this much or more, or nothing
_PIPE_BYTES_A_SECOND = 192_000 * 2 * 4  # stereo floats at 192 kHz
_MOST_PIPE_BYTES = 1 << 31

# WAV's format tags. Codings that are not listed, such as MP3 and G.722, go to FFmpeg.
_PCM = 0x01
_BLOCK_CODINGS = (0x02, 0x11, 0x31)  # Microsoft's and IMA's ADPCM, and GSM
_LIBSNDFILE_CODINGS = (_PCM, 0x03, 0x06, 0x07, 0x38, 0x40, 0xFFFE, *_BLOCK_CODINGS)

# The suffixes that Asterisk and FreeSWITCH give to files with no header.
_G711_LAWS = dict.fromkeys(("ulaw", "ul", "ulw", "mu", "pcmu"), "ulaw")
_G711_LAWS |= dict.fromkeys(("alaw", "al", "alw", "pcma"), "alaw")
_LINEAR_RATES = {"sln": 8000, "sln44": 44100} | {f"sln{khz}": 1000 * khz for khz in (12, 16, 24, 32, 48, 96, 192)}
_FFMPEG_SUFFIXES = ("gsm", "g722")

Fetch = Callable[[int, int], bytes]  # a file's bytes, given their offset and count


class Sound(NamedTuple):
    """Audio that is open but perhaps not yet decoded. `read(first, last)` gives (frames,) or (frames, channels)."""

    rate: float
    frames: int
    read: Callable[[int, int], np.ndarray]


def open_sound(source: Path | bytes, max_seconds: float, name: str = "") -> Sound:
    """Open a file, a pipe, or the bytes of a file called `name`. What must be read whole stops at `max_seconds`."""
    size: int | None
    if isinstance(source, bytes):
        head, size = source, len(source)
    else:
        descriptor = os.open(source, os.O_RDONLY)
        try:
            head, size = _head_and_size(descriptor)
            if size is None:
                with open(descriptor, "rb", closefd=False) as pipe:
                    return open_sound(read_to_end(pipe, max_seconds), max_seconds, source.name)
        finally:
            os.close(descriptor)

    def fetch(offset: int, count: int) -> bytes:
        if isinstance(source, bytes) or offset + count <= len(head) or size == len(head):
            return head[offset : offset + count]
        with source.open("rb", buffering=0) as stream:
            return os.pread(stream.fileno(), count, offset)

    if head[:4] in (b"RIFF", b"RIFX"):
        return _wav(source, fetch, size, "<" if head[:4] == b"RIFF" else ">", max_seconds)
    if not size:
        raise Unscorable("is empty")
    if head[:7] == b"NIST_1A":
        return _sphere(source, head, max_seconds)
    if head[:4] == b"fLaC":
        return _libsndfile(source, max_seconds)
    suffix = (Path(name) if isinstance(source, bytes) else source).suffix[1:].lower()
    if suffix in _G711_LAWS:
        return Sound(RATE, size, lambda first, last: g711.expand(fetch(first, last - first), _G711_LAWS[suffix]))
    if suffix in _LINEAR_RATES:
        return _pcm16(fetch, 0, size, _LINEAR_RATES[suffix], 1, "<")
    if suffix in ("pcm", "raw"):
        raise Unscorable("has no header to give its rate and coding; convert it to WAV")
    return _ffmpeg(source, max_seconds, suffix if suffix in _FFMPEG_SUFFIXES else None)


def _head_and_size(descriptor: int) -> tuple[bytes, int | None]:
    """A pipe or a device has no size, and nothing is taken from it."""
    try:
        head = os.pread(descriptor, _HEAD_BYTES, 0)
    except OSError as error:
        if error.errno != errno.ESPIPE:
            raise
        return b"", None
    if len(head) < _HEAD_BYTES:
        return head, len(head)
    status = os.fstat(descriptor)
    return head, status.st_size if stat.S_ISREG(status.st_mode) else None


def read_to_end(stream: BinaryIO, max_seconds: float) -> bytes:
    """What is left in a pipe or an open file, however many writes it comes in."""
    limit = min((max_seconds + 1) * _PIPE_BYTES_A_SECOND, _MOST_PIPE_BYTES)
    data = io.BytesIO()
    while piece := stream.read(_HEAD_BYTES):
        data.write(piece)
        if data.tell() > limit:
            raise too_long(max_seconds)
    return data.getvalue()


def _wav(source: Path | bytes, fetch: Fetch, size: int, byte_order: str, max_seconds: float) -> Sound:
    """Check a WAV file's length, which the libraries do not, and open it here if it is 16-bit PCM."""
    offset, chunks = 12, {}
    while True:
        if offset + 8 > size:
            raise truncated()
        name, length = struct.unpack(byte_order + "4sI", fetch(offset, 8))
        offset += 8
        if name == b"data":
            break
        if name in (b"fmt ", b"fact"):
            chunks[name] = fetch(offset, min(length, 20))
        offset += length + length % 2
    form = chunks.get(b"fmt ", b"")
    if len(form) < 16:
        raise Unscorable("is a WAV file with no format chunk")
    undeclared = length == 0 or length >= _UNKNOWN_LENGTH
    if undeclared:
        length = size - offset
    if offset + length > size:
        raise truncated()

    coding, channels, rate, _, block_bytes, bits = struct.unpack_from(byte_order + "HHIIHH", form)
    if coding == _PCM and bits == 16 and channels:
        return _pcm16(fetch, offset, length, rate, channels, byte_order)
    if undeclared and length < _UNKNOWN_LENGTH:
        source = fetch(0, offset - 4) + struct.pack(byte_order + "I", length) + fetch(offset, length)
    if coding not in _LIBSNDFILE_CODINGS:
        return _ffmpeg(source, max_seconds)
    sound = _libsndfile(source, max_seconds)
    if coding not in _BLOCK_CODINGS or len(form) < 20:
        return sound

    # libsndfile decodes the byte that pads an odd length as one more block, and keeps the last block's filling.
    (block_frames,) = struct.unpack_from(byte_order + "H", form, 18)
    blocks = (length + block_bytes - 2) // block_bytes
    frames = min(sound.frames, blocks * block_frames)
    (declared,) = struct.unpack_from(byte_order + "I", chunks.get(b"fact", b"") + bytes(4))
    return sound._replace(frames=declared if frames - block_frames < declared < frames else frames)


def _pcm16(fetch: Fetch, offset: int, length: int, rate: int, channels: int, byte_order: str) -> Sound:
    width = 2 * channels

    def read(first: int, last: int) -> np.ndarray:
        samples = np.frombuffer(fetch(offset + first * width, (last - first) * width), byte_order + "i2")
        return samples if channels == 1 else samples.reshape(-1, channels)

    return Sound(rate, length // width, read)


def _libsndfile(source: Path | bytes, max_seconds: float) -> Sound:
    import soundfile

    try:
        sound = soundfile.SoundFile(io.BytesIO(source) if isinstance(source, bytes) else source)
    except soundfile.LibsndfileError as error:
        raise Unscorable(f"cannot be decoded ({error.error_string.rstrip('.')})") from None
    if sound.frames >= 1 << 62:  # a FLAC stream written to a pipe does not know its length
        sound.close()
        return _ffmpeg(source, max_seconds)

    def read(first: int, last: int) -> np.ndarray:
        with sound:
            try:
                if first and sound.seekable():
                    sound.seek(first)
                elif first:  # GSM
                    sound.read(first, dtype="int16")
                samples = sound.read(last - first, dtype="float32")
            except soundfile.LibsndfileError:
                raise Unscorable("is truncated or damaged; copy or record it again") from None
        if len(samples) < last - first:
            raise truncated()
        return samples

    return Sound(sound.samplerate, sound.frames, read)


def _sphere(source: Path | bytes, head: bytes, max_seconds: float) -> Sound:
    header = head[:4096].partition(b"end_head")[0].decode("latin-1")
    fields = dict(re.findall(r"^(\w+) -\w+ (.*?)\s*$", header, re.MULTILINE))
    coding, count = fields.get("sample_coding", "pcm"), fields.get("sample_count", "")
    if "shorten" in coding and not coding.startswith("pcm"):
        raise Unscorable(
            f"is SPHERE in µ-law under shorten ({coding}), which tdsv cannot decode; "
            "convert it with `sph2pipe -f wav IN OUT`, or name that command as a pipe in wav.scp"
        )
    sound = _ffmpeg(source, max_seconds) if "shorten" in coding else _libsndfile(source, max_seconds)
    if count.isdecimal() and sound.frames < int(count):
        raise truncated()
    return sound


def _ffmpeg(source: Path | bytes, max_seconds: float, headerless: str | None = None) -> Sound:
    samples, rate = ffmpeg.decode(source, max_seconds, headerless)
    return Sound(rate, len(samples), lambda first, last: samples[first:last])
