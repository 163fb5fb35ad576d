"""The errors that users see as one line, with no traceback."""

from os import PathLike

FLOOR_SCORE = -1_000_000.0  # the score of a trial that cannot be judged: below every threshold, and still finite


class TdsvError(Exception):
    """Something that the user can put right; the message says what and how."""


class InputError(TdsvError):
    """A fault in one of the user's files."""

    def __init__(self, path: str | PathLike[str], cause: str, line: int | None = None) -> None:
        super().__init__(path, cause, line)
        self.path, self.cause, self.line = path, cause, line

    def __str__(self) -> str:
        return f"{self.path}: {self.cause}" if self.line is None else f"{self.path}:{self.line}: {self.cause}"


class Unscorable(TdsvError):
    """This utterance cannot be judged; the message is the reason. Others may still be."""
