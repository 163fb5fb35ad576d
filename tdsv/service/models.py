"""Models, each parsed once."""

from functools import cached_property, lru_cache
from pathlib import Path
from typing import NamedTuple

from tdsv.errors import InputError, TdsvError
from tdsv.service.peers import Phrases
from tdsv.service.roster import Roster
from tdsv.service.speakers import Speaker
from tdsv.service.store import Transaction, digest_of
from tdsv.system import Panel, System, Voiceprint

_MOST_VOICEPRINTS = 64  # kept in memory, as a caller's attempts come close together


class ModelFile(NamedTuple):
    id: str
    content: bytes


class Models:
    """The models of one store, and the file that enrols new speakers."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._systems: dict[str, System] = {}  # by digest, so that another process's recalibration is noticed
        self._digests: tuple[str, dict[str, str]] = "", {}  # as they were at a revision of the store
        self.phrases, self.roster = Phrases(), Roster()
        self._voiceprints: dict[str, bytes] = {}  # by their revision
        self.shaped = lru_cache(maxsize=_MOST_VOICEPRINTS)(_shaped)

    @cached_property
    def file(self) -> ModelFile:
        try:
            content = self._path.read_bytes()
            model = digest_of(content)
            if model not in self._systems:
                self._systems[model] = System.from_bytes(content)
            self._systems[model].threshold(0.5)  # one that is not calibrated could never verify
        except OSError as error:
            raise InputError(self._path, error.strerror or str(error)) from None
        except TdsvError as error:
            raise InputError(self._path, str(error), code=error.code) from None
        return ModelFile(model, content)

    def of_file(self) -> System:
        return self._systems[self.file.id]

    def stored(self, store: Transaction, model: str) -> System:
        revision, digests = self._digests
        if revision != store.revision:
            digests = store.model_digests()
            self._digests = store.revision, digests
        digest = digests.get(model, "")
        if digest not in self._systems:
            content = store.model(model)
            self._systems[digest] = System.from_bytes(content)
        return self._systems[digest]

    def voiceprint(self, store: Transaction, speaker: Speaker) -> bytes:
        voiceprint = self._voiceprints.get(speaker.revision)
        if voiceprint is None:
            if len(self._voiceprints) >= _MOST_VOICEPRINTS:
                self._voiceprints.clear()
            voiceprint = self._voiceprints[speaker.revision] = store.blob(speaker, "voiceprint")
        return voiceprint


def _shaped(system: System, stored: bytes) -> tuple[Voiceprint, Panel]:
    """The store has checked the bytes already."""
    voiceprint = Voiceprint.from_bytes(stored, checked=True)
    return voiceprint, system.panel([voiceprint])
