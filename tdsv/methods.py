"""Methods: the front ends, compensations, verifiers and checks that conf/ chooses by name."""

import dataclasses
import hashlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar, Self, dataclass_transform

import numpy as np

from tdsv.errors import InputError, TdsvError
from tdsv.plugins import loading

Arrays = dict[str, np.ndarray]
Words = tuple[str, ...]
Upgrade = Callable[[dict[str, Any], Arrays], None]  # changes one version's settings and state into the next's


def setting(key: str, *, default: Any = dataclasses.MISSING) -> Any:
    """A field that conf/ and stored models call `key`, whatever its name in Python."""
    return dataclasses.field(default=default, metadata={"key": key})


def added(**values: Any) -> Upgrade:
    """The upgrade for new settings: `values` are those that keep the earlier version's behaviour."""
    return lambda settings, _state: settings.update(values)


@dataclass_transform(kw_only_default=True, eq_default=False, field_specifiers=(setting,))
class Method:
    """A subclass's annotated fields are its settings, and `class Mine(Kind, name="mine")` offers it to conf/.

    Whatever a method learns from training data goes in `state`, which is saved with the system. A setting that is a
    `Path` names a weight file, whose digest is saved instead.
    """

    name: ClassVar[str]
    upgrades: ClassVar[tuple[Upgrade, ...]] = ()  # from version 1 onwards; the version is one more than their number
    positive: ClassVar[tuple[str, ...]] = ()  # the keys of the settings that must be above 0
    named: ClassVar[dict[str, type[Any]]]
    __pydantic_config__: ClassVar[dict[str, str]] = {"extra": "forbid"}

    def __init_subclass__(cls, name: str | None = None) -> None:
        dataclasses.dataclass(kw_only=True, eq=False)(cls)
        if Method in cls.__bases__:
            cls.named = {}
        if name:
            cls.name = name
            cls.named[name] = cls

    def __post_init__(self) -> None:
        self.state: Arrays = {}
        settings = self.settings()
        for key in self.positive:
            if not settings[key] > 0:
                raise ValueError(f"{key} must be above 0")

    @classmethod
    def find(cls, name: str) -> type[Self]:
        if name not in cls.named:
            raise TdsvError(
                f"no {cls.__name__} is called '{name}': choose from {', '.join(sorted(cls.named))}, "
                "or load the plugin that defines it",
                code="unknown_method",
            )
        return cls.named[name]

    @classmethod
    def arguments(cls, settings: Mapping[str, Any]) -> dict[str, Any]:
        """Settings by their keys, as the class's keyword arguments."""
        names = _field_names(cls)
        return {names.get(key, key): value for key, value in settings.items()}

    def settings(self) -> dict[str, Any]:
        return {key: getattr(self, name) for key, name in _field_names(type(self)).items()}

    def untrained(self) -> Self:
        """The same settings, with nothing learnt."""
        return type(self)(**self.arguments(self.settings()))

    def describe(self) -> dict[str, Any]:
        """Every setting, defaults too, so that a saved system outlives a change of default."""
        settings = self.settings()
        files = {key: value for key, value in settings.items() if isinstance(value, Path)}
        return {
            "type": self.name,
            "version": len(self.upgrades) + 1,
            "settings": settings | {key: str(path.absolute()) for key, path in files.items()},
            "files": {key: _weights_digest(path) for key, path in files.items()},
        }

    @classmethod
    def restore(cls, description: Mapping[str, Any], state: Arrays) -> Self:
        """The method that `describe` described, in this or any earlier version."""
        kind, settings, state = cls.find(description["type"]), dict(description["settings"]), dict(state)
        if description["version"] > len(kind.upgrades) + 1:
            raise TdsvError(f"its '{kind.name}' method is from a later version; upgrade to use it", code="later_format")
        for upgrade in kind.upgrades[description["version"] - 1 :]:
            upgrade(settings, state)
        for key, digest in description["files"].items():
            settings[key] = Path(settings[key])
            if _weights_digest(settings[key]) != digest:
                raise InputError(settings[key], "is not the weight file that the model was trained with")
        method = kind(**kind.arguments(settings))
        method.state = state
        return method


def _field_names(kind: Any) -> dict[str, str]:
    return {field.metadata.get("key", field.name): field.name for field in dataclasses.fields(kind)}


def _weights_digest(path: Path) -> str:
    """Of a file, or of all the files in a folder."""
    digest = hashlib.sha256()
    try:
        for file in sorted(each for each in path.rglob("*") if each.is_file()) if path.is_dir() else [path]:
            with file.open("rb") as stream:
                digest.update(hashlib.file_digest(stream, "sha256").digest())
    except OSError as error:
        raise InputError(path, f"these weights cannot be read ({error.strerror})") from None
    return digest.hexdigest()


def nest(prefix: str, arrays: Mapping[str, np.ndarray]) -> Arrays:
    return {f"{prefix}/{name}": array for name, array in arrays.items()}


def unnest(prefix: str, arrays: Mapping[str, np.ndarray]) -> Arrays:
    start = f"{prefix}/"
    return {name.removeprefix(start): array for name, array in arrays.items() if name.startswith(start)}


def nest_list(items: Iterable[Mapping[str, np.ndarray]]) -> Arrays:
    return {f"{index}/{name}": array for index, arrays in enumerate(items) for name, array in arrays.items()}


def unnest_list(arrays: Mapping[str, np.ndarray]) -> list[Arrays]:
    items: dict[int, Arrays] = {}
    for key, array in arrays.items():
        index, _, name = key.partition("/")
        if index.isdigit():
            items.setdefault(int(index), {})[name] = array
    return [items[index] for index in sorted(items)]


def from_strings(strings: list[str] | tuple[str, ...]) -> np.ndarray:
    """Lines of text as an array, since only numbers are saved."""
    return np.frombuffer("\n".join(strings).encode(), np.uint8)


def to_strings(array: np.ndarray) -> list[str]:
    return array.tobytes().decode().split("\n") if len(array) else []


def load_plugins(paths: Sequence[Path]) -> None:
    """Run each file, whose classes register themselves."""
    loading.load(paths, Method)
