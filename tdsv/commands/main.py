"""The `tdsv` command's one way out. Whatever goes wrong exits with 3, and is never taken for a decision."""

import io
import json
import os
import re
import sys
from contextlib import suppress
from typing import NoReturn

from tdsv.errors import FLOOR_SCORE, TdsvError

ERROR, INTERRUPTED = 3, 130
_ADDRESS_WITH_PASSWORD = re.compile(r"://(.*(:.*@|password=).*)")


def main() -> NoReturn:
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # starting threads costs more than they save here
    status = run(sys.argv[1:])
    if status == ERROR:  # what a broken stream still holds must not fail again as Python exits
        null = os.open(os.devnull, os.O_WRONLY)
        for descriptor in 1, 2:
            os.dup2(null, descriptor)
    sys.exit(status)


def run(words: list[str]) -> int:
    """The exit status."""
    try:
        from tdsv.commands.arguments import parse  # here, so that a broken install is an error like any other

        if sys.stdout is None:
            raise TdsvError("standard output is closed", code="bad_file")
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="backslashreplace")  # a terminal need not have every letter
        arguments = parse(words)
        status = arguments.act(arguments) or 0
        sys.stdout.flush()
        return status
    except KeyboardInterrupt:
        return INTERRUPTED
    except TdsvError as error:
        _report(words, str(error), error.code)
    except OSError as error:
        _report(words, str(error), "bad_file")
    except BaseException as error:  # SystemExit too: a plugin does not choose the status
        _report(words, f"unexpected {type(error).__name__}: {error}", "internal_error")
    return ERROR


def _report(words: list[str], message: str, code: str) -> None:
    for word in words:  # a URL in the wrong place would be quoted
        if address := _ADDRESS_WITH_PASSWORD.search(word):
            message = message.replace(address[1], "...")
    reason = " ".join(message.splitlines())
    if sys.stderr:
        with suppress(OSError, ValueError):
            print(f"error: {reason}", file=sys.stderr, flush=True)
    with suppress(OSError, ValueError):
        if "--json" in words:
            error = {"decision": "error", "reason": reason, "score": FLOOR_SCORE, "speaker": None}
            print(json.dumps({**error, "adapted": False, "code": code, "reenrol": False}), flush=True)
        elif words[:1] in (["verify"], ["identify"]):
            print("error", flush=True)


if __name__ == "__main__":
    main()
