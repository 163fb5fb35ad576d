"""Where a recipe's run.sh, steps/, local/ and conf/ are; making a new set, and upgrading an old one."""

import hashlib
import json
import os
import shlex
import shutil
import sys
from itertools import count
from pathlib import Path
from typing import TypedDict

from tdsv.errors import InputError
from tdsv.extras import require
from tdsv.files import atomic, read_text, write_lines

_RECORD = ".released.json"
_RECORD_OF_0_1_0 = Path(__file__).with_name("released-0.1.0.json")  # that release left none in the directory


class Record(TypedDict):
    """A recipe's files as they were released, by which an upgrade knows what the user has changed."""

    digests: dict[str, str]
    conf: dict[str, str]  # the text of each file in conf/


def packaged_recipe() -> Path:
    """The recipe that came with this package: inside a wheel, or beside a checkout."""
    package = Path(__file__).parents[1]
    return package / "template" if (package / "template").is_dir() else package.parent


def recipe_home() -> Path:
    """The recipe whose steps/ is running."""
    return Path(os.environ.get("TDSV_RECIPE") or packaged_recipe())


def require_empty(directory: Path) -> None:
    if directory.exists() and (not directory.is_dir() or any(directory.iterdir())):
        raise InputError(directory, "already exists and is not empty; choose another name")


def new_recipe(directory: Path) -> None:
    require_empty(directory)
    record = record_of(packaged_recipe())
    for name in record["digests"]:
        _install(name, directory / name)
    write_lines(directory / ".gitignore", ["/.python", "/data/", "/downloads/", "/exp/", "__pycache__/"])
    _mark_as_current(directory, record)


def upgrade_recipe(directory: Path) -> list[str]:
    """Bring a directory from `tdsv new` up to this release, losing no edit. Returns what the user should be told."""
    if not (directory / "steps" / "env.sh").is_file() or _is_checkout(directory):
        raise InputError(directory, "was not made by `tdsv new`, so it cannot be upgraded")
    old, new = _record_in(directory), record_of(packaged_recipe())
    before, after = old["digests"], new["digests"]
    replaced, notes = 0, []
    for name in sorted(before.keys() | after.keys()):
        path = directory / name
        present = _digest(path) if path.exists() else None
        if after.get(name) in (present, before.get(name)):
            continue
        if present == before.get(name):
            replaced += 1
            if name in after:
                _install(name, path)
            else:
                path.unlink()
        elif present is None:
            notes.append(f"{path}: you deleted it, so it was not put back")
        elif name not in after:
            notes.append(f"{path}: no longer part of tdsv; it was kept, since you edited it")
        elif name not in before:
            ours = _unused(path.with_suffix(f".new{path.suffix}"))
            _install(name, ours)
            notes.append(f"{path}: your own file was kept; tdsv's new file of that name is {ours}")
        else:
            notes += _replace_edited(name, path, old)
    _mark_as_current(directory, new)
    return [f"{directory} is up to date; {replaced} files that you had not edited were renewed", *notes]


def upgrade_advice() -> str:
    """To end the message of a fault that may come from running another release's recipe; else empty."""
    home = recipe_home()
    if _is_checkout(home) or home == packaged_recipe() or _record_in(home) == record_of(packaged_recipe()):
        return ""
    return f"; this recipe is from another release of tdsv, so first run: tdsv new --upgrade {shlex.quote(str(home))}"


def record_of(recipe: Path) -> Record:
    paths = [recipe / "run.sh"]
    for folder in ("steps", "local", "conf"):
        paths += sorted((recipe / folder).rglob("*"))
    files = {str(path.relative_to(recipe)): path for path in paths if path.is_file() and path.suffix != ".pyc"}
    return {
        "digests": {name: _digest(path) for name, path in files.items()},
        "conf": {name: read_text(path) for name, path in files.items() if name.startswith("conf/")},
    }


def _record_in(directory: Path) -> Record:
    path = directory / _RECORD
    try:
        return json.loads(read_text(path if path.exists() else _RECORD_OF_0_1_0))
    except json.JSONDecodeError as error:
        raise InputError(path, "is damaged; restore it, or make a new recipe with `tdsv new`", error.lineno) from None


def _mark_as_current(directory: Path, record: Record) -> None:
    write_lines(directory / ".python", [sys.executable])  # so that run.sh finds this install unactivated
    write_lines(directory / _RECORD, [json.dumps(record, indent=1)])


def _replace_edited(name: str, path: Path, old: Record) -> list[str]:
    backup = _unused(path.with_name(f"{path.name}.orig"))
    if name in old["conf"]:
        notes = _keep_settings(path, old["conf"][name])
    else:
        notes = [f"{path}: make your edits again in the new version"]
    shutil.copy2(path, backup)
    _install(name, path)
    return [f"{path}: replaced; your edited copy is {backup}", *notes]


def _keep_settings(path: Path, released: str) -> list[str]:
    """Move the settings that the user changed to a file that is read just after `path`."""
    require("recipe", "yaml")
    from tdsv.recipe.yaml_files import edits_to, write_yaml

    changed, removed = edits_to(released, path)
    notes = [f"{path}: you removed {setting}; if it is back, remove it again" for setting in removed]
    if changed:
        overlay = _unused(path.with_stem(f"{path.stem}_edits"))
        write_yaml(overlay, changed)
        notes.append(f"{path}: the settings that you changed still apply, from {overlay}")
    return notes


def _install(name: str, target: Path) -> None:
    with atomic(target) as scratch:
        shutil.copyfile(packaged_recipe() / name, scratch)
        if target.suffix == ".sh":
            scratch.chmod(scratch.stat().st_mode | 0o111)


def _unused(path: Path) -> Path:
    """`path`, with a number if that name is taken."""
    candidate, numbers = path, count(2)
    while candidate.exists():
        candidate = path.with_stem(f"{path.stem}.{next(numbers)}")
    return candidate


def _is_checkout(directory: Path) -> bool:
    return (directory / "tdsv" / "__init__.py").exists()


def _digest(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()[:24]
