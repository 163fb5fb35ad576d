"""What a caller is told, and the rules that decide it."""

import sys
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Literal, cast

from tdsv.errors import FLOOR_SCORE, ModelFault, TdsvError
from tdsv.service.recordings import MAX_SECONDS

_LONGEST_LOCKOUT_SECONDS = 86_400
_MILLENNIUM = 1000 * 365 * 86_400


@dataclass(frozen=True)
class Decision:
    """True only if it is an accept, so `if voices.verify(...)` is safe."""

    decision: Literal["accept", "reject", "retry"]
    reason: str
    score: float = FLOOR_SCORE  # the natural-log likelihood ratio, or the floor if the audio was not scored
    speaker: str | None = None
    adapted: bool = False
    code: str = ""
    reenrol: bool = False  # the speaker's phrase is too short to keep the false-accept rate

    def __bool__(self) -> bool:
        return self.decision == "accept"


@dataclass(frozen=True)
class TakeVerdict:
    """True only if the take was kept."""

    code: str
    reason: str

    def __bool__(self) -> bool:
        return self.code == "kept"


@dataclass(frozen=True)
class Policy:
    false_accept_rate: float = 0.01  # a fraction, for impostors who know the phrase
    max_failures: int = 5  # rejections in a row before a lockout; 0 never locks
    lockout_seconds: float = 900  # doubles with each further rejection
    prompt_digits: int = 6
    prompt_seconds: float = 120  # also for an attempt that is waiting for its audio
    refuse_replayed_calls: bool = True  # enrolled takes are refused either way
    stream_pause_seconds: float = 0.5  # the quiet after the phrase that ends a stream
    stream_timeout_seconds: float = 20

    def __post_init__(self) -> None:
        require_number("false_accept_rate", self.false_accept_rate, Real, 0, 1)
        require_number("max_failures", self.max_failures, Integral, 0, sys.maxsize)
        require_number("lockout_seconds", self.lockout_seconds, Real, 0.001, _MILLENNIUM)
        require_number("prompt_digits", self.prompt_digits, Integral, 4, 10)
        require_number("prompt_seconds", self.prompt_seconds, Real, 0.001, _MILLENNIUM)
        require_number("stream_pause_seconds", self.stream_pause_seconds, Real, 0.2, 5)
        require_number("stream_timeout_seconds", self.stream_timeout_seconds, Real, 1, MAX_SECONDS)
        if not isinstance(self.refuse_replayed_calls, bool):
            raise TdsvError(f"refuse_replayed_calls is True or False, not {self.refuse_replayed_calls!r}")

    def lockout(self, failures: int) -> float:
        """Seconds, after so many rejections in a row."""
        if not self.max_failures or failures < self.max_failures:
            return 0
        doubled = self.lockout_seconds * 2 ** min(failures - self.max_failures, 20)
        return min(doubled, max(_LONGEST_LOCKOUT_SECONDS, self.lockout_seconds))


def retry(fault: TdsvError, speaker: str | None = None) -> Decision:
    if isinstance(fault, ModelFault):
        raise fault
    return Decision("retry", str(fault), speaker=speaker, code=fault.code)


def require_number(name: str, value: object, kind: type, lowest: float, highest: float) -> None:
    if not (isinstance(value, kind) and lowest <= cast(float, value) <= highest):
        number = "a whole number" if kind is Integral else "a number"
        raise TdsvError(f"{name} is {number} from {lowest:g} to {highest:g}, not {value!r}")
