"""Stage 0: a corpus's data directory, made by its script in local/."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tdsv.corpus.api import Request  # from here, so that the code digest covers all that a script can import
from tdsv.corpus.prepare import run_script
from tdsv.errors import InputError, TdsvError
from tdsv.files import write_lines
from tdsv.recipe.config import Config
from tdsv.recipe.fingerprints import code_files, stamp
from tdsv.recipe.home import recipe_home, upgrade_advice
from tdsv.recipe.outputs import DONE, STARTED, Job, Output, read_marker

_SOURCES = ".sources"


@dataclass(frozen=True, eq=False)
class Preparation(Output):
    config: Config
    corpus: str
    corpus_dir: Path | None
    out: Path
    nj: int = 1

    stage = 0

    @property
    def directory(self) -> Path:
        return self.out

    def _script(self) -> Path:
        """From the local/ of the recipe that is being run, or else of the one whose steps it uses."""
        scripts = {}
        for folder in (recipe_home() / "local", Path.cwd() / "local"):
            for path in folder.glob("prepare_*.py"):
                scripts[path.stem.removeprefix("prepare_").replace("_", "-")] = path
        script = scripts.get(self.corpus.replace("_", "-"))
        if script is None:
            raise TdsvError(
                f"no corpus is called '{self.corpus}': choose from {', '.join(sorted(scripts))}, "
                "or add local/prepare_NAME.py"
            )
        return script

    def inputs(self) -> Any:
        phones = {name: phone.model_dump(mode="json") for name, phone in self.config.phones.items()}
        options = self.config.corpora.get(self.corpus, {})
        return {"corpus": self.corpus, "corpus_dir": self.corpus_dir, "options": options, "phones": phones}

    def is_done(self) -> bool:
        return super().is_done() and self._script_is_current() and _changed_source(self.out) is None

    def _script_is_current(self) -> bool:
        return str(self._script().resolve()) in read_marker(self.out / _SOURCES)

    def check(self) -> None:
        self._script()
        if self.corpus_dir and not self.corpus_dir.exists():
            raise TdsvError(f"{self.corpus_dir} does not exist; check --corpus-dir")
        if self.corpus_dir and (self.out.is_relative_to(self.corpus_dir) or self.corpus_dir.is_relative_to(self.out)):
            raise TdsvError(
                f"{self.out} and the corpus {self.corpus_dir} lie one inside the other; keep the corpus elsewhere"
            )

    def make(self) -> Iterator[Sequence[Job]]:
        """It needs the terminal and starts workers of its own, so it is no job."""
        self.clear()
        options = self.config.corpora.get(self.corpus, {})
        request = Request(self.corpus_dir, self.out, Path("downloads").resolve(), self.config.phones, options, self.nj)
        try:
            sources = run_script(self._script(), request)
        except ImportError as error:
            if not (error.name or "").startswith("tdsv."):
                raise
            cause = error.msg.partition(" (")[0]  # without the path of the module
            advice = upgrade_advice() or "; corpus scripts import from tdsv.corpus.api"
            raise InputError(self._script(), cause + advice) from None
        watched = {path for path in sources if not path.is_relative_to(self.out)}
        if self.corpus_dir:  # a folder's stamp changes when a file is added to it
            for parent in {path.parent for path in watched}:
                watched.update(folder for folder in (parent, *parent.parents) if folder.is_relative_to(self.corpus_dir))
        # The fingerprint already covers the code that this module imports.
        watched |= code_files([self._script().resolve()]) - code_files([Path(__file__)])
        write_lines(self.out / _SOURCES, [json.dumps({str(path): stamp(path) for path in sorted(watched)})])
        yield from ()


def _changed_source(data: Path) -> str | None:
    for path, seen in read_marker(data / _SOURCES).items():
        now = stamp(Path(path))
        if now and seen:
            now = now[: len(seen)]  # release 0.1.0 recorded no ctime
        if now != seen:
            return path
    return None


def require_prepared(data: Path, config: Config) -> None:
    """Refuse a data directory that stage 0 has not finished, or that it would now make differently."""
    if not data.is_dir():
        raise TdsvError(f"{data} does not exist; run stage 0 first (./run.sh --stage 0)")
    if not (data / STARTED).exists():
        return  # another recipe's
    made = read_marker(data / DONE).get("inputs")
    if not made:
        cause = "is unfinished"
    elif changed := _changed_source(data):
        cause = f"is out of date, since {changed} has changed"
    elif _settings_differ(made, config, data):
        cause = "was made with other corpus or phone settings than this config's"
    else:
        return
    raise TdsvError(f"{data} {cause}; run stage 0 first (./run.sh --stage 0)")


def _settings_differ(made: dict[str, Any], config: Config, data: Path) -> bool:
    wanted = Preparation(config, made["corpus"], made["corpus_dir"], data).inputs()
    return json.loads(json.dumps(wanted, default=str)) != made
