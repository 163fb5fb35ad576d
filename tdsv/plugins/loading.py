"""Running plugin files and guarding the classes that they define. tdsv's own methods are never wrapped."""

import importlib.util
import inspect
import sys
import traceback
from collections.abc import Callable, Sequence
from functools import wraps
from pathlib import Path
from typing import Any

from tdsv.errors import InputError, TdsvError
from tdsv.plugins import results


class PluginError(InputError):
    """A mistake in a plugin. Its `__cause__`, if it has one, holds the traceback for a job's log."""

    code = "bad_plugin"


def load(paths: Sequence[Path], base: Any) -> None:
    """Run each file, and guard the subclasses of `base` that appear."""
    known = _descendants(base)
    for path in paths:
        _run(path)
    for kind in base.__subclasses__():
        for plugin in _descendants(kind):
            if plugin not in known and not _is_ours(plugin):
                _guard_class(plugin, kind)


def entry_advice(kind: Any, name: str, section: str) -> str:
    """To end the message about a name that conf/ lacks, if a plugin defines it; else empty."""
    if name not in kind.named or _is_ours(kind.named[name]):
        return ""
    path, line = _place_of_class(kind.named[name])
    return f"; {path}:{line} defines that type, so add `{section}: {{{name}: {{type: {name}}}}}`"


def _run(path: Path) -> None:
    name = f"tdsv_plugin_{path.stem}"
    spec = importlib.util.spec_from_file_location(name, path)
    if not path.is_file() or spec is None or spec.loader is None:
        raise InputError(path, "this plugin is not a Python file")
    sys.modules[name] = importlib.util.module_from_spec(spec)
    try:
        spec.loader.exec_module(sys.modules[name])
    except SyntaxError as error:
        raise PluginError(error.filename or path, f"{type(error).__name__}: {error.msg}", error.lineno) from error
    except Exception as error:
        raise PluginError(path, _one_line(error), _last_line(error, str(spec.origin))) from error


def _guard_class(plugin: Any, kind: Any) -> None:
    if vars(plugin).get("name") not in kind.named:
        if plugin.__subclasses__():
            return  # a base for other plugins
        parent = plugin.__bases__[0].__name__
        raise _class_error(plugin, f'has no name for conf/; write class {plugin.__name__}({parent}, name="...")')
    required = results.REQUIRED.get(kind.__name__, [])
    if kind.__name__ == "Check" and plugin.evidence:
        required = [*required, "score"]
    for name in required:
        if getattr(plugin, name) is getattr(kind, name):
            _, *arguments = inspect.signature(getattr(kind, name)).parameters
            raise _class_error(plugin, f"must define {name}(self, {', '.join(arguments)})")
    for name, rule in results.RULES.get(kind.__name__, {}).items():
        function = inspect.getattr_static(plugin, name)
        if _needs_guard(function):
            setattr(plugin, name, _guarded(function, name, rule))


def _needs_guard(function: Any) -> bool:
    """Not tdsv's own functions, nor the __init__ that dataclasses write, nor one that is guarded already."""
    if not inspect.isfunction(function) or _is_ours(function) or hasattr(function, "guarded"):
        return False
    return function.__code__.co_filename != "<string>"


def _guarded(function: Callable[..., Any], name: str, rule: Callable[..., Any]) -> Callable[..., Any]:
    code = inspect.unwrap(function).__code__

    @wraps(function)
    def guarded(method: Any, *arguments: Any, **keywords: Any) -> Any:
        before = dict(vars(method))
        try:
            result = function(method, *arguments, **keywords)
            if name == "fit":
                results.learnt(method, before)
            return rule(method, result, *arguments, *keywords.values())
        except TdsvError:
            raise
        except results.Mistake as mistake:
            raise PluginError(code.co_filename, f"{function.__qualname__}: {mistake}", code.co_firstlineno) from None
        except Exception as error:
            cause = f"{function.__qualname__}: {_one_line(error)}"
            if isinstance(error, AttributeError) and error.obj is method:
                cause += "; only settings and self.state are kept from one stage to the next"
            line = _last_line(error, code.co_filename) or code.co_firstlineno
            raise PluginError(code.co_filename, cause, line) from error

    vars(guarded)["guarded"] = True
    return guarded


def _descendants(base: Any) -> list[type]:
    found = []
    for child in base.__subclasses__():
        found += [child, *_descendants(child)]
    return found


def _is_ours(definition: Any) -> bool:
    return definition.__module__.startswith("tdsv.")


def _place_of_class(plugin: type) -> tuple[str, int]:
    return inspect.getfile(plugin), inspect.getsourcelines(plugin)[1]


def _class_error(plugin: type, cause: str) -> PluginError:
    path, line = _place_of_class(plugin)
    return PluginError(path, f"{plugin.__name__} {cause}", line)


def _last_line(error: Exception, path: str) -> int | None:
    """Where the error left this file."""
    lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == path]
    return lines[-1] if lines else None


def _one_line(error: Exception) -> str:
    return " ".join(f"{type(error).__name__}: {error}".split()).removesuffix(":")
