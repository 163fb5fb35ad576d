"""The checked contents of conf/, with a user's --config laid over them."""

from pathlib import Path
from typing import Annotated, Any

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeInt,
    PlainValidator,
    PositiveFloat,
    PositiveInt,
    StringConstraints,
    TypeAdapter,
    ValidationError,
)

from tdsv.audio.telephone import Handset
from tdsv.checks import Check
from tdsv.compensation import Compensation
from tdsv.errors import TdsvError
from tdsv.evaluation.settings import ReportSettings
from tdsv.features import FrontEnd
from tdsv.hmm.training import Schedule
from tdsv.methods import Method, load_plugins
from tdsv.plugins.loading import entry_advice
from tdsv.recipe.home import recipe_home
from tdsv.recipe.yaml_files import Layers, merged
from tdsv.scoring import Calibration
from tdsv.scoring.normalisation import Norm
from tdsv.scoring.shared_conditions import SharedConditions
from tdsv.system.search import Search
from tdsv.verifiers import Verifier

SUFFIXES = {"-adapt": "adapt", "-calibrated": "calibrated", "-loose": "loose"}
_KINDS = {"front_ends": FrontEnd, "compensations": Compensation, "verifiers": Verifier, "checks": Check}
Name = Annotated[str, StringConstraints(pattern=r"^\w[\w+-]*$")]  # names become directories


def _method(kind: type[Method]) -> PlainValidator:
    def validate(description: Any) -> Method:
        if not isinstance(description, dict) or "type" not in description:
            raise ValueError("needs a `type`, as in {type: NAME}")
        settings = dict(description)
        try:
            chosen = kind.find(settings.pop("type"))
            return TypeAdapter(chosen).validate_python(chosen.arguments(settings))
        except TdsvError as error:
            raise ValueError(error) from None

    return PlainValidator(validate)


class _Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class SiModel(_Section):
    front_end: Name
    states_per_phone: int = Field(default=3, ge=2)
    schedule: Schedule = Schedule()
    realign_every: PositiveInt = 4
    simulated_copies: NonNegativeInt = 0
    search: bool = False
    few_speakers: NonNegativeInt = 0
    model: Path | None = None


class PartSpec(_Section):
    front_end: Name
    compensation: Name = "none"
    verifier: Name
    norm: Norm | None = None
    top: int | None = Field(None, ge=2)
    relevance: float = Field(0.0, ge=0)
    simulated: bool = False
    weights: tuple[PositiveFloat, PositiveFloat] | None = None


class SystemSpec(_Section):
    si_model: Name = "none"
    parts: dict[Name, PartSpec] = {}
    loose: bool = False
    adapt: bool = False
    calibrated: bool = False
    checks: list[Name] | None = None
    model: Path | None = None


class Training(_Section):
    data: Path | None = None
    other_texts: bool = False
    recordings: PositiveInt
    copies: PositiveInt
    speeds: list[PositiveFloat] = Field(min_length=1)


class Slurm(_Section):
    partition: str | None
    memory: str
    minutes: PositiveInt
    poll_seconds: PositiveFloat
    patience_seconds: PositiveFloat = 30
    sbatch_options: dict[str, Any]


class Config(_Section):
    plugins: list[Path] = []
    front_ends: dict[Name, Annotated[FrontEnd, _method(FrontEnd)]]
    compensations: dict[Name, Annotated[Compensation, _method(Compensation)]]
    verifiers: dict[Name, Annotated[Verifier, _method(Verifier)]]
    checks: dict[Name, Annotated[Check, _method(Check)]]
    default_checks: list[Name]
    phrase_search: Annotated[Search, _method(Search)]
    calibration: Annotated[SharedConditions, _method(Calibration)]
    si_models: dict[Name, SiModel]
    systems: dict[Name, SystemSpec]
    default_systems: list[str]
    training: Training
    phones: dict[str, Handset]
    corpora: dict[str, dict[str, Any]] = {}
    slurm: Slurm
    report: ReportSettings = ReportSettings()

    def system(self, name: str) -> SystemSpec:
        """A system of conf/, with any suffixes."""
        if name in self.systems:
            return self.systems[name]
        for suffix, setting in SUFFIXES.items():
            if name.endswith(suffix):
                return self.system(name.removesuffix(suffix)).model_copy(update={setting: True})
        raise TdsvError(
            f"no system is called '{name}': choose from {', '.join(self.systems)}, each also with {', '.join(SUFFIXES)}"
        )

    def checks_of(self, system: SystemSpec) -> list[Check]:
        usual = self.default_checks if system.calibrated else []
        return [self.checks[name] for name in (usual if system.checks is None else system.checks)]


def load_config(extra: Path | None = None) -> Config:
    layers = Layers([*sorted((recipe_home() / "conf").glob("*.yaml")), *([extra] if extra else [])])
    settings = layers.settings
    if isinstance(plugins := settings.get("plugins"), list):
        settings["plugins"] = [Path(str(plugin)).resolve() for plugin in plugins]
        load_plugins(settings["plugins"])
    if isinstance(systems := settings.get("systems"), dict):
        settings["systems"] = {name: _inherited(layers, (name,)) for name in systems}
    try:
        config = Config(**settings)
    except ValidationError as error:
        first = error.errors()[0]
        unknown = first["type"] in ("extra_forbidden", "unexpected_keyword_argument")
        raise layers.error(
            first["loc"], "no such setting" if unknown else first["msg"].removeprefix("Value error, ")
        ) from None
    _check_references(config, layers)
    return config


def _inherited(layers: Layers, chain: tuple[str, ...]) -> Any:
    """A system's settings over those of the one that it is `like`; a part set to null is left out."""
    systems = layers.settings["systems"]
    own = systems[chain[-1]]
    if not isinstance(own, dict) or "like" not in own:
        return own
    if (parent := str(own["like"])) not in systems or parent in chain:
        raise layers.error(("systems", chain[-1], "like"), f"'{parent}' is not another system")
    whole = merged(_inherited(layers, (*chain, parent)), {key: value for key, value in own.items() if key != "like"})
    if isinstance(whole.get("parts"), dict):
        whole["parts"] = {name: part for name, part in whole["parts"].items() if part is not None}
    return whole


def _check_references(config: Config, layers: Layers) -> None:
    def require(location: tuple[str, ...], name: str, section: str) -> None:
        if name not in (known := getattr(config, section)):
            advice = entry_advice(_KINDS[section], name, section) if section in _KINDS else ""
            raise layers.error(location, f"'{name}' is not one of {section}: {', '.join(known)}{advice}")

    for check in config.default_checks:
        require(("default_checks",), check, "checks")
    for name, model in config.si_models.items():
        require(("si_models", name, "front_end"), model.front_end, "front_ends")
    for name, system in config.systems.items():
        if system.model:
            continue
        require(("systems", name, "si_model"), system.si_model, "si_models")
        if not system.parts:
            raise layers.error(("systems", name), "needs `parts`, or a `model` that is already trained")
        for check in system.checks or []:
            require(("systems", name, "checks"), check, "checks")
        for label, part in system.parts.items():
            for role in ("front_end", "compensation", "verifier"):
                require(("systems", name, "parts", label, role), getattr(part, role), f"{role}s")
