"""What every command line shares: one-line errors and exit codes."""

import argparse
import io
import sys
from collections.abc import Callable
from typing import NoReturn

from tdsv.errors import TdsvError
from tdsv.extras import require

FAILURE = 2


class Parser(argparse.ArgumentParser):
    """An argument parser whose errors take one line."""

    def error(self, message: str) -> NoReturn:
        self.exit(FAILURE, f"{self.prog}: {message}; see {self.prog} --help\n")


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"'{text}' is not a whole number from 1 up")
    return int(text)


def run(command: Callable[[], int | None]) -> NoReturn:
    """Run a command and exit; a fault that the user can put right prints its cause and no traceback."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a terminal need not have every letter
    try:
        sys.exit(command())
    except (TdsvError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(FAILURE)
    except KeyboardInterrupt:
        sys.exit(130)


def run_step(command: Callable[[], int | None]) -> NoReturn:
    """`run`, for the programs behind steps/, which need the recipe's extra."""

    def checked() -> int | None:
        require("recipe")
        return command()

    run(checked)
