import subprocess

import numpy as np
import pytest
import soundfile
from corpus_helpers import PHONES, RECIPE, check_kaldi_rules, check_manifests, noise_file, write
from pydantic import ValidationError
from scipy.signal import welch

from tdsv.audio.telephone import Handset, random_handset, transmit
from tdsv.corpus.datadir import read_data_dir
from tdsv.corpus.simulation import simulate_data_dir
from tdsv.errors import InputError

WHITE = np.random.default_rng(0).normal(0, 0.1, 80000).astype(np.float32)
TONE = (0.3 * np.sin(2 * np.pi * 500 * np.arange(16000) / 8000)).astype(np.float32)
WIRE = {"band": None, "codec": "none"}


def heard(samples, seed=0, **phone):
    return transmit(samples, Handset(**phone), np.random.default_rng(seed))


def spectrum_db(samples):
    frequencies, power = welch(samples, 8000, nperseg=256)
    return frequencies, 10 * np.log10(power + 1e-20)


def snr_db(clean, received):
    signal = clean * (received @ clean) / (clean @ clean)
    return 10 * np.log10(np.sum(signal**2) / np.sum((received - signal) ** 2))


@pytest.mark.parametrize("name", PHONES)
def test_each_phone_has_the_strong_response_that_it_reports(name):
    phone = PHONES[name].model_copy(update={"carbon": 0.0, "codec": "none"})
    frequencies, before = spectrum_db(WHITE)
    measured = spectrum_db(transmit(WHITE, phone, np.random.default_rng(0)))[1] - before
    band = (frequencies > 300) & (frequencies < 3400)
    assert np.std((measured - phone.gain_db(frequencies))[band]) < 0.3
    assert 6.5 < np.std(measured[band]) < 10


def test_line_noise_is_not_coloured_by_the_handset_and_does_not_follow_the_level():
    phone = {"response_db": (15, -15), **WIRE}
    clean, noisy = heard(WHITE, **phone), heard(WHITE, **phone, line_noise="white", line_snr_db=20)
    assert snr_db(clean, noisy) == pytest.approx(20, abs=0.5)
    assert np.std(spectrum_db(noisy - clean)[1][2:-2]) < 0.5
    quiet = heard(WHITE, **phone, line_noise="white", line_snr_db=20, level_db=-6)
    assert snr_db(clean, quiet) == pytest.approx(14, abs=0.5)


def test_the_level_wanders_by_its_deviation():
    steady, wandering = heard(np.tile(TONE, 20), **WIRE), heard(np.tile(TONE, 20), **WIRE, wander_db=3)
    gains_db = 20 * np.log10(wandering[4::4000] / steady[4::4000])
    assert np.std(gains_db) == pytest.approx(3, rel=0.2)


def test_the_band_is_cut_at_both_ends():
    frequencies, power = spectrum_db(heard(WHITE, codec="none"))
    level = dict(zip(frequencies, power - power[32], strict=True))
    assert level[125] < -20 and level[3937.5] < -15 and abs(level[500]) < 1.5 and abs(level[3000]) < 1.5


def test_an_impulse_response_is_applied_without_its_delay(tmp_path):
    soundfile.write(tmp_path / "ir.wav", np.r_[np.zeros(100), 0.8, 0, -0.4], 8000, "FLOAT")
    expected = np.convolve(WHITE, [0.8, 0, -0.4])[: len(WHITE)]
    assert snr_db(expected, heard(WHITE, impulse_response=tmp_path / "ir.wav", **WIRE)) > 60


@pytest.mark.parametrize("noise", ["white", "pink", "brown", "recording"])
def test_noise_is_at_the_stated_ratio_to_active_speech(tmp_path, noise):
    noise = str(noise_file(tmp_path / "noise.wav")) if noise == "recording" else noise
    received = heard(np.r_[TONE, np.zeros(48000)], noise=noise, snr_db=10, **WIRE)
    assert snr_db(TONE, received[:16000]) == pytest.approx(10, abs=1)


def test_only_the_seed_changes_the_noise():
    first, again, other = (heard(TONE, seed, noise="pink", snr_db=20) for seed in (1, 1, 2))
    assert np.array_equal(first, again) and not np.array_equal(first, other)


@pytest.mark.parametrize(("codec", "low", "high"), [("ulaw", 30, 42), ("alaw", 30, 42), ("gsm", 8, 30)])
def test_codecs_keep_the_length_and_add_their_own_noise(codec, low, high):
    received = heard(TONE[:15001], band=None, codec=codec)
    assert len(received) == 15001 and low < snr_db(TONE[:15001], received) < high


def test_carbon_adds_odd_and_even_harmonics():
    clean, distorted = (spectrum_db(heard(TONE, carbon=carbon, **WIRE))[1] for carbon in (0, 0.5))
    for harmonic in (32, 48):
        assert distorted[harmonic] - distorted[16] > -40 > clean[harmonic] - clean[16]


def test_silence_clicks_and_clipping_stay_finite_and_in_range():
    rng = np.random.default_rng(0)
    for samples in (np.zeros(800), np.eye(1, 8000, 50)[0], np.sign(TONE), TONE[:7]):
        for phone in (*PHONES.values(), *(random_handset(rng) for _ in range(5))):
            received = transmit(samples, phone, rng)
            assert received.shape == samples.shape and np.abs(received).max() <= 1


@pytest.mark.parametrize("settings", [{"noise": "pink"}, {"band": (3400, 300)}, {"codec": "mp3"}, {"gain": 1}])
def test_impossible_phones_are_refused(settings):
    with pytest.raises(ValidationError):
        Handset(**settings)


@pytest.fixture
def data_dir(tmp_path):
    write(tmp_path / "in/wav.scp", f"call {noise_file(tmp_path / 'call.wav', 2, 16000)}")
    write(tmp_path / "in/segments", "a-1 call 0 1", "a-2 call 1 1.5")
    write(tmp_path / "in/utt2spk", "a-1 a", "a-2 a")
    write(tmp_path / "in/text", "a-1 yes", "a-2 no")
    return write(tmp_path / "in/model2utt", "a a-1 a-2").parent


def test_a_data_directory_is_simulated_by_seed(data_dir, tmp_path):
    def digests(seed, nj):
        simulate_data_dir(data_dir, tmp_path / "out", "cafe", Handset(noise="pink", snr_db=5), seed, nj)
        return [each.digest for each in read_data_dir(tmp_path / "out")]

    assert digests(0, 1) == digests(0, 2) != digests(1, 1)
    check_kaldi_rules(tmp_path / "out")
    check_manifests(tmp_path / "out")
    found = [(each.id, each.text, each.channel, len(each.load())) for each in read_data_dir(tmp_path / "out")]
    assert found == [("a-1", "yes", "cafe", 8000), ("a-2", "no", "cafe", 4000)]
    assert (tmp_path / "out/model2utt").read_text() == "a a-1 a-2\n"


def test_the_step_never_overwrites_other_files(data_dir, tmp_path):
    for out_dir in (data_dir, tmp_path, write(tmp_path / "mine/notes.txt", "keep").parent):
        with pytest.raises(InputError, match="holds"):
            simulate_data_dir(data_dir, out_dir, "line", Handset(), 0, 1)


def test_the_step_runs_from_anywhere_with_the_users_phone(data_dir, tmp_path):
    write(tmp_path / "my.yaml", "phones: {mine: {codec: gsm}}")
    step = [RECIPE / "steps/simulate_phone.sh", "--config", "my.yaml"]
    subprocess.run([*step, "mine", "in", "out"], cwd=tmp_path, check=True)
    assert {each.channel for each in read_data_dir(tmp_path / "out")} == {"mine"}
    refused = subprocess.run([*step, "other", "in", "out"], cwd=tmp_path, capture_output=True, text=True)
    assert refused.returncode == 2 and refused.stderr.count("\n") == 1 and "hollow, mine" in refused.stderr
