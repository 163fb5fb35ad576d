"""Cosine scoring of a pretrained speaker embedding in ONNX, with WeSpeaker's inputs. It takes no notice of the text."""

import os
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from tdsv.compensation import Take
from tdsv.errors import ModelFault, TdsvError, Unscorable
from tdsv.extras import require
from tdsv.features.fbank import BANDS
from tdsv.grouping import subsample
from tdsv.methods import Arrays, setting
from tdsv.pretrained import Pretrained, Weights, WeightsError, first_line
from tdsv.verifiers.base import Example, Verifier

_MOST_TRAINING_TAKES = 1000


class OnnxEmbedding(Verifier, Pretrained, name="onnx-embedding"):
    weights: str = setting("weights", default="Wespeaker/wespeaker-voxceleb-resnet34-LM")
    file: str = setting("file", default="voxceleb_resnet34_LM.onnx")
    # Shorter speech is repeated, so that enough frames outlast the network's strides to be pooled.
    least_frames: int = setting("least_frames", default=50)
    threads: int = setting("threads", default=1)

    positive = ("least_frames", "threads")

    def fit(self, training: Sequence[Example[Take]]) -> None:
        takes = (example.load() for example in subsample(training, _MOST_TRAINING_TAKES))
        self.state = {"mean": np.mean([self.embed(take) for take in takes if len(take.speech)], axis=0)}

    def embed(self, take: Take) -> np.ndarray:
        """The network's output for the speech frames, less their mean."""
        speech = take.speech
        if speech.shape[1] != BANDS:
            raise TdsvError(f"the {self.name} verifier needs a wespeaker-fbank front end, with its {BANDS} bands")
        if not len(speech):
            raise Unscorable("no speech", code="no_speech")
        frames = np.resize(speech - speech.mean(axis=0), (max(len(speech), self.least_frames), BANDS))
        return _load_network(self.pinned, self.threads)(frames)

    def prepare(self, take: Take) -> Arrays:
        return {"embedding": _unit(self.embed(take) - self.state["mean"])}

    def enrol(self, probes: Sequence[Arrays]) -> Arrays:
        return {"sum": np.sum([probe["embedding"] for probe in probes], axis=0)}

    def adapt(self, model: Arrays, probe: Arrays) -> Arrays:
        return {"sum": model["sum"] + probe["embedding"]}

    def panel(self, models: Sequence[Arrays]) -> np.ndarray:
        return np.array([_unit(model["sum"]) for model in models])

    def score(self, panel: np.ndarray, rows: np.ndarray, probe: Arrays) -> np.ndarray:
        return panel[rows] @ probe["embedding"]


def _unit(vector: np.ndarray) -> np.ndarray:
    return vector / (np.linalg.norm(vector) + 1e-20)


class _Network:
    """[frames, bands] in, one embedding out."""

    def __init__(self, weights: Weights, threads: int) -> None:
        require("onnx", "onnxruntime")
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # it would report to Microsoft from the import onwards
        import onnxruntime

        self._path = weights.path()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.log_severity_level = 4  # its errors are raised, and need not be printed too
        try:
            # From bytes, since the digest would not cover tensors in files beside this one.
            self._session = onnxruntime.InferenceSession(self._path.read_bytes(), options, ["CPUExecutionProvider"])
        except Exception as error:  # onnxruntime's errors share no other base
            raise self._unfit(f"it is damaged, or not a whole ONNX model ({first_line(error)})") from None
        inputs = self._session.get_inputs()
        sizes = [size if isinstance(size, int) else None for each in inputs for size in each.shape]
        if len(inputs) != 1 or sizes[1:] not in ([None, BANDS], [None, None]):
            raise self._unfit("it takes " + " and ".join(f"{each.name} {each.shape}" for each in inputs))
        self._input = inputs[0].name

    def __call__(self, frames: np.ndarray) -> np.ndarray:
        try:
            outputs = self._session.run(None, {self._input: frames[None]})
        except Exception as error:
            raise self._unfit(f"it failed on {len(frames)} frames ({first_line(error)})") from None
        shapes = [list(np.shape(output)) for output in outputs]
        if [shape[:-1] for shape in shapes] != [[1]]:
            raise self._unfit("it gives " + " and ".join(map(str, shapes)))
        if not np.isfinite(outputs[0]).all():
            raise ModelFault(f"{self._path} gave an embedding that is not finite")
        return outputs[0][0].astype(np.float32)

    def _unfit(self, cause: str) -> WeightsError:
        return WeightsError(
            f"{self._path}: {cause}; use a model from float32 [batch, any frames, {BANDS}] to [batch, dimensions]"
        )


_load_network = lru_cache(maxsize=4)(_Network)
