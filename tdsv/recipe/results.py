"""A step's OUT. The stages work in OUT/stages; what the user asked for appears in OUT itself once all are done."""

import json
import shutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tdsv.errors import InputError
from tdsv.files import write_lines
from tdsv.recipe.fingerprints import code_digest, file_digest
from tdsv.recipe.outputs import Job, Output, read_marker, remove

STAGES = "stages"
_RECORD = ".results"  # which step made the directory, and the files that it put there


def require_usable(out: Path, step: str) -> None:
    maker = read_marker(out / _RECORD).get("step")
    if maker and maker != step:
        raise InputError(out, f"holds what steps/{maker}.sh wrote; name another directory")
    if not maker and (out.is_file() or any(path.is_file() for path in out.rglob("[!.]*"))):
        raise InputError(out, "holds files that this step did not make; name another directory or move them")


def claim(out: Path, step: str) -> None:
    if not (out / _RECORD).exists():
        _record(out, step, [])


def _record(out: Path, step: str, files: Sequence[Path]) -> None:
    write_lines(out / _RECORD, [json.dumps({"step": step, "files": [str(path) for path in files]})])


@dataclass(frozen=True, eq=False)
class Results(Output):
    """One goal's files go into `out`; with several, each one's go into `out`/NAME."""

    out: Path
    step: str
    goals: Mapping[str, Output]
    write: Callable[[Any, Path], None]  # a goal's files, into a directory
    lists: Sequence[Path]  # the user's files that `write` reads

    stage = 7

    @property
    def directory(self) -> Path:
        return self.out

    def needs(self) -> Sequence[Output]:
        return list(self.goals.values())

    def inputs(self) -> Any:
        return [list(self.goals), [file_digest(path) for path in self.lists], code_digest([self.write.__module__])]

    def require_ours(self) -> None:
        require_usable(self.out, self.step)

    def files(self) -> list[Path]:
        return [self.out / name for name in read_marker(self.out / _RECORD)["files"]]

    def clear(self) -> None:
        """Only its own files, since Kaldi's recipes put one step's directory inside another's."""
        remove(self.files())

    def make(self) -> Iterator[Sequence[Job]]:
        yield from ()
        self.clear()
        for name, goal in self.goals.items():
            directory = self.work / name if len(self.goals) > 1 else self.work
            directory.mkdir(exist_ok=True)
            self.write(goal, directory)
        files = [path.relative_to(self.work) for path in self.work.rglob("[!.]*") if path.is_file()]
        _record(self.out, self.step, files)
        for file in files:
            (self.out / file).parent.mkdir(exist_ok=True)
            shutil.move(self.work / file, self.out / file)
