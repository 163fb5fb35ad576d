"""The errors that users see as one line, with no traceback."""

from os import PathLike

FLOOR_SCORE = -1_000_000.0  # the score of a trial that cannot be judged: below every threshold, and still finite


class TdsvError(Exception):
    """Something that the user can put right. The message says what and how; `code` names the kind, for programs."""

    code = "bad_argument"

    def __init__(self, *message: object, code: str | None = None) -> None:
        super().__init__(*message)
        self.code = code or self.code


class InputError(TdsvError):
    """A fault in one of the user's files."""

    code = "bad_file"

    def __init__(
        self, path: str | PathLike[str], cause: str, line: int | None = None, *, code: str | None = None
    ) -> None:
        super().__init__(path, cause, line, code=code)
        self.path, self.cause, self.line = path, cause, line

    def __str__(self) -> str:
        return f"{self.path}: {self.cause}" if self.line is None else f"{self.path}:{self.line}: {self.cause}"


class Unscorable(TdsvError):
    """This utterance cannot be judged; the message is the reason. Others may still be."""

    code = "unusable_audio"


class ModelFault(Unscorable):
    """The cause lies in the model. The recipe floors such a trial; on a line, asking again would not help."""

    code = "bad_model"
