"""What a caller is told, and the rules that decide it."""

from dataclasses import dataclass
from typing import Literal

from tdsv.errors import FLOOR_SCORE, TdsvError

_LONGEST_LOCKOUT_SECONDS = 86_400


@dataclass(frozen=True)
class Decision:
    """True only if it is an accept, so `if voices.verify(...)` is safe."""

    decision: Literal["accept", "reject", "retry"]
    reason: str
    score: float = FLOOR_SCORE  # the natural-log likelihood ratio, or the floor if the audio was not scored
    speaker: str | None = None
    adapted: bool = False
    code: str = ""

    def __bool__(self) -> bool:
        return self.decision == "accept"


@dataclass(frozen=True)
class Policy:
    false_accept_rate: float = 0.01  # a fraction, for impostors who know the phrase
    max_failures: int = 5  # rejections in a row before a lockout; 0 never locks
    lockout_seconds: float = 900  # doubles with each further rejection
    prompt_digits: int = 6
    prompt_seconds: float = 120

    def __post_init__(self) -> None:
        if self.max_failures < 0 or not self.lockout_seconds > 0 or not self.prompt_seconds > 0:
            raise TdsvError("max_failures cannot be negative, and lockout_seconds and prompt_seconds must be above 0")
        if not 4 <= self.prompt_digits <= 10:
            raise TdsvError("a prompt has 4 to 10 digits")

    def lockout(self, failures: int) -> float:
        """Seconds, after so many rejections in a row."""
        if not self.max_failures or failures < self.max_failures:
            return 0
        doubled = self.lockout_seconds * 2 ** min(failures - self.max_failures, 20)
        return min(doubled, max(_LONGEST_LOCKOUT_SECONDS, self.lockout_seconds))
