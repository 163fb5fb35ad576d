"""A front end whose features are layers of Whisper's encoder."""

from functools import cached_property, lru_cache

import numpy as np
import soxr
from safetensors import SafetensorError, safe_open

from tdsv.audio import RATE
from tdsv.features.base import FrontEnd
from tdsv.features.whisper_encoder import WHISPER_RATE, Encoder, log_mel
from tdsv.methods import setting
from tdsv.pretrained import Pretrained, Weights, WeightsError, first_line


class Whisper(FrontEnd, Pretrained, name="whisper"):
    """The outputs of `layers`, side by side and as they are."""

    weights: str = setting("weights", default="openai/whisper-base")
    file: str = setting("file", default="model.safetensors")
    step_ms: int = setting("step_ms", default=20)
    layers: tuple[int, ...] = setting("layers", default=(2, 3, 4))  # 0 is the convolutional stem

    upgrades = ()

    def __post_init__(self) -> None:
        super().__post_init__()
        self.layers = tuple(self.layers)  # a saved model holds a list
        if self.step_ms != 20:
            raise ValueError("step_ms must be 20, as Whisper's is")
        if not self.layers or min(self.layers) < 0:
            raise ValueError("layers must list at least one layer, counting from 0")

    @cached_property
    def key(self) -> str:
        """The same before and after the weights are pinned."""
        return repr(self.describe())

    def compute(self, samples: np.ndarray) -> np.ndarray:
        encoder = load_encoder(self.pinned, max(self.layers))
        mel = log_mel(soxr.resample(samples, RATE, WHISPER_RATE), encoder.bands)
        states = encoder(mel[1:])  # Whisper centres a frame on the start of its step, and tdsv on the middle
        return np.hstack([states[layer] for layer in self.layers])


@lru_cache(maxsize=4)
def load_encoder(weights: Weights, depth: int) -> Encoder:
    """From a checkpoint in transformers' layout. Only the tensors that are needed are read."""
    path = weights.path()
    try:
        with safe_open(path, "numpy") as checkpoint:
            names = checkpoint.keys()
            prefix = "encoder." if "encoder.conv1.weight" in names else "model.encoder."
            layers = sum(name.startswith(prefix) and name.endswith("fc1.weight") for name in names)
            if 0 < layers < depth:
                raise WeightsError(f"{weights.source} has no layer {depth}; choose `layers` from 0 to {layers}")
            return Encoder(lambda name: checkpoint.get_tensor(prefix + name).astype(np.float32, copy=False), depth)
    except (SafetensorError, TypeError) as error:  # NumPy has no type for bfloat16
        raise WeightsError(
            f"{path}: damaged, or not a Whisper checkpoint ({first_line(error)}); "
            "use one that transformers saved in float32 or float16"
        ) from None
