"""The input of WeSpeaker's networks."""

import numpy as np
import soxr

from tdsv.audio import RATE
from tdsv.extras import require
from tdsv.features.base import FrontEnd

BANDS = 80
_WIDEBAND_RATE = 16000


class WeSpeakerFbank(FrontEnd, name="wespeaker-fbank"):
    """Kaldi's log mel energies at 16 kHz and on the 16-bit scale, with a 25 ms Hamming window and no dither."""

    upgrades = ()

    def compute(self, samples: np.ndarray) -> np.ndarray:
        require("onnx", "kaldi_native_fbank")
        import kaldi_native_fbank

        options = kaldi_native_fbank.FbankOptions()
        options.mel_opts.num_bins = BANDS
        options.frame_opts.samp_freq = _WIDEBAND_RATE
        options.frame_opts.frame_shift_ms = self.step_ms
        options.frame_opts.window_type = "hamming"
        options.frame_opts.dither = 0
        options.frame_opts.snip_edges = False  # which centres each frame on the middle of its step
        fbank = kaldi_native_fbank.OnlineFbank(options)
        fbank.accept_waveform(_WIDEBAND_RATE, (soxr.resample(samples, RATE, _WIDEBAND_RATE) * 32768).tolist())
        fbank.input_finished()
        return np.array([fbank.get_frame(t) for t in range(len(samples) // self.step)], np.float32)
