import numpy as np
import pytest
import scipy.fft
import scipy.linalg
import scipy.signal

from tdsv.errors import Unscorable
from tdsv.features import Cepstra, FilterPowers, LpcCepstra
from tdsv.features.filterbank import olano
from tdsv.features.frames import with_deltas
from tdsv.features.spectra import power_spectra

FRONT_ENDS = [LpcCepstra(), FilterPowers(), Cepstra(), Cepstra(scale="linear", window_ms=50)]


@pytest.fixture
def samples(rng):
    return 0.02 * scipy.signal.lfilter([1], [1, -1.2, 0.8], rng.standard_normal(4000)).astype(np.float32)


def windowed(samples, frame, length, step):
    emphasised = scipy.signal.lfilter([1, -0.97], [1], samples)
    first = frame * step - (length - step) // 2
    return emphasised[first : first + length] * np.hamming(length)


def test_lpc_cepstra_are_those_of_the_all_pole_spectrum(samples):
    features = LpcCepstra().extract(samples)
    frame = windowed(samples, 20, 240, 80)
    correlation = np.correlate(frame, frame, "full")[239:250]
    predictor = scipy.linalg.solve_toeplitz(correlation[:10], correlation[1:])
    log_spectrum = -np.log(np.abs(np.fft.rfft(np.append(1, -predictor), 4096)))
    assert features.shape == (50, 24)
    np.testing.assert_allclose(features[20, :12], 2 * np.fft.irfft(log_spectrum)[1:13], atol=1e-3)


def test_deltas_are_five_frame_regression_slopes(rng):
    statics = rng.standard_normal((30, 3)).astype(np.float32)
    slopes = scipy.signal.savgol_filter(statics, 5, 1, deriv=1, axis=0, mode="nearest")
    again = scipy.signal.savgol_filter(slopes, 5, 1, deriv=1, axis=0, mode="nearest")
    np.testing.assert_allclose(with_deltas(statics, 2), np.hstack([statics, slopes, again]), atol=1e-5)


def test_cepstra_are_the_dct_of_the_log_filter_powers(samples):
    front_end = Cepstra(floor_db=-200)
    spectrum = np.abs(np.fft.rfft(windowed(samples, 20, 200, 80), 256)) ** 2
    edges = 700 * (np.exp(np.linspace(*np.log1p(np.array([100, 3800]) / 700), 26)) - 1)
    powers = [np.interp(np.arange(129) * 8000 / 256, edges[i : i + 3], [0, 1, 0]) @ spectrum for i in range(24)]
    expected = scipy.fft.dct(np.log(powers), norm="ortho")[1:13]
    np.testing.assert_allclose(front_end.extract(samples)[20, 1:], expected, atol=1e-3)


@pytest.mark.parametrize(("length", "size"), [(8, 8), (200, 256), (256, 256), (264, 512)])
@pytest.mark.parametrize("frames", [1, 33, 96, 200])
def test_power_spectra_are_those_of_numpys_fft(rng, length, size, frames):
    signal, window = rng.standard_normal(frames * 80 + length, np.float32), rng.random(length, np.float32)
    pieces = np.array([signal[t * 80 : t * 80 + length] for t in range(frames)], np.float64)
    expected = np.abs(np.fft.rfft(pieces * window, size)).T
    np.testing.assert_allclose(np.sqrt(power_spectra(signal, window, 80, frames)), expected, atol=1e-5)


def test_olano_observations_are_unit_vectors_by_equation_1(samples):
    powers = FilterPowers().extract(samples)
    assert powers.shape == (25, 14)
    np.testing.assert_allclose(np.linalg.norm(olano(powers), axis=1), 1, rtol=1e-5)
    np.testing.assert_allclose(olano(np.array([[1.0, 81.0]])), np.sqrt([[0.1, 0.9]]))


def test_filter_powers_do_not_depend_on_later_audio(samples):
    whole, start = FilterPowers().extract(samples), FilterPowers().extract(samples[:2000])
    np.testing.assert_allclose(start[:-1], whole[: len(start) - 1], rtol=1e-5)


@pytest.mark.parametrize("front_end", FRONT_ENDS, ids=repr)
def test_the_recording_level_does_not_matter(front_end, samples):
    loud, quiet = (front_end.observe(front_end.extract(samples * gain)) for gain in (1, 0.1))
    np.testing.assert_allclose(loud, quiet, atol=2e-3)


@pytest.mark.parametrize("front_end", FRONT_ENDS, ids=repr)
def test_gaps_and_tones_stay_finite(front_end, samples):
    tone = 0.1 * np.sin(np.arange(2000) * 0.7, dtype=np.float32)
    features = front_end.extract(np.concatenate([np.zeros(2000, np.float32), samples, tone]))
    assert np.isfinite(front_end.observe(features)).all()


@pytest.mark.parametrize("front_end", FRONT_ENDS[:3], ids=repr)
def test_unusable_audio_says_why(front_end, samples):
    for audio, reason in (samples[:7], "too short"), (0 * samples, "silence"), ((50 * samples).clip(-1, 1), "clipped"):
        with pytest.raises(Unscorable, match=reason):
            front_end.extract(audio)
