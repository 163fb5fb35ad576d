"""YAML files laid over one another, with the file and line of any setting."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import yaml

from tdsv.errors import InputError, TdsvError
from tdsv.files import read_text, write_lines
from tdsv.recipe.home import upgrade_advice

Location = tuple[str | int, ...]
_Loader = yaml.CSafeLoader


class Layers:
    """A later file changes only the keys that it names."""

    def __init__(self, paths: Sequence[Path]) -> None:
        self.settings: dict[str, Any] = {}
        self._places: dict[Location, tuple[Path, int]] = {}
        for path in paths:
            text = read_text(path)
            try:
                content = yaml.load(text, _Loader) or {}
                self._note_places(yaml.compose(text, _Loader), (), path)
            except yaml.YAMLError as error:
                mark = getattr(error, "problem_mark", None)
                raise InputError(
                    path, f"not YAML: {getattr(error, 'problem', error)}", mark and mark.line + 1
                ) from None
            if not isinstance(content, dict):
                raise InputError(path, "must hold `key: value` settings, as the files in conf/ do", 1)
            self.settings = merged(self.settings, content)

    def _note_places(self, node: yaml.Node | None, location: Location, path: Path) -> None:
        if isinstance(node, yaml.SequenceNode):
            for index, item in enumerate(node.value):
                self._note_places(item, (*location, index), path)
        elif isinstance(node, yaml.MappingNode):
            seen = set()
            for key, value in node.value:
                if key.value in seen:
                    raise InputError(path, f"'{key.value}' is given twice", key.start_mark.line + 1)
                seen.add(key.value)
                self._places[*location, key.value] = path, key.start_mark.line + 1
                self._note_places(value, (*location, key.value), path)

    def error(self, location: Location, cause: str) -> TdsvError:
        cause = f"{'.'.join(map(str, location))}: {cause}{upgrade_advice()}"
        while location and location not in self._places:
            location = location[:-1]
        return InputError(self._places[location][0], cause, self._places[location][1]) if location else TdsvError(cause)


def merged(earlier: Any, later: Any) -> Any:
    """A method of another `type` starts afresh, since its settings are other ones."""
    if not (isinstance(earlier, dict) and isinstance(later, dict)):
        return later
    if later.get("type") not in (None, earlier.get("type")):
        return later
    return earlier | {key: merged(earlier.get(key), value) for key, value in later.items()}


def edits_to(original: str, edited: Path) -> tuple[dict[str, Any], list[str]]:
    """The settings to lay over the text `original` to get the file `edited`, and the names of those that it lacks."""
    removed: list[str] = []

    def changes(before: dict[str, Any], after: dict[str, Any], prefix: str) -> dict[str, Any]:
        removed.extend(f"{prefix}{key}" for key in before if key not in after)
        changed = {}
        for key, value in after.items():
            if key in before and before[key] == value:
                continue
            are_sections = isinstance(value, dict) and isinstance(before.get(key), dict)
            if not are_sections or value.get("type") != before[key].get("type"):
                changed[key] = value
            elif within := changes(before[key], value, f"{prefix}{key}."):
                # A method is kept whole, in case a later release gives its name to another type.
                changed[key] = value if "type" in value else within
        return changed

    return changes(yaml.load(original, _Loader), Layers([edited]).settings, ""), removed


def write_yaml(path: Path, settings: dict[str, Any]) -> None:
    write_lines(path, yaml.safe_dump(settings, sort_keys=False, allow_unicode=True).splitlines())
