"""Running the shell commands that Kaldi's lists and specifiers end with `|`."""

import subprocess
from pathlib import Path
from typing import IO

from tdsv.errors import TdsvError

_READER_LEFT = (141, 224)  # SIGPIPE, and FFmpeg's status for EPIPE


def run_pipe(command: str, directory: Path | None = None, output: IO[bytes] | int = subprocess.PIPE) -> bytes:
    """What the command prints, unless that goes to `output`. Any program of it may fail it, bar one cut off early."""
    arguments = ["bash", "-o", "pipefail", "-c", command]
    result = subprocess.run(
        arguments, cwd=directory, stdin=subprocess.DEVNULL, stdout=output, stderr=subprocess.PIPE, check=False
    )
    said = result.stderr.decode(errors="replace").strip()
    if result.returncode and result.returncode not in _READER_LEFT and "Broken pipe" not in said:
        last_line = said.rpartition("\n")[2]
        raise TdsvError(f"the command failed with status {result.returncode}: {last_line}")
    return result.stdout
