"""Compressed audio, decoded whole by FFmpeg."""

import io
import re
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from tdsv.audio import RATE
from tdsv.audio.faults import too_long, truncated
from tdsv.errors import Unscorable

if TYPE_CHECKING:
    import av

# The list keeps out playlists, which would make FFmpeg open other files and addresses.
_FORMATS = "mp3,mov,aac,ogg,flac,nistsphere,matroska,amr,aiff,au,caf,w64,wav,asf"
# These state their length. For the others FFmpeg estimates it from the bit rate or from the last time stamp.
_EXACT_FORMATS = ("mov", "flac", "aiff", "au", "caf", "w64", "asf")
_MP3_LENGTH_TAG = re.compile(rb"(?:Xing|Info)\0\0\0.{5}(.{4})", re.DOTALL)  # flags, frames, then bytes
_CODEC_PADDING_SECONDS = 0.2
# The first frame type that holds no speech, and the samples in a frame.
_AMR = {"amrnb": (8, 160), "amrwb": (9, 320)}


def decode(source: Path | bytes, max_seconds: float, headerless: str | None = None) -> tuple[np.ndarray, int]:
    """Samples (frames, channels), which must not be changed, and their rate. `headerless` names a raw format."""
    if isinstance(source, bytes):
        return _decode(source, None, max_seconds, headerless)
    status = source.stat()
    return _decode(source, (status.st_size, status.st_mtime_ns), max_seconds, headerless)


@lru_cache(maxsize=1)  # the segments of one recording share its decoding
def _decode(
    source: Path | bytes, _version: object, max_seconds: float, headerless: str | None
) -> tuple[np.ndarray, int]:
    import av

    options = {"format_whitelist": headerless or _FORMATS}
    try:
        with io.BytesIO(source) if isinstance(source, bytes) else source.open("rb") as stream:
            tag = _MP3_LENGTH_TAG.search(stream.read(1 << 16))
            # FFmpeg ignores the tag if much follows the audio, and then only estimates the length.
            heeds_tag = tag is not None and stream.seek(0, io.SEEK_END) - tag.start() <= int.from_bytes(tag[1])
            stream.seek(0)
            with av.open(stream, "r", headerless, options, metadata_errors="ignore") as container:
                name = container.format.name.partition(",")[0]
                exact = heeds_tag if name == "mp3" else name in _EXACT_FORMATS
                return _read_stream(container, exact, max_seconds)
    except (av.FFmpegError, IndexError, ValueError, OSError):
        raise Unscorable("is truncated, damaged or not audio; WAV, FLAC, MP3, M4A and SPHERE are read") from None


def _read_stream(container: "av.container.InputContainer", exact: bool, max_seconds: float) -> tuple[np.ndarray, int]:
    audio = container.streams.audio[0]
    if audio.codec_context is None:
        raise Unscorable("is in a coding that cannot be decoded; convert it to WAV")
    # No threads, and so no AudioResampler: a forked worker that collected either would wait for ever.
    audio.codec_context.thread_count = 1
    blocks, frames, last_tick = [], 0, 0
    for packet in container.demux(audio):
        last_tick = max(last_tick, (packet.pts or 0) + (packet.duration or 0))
        for block in _blocks(packet, audio.codec_context.name):
            blocks.append(block)
            frames += len(block)
        if frames > max_seconds * audio.sample_rate:
            raise too_long(max_seconds)
    if not blocks:
        return np.zeros((0, 1), np.float32), RATE
    if exact and audio.duration and audio.time_base:
        # Time stamps count too: a stream that starts late or skips pauses decodes to less than its duration.
        reached = max(frames / audio.sample_rate, float(last_tick * audio.time_base))
        if reached < audio.duration * audio.time_base - _CODEC_PADDING_SECONDS:
            raise truncated()
    return np.concatenate(blocks), audio.sample_rate


def _blocks(packet: "av.Packet", codec: str) -> list[np.ndarray]:
    if codec.startswith("mp3") and packet.size and bytes(packet)[0] != 0xFF:  # a tag or padding, not a frame
        return []
    if codec in _AMR and packet.size:
        first_silent_type, length = _AMR[codec]
        if bytes(packet)[0] >> 3 & 15 >= first_silent_type:  # FFmpeg refuses the frames that stand for a pause
            return [np.zeros((length, 1), np.float32)]
    return [
        frame.to_ndarray().T if frame.format.is_planar else frame.to_ndarray().reshape(frame.samples, -1)
        for frame in packet.decode()
    ]
