"""Running the recipe for a figure."""

import json
import tempfile
from pathlib import Path
from typing import Any

import yaml
from timing import ROOT, measured

from tdsv.recipe.config import load_config
from tdsv.recipe.experiment import Experiment

_SIMULATED = ("cnorm-sim", "cnorm-sim-noisy", "cnorm-matched", "demo-rv1-matched", "li-matched")
_FOLDERS = {"wuw-edits": "wuw", "wuw-unseen": ".", **dict.fromkeys(_SIMULATED, "dspspeech")}


def opened(name: str) -> Experiment:
    """One that `experiment` has run, to read its archives."""
    return Experiment(load_config(), ROOT / "data" / name, ROOT / "exp" / name)


def experiment(
    corpora: Path, corpus: str, systems: list[str], name: str = "", config: Any = None, stop: int = 7
) -> Any:
    """The systems' entries in summary.json. Whatever an earlier run made is reused."""
    name = name or corpus
    print(f"running {name}", flush=True)
    with tempfile.NamedTemporaryFile("w", suffix=".yaml") as file:
        yaml.dump(config or {}, file, sort_keys=False)
        options = [
            "--name",
            name,
            "--config",
            file.name,
            "--stop-stage",
            stop,
            "--systems",
            " ".join(systems) or "default",
        ]
        measured(["./run.sh", "--corpus", corpus, "--corpus-dir", corpora / _FOLDERS.get(corpus, corpus), *options])
    return json.loads((ROOT / "exp" / name / "report/summary.json").read_text())["systems"] if stop == 7 else None
