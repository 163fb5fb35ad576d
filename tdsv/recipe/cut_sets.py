"""A step's DATA, where that is a lhotse cut set."""

import gzip
import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tdsv.corpus import cuts
from tdsv.corpus.lists import locate
from tdsv.errors import InputError
from tdsv.recipe.fingerprints import digest, file_digest, stamp
from tdsv.recipe.outputs import Job, Output

_AUDIO_FILE = re.compile(r'"type":\s*"file",\s*"channels":[^]]*],\s*"source":\s*("(?:[^"\\]|\\.)*")')


@dataclass(frozen=True, eq=False)
class CutsAsDirectory(Output):
    """A lhotse cut set as a plain data directory."""

    manifest: Path
    out: Path

    stage = 0

    @property
    def directory(self) -> Path:
        return self.out

    def inputs(self) -> Any:
        """The audio's names are picked from the text, since lhotse takes seconds to import."""
        try:
            with (gzip.open if self.manifest.suffix == ".gz" else open)(self.manifest, "rt", encoding="utf-8") as text:
                names = {json.loads(name) for name in _AUDIO_FILE.findall(text.read())}
        except (OSError, EOFError, ValueError) as error:
            raise InputError(self.manifest, f"cannot be read ({error})") from None
        audio = digest([stamp(locate(name, self.manifest)) for name in sorted(names)])
        return [self.manifest, file_digest(self.manifest), audio]

    def make(self) -> Iterator[Sequence[Job]]:
        yield from ()
        self.clear()
        cuts.write_data_dir(self.manifest, self.out)
