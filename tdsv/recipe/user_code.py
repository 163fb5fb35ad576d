"""Which of the user's own modules a plugin or a corpus script imports."""

import ast
import sys
from importlib.machinery import PathFinder
from pathlib import Path

_INSTALLED = {"site-packages", "dist-packages"}


def imported_files(source: Path) -> set[Path]:
    """Read from the text, so that an import inside a function counts. A package counts whole."""
    try:
        nodes = list(ast.walk(ast.parse(source.read_bytes())))
    except (SyntaxError, OSError):  # a file that cannot run imports nothing
        return set()
    modules = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    modules += [node.module for node in nodes if isinstance(node, ast.ImportFrom) and node.module and not node.level]
    packages = {module.partition(".")[0] for module in modules} - {"tdsv", *sys.stdlib_module_names}
    return {path for package in packages for path in _files(package, source.parent)}


def _files(package: str, beside: Path) -> list[Path]:
    imported = getattr(sys.modules.get(package), "__spec__", None)
    spec = imported or PathFinder.find_spec(package, [str(beside), *sys.path])
    if spec is None:
        return []
    places = spec.submodule_search_locations or ([spec.origin] if spec.origin and spec.has_location else [])
    files: list[Path] = []
    for place in map(Path, places):
        if _INSTALLED.isdisjoint(place.parts):
            files += place.rglob("*.py") if place.is_dir() else [place]
    return [path for path in files if path.suffix == ".py"]
