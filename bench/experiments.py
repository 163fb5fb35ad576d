"""Running the recipe for a figure."""

import json
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import yaml
from timing import ROOT, measured

from tdsv.recipe.config import load_config
from tdsv.recipe.experiment import Experiment

_SIMULATED = ("cnorm-sim", "cnorm-sim-noisy", "cnorm-matched", "demo-rv1-matched", "li-matched")
_FOLDERS = {"wuw-edits": "wuw", "wuw-unseen": ".", "fsdd-matched": "fsdd", **dict.fromkeys(_SIMULATED, "dspspeech")}


@contextmanager
def _config_file(config: Any) -> Iterator[Path]:
    with tempfile.NamedTemporaryFile("w", suffix=".yaml") as file:
        yaml.dump(config or {}, file, sort_keys=False)
        yield Path(file.name)


def opened(name: str, config: Any = None) -> Experiment:
    """One that `experiment` has run, to read its archives."""
    with _config_file(config) as path:
        return Experiment(load_config(path), ROOT / "data" / name, ROOT / "exp" / name)


def experiment(
    corpora: Path, corpus: str, systems: list[str], name: str = "", config: Any = None, stop: int = 7
) -> Any:
    """The systems' entries in summary.json. Whatever an earlier run made is reused."""
    name = name or corpus
    print(f"running {name}", flush=True)
    with _config_file(config) as path:
        options = ["--name", name, "--config", path, "--stop-stage", stop, "--systems", " ".join(systems) or "default"]
        measured(["./run.sh", "--corpus", corpus, "--corpus-dir", corpora / _FOLDERS.get(corpus, corpus), *options])
    return json.loads((ROOT / "exp" / name / "report/summary.json").read_text())["systems"] if stop == 7 else None
