"""Outputs that are archives: arrays by key, and the reason for each key that has none."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from tdsv.corpus.archives import Archive, ArkWriters
from tdsv.errors import Unscorable
from tdsv.files import numbered_lines, write_lines
from tdsv.methods import Arrays
from tdsv.recipe.experiment import DropsCaches, Experiment
from tdsv.recipe.fingerprints import loaded
from tdsv.recipe.outputs import Job, Output, shards


@dataclass(frozen=True, eq=False)
class ExperimentOutput(DropsCaches, Output):
    experiment: Experiment


@dataclass(frozen=True, eq=False)
class ArkOutput(ExperimentOutput):
    """Writes NAME.N.ark for each job N and each NAME that `compute` gives, one NAME.scp, and `unscorable`."""

    main: ClassVar[str]
    shard_size: ClassVar[int] = 1000

    def items(self) -> dict[str, Any]:
        """What `compute` is given, by key."""
        raise NotImplementedError

    def compute(self, item: Any) -> Arrays:
        raise NotImplementedError

    def make(self) -> Iterator[Sequence[Job]]:
        pieces = shards(list(self.items().items()), self.shard_size)
        yield [self.job(str(number), self.write, number, piece) for number, piece in enumerate(pieces, 1)]
        for name in {self.main} | {path.name.split(".")[0] for path in self.directory.glob("[!.]*.ark")}:
            write_lines(self.directory / f"{name}.scp", joined_lines(self.directory, f"{name}.*.scp"))
        write_lines(self.directory / "unscorable", joined_lines(self.work, "[!.]*.unscorable"))

    def write(self, number: int, items: Sequence[tuple[str, Any]]) -> None:
        reasons = []
        with ArkWriters(self.directory, f"{number}.ark") as writers:
            for key, item in items:
                try:
                    writers.write(key, self.compute(item))
                except Unscorable as reason:
                    reasons.append(f"{key} {reason}")
        print(f"{len(items) - len(reasons)} of {len(items)} written", *reasons, sep="\n")
        write_lines(self.work / f"{number}.unscorable", reasons)

    @cached_property
    def _archives(self) -> dict[str, Archive]:
        return {}

    def reasons(self) -> dict[str, str]:
        return loaded(read_reasons, self.directory / "unscorable")

    def read(self, key: str, name: str | None = None) -> np.ndarray:
        name = name or self.main
        if name not in self._archives:
            self._archives[name] = loaded(Archive, self.directory / f"{name}.scp")
        if key in self._archives[name]:
            return self._archives[name][key]
        raise Unscorable(self.reasons()[key]) if key in self.reasons() else self.experiment.missing(key)


def joined_lines(directory: Path, pattern: str) -> list[str]:
    return sorted(line for path in directory.glob(pattern) for _, line in numbered_lines(path))


def read_reasons(path: Path) -> dict[str, str]:
    return {line.split()[0]: line.split(maxsplit=1)[1] for _, line in numbered_lines(path)}
