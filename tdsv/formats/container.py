"""Named arrays and a JSON description as bytes: safetensors, which holds no code."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

import numpy as np
import safetensors.numpy

from tdsv.errors import InputError, TdsvError
from tdsv.files import atomic
from tdsv.methods import Arrays

FORMAT_VERSION = 1
_DESCRIPTION = "description.json"


def pack(arrays: Mapping[str, np.ndarray], **description: Any) -> bytes:
    text = json.dumps({"format": FORMAT_VERSION, **description}, sort_keys=True)
    tensors = {name: np.require(array, requirements="C") for name, array in arrays.items()}
    text += " " * (-(len(text) + sum(t.nbytes for t in tensors.values())) % 4)  # whole 32-bit words fit a Kaldi archive
    return safetensors.numpy.save({**tensors, _DESCRIPTION: np.frombuffer(text.encode(), np.uint8)})


def unpack(data: bytes) -> tuple[Arrays, dict[str, Any]]:
    try:
        arrays = safetensors.numpy.load(data)
        description = json.loads(arrays.pop(_DESCRIPTION).tobytes())
    except (safetensors.SafetensorError, KeyError, ValueError):
        raise TdsvError("not saved by tdsv, or damaged") from None
    if description["format"] > FORMAT_VERSION:
        raise TdsvError(f"saved in format {description['format']} by a later tdsv; upgrade to read it")
    return arrays, description


def save(path: Path, arrays: Mapping[str, np.ndarray], **description: Any) -> None:
    with atomic(path) as scratch:
        scratch.write_bytes(pack(arrays, **description))


def load(path: Path) -> tuple[Arrays, dict[str, Any]]:
    return unpack(path.read_bytes())


class Stored:
    """Something that is saved as one file."""

    def describe(self) -> dict[str, Any]:
        raise NotImplementedError

    def to_arrays(self) -> Arrays:
        raise NotImplementedError

    @classmethod
    def restore(cls, description: dict[str, Any], arrays: Arrays) -> Self:
        raise NotImplementedError

    def to_bytes(self) -> bytes:
        return pack(self.to_arrays(), kind=type(self).__name__, **self.describe())

    def save(self, path: Path) -> None:
        with atomic(path) as scratch:
            scratch.write_bytes(self.to_bytes())

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        arrays, description = unpack(data)
        if description.get("kind") != cls.__name__:
            raise TdsvError(f"holds a {description.get('kind', 'result')}, where a {cls.__name__} is needed")
        return cls.restore(description, arrays)

    @classmethod
    def load(cls, path: Path) -> Self:
        try:
            return cls.from_bytes(path.read_bytes())
        except TdsvError as error:
            raise InputError(path, str(error)) from None
