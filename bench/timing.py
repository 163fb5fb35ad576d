"""Clocks for the benchmarks."""

import os
import subprocess
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from tdsv.errors import TdsvError

ROOT = Path(__file__).resolve().parents[1]


class Row(NamedTuple):
    """Seconds for the same work. A missing peer has no time."""

    work: str
    peer: str
    ours: float
    theirs: float | None
    check: str = ""


def best_of(work: Callable[[], object], repeats: int = 5) -> float:
    """After one run to warm up."""
    work()
    return min(once(work) for _ in range(repeats))


def once(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def measured(command: Sequence[object], directory: Path = ROOT) -> tuple[float, float]:
    """A command's seconds, and the megabytes that its largest process held."""
    started = time.perf_counter()
    process = subprocess.Popen(list(map(str, command)), cwd=directory, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode not in (0, 1):  # 1 is a rejected caller
        raise TdsvError(f"failed: {' '.join(map(str, command))}")
    return time.perf_counter() - started, usage.ru_maxrss / 1024


def duration(seconds: float) -> str:
    unit, scale = next(
        pair for pair in (("s", 1), ("ms", 1e3), ("µs", 1e6)) if seconds * pair[1] >= 1 or pair[1] == 1e6
    )
    return f"{seconds * scale:.3g} {unit}"
