import gc
import io
import struct
import subprocess
import sys
import tracemalloc
from pathlib import Path

import av
import numpy as np
import pytest
import soundfile
from corpus_helpers import shared
from miniatures import shorten_sphere

from tdsv.audio.containers import open_sound
from tdsv.audio.decode import decode_audio, read_audio, to_telephone_rate, ulaw_to_float
from tdsv.errors import InputError, TdsvError

CODINGS = [
    *(("WAV", subtype) for subtype in ("PCM_16", "PCM_U8", "PCM_24", "PCM_32", "FLOAT", "DOUBLE", "ULAW", "ALAW")),
    *(("WAV", "GSM610"), ("WAVEX", "PCM_16"), ("WAVEX", "FLOAT"), ("FLAC", "PCM_16"), ("NIST", "PCM_16")),
    *(("NIST", "ULAW"), ("MP3", "MPEG_LAYER_III")),
]


def tone(rate=8000, seconds=2.0):
    time = np.arange(round(rate * seconds)) / rate
    return 0.3 * np.sin(2 * np.pi * (300 + 100 * time) * time)


def saved(path, samples, rate=8000, form="WAV", subtype="PCM_16"):
    soundfile.write(path, samples, rate, subtype, format=form)
    return path


def m4a(path, samples, rate):
    with av.open(str(path), "w", options={"movflags": "faststart"}) as container:
        stream = container.add_stream("aac", rate, layout="mono")
        frame = av.AudioFrame.from_ndarray(samples[None].astype(np.float32), "fltp", "mono")
        frame.sample_rate, frame.pts = rate, 0
        container.mux([*stream.encode(frame), *stream.encode()])
    return path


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
    path = m4a(tmp_path / "a.m4a", tone(44100), 44100)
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


def test_headerless_ulaw_matches_libsndfile(tmp_path):
    (path := tmp_path / "a.UL").write_bytes(codes := bytes(range(256)))
    expected, _ = soundfile.read(io.BytesIO(codes), format="RAW", subtype="ULAW", samplerate=8000, channels=1)
    assert np.array_equal(ulaw_to_float(codes), expected) and np.array_equal(read_audio(path), expected)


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


def test_floats_on_an_integer_scale_are_not_clipped():
    assert_is_the_tone(to_telephone_rate(tone() * 32768, 8000) * np.float32(0.3), 1e-4)


@pytest.mark.parametrize(
    ("samples", "rate", "cause"),
    [
        (np.array([0.1, np.inf]), 8000, "NaN or infinite"),
        (np.stack([tone(), -tone()], 1), 8000, "channels that differ"),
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
