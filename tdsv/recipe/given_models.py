"""The models that a step is given with --model, and the settings under which the stages use them."""

import json
from pathlib import Path
from typing import Any, NamedTuple

from tdsv.errors import InputError
from tdsv.features import FilterPowers, FrontEnd, KaldiFeatures
from tdsv.files import read_text
from tdsv.recipe.config import Config, SiModel, SystemSpec
from tdsv.recipe.fingerprints import loaded
from tdsv.system.segmenter import Segmenter

ABOUT = "about.json"  # beside a model: its name, and what the next step needs to know of it
SI_FILE, SYSTEM_FILE = "final.tdsv", "model.tdsv"


class Given(NamedTuple):
    path: Path
    about: dict[str, Any]


def find_models(path: Path, file_name: str, made_by: str) -> dict[str, Given]:
    """By name: the file `path`, or the model in that directory, or else those in the directories inside it."""
    if path.is_file():
        files = [path]
    elif (path / file_name).exists():
        files = [path / file_name]
    else:
        files = sorted(path.glob(f"*/{file_name}"))
    if not files:
        raise InputError(path, f"holds no {file_name}; --model takes what steps/{made_by}.sh wrote")
    found = {}
    for file in map(Path.resolve, files):
        about = _read_about(file.with_name(ABOUT))
        found[about.get("name", file.parent.name)] = Given(file, about)
    return found


def _read_about(path: Path) -> dict[str, Any]:
    try:
        return json.loads(read_text(path)) if path.exists() else {}
    except json.JSONDecodeError as error:
        raise InputError(path, "is damaged; run the step that made it again", error.lineno) from None


def add_front_end(config: Config, front_end: FrontEnd) -> str:
    """Put a model's or a data directory's own front end into `config`; returns its name there."""
    same = [name for name, each in config.front_ends.items() if each.describe() == front_end.describe()]
    name = same[0] if same else f"{front_end.name}-{len(config.front_ends)}"
    config.front_ends[name] = front_end
    return name


def si_spec(config: Config, name: str, given: Given) -> SiModel:
    searches = given.about.get("search", name in config.si_models and config.si_models[name].search)
    front_end = add_front_end(config, loaded(Segmenter.load, given.path).front_end)
    return SiModel(front_end=front_end, search=searches, model=given.path)


def on_given_model(config: Config, system: SystemSpec, given: dict[str, SiModel]) -> SystemSpec | None:
    """`system` on the given SI model that is most like its own, which is added to `config`. None if none can serve."""
    own = config.si_models[system.si_model]
    able = [name for name, model in given.items() if _can_serve(config, model, system)]
    if not able:
        return None
    best = max(able, key=lambda name: (name == system.si_model, given[name].front_end == own.front_end))
    chosen, name, parts = given[best], f"given-{system.si_model}-{best}", system.parts
    config.si_models[name] = chosen.model_copy(update={"search": own.search})
    if isinstance(config.front_ends[chosen.front_end], KaldiFeatures):
        parts = {label: part.model_copy(update={"front_end": chosen.front_end}) for label, part in parts.items()}
    return system.model_copy(update={"si_model": name, "parts": parts})


def _can_serve(config: Config, model: SiModel, system: SystemSpec) -> bool:
    own, front_end = config.si_models[system.si_model], config.front_ends[model.front_end]
    if isinstance(config.front_ends[own.front_end], FilterPowers):  # its compensations lean on the model's densities
        return model.front_end == own.front_end
    if not isinstance(front_end, KaldiFeatures):
        return True
    # Outside features take the place of the system's own, so it must need nothing more of the audio.
    parts_need_audio = any(part.simulated or part.front_end != own.front_end for part in system.parts.values())
    return not (own.search or system.calibrated or parts_need_audio)
