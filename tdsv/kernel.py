"""Compiling an inner loop with numba."""

from collections.abc import Callable
from typing import Any

from numba import njit

_OPTIONS: dict[str, Any] = {"fastmath": True, "error_model": "numpy", "nogil": True}


def kernel(function: Callable[..., Any]) -> Any:
    """It releases the GIL, and is cached on disk unless there is nowhere to write."""
    try:
        return njit(cache=True, **_OPTIONS)(function)
    except RuntimeError:
        return njit(**_OPTIONS)(function)


def inlined(function: Callable[..., Any]) -> Any:
    """A helper for the kernels of its own file; numba's cache would miss an edit to one in another."""
    return njit(inline="always", **_OPTIONS)(function)
