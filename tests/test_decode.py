import gc
import io
import os
import struct
import subprocess
import sys
import threading
import time
import tracemalloc
from pathlib import Path

import av
import numpy as np
import pytest
import soundfile
from corpus_helpers import shared
from miniatures import shorten_sphere

from tdsv.audio.chunks import ChunkDecoder
from tdsv.audio.containers import open_sound
from tdsv.audio.decode import decode_audio, load_audio, read_audio, to_telephone_rate
from tdsv.errors import InputError, TdsvError, Unscorable

CODINGS = [
    *(("WAV", subtype) for subtype in ("PCM_16", "PCM_U8", "PCM_24", "PCM_32", "FLOAT", "DOUBLE", "ULAW", "ALAW")),
    *(("WAV", "GSM610"), ("WAVEX", "PCM_16"), ("WAVEX", "FLOAT"), ("FLAC", "PCM_16"), ("NIST", "PCM_16")),
    *(("NIST", "ULAW"), ("MP3", "MPEG_LAYER_III")),
]


def tone(rate=8000, seconds=2.0):
    t = np.arange(round(rate * seconds)) / rate
    return 0.3 * np.sin(2 * np.pi * (300 + 100 * t) * t)


def saved(path, samples, rate=8000, form="WAV", subtype="PCM_16"):
    soundfile.write(path, samples, rate, subtype, format=form)
    return path


def encoded(path, samples, rate, codec, form=None, start=0, **options):
    planes = np.atleast_2d(samples.T).astype(np.float32, order="C")
    layout = "mono" if len(planes) == 1 else "stereo"
    with av.open(str(path), "w", form, options) as container:
        stream = container.add_stream(codec, rate, layout=layout)
        frame = av.AudioFrame.from_ndarray(planes, "fltp", layout)
        frame.sample_rate, frame.pts = rate, start * rate
        container.mux([*stream.encode(frame), *stream.encode()])
    return path


def bursts(seed):
    """Noise that starts and stops, as speech does."""
    rng = np.random.default_rng(seed)
    return np.convolve(rng.normal(0, 0.02, 16000), np.ones(8), "same") * rng.permutation([0, 1] * 5).repeat(1600)


def load(audio, rate=None, channel=None):
    return load_audio(audio, rate, channel, 10)


def assert_is_the_tone(samples, tolerance=0.03):
    assert samples.dtype == np.float32 and 16000 <= len(samples) <= 16640
    assert np.std(samples[:16000] - tone()) < tolerance


@pytest.mark.parametrize(("form", "subtype"), CODINGS)
def test_every_coding_is_read_whatever_the_name_and_refused_when_cut_short(tmp_path, form, subtype):
    path = saved(tmp_path / "a.wav", tone(), 8000, form, subtype)
    assert_is_the_tone(read_audio(path))
    assert np.array_equal(read_audio(path, start=0.5, end=1.25), read_audio(path)[4000:10000])
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    with pytest.raises(InputError, match=r"a\.wav: is truncated"):
        read_audio(path)


def test_m4a(tmp_path):
    path = encoded(tmp_path / "a.m4a", tone(44100), 44100, "aac", movflags="faststart")
    assert_is_the_tone(read_audio(path))
    with pytest.raises(InputError, match="longer than"):
        read_audio(path, max_seconds=1)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(InputError, match="truncated"):
        read_audio(path)


@pytest.mark.parametrize("rate", [6000, 11025, 16000, 48000])
def test_other_rates_and_identical_channels(tmp_path, rate):
    assert_is_the_tone(read_audio(saved(tmp_path / "a.wav", np.stack([tone(rate)] * 2, 1), rate)), 0.002)


def test_two_sides_of_a_call_are_never_mixed(tmp_path):
    path = saved(tmp_path / "a.wav", np.stack([tone()[::-1], tone()], 1))
    with pytest.raises(InputError, match="channels that differ"):
        read_audio(path)
    assert_is_the_tone(read_audio(path, channel=1), 1e-4)
    with pytest.raises(InputError, match="no channel 2"):
        read_audio(path, channel=2)


def test_shorten_is_lossless_and_its_truncation_is_seen(tmp_path):
    pcm = (tone() * 32768).astype(np.int16)
    (path := tmp_path / "62_31_53.wav").write_bytes(shorten_sphere(pcm))
    assert np.array_equal(read_audio(path) * 32768, pcm)
    path.write_bytes(path.read_bytes()[:-2000])
    with pytest.raises(InputError, match="truncated"):
        read_audio(path)


@pytest.mark.parametrize("name", ["1pcbe", "1pcle", "2pcbe", "2pcle"])
def test_real_pcm_shorten_under_a_wav_name(tmp_path, name):
    (path := tmp_path / "a.wav").write_bytes((shared("sphere") / f"123_{name}_shn.sph").read_bytes())
    sound = open_sound(path, 10)
    samples = sound.read(0, sound.frames) / 32768
    assert samples.shape == (37120, int(name[0]))
    alaw = soundfile.read(shared("sphere") / "123_2alaw.sph")[0]
    assert np.abs(samples - alaw[:, : samples.shape[1]]).max() < 0.003


def test_ulaw_shorten_names_the_coding_and_the_way_out():
    with pytest.raises(InputError, match=r"µ-law under shorten.*sph2pipe"):
        read_audio(shared("sphere") / "123_1ulaw_shn.sph")


@pytest.mark.parametrize(("suffix", "subtype"), [("UL", "ULAW"), ("ulaw", "ULAW"), ("alaw", "ALAW"), ("al", "ALAW")])
def test_headerless_g711_matches_libsndfile(tmp_path, suffix, subtype):
    (path := tmp_path / f"a.{suffix}").write_bytes(bytes(range(256)))
    expected, _ = soundfile.read(path, format="RAW", subtype=subtype, samplerate=8000, channels=1)
    assert np.array_equal(read_audio(path), expected)


@pytest.mark.parametrize(
    ("suffix", "rate", "subtype"),
    [("sln", 8000, "PCM_16"), ("sln16", 16000, "PCM_16"), ("sln44", 44100, "PCM_16"), ("gsm", 8000, "GSM610")],
)
def test_other_headerless_files_are_read_by_suffix(tmp_path, suffix, rate, subtype):
    path = saved(tmp_path / f"a.{suffix}", tone(rate), rate, "RAW", subtype)
    assert_is_the_tone(read_audio(path))
    with path.open("rb") as stream:
        assert_is_the_tone(load(stream))


@pytest.mark.parametrize(
    ("name", "codec", "rate", "options"),
    [
        ("a.g722", "g722", 16000, {}),
        ("g722.wav", "g722", 16000, {}),
        ("mp3.wav", "libmp3lame", 8000, {}),
        ("mp3.wav", "libmp3lame", 44100, {}),
        ("untagged.mp3", "libmp3lame", 8000, {"write_xing": "0"}),
        ("late.ogg", "libopus", 48000, {"start": 30}),
        ("late.webm", "libopus", 48000, {"start": 30}),
        ("late.m4a", "aac", 16000, {"start": 30}),
    ],
)
def test_what_the_decoder_reads_whole_is_not_damaged(tmp_path, name, codec, rate, options):
    samples = read_audio(encoded(tmp_path / name, tone(rate), rate, codec, **options))
    assert 15900 <= len(samples) <= 18000
    assert np.correlate(samples, tone()[2000:-2000]).max() > 0.8 * np.square(tone()[2000:-2000]).sum()


def test_a_tag_after_an_mp3_is_not_damage(tmp_path):
    mp3 = encoded(tmp_path / "a.mp3", tone(), 8000, "libmp3lame").read_bytes()
    for tail in b"TAG" + bytes(125), b"LYRICSBEGIN" + b"la " * 300, bytes(2000):
        assert_is_the_tone(load(mp3 + tail))


@pytest.mark.parametrize(
    ("magic", "speech", "pause"),
    [
        (b"#!AMR\n", b"\x3c" + bytes(range(31)), b"\x44" + bytes(5)),
        (b"#!AMR-WB\n", b"\x14" + bytes(range(32)), b"\x4c" + bytes(5)),
    ],
)
def test_amr_pauses_keep_their_length(magic, speech, pause):
    no_data = b"\x7c"
    samples = load(magic + pause + no_data * 9 + speech * 30 + (pause + no_data * 7) * 5 + speech * 20)
    assert len(samples) == 100 * 160
    assert not samples[7000:12000].any() and samples[-3000:].any()


@pytest.mark.parametrize("subtype", ["PCM_16", "PCM_24", "FLOAT", "ULAW"])
def test_big_endian_wav(tmp_path, subtype):
    soundfile.write(tmp_path / "big.wav", tone(), 8000, subtype, "BIG")
    assert np.array_equal(load(tmp_path / "big.wav"), load(saved(tmp_path / "a.wav", tone(), subtype=subtype)))


@pytest.mark.parametrize("subtype", ["GSM610", "MS_ADPCM"])
@pytest.mark.parametrize("length", [49 * 320, 50 * 320, 49 * 320 - 100])
def test_wav_in_blocks_has_its_declared_length(tmp_path, subtype, length):
    assert len(load(saved(tmp_path / "a.WAV", tone()[:length], subtype=subtype))) == length


@pytest.mark.parametrize("counted", [0, 1])
def test_the_pad_byte_of_gsm_is_no_block_even_with_no_declared_length(tmp_path, counted):
    wav = saved(tmp_path / "a.WAV", tone()[: 49 * 320], subtype="GSM610").read_bytes()
    head, _, rest = wav.replace(b"fact", b"junk").partition(b"data")
    assert len(load(head + b"data" + struct.pack("<I", 49 * 65 + counted) + rest[4:])) == 49 * 320


@pytest.mark.parametrize("subtype", ["PCM_16", "ALAW"])
@pytest.mark.parametrize(("gain", "hiss", "offset"), [(0, 0, 0), (0, 1e-3, 0.2), (0.5, 0, 0), (-0.1, 1e-4, 0)])
def test_an_idle_or_copied_channel_gives_way_to_the_live_one(tmp_path, subtype, gain, hiss, offset):
    other = gain * bursts(0) + np.random.default_rng(1).normal(offset * (subtype == "PCM_16"), hiss, 16000)
    expected = load(saved(tmp_path / "mono.wav", bursts(0), subtype=subtype))
    for channels in [bursts(0), other], [other, other, bursts(0)]:
        assert np.array_equal(load(saved(tmp_path / "a.wav", np.stack(channels, 1), subtype=subtype)), expected)


@pytest.mark.parametrize("gain", [1, 0.1, 0.01])
def test_a_quiet_second_side_is_still_a_side(gain):
    call = np.stack([bursts(0), gain * bursts(1) + 0.2 * gain * bursts(0)], 1)
    with pytest.raises(Unscorable, match="two sides"):
        load(call, 8000)
    assert np.allclose(load(call, 8000, channel=1), call[:, 1])


@pytest.mark.parametrize("form", ["WAV", "FLAC", "MP3"])
def test_a_pipe_written_in_pieces_reads_as_the_file(tmp_path, form):
    path = saved(tmp_path / "a", tone(48000), 48000, form, None)
    os.mkfifo(tmp_path / "pipe")

    def write():
        with (tmp_path / "pipe").open("wb", buffering=0) as pipe, path.open("rb") as stream:
            for size in 3, 1000, -1:
                pipe.write(stream.read(size))
                time.sleep(0.02)

    writer = threading.Thread(target=write)
    writer.start()
    assert np.array_equal(load(tmp_path / "pipe"), load(path))
    writer.join()


def test_a_stream_without_end_is_refused():
    class Endless:
        def read(self, size):
            return bytes(size)

    with pytest.raises(Unscorable, match="limit of 10 s"):
        load(Endless())


def test_every_kind_of_argument_gives_the_same_samples(tmp_path):
    path = saved(tmp_path / "a.wav", tone())
    data, pcm = path.read_bytes(), soundfile.read(path, dtype="int16")[0]
    for audio in str(path), data, bytearray(data), memoryview(data), io.BytesIO(data):
        assert np.array_equal(load(audio), pcm / 32768)
    for audio in pcm, pcm.tolist(), tuple(pcm / 32768), pcm.astype(float), pcm.astype(np.int32) << 16, memoryview(pcm):
        assert np.array_equal(load(audio, 8000.0), pcm / 32768)


def test_faults_in_the_audio_are_unscorable(tmp_path):
    for audio in tmp_path / "absent.wav", tmp_path:
        with pytest.raises(Unscorable, match=f"{audio.name}: cannot be read"):
            load(audio)
    for audio in b"", b"not audio" * 50, io.BytesIO(b"RIFF"), [], [0.1, np.nan], np.zeros(80001):
        with pytest.raises(Unscorable, match=r"^the audio "):
            load(audio, 8000)


@pytest.mark.parametrize(
    "arguments",
    [
        *((tone(), rate) for rate in (None, np.nan, np.inf, 0, -8000, 8, 1e9, "8000", True)),
        *((tone(), 8000, channel) for channel in (-1, 0.5, "left", 1)),
        *((audio, 8000) for audio in (None, 5, {}, ["a"], [[1], [1, 2]], io.StringIO("a"), "a\0", np.zeros((2, 99)))),
    ],
)
def test_mistakes_in_the_arguments_are_not_unscorable(arguments):
    with pytest.raises(TdsvError) as caught:
        load(*arguments)
    assert type(caught.value) is TdsvError


def fed(encoding, audio, size):
    decoder = ChunkDecoder(encoding)
    for start in range(0, len(audio), size):
        decoder.feed(audio[start : start + size])
        decoder.feed(audio[:0])
    return decoder


@pytest.mark.parametrize(
    ("dtype", "scale"), [("f4", 1), ("f8", 5), ("f4", 2**15), ("i2", 2**15), ("i4", 2**15), ("i4", 2**31), ("i1", 128)]
)
def test_chunks_are_scaled_as_one_recording(dtype, scale):
    audio = (tone() * np.geomspace(1e-6, 1, 16000) * scale).astype(dtype)
    for whole in audio, audio.tolist(), audio[:, None]:
        assert np.array_equal(fed("pcm16", whole, 160).samples, load(whole, 8000))
    early, late = fed("pcm16", audio[:4000], 160), fed("pcm16", audio, 160)
    assert (len(early), len(late)) == (4000, 16000)
    assert np.array_equal(early.since(3001), late.since(3001)[:999])


@pytest.mark.parametrize(("encoding", "suffix"), [("pcm16", "sln"), ("ulaw", "ulaw"), ("alaw", "alaw")])
def test_coded_chunks_of_any_size(tmp_path, encoding, suffix):
    (path := tmp_path / f"a.{suffix}").write_bytes(data := np.random.default_rng(0).bytes(2000))
    arrays = [] if encoding == "pcm16" else [np.frombuffer(data, np.uint8)]
    for audio in data, bytearray(data), memoryview(data), *arrays:
        assert np.array_equal(fed(encoding, audio, 33).samples, load(path))


def test_chunks_of_several_types_and_bad_ones():
    decoder = ChunkDecoder("pcm16")
    for chunk in b"\x00\x40", [0.5], [16384]:
        decoder.feed(chunk)
    with pytest.raises(Unscorable, match="NaN"):
        decoder.feed([np.nan])
    for chunk in None, "text", np.eye(2):
        with pytest.raises(TdsvError, match="the chunk"):
            decoder.feed(chunk)
    assert decoder.samples.tolist() == [0.5] * 3
    with pytest.raises(TdsvError, match="pcm16, ulaw or alaw"):
        ChunkDecoder("mp3")


@pytest.mark.parametrize("subtype", ["PCM_16", "ULAW"])
@pytest.mark.parametrize("declared", [0, 0x7FFFF000, 0xFFFFFFFF])
def test_wav_written_to_a_pipe_has_no_true_length(tmp_path, declared, subtype):
    head, _, rest = saved(tmp_path / "a.wav", tone(), subtype=subtype).read_bytes().partition(b"data")
    assert_is_the_tone(decode_audio(head + b"data" + struct.pack("<I", declared) + rest[4:]))


def test_chunks_around_the_samples_are_skipped(tmp_path):
    wav, chunk = saved(tmp_path / "a.wav", tone()).read_bytes(), b"LIST" + struct.pack("<I", 70001) + bytes(70002)
    (tmp_path / "a.wav").write_bytes(wav[:36] + chunk + wav[36:] + chunk)
    assert_is_the_tone(read_audio(tmp_path / "a.wav"), 1e-4)


def test_files_without_audio(tmp_path):
    (tmp_path / "empty.wav").touch()
    (tmp_path / "text.wav").write_text("not a recording\n" * 20)
    (tmp_path / "folder.wav").mkdir()
    saved(tmp_path / "header.wav", np.zeros(0))
    saved(tmp_path / "nan.wav", np.full(900, np.nan), subtype="FLOAT")
    causes = {"empty": "empty", "text": "not audio", "folder": "directory", "header": "no samples", "nan": "NaN"}
    for name, cause in (causes | {"absent": "No such file"}).items():
        with pytest.raises(InputError, match=rf"{name}\.wav: .*{cause}"):
            read_audio(tmp_path / f"{name}.wav")


def test_a_segment_may_overshoot_a_little(tmp_path):
    path = saved(tmp_path / "a.wav", tone())
    assert len(read_audio(path, start=1.5, end=2.1)) == 4000
    for start, end in ((1.5, 3), (2.1, 2.2)):
        with pytest.raises(InputError, match=r"ends at 2\.00 s"):
            read_audio(path, start=start, end=end)


@pytest.mark.parametrize("form", ["WAV", "FLAC"])
def test_long_audio_is_refused_without_decoding_but_can_be_cut(tmp_path, form):
    path = saved(tmp_path / "a", np.zeros(8000 * 600, np.int16), form=form)
    tracemalloc.start()
    with pytest.raises(InputError, match="limit of 120 s"):
        read_audio(path)
    assert len(read_audio(path, start=500, end=501)) == 8000
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1e6


@pytest.mark.parametrize(
    ("dtype", "scale", "zero"),
    [("f8", 1, 0), ("i2", 2**15, 0), ("i4", 2**31, 0), ("i4", 2**23, 0), ("i8", 2**15, 0), ("u1", 128, 128)],
)
def test_arrays_of_any_type(dtype, scale, zero):
    samples = (tone(16000) * scale + zero).astype(dtype)
    before = samples.copy()
    assert_is_the_tone(to_telephone_rate(samples, 16000), 0.005)
    assert_is_the_tone(to_telephone_rate(np.stack([samples, samples], 1), 16000), 0.005)
    assert np.array_equal(samples, before)


@pytest.mark.parametrize("peak", [1.5, 40000])
def test_floats_past_their_scale_are_not_clipped(peak):
    assert_is_the_tone(to_telephone_rate(tone() / 0.3 * peak, 8000) * np.float32(0.3), 1e-4)


@pytest.mark.parametrize(
    ("samples", "rate", "cause"),
    [
        (np.array([0.1, np.inf]), 8000, "NaN or infinite"),
        (np.stack([tone(), tone()[::-1]], 1), 8000, "channels that differ"),
        (np.stack([tone(), tone()]), 8000, "transpose"),
        (np.zeros(0), 8000, "no samples"),
        (np.array(["a"]), 8000, "must be numbers"),
        (tone(), 8, "sample rate"),
        (tone(seconds=4), 8000, "limit of 3 s"),
    ],
)
def test_bad_arrays(samples, rate, cause):
    with pytest.raises(TdsvError, match=cause):
        to_telephone_rate(samples, rate, 3)


def test_the_read_side_imports_nothing_heavy():
    modules = "tdsv.audio.decode, tdsv.corpus.datadir, tdsv.corpus.protocol, tdsv.corpus.archives, tdsv.lexicon"
    code = f"import sys, {modules}; tdsv.lexicon.complete({{}}, ['nine']); print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert not loaded & {"av", "soxr", "soundfile", "lhotse", "torch", "pocketsphinx", "kaldiio", "pydantic"}


def test_decoding_leaves_no_threads_for_a_forked_worker_to_wait_on(tmp_path):
    if not (threads := Path("/proc/self/task")).exists():
        pytest.skip("needs Linux's list of threads")
    (path := tmp_path / "a.sph").write_bytes(shorten_sphere((tone() * 32768).astype(np.int16)))
    gc.disable()
    try:
        before = set(threads.iterdir())
        read_audio(path)
        assert set(threads.iterdir()) <= before
    finally:
        gc.enable()
