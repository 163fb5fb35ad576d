"""What each method of a plugin must return. A rule gives the result in the form that tdsv keeps, or raises Mistake."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

_MOST_FRAMES_OFF = 3  # libraries differ by this much in how they frame a recording's ends


class Mistake(Exception):
    """The cause, worded to follow the method's name."""


def _described(value: Any) -> str:
    if isinstance(value, np.ndarray):
        return f"an array of {value.dtype} with shape {value.shape}"
    return "None" if value is None else f"a value of type {type(value).__name__}"


def _numbers(value: Any, what: str) -> np.ndarray:
    try:
        array = np.asarray(value)
    except ValueError:
        raise Mistake(f"{what} holds arrays of different shapes; stack them, or give each its own name") from None
    if array.dtype.kind not in "biuf":
        raise Mistake(f"{what} is {_described(value)}; it must be an array of numbers")
    return array


def _arrays(value: Any, what: str) -> dict[str, np.ndarray]:
    if not isinstance(value, dict):
        raise Mistake(f'{what} is {_described(value)}; it must be a dict of arrays, as in {{"mean": array}}')
    for name in value:
        if not isinstance(name, str):
            raise Mistake(f"{what} has the key {name!r}; keys must be strings")
    return {name: _numbers(each, f"'{name}' in {what}") for name, each in value.items()}


def _features(value: Any, frames: int, slack: int = 0) -> np.ndarray:
    features = _numbers(value, "its result")
    if features.ndim != 2 or not features.size or abs(len(features) - frames) > slack:
        raise Mistake(f"gave features of shape {features.shape}, where [{frames} frames, dimensions] is needed")
    if not np.isfinite(features).all():
        raise Mistake("gave NaN or infinite features; to give up on one utterance, raise Unscorable")
    return features.astype(np.float32, copy=False)


def anything(_method: Any, result: Any, *_: Any) -> Any:
    return result


def initialised(method: Any, *_: Any) -> None:
    if not hasattr(method, "state"):
        raise Mistake(
            "never set up `state`; use annotated fields, and a __post_init__ that calls super().__post_init__()"
        )


def arrays(_method: Any, result: Any, *_: Any) -> dict[str, np.ndarray]:
    return _arrays(result, "its result")


def some_arrays(method: Any, result: Any, *_: Any) -> dict[str, np.ndarray]:
    checked = arrays(method, result)
    if not checked:
        raise Mistake("its result is an empty dict; it must hold at least one array")
    return checked


def check_probe(check: Any, result: Any, *_: Any) -> Any:
    return arrays(check, result) if check.evidence else result


def scores(_method: Any, result: Any, _panel: Any, rows: np.ndarray, *_: Any) -> np.ndarray:
    values = _numbers(result, "its result")
    if values.shape != (len(rows),):
        given = f"shape {values.shape}" if values.ndim else "one number"
        raise Mistake(f"gave {given}, where shape ({len(rows)},) is needed: one score for each of `rows`")
    return values.astype(float, copy=False)


def frames(front_end: Any, result: Any, samples: np.ndarray) -> np.ndarray:
    """A frame or two are repeated or dropped at the ends, so that another front end's alignment fits."""
    count = len(samples) // front_end.step
    features = _features(result, count, _MOST_FRAMES_OFF)
    first = int((len(features) - count) / 2)
    return features.take(np.arange(first, first + count), axis=0, mode="clip")


def take(_method: Any, result: Any, given: Any) -> Any:
    if not isinstance(result, type(given)):
        raise Mistake(f"its result is {_described(result)}; return take.with_features(features)")
    return replace(result, features=_features(result.features, len(given.features)))


def learnt(method: Any, before: dict[str, Any]) -> None:
    """After `fit`, given the attributes from before it. Beside a filled `state`, private ones are taken for caches."""
    method.state = _arrays(method.state, "self.state")
    for name, value in vars(method).items():
        unchanged = name in before and before[name] is value
        is_cache = isinstance(getattr(type(method), name, None), cached_property)
        if name != "state" and not (unchanged or is_cache or (name.startswith("_") and method.state)):
            raise Mistake(f'set self.{name}, which is lost when the system is saved; use self.state["{name}"]')


_SHARED: dict[str, Callable[..., Any]] = {"__init__": initialised, "__post_init__": initialised, "fit": anything}
# By the name of the base class, which lies above this package.
RULES: dict[str, dict[str, Callable[..., Any]]] = {
    "FrontEnd": _SHARED | {"compute": frames, "observe": anything},
    "Compensation": _SHARED | {"apply": take},
    "Verifier": _SHARED
    | {"prepare": some_arrays, "enrol": some_arrays, "adapt": some_arrays}
    | {"panel": anything, "score": scores, "compare": anything},
    "Check": _SHARED
    | {"prepare": check_probe, "enrol": arrays, "adapt": arrays}
    | {"panel": anything, "score": scores, "score_alone": anything},
}
REQUIRED = {
    "FrontEnd": ["compute"],
    "Compensation": ["apply"],
    "Verifier": ["prepare", "enrol", "score"],
    "Check": ["prepare"],
}
