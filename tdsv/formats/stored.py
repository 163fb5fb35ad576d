"""The base of everything that users keep: models and voiceprints."""

from pathlib import Path
from typing import Any, ClassVar, Self

from tdsv.errors import InputError, TdsvError
from tdsv.files import atomic
from tdsv.formats.container import pack, unpack
from tdsv.formats.upgrades import upgraded
from tdsv.methods import Arrays


class Stored:
    """A subclass spells out the keys that it writes and reads. `restore` only ever meets the current format."""

    kind: ClassVar[str]

    def describe(self) -> dict[str, Any]:
        raise NotImplementedError

    def to_arrays(self) -> Arrays:
        raise NotImplementedError

    @classmethod
    def restore(cls, description: dict[str, Any], arrays: Arrays) -> Self:
        raise NotImplementedError

    def to_bytes(self) -> bytes:
        return pack(self.to_arrays(), kind=self.kind, **self.describe())

    def save(self, path: Path) -> None:
        with atomic(path) as scratch:
            scratch.write_bytes(self.to_bytes())

    @classmethod
    def from_bytes(cls, data: bytes, checked: bool = False) -> Self:
        try:
            arrays, description = upgraded(*unpack(data, checked))
            if (kind := description.get("kind", "result")) != cls.kind:
                raise TdsvError(f"holds a {kind}, where a {cls.kind} is needed", code="bad_file")
            return cls.restore(description, arrays)
        except KeyError as missing:
            raise TdsvError(f"damaged: it lacks {missing}", code="damaged") from None

    @classmethod
    def load(cls, path: Path | str) -> Self:
        try:
            return cls.from_bytes(Path(path).read_bytes())
        except TdsvError as error:
            raise InputError(path, str(error), code=error.code) from None
