"""Where a recipe's run.sh, steps/, local/ and conf/ are, and making a new set."""

import os
import shutil
import sys
from pathlib import Path

from tdsv.errors import InputError
from tdsv.files import write_lines


def packaged_recipe() -> Path:
    """The recipe that came with this package: inside a wheel, or beside a checkout."""
    package = Path(__file__).parents[1]
    return package / "template" if (package / "template").is_dir() else package.parent


def recipe_home() -> Path:
    """The recipe whose steps/ is running."""
    return Path(os.environ.get("TDSV_RECIPE") or packaged_recipe())


def new_recipe(directory: Path) -> None:
    if directory.exists() and (not directory.is_dir() or any(directory.iterdir())):
        raise InputError(directory, "already exists and is not empty; choose another name")
    for folder in ("steps", "local", "conf"):
        shutil.copytree(packaged_recipe() / folder, directory / folder, ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copy(packaged_recipe() / "run.sh", directory)
    for script in directory.rglob("*.sh"):
        script.chmod(script.stat().st_mode | 0o111)
    write_lines(directory / ".python", [sys.executable])  # so that run.sh finds this install unactivated
    write_lines(directory / ".gitignore", ["/.python", "/data/", "/downloads/", "/exp/", "__pycache__/"])
