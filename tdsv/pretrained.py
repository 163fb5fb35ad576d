"""Pretrained weights: found by hub name or in a folder, and pinned by their SHA-256."""

import hashlib
import os
import re
from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from tdsv.errors import TdsvError
from tdsv.extras import require
from tdsv.methods import Method, setting

FOLDERS_VARIABLE = "TDSV_WEIGHTS"
_SHA256 = re.compile("[0-9a-f]{64}")


class WeightsError(TdsvError):
    """No recording can be judged until the weights are put right, so this is never a reason to retry."""

    code = "bad_weights"


@dataclass(frozen=True)
class Weights:
    """One file of a model."""

    source: str  # a folder, or a hub name that may end in @REVISION
    file: str
    sha256: str = ""

    def pinned(self) -> "Weights":
        """The same, with a digest and with no relative path. Without a digest, the file is fetched to find it."""
        source = str(Path(self.source).expanduser().absolute()) if self._is_folder() else self.source
        return replace(self, source=source, sha256=self.sha256 or _digest(self.path()))

    def path(self) -> Path:
        """Where the file is on this machine, once it has been checked."""
        copies = self._copies() or [self._in_folder() if self._is_folder() else self._from_hub()]
        for copy in copies:
            # The hub's cache names a large file by its digest, which shows damage even to weights with no pin.
            expected = self.sha256 or copy.resolve().name
            if not _SHA256.fullmatch(expected) or _digest(copy) == expected:
                return copy
        raise WeightsError(
            f"{copy.resolve()}: damaged, or other weights than are expected of {self.source} (its SHA-256 is "
            f"{_digest(copy)}, not {expected}); delete it and fetch it again, or {self._offline_advice()}"
        )

    def _is_folder(self) -> bool:
        return self.source.startswith(("/", ".", "~")) or Path(self.source).is_dir()

    def _copies(self) -> list[Path]:
        """Only a digest can show that a file elsewhere holds the same weights."""
        folders = os.environ.get(FOLDERS_VARIABLE, "").split(os.pathsep) if self.sha256 else []
        paths = [Path(folder, self.file) for folder in folders if folder]
        return [path for path in paths if path.is_file()]

    def _in_folder(self) -> Path:
        path = Path(self.source, self.file).expanduser()
        if not path.is_file():
            raise WeightsError(f"{path}: no such file; put the weights there, or {self._offline_advice()}")
        return path

    def _from_hub(self) -> Path:
        require("neural")
        import huggingface_hub as hub

        name, _, revision = self.source.partition("@")
        where: dict[str, Any] = {"repo_id": name, "filename": self.file, "revision": revision or None}
        try:
            cached = hub.try_to_load_from_cache(**where)
            if isinstance(cached, str):
                return Path(cached)
            # Asked first, since the download would retry a dead network at length and then hide the cause.
            hub.get_hf_file_metadata(hub.hf_hub_url(**where))
            return Path(hub.hf_hub_download(**where))
        except Exception as error:  # the client raises its own errors, its HTTP library's and the system's
            raise WeightsError(
                f"cannot download {self.file} of {self.source}: {_download_fault(error)}, or {self._offline_advice()}"
            ) from None

    def _offline_advice(self) -> str:
        if self.sha256:
            return f"set {FOLDERS_VARIABLE} to a folder that holds the right {self.file}"
        return f"set `weights` to a folder that holds {self.file}"


class Pretrained(Method):
    """A second base class, for a method that runs a pretrained network. Nothing is fetched until it is needed."""

    weights: str = setting("weights", default="")  # a folder, or a hub name that may end in @REVISION
    file: str = setting("file", default="")
    sha256: str = setting("sha256", default="")  # if not given, the digest that is found at training is saved

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.weights or not self.file:
            raise ValueError("weights and file must name a model and its file")
        if self.sha256 and not _SHA256.fullmatch(self.sha256):
            raise ValueError("sha256 must be 64 lower-case hexadecimal digits")

    @cached_property
    def pinned(self) -> Weights:
        return Weights(self.weights, self.file, self.sha256).pinned()

    def describe(self) -> dict[str, Any]:
        description = super().describe()
        description["settings"].update(weights=self.pinned.source, sha256=self.pinned.sha256)
        return description


def first_line(error: Exception) -> str:
    """Another library's error, to quote in one of ours."""
    return str(error).strip().partition("\n")[0] or type(error).__name__


def _download_fault(error: Exception) -> str:
    status = getattr(getattr(error, "response", None), "status_code", None)
    if status in (401, 403, 404):
        return f"the hub has no such file, or refuses it (HTTP {status}); check the name, and HF_TOKEN if it is private"
    if isinstance(error, ValueError):
        return "that is neither a folder nor a hub name; correct it"
    return f"{first_line(error)}; check the network and the disk and try again"


def _digest(path: Path) -> str:
    """A process reads each version of a file once."""
    try:
        status = path.stat()
        return _digest_of_version(path.resolve(), status.st_size, status.st_ctime_ns)
    except OSError as error:
        raise WeightsError(f"{path}: these weights cannot be read ({error.strerror})") from None


@cache
def _digest_of_version(path: Path, _size: int, _changed: int) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()
