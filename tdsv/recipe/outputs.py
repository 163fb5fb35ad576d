"""The stage runner. An output is a directory that knows what it was made from, and is either whole or not done."""

import fcntl
import json
import math
import shutil
import sys
import traceback
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import Any, ClassVar, TypeVar

from tdsv.errors import TdsvError
from tdsv.files import write_lines
from tdsv.methods import Method
from tdsv.plugins.loading import PluginError
from tdsv.recipe.fingerprints import code_digest, digest, stamp

T = TypeVar("T")
STARTED, DONE = ".started", ".done"


class Output:
    """`make` yields rounds of jobs; each round has finished when it goes on. It must plan the same jobs every time."""

    stage: ClassVar[int]

    @property
    def directory(self) -> Path:
        raise NotImplementedError

    def needs(self) -> Sequence["Output"]:
        return ()

    def inputs(self) -> Any:
        """The settings and file digests that the result depends on, besides `needs` and `methods`."""

    def methods(self) -> Sequence[Method]:
        return ()

    def exports(self) -> Sequence[Path]:
        """Files that it writes outside its directory."""
        return ()

    def make(self) -> Iterator[Sequence["Job"]]:
        raise NotImplementedError

    @property
    def work(self) -> Path:
        """For what only matters until the output is done."""
        return self.directory / ".work"

    @cached_property
    def fingerprint(self) -> str:
        methods = self.methods()
        code = code_digest(type(made).__module__ for made in (self, *methods))
        needs = [need.fingerprint for need in self.needs()]
        # The directory counts too, since scp files hold absolute paths.
        return digest([self.directory, self.inputs(), [method.describe() for method in methods], code, needs])

    def is_done(self) -> bool:
        record = read_marker(self.directory / DONE)
        if record.get("fingerprint") != self.fingerprint:
            return False
        return all(_size(Path(name)) == size for name, size in record["sizes"].items())

    def job(self, name: str, function: Callable[..., None], *arguments: Any) -> "Job":
        return Job(self.directory, self.fingerprint, name, function, arguments)

    def require_ours(self) -> None:
        if not (self.directory / STARTED).exists() and any(path.name[0] != "." for path in self.directory.glob("*")):
            raise TdsvError(f"{self.directory} holds files that tdsv did not make; choose another name or move them")

    def start(self) -> None:
        """Keep the finished jobs of an interrupted run with the same fingerprint; clear anything else."""
        self.require_ours()
        directory, marker = self.directory, {"fingerprint": self.fingerprint}
        with locked(directory):
            if read_marker(directory / STARTED) != marker or (directory / DONE).exists():
                write_lines(directory / STARTED, ["{}"])
                remove([directory / DONE, self.work, *self.exports()])
                self.clear()
                write_lines(directory / STARTED, [json.dumps(marker)])
            remove(directory.glob(".[0-9]*"))  # the scratch files of killed jobs
            self.work.mkdir(exist_ok=True)

    def clear(self) -> None:
        remove(self.directory.glob("[!.]*"))

    def files(self) -> list[Path]:
        """Those whose loss would undo it."""
        files = list(self.exports())
        for path in self.directory.rglob("[!.]*"):
            if path.is_file() and path.suffix not in (".log", ".wav") and not path.is_relative_to(self.work):
                files.append(path)
        return files

    def finish(self) -> None:
        sizes = {str(path): path.stat().st_size for path in self.files()}
        record = {
            "fingerprint": self.fingerprint,
            "inputs": self.inputs(),
            "methods": [m.describe() for m in self.methods()],
            "sizes": sizes,
        }
        write_lines(self.directory / DONE, [json.dumps(record, indent=1, default=str)])
        shutil.rmtree(self.work)


@dataclass(frozen=True)
class Job:
    directory: Path
    fingerprint: str
    name: str
    function: Callable[..., None]
    arguments: tuple[Any, ...]

    @property
    def log(self) -> Path:
        return self.directory / "log" / f"{self.name}.log"

    @property
    def _marker(self) -> Path:
        return self.directory / ".work" / f"{self.name}.done"

    def is_done(self) -> bool:
        return self._marker.exists()

    def run(self) -> None:
        """The one way that work is done, on this machine or on a cluster."""
        with locked(self.directory, shared=True):
            # A queued job can outlive the run that submitted it.
            if (
                read_marker(self.directory / STARTED) != {"fingerprint": self.fingerprint}
                or not self._marker.parent.exists()
            ):
                return
            self.log.parent.mkdir(exist_ok=True)
            with self.log.open("w", 1, "utf-8") as log, redirect_stdout(log), redirect_stderr(log):
                print(f"# {self.directory} {self.name}")
                try:
                    self.function(*self.arguments)
                except Exception as error:
                    if isinstance(error, TdsvError | OSError):
                        if isinstance(error, PluginError) and error.__cause__:
                            traceback.print_exception(error.__cause__)
                        print(error)
                        raise TdsvError(f"{error} (log: {self.log})") from None
                    sys.excepthook(type(error), error, error.__traceback__)
                    raise TdsvError(self.failure("failed")) from None
                print("# done")
            self._marker.touch()

    def failure(self, what: str) -> str:
        tail = self.log.read_text(encoding="utf-8").splitlines()[-20:] if self.log.exists() else []
        return "\n".join([f"a job {what}; the next run resumes there. Its log, {self.log}, ends:", *tail])


def _size(path: Path) -> int | None:
    found = stamp(path)
    return found[0] if found else None


def remove(paths: Iterable[Path]) -> None:
    for path in list(paths):
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        else:
            path.unlink(missing_ok=True)


def read_marker(path: Path) -> dict[str, Any]:
    return json.loads(path.read_text(encoding="utf-8")) if path.exists() else {}


@contextmanager
def locked(directory: Path, shared: bool = False, name: str = ".lock") -> Iterator[None]:
    """Wait until no other process is changing `directory` or, unless `shared`, using it."""
    directory.mkdir(parents=True, exist_ok=True)
    with (directory / name).open("a+") as lock:
        mode = fcntl.LOCK_SH if shared else fcntl.LOCK_EX
        try:
            fcntl.flock(lock, mode | fcntl.LOCK_NB)
        except BlockingIOError:
            print(f"waiting for another run that is using {directory}", file=sys.stderr)
            fcntl.flock(lock, mode)
        yield


def with_needs(outputs: Iterable[Output]) -> list[Output]:
    """The outputs and all that they rest on, each once and after what it needs."""
    found: dict[Path, Output] = {}

    def visit(output: Output) -> None:
        if output.directory not in found:
            for need in output.needs():
                visit(need)
            found[output.directory] = output

    for output in outputs:
        visit(output)
    return list(found.values())


def unmade(stage: int, goals: Iterable[Output]) -> list[Output]:
    """What `goals` lack of this stage and the earlier ones."""
    return [output for output in with_needs(goals) if output.stage <= stage and not output.is_done()]


def build(stage: int, goals: Iterable[Output], run: Callable[[Sequence[Job]], None]) -> int:
    """Make whatever `goals` lack of this stage, side by side where they can be; return how many outputs that was."""
    waiting = unmade(stage, goals)
    first = min(waiting, key=lambda output: output.stage, default=None)
    if first and first.stage < stage:
        state = "is out of date" if (first.directory / DONE).exists() else "has not been made"
        raise TdsvError(f"{first.directory} {state}; run stage {first.stage} first (./run.sh --stage {first.stage})")
    count = len(waiting)
    making: dict[Output, Iterator[Sequence[Job]]] = {}
    while waiting or making:
        unfinished = {output.directory for output in (*waiting, *making)}
        ready = [output for output in waiting if unfinished.isdisjoint(need.directory for need in output.needs())]
        for output in ready:
            waiting.remove(output)
            output.start()
            making[output] = output.make()
        jobs: list[Job] = []
        for output, rounds in list(making.items()):
            if (more := next(rounds, None)) is None:
                output.finish()
                del making[output]
            else:
                jobs += [job for job in more if not job.is_done()]
        if jobs:
            run(jobs)
    return count


def shards(items: Sequence[T], size: int) -> list[Sequence[T]]:
    """An even number of near-equal runs. They do not depend on --nj, so neither does any result."""
    if not items:
        return []
    count = 1 if len(items) <= size // 4 else 2 * math.ceil(len(items) / (2 * size))
    edges = [len(items) * index // count for index in range(count + 1)]
    return [items[start:end] for start, end in pairwise(edges)]
