"""The labelled utterances that methods learn from."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Generic, TypeVar

from tdsv.methods import Words

T = TypeVar("T")


@dataclass(frozen=True)
class Example(Generic[T]):
    """A training utterance. Its data is loaded when asked for, so no corpus need fit in memory."""

    speaker: str
    recording: str  # simulated copies share their original's
    words: Words
    load: Callable[[], T]
    call: str | None = None  # each simulated copy is a call of its own
    gender: str | None = None
    simulated: bool = False
    speed: float = 1.0

    @property
    def voice(self) -> tuple[str, float]:
        """Played at another speed, a person sounds like someone else."""
        return self.speaker, self.speed

    def loaded(self) -> "Example[T]":
        """Load it now, and keep it."""
        data = self.load()
        return replace(self, load=lambda: data)

    def viewed(self, view: Callable[[T], Any]) -> "Example[Any]":
        return replace(self, load=lambda: view(self.load()))
