"""Methods: the front ends, compensations and verifiers that conf/ chooses by name."""

import dataclasses
import importlib.util
import sys
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar, Self, dataclass_transform

import numpy as np

from tdsv.errors import InputError, TdsvError

Arrays = dict[str, np.ndarray]
Words = tuple[str, ...]


@dataclass_transform(kw_only_default=True, eq_default=False)
class Method:
    """A subclass's annotated fields are its settings, and `class Mine(Kind, name="mine")` offers it to conf/.

    Whatever a method learns from training data goes in `state`, which is saved with the system.
    """

    name: ClassVar[str]
    positive: ClassVar[tuple[str, ...]] = ()  # the settings that must be above 0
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
        for name in self.positive:
            if not getattr(self, name) > 0:
                raise ValueError(f"{name} must be above 0")

    @classmethod
    def find(cls, name: str) -> type[Self]:
        if name not in cls.named:
            raise TdsvError(
                f"no {cls.__name__} is called '{name}': choose from {', '.join(sorted(cls.named))}, "
                "or load the plugin that defines it"
            )
        return cls.named[name]

    @classmethod
    def create(cls, description: Mapping[str, Any], state: Arrays | None = None) -> Self:
        settings = dict(description)
        method = cls.find(settings.pop("type"))(**settings)
        method.state = state or {}
        return method

    def describe(self) -> dict[str, Any]:
        """The name and every setting, defaults too, so that a saved system outlives a change of default."""
        return {"type": self.name, **vars_of(self)}


def vars_of(instance: Any) -> dict[str, Any]:
    return {field.name: getattr(instance, field.name) for field in dataclasses.fields(instance)}


def nest(prefix: str, arrays: Mapping[str, np.ndarray]) -> Arrays:
    return {f"{prefix}/{name}": array for name, array in arrays.items()}


def unnest(prefix: str, arrays: Mapping[str, np.ndarray]) -> Arrays:
    return {name[len(prefix) + 1 :]: array for name, array in arrays.items() if name.startswith(f"{prefix}/")}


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
    for path in paths:
        name = f"tdsv_plugin_{path.stem}"
        spec = importlib.util.spec_from_file_location(name, path)
        if not path.is_file() or spec is None or spec.loader is None:
            raise InputError(path, "this plugin is not a Python file")
        sys.modules[name] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(sys.modules[name])
