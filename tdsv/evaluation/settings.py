"""What a user may choose about a report: the `report` section of the configuration."""

from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field

Cost = Annotated[float, Field(ge=1e-6, le=1e6)]
_SAY_NOTHING = ("exp", "report", "kaldi", "lhotse", "phrase")  # the recipe's own folders, and layouts of corpora


class _Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True)


class OperatingPoint(_Section):
    """The prior and costs of a detection cost function."""

    target_prior: float = Field(gt=0, lt=1)
    miss: Cost = 1
    false_accept: Cost = 1

    @property
    def effective_prior(self) -> float:
        """The prior that gives the same normalised cost when both errors cost 1."""
        misses = self.target_prior * self.miss
        return misses / (misses + (1 - self.target_prior) * self.false_accept)


SRE_2008 = OperatingPoint(target_prior=0.01, miss=10, false_accept=1)  # the text-dependent evaluations kept it


class ReportSettings(_Section):
    """docs/report.md describes each."""

    title: str | None = None
    credit: str | None = None
    names: dict[str, str] = {}
    plot: list[str] = []
    lead: list[str] = []
    against: dict[str, list[str]] = {}
    dcf: list[OperatingPoint] = Field(default=[SRE_2008], min_length=1)
    label_prefix: str = Field(default="tab:", pattern=r"^[A-Za-z0-9:._-]*$")  # a LaTeX label cannot be escaped
    captions: dict[str, str] = {}

    def titled_after(self, directory: Path) -> "ReportSettings":
        """If there is no title, the nearest folder's name that says something."""
        folders = [name for name in directory.resolve().parts[1:] if name not in _SAY_NOTHING]
        return self.model_copy(update={"title": self.title or (folders[-1] if folders else "Experiment")})
