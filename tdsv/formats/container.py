"""Named arrays and a JSON description as bytes: safetensors, which holds no code, with a digest of it all."""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from tdsv.errors import TdsvError
from tdsv.files import atomic
from tdsv.methods import Arrays

FORMAT_VERSION = 2
_DESCRIPTION, _DIGEST = "description.json", "digest.sha256"


def pack(arrays: Mapping[str, np.ndarray], **description: Any) -> bytes:
    text = json.dumps({"format": FORMAT_VERSION, **description}, sort_keys=True)
    tensors = {name: np.require(array, requirements="C") for name, array in arrays.items()}
    text += " " * (-(len(text) + sum(t.nbytes for t in tensors.values())) % 4)  # whole 32-bit words fit a Kaldi archive
    tensors[_DESCRIPTION] = np.frombuffer(text.encode(), np.uint8)
    return safetensors.numpy.save({**tensors, _DIGEST: np.frombuffer(_digest(tensors), np.uint8)})


def unpack(data: bytes, checked: bool = False) -> tuple[Arrays, dict[str, Any]]:
    """The contents as they were written, in whichever format the description names. `checked` data skips the digest."""
    try:
        arrays = safetensors.numpy.load(data)
        digest = arrays.pop(_DIGEST, None)
        intact = checked or (digest is not None and digest.tobytes() == _digest(arrays))
        description = json.loads(arrays.pop(_DESCRIPTION).tobytes())
        version = int(description["format"])
    except (safetensors.SafetensorError, KeyError, ValueError, TypeError):
        raise TdsvError("not saved by tdsv, or damaged", code="damaged") from None
    if version > FORMAT_VERSION:
        raise TdsvError(f"saved in format {version} by a later tdsv; upgrade to read it", code="later_format")
    if not intact and (version > 1 or digest is not None):  # format 1 has no digest
        raise TdsvError("damaged: its contents do not match their digest", code="damaged")
    return arrays, description


def _digest(tensors: Arrays) -> bytes:
    digest = hashlib.sha256()
    for name, array in sorted(tensors.items()):
        digest.update(f"{name} {array.dtype.str} {array.shape}".encode())
        digest.update(array.reshape(-1).view(np.uint8).data)
    return digest.digest()


def save(path: Path, arrays: Mapping[str, np.ndarray], **description: Any) -> None:
    with atomic(path) as scratch:
        scratch.write_bytes(pack(arrays, **description))


def load(path: Path) -> tuple[Arrays, dict[str, Any]]:
    return unpack(path.read_bytes())
