"""lhotse's cut sets in and out, with lhotse itself as the reference."""

import subprocess
import sys

import lhotse
import numpy as np
import pytest
import soundfile
import soxr
from corpus_helpers import Prepared, noise_file, write

from tdsv.corpus.archives import ArkWriter
from tdsv.corpus.cuts import is_cut_set, write_cuts, write_data_dir
from tdsv.corpus.datadir import read_data_dir, read_genders
from tdsv.errors import InputError, TdsvError

ROUNDING = 1 / 32768


def call(directory, name, rate=8000, spans=((0.25, 0.5),)):
    recording = lhotse.Recording.from_file(noise_file(directory / f"{name}.wav", 2, rate))
    said = [
        lhotse.SupervisionSegment(f"{name}-{n}", name, *span, text="open four", speaker=name[0], gender="F")
        for n, span in enumerate(spans)
    ]
    return lhotse.MonoCut(f"{name}-cut", 0, 2, 0, said, recording=recording)


def converted(cuts, directory):
    lhotse.CutSet.from_cuts(cuts).to_file(directory / "cuts.jsonl.gz")
    write_data_dir(directory / "cuts.jsonl.gz", directory / "data")
    return {each.id: each for each in read_data_dir(directory / "data")}


def test_any_cut_gives_the_samples_that_lhotse_gives(tmp_path):
    plain, wide = call(tmp_path, "a"), call(tmp_path, "a16", 16000)
    noise = call(tmp_path, "noise", spans=())
    cuts = {
        "plain": plain,
        "wide": wide,
        "resampled": wide.resample(8000),
        "trimmed": wide.resample(8000).trim_to_supervisions()[0],
        "faster": plain.perturb_speed(1.1),
        "softer": plain.perturb_volume(0.5),
        "mixed": plain.mix(noise, snr=10),
        "padded": plain.pad(3, direction="both"),
        "saved": plain.trim_to_supervisions()[0].save_audio(tmp_path / "saved.flac"),
    }
    found = converted([cut.with_id(name) for name, cut in cuts.items()], tmp_path)
    assert found.keys() == cuts.keys() and read_genders(tmp_path / "data") == {"a": "f"}
    for name, cut in cuts.items():
        expected = soxr.resample(cut.load_audio()[0], cut.sampling_rate, 8000)
        np.testing.assert_allclose(found[name].load(), expected, atol=ROUNDING, err_msg=name)
        assert (found[name].speaker, found[name].text) == ("a", "open four")


def test_several_supervisions_are_several_utterances_and_none_is_one(tmp_path):
    long = call(tmp_path, "a", 16000, [(0, 1), (0.25, 0.5), (0.875, 1)]).resample(8000)
    window = long.truncate(offset=0.75).with_id("window")  # which holds only the end of the first
    found = converted([long, window, call(tmp_path, "b", spans=())], tmp_path)
    lengths = {name: len(each.load()) for name, each in found.items()}
    assert lengths == {"a-0": 8000, "a-1": 4000, "a-2": 8000, "window": 10000, "b-cut": 16000}
    assert found["window"].text == "open four"
    assert (found["b-cut"].speaker, found["b-cut"].text) == ("b-cut", "")


def test_stage_0_reads_changed_cuts_under_lhotses_names(tmp_path):
    enrolled, tested = call(tmp_path, "a1", 16000).resample(8000), call(tmp_path, "a2")
    lhotse.CutSet.from_cuts([enrolled]).to_file(tmp_path / "test-calls_cuts_ENROLL.jsonl.gz")
    saved = lhotse.CutSet.from_cuts([tested]).trim_to_supervisions().save_audios(tmp_path / "saved", progress_bar=False)
    saved.to_file(tmp_path / "test-calls_cuts_test-clean.jsonl.gz")
    data = Prepared("lhotse", tmp_path, tmp_path / "out")
    for found, cut in ((data.parts["enroll"]["a1-0"], enrolled), (data.parts["test"]["a2-0"], tested)):
        np.testing.assert_allclose(found.load(), cut.trim_to_supervisions()[0].load_audio()[0], atol=ROUNDING)
    assert tmp_path / "a1.wav" in data.sources


def test_a_bad_manifest_gets_one_line(tmp_path):
    cut, path = call(tmp_path, "a", 16000).resample(8000), tmp_path / "cuts.jsonl"
    lhotse.CutSet.from_cuts([cut]).to_file(path)
    good = path.read_text()
    lhotse.RecordingSet.from_recordings([cut.recording]).to_file(path)
    for text, cause in ((path.read_text(), ":1: .*CutSet"), (good + good[:50], ":2: .*CutSet"), ("", ": holds no")):
        path.write_text(text)
        with pytest.raises(InputError, match=f"cuts.jsonl{cause}[^\n]*$"):
            write_data_dir(path, tmp_path / "data")
    path.write_text(good)
    (tmp_path / "a.wav").unlink()
    with pytest.raises(TdsvError, match=r"cuts.jsonl:1: lhotse cannot load[^\n]*$"):
        write_data_dir(path, tmp_path / "data")
    assert is_cut_set(path) and not is_cut_set(tmp_path)


@pytest.mark.parametrize("with_audio", [True, False])
def test_lhotse_loads_our_audio_features_and_words(tmp_path, with_audio):
    rng, data = np.random.default_rng(0), tmp_path / "my data"
    soundfile.write(tmp_path / "sides.wav", rng.uniform(-0.3, 0.3, (32000, 2)), 16000)
    (tmp_path / "raw.ulaw").write_bytes(rng.bytes(8077))
    plain, odd = noise_file(tmp_path / "plain.wav", 1), noise_file(tmp_path / "odd.wav", 1, 22050)
    if with_audio:
        write(data / "wav.scp", f"p {plain}", f"o {odd}", "s sides.wav", "r raw.ulaw", f"c cat {plain} |")
        segments = ("p p 0 -1", "o o 0 -1", "s s 0.5 1.5 1", "r/é r 0 -1", "c c 0 0.5", "none p 0 1")
        write(data / "segments", *segments)
    frames = {"c": 48, "o": 100, "p": 100, "r/é": 100, "s": 100}
    write(data / "utt2spk", *(f"{name} ann" for name in [*frames, "none"]))
    write(data / "text", *(f"{name} open four" for name in [*frames, "none"]))
    matrices = {name: rng.normal(size=(count, 3)).astype(np.float32) for name, count in frames.items()}
    with ArkWriter(data / "feats.ark") as writer:
        for name, matrix in matrices.items():
            writer.write(name, matrix)
    ctm = write(tmp_path / "words.ctm", "s 1 0.10 0.30 open", "s 1 0.40 0.25 four")
    write_cuts(data, tmp_path / "out/cuts.jsonl.gz", data / "feats.scp", 0.01, ctm)

    cuts = lhotse.CutSet.from_file(tmp_path / "out/cuts.jsonl.gz").to_eager()
    lhotse.validate(cuts, read_data=True)
    assert list(cuts.ids) == list(frames)
    ours = {each.id: each for each in read_data_dir(data)}
    for cut in cuts:
        assert np.array_equal(cut.load_features(), matrices[cut.id])
        assert (cut.supervisions[0].text, cut.supervisions[0].speaker) == ("open four", "ann")
        if with_audio:
            samples = soxr.resample(cut.load_audio()[0], cut.sampling_rate, 8000)
            np.testing.assert_allclose(samples, ours[cut.id].load()[: frames[cut.id] * 80], atol=ROUNDING)
    words = cuts["s"].trim_to_alignments("word", max_pause=-1).to_eager()
    found = [(word.supervisions[0].text, word.start - cuts["s"].start, word.duration) for word in words]
    assert found == [("open", pytest.approx(0.1), 0.3), ("four", pytest.approx(0.4), 0.25)]


def test_writing_cuts_does_not_import_lhotse(tmp_path):
    write(tmp_path / "wav.scp", f"u {noise_file(tmp_path / 'u.wav')}")
    write(tmp_path / "utt2spk", "u s")
    code = (
        "import sys, pathlib, tdsv.corpus.cuts as c; d = pathlib.Path(sys.argv[1]); c.write_cuts(d, d / 'c.jsonl.gz')"
    )
    subprocess.run([sys.executable, "-c", f"{code}; assert 'lhotse' not in sys.modules", tmp_path], check=True)
    assert lhotse.CutSet.from_file(tmp_path / "c.jsonl.gz")[0].load_audio().shape == (1, 2400)
