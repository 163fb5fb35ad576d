"""The peers of a speaker, from the store. Nothing learnt from them is stored, so erasing one erases their part."""

import threading
from collections import OrderedDict
from functools import cached_property, lru_cache
from typing import NamedTuple

from tdsv.service.speakers import Speaker
from tdsv.service.store import Transaction
from tdsv.system import Probe, System, Voiceprint
from tdsv.system.peers import PeerPool, Peers

_MOST_PEERS = 40  # the first to enrol, so that newcomers cannot crowd them out
MOST_PHRASES = 16  # whose peers are kept in memory


class Phrase:
    """The enrolments of one phrase under one model. The work on them is done when a score first needs it."""

    def __init__(self, system: System, voiceprints: dict[str, bytes]) -> None:
        self._system, self._voiceprints = system, voiceprints
        self._peers = lru_cache(maxsize=64)(self._peers_of)

    def allowance(self, name: str, voiceprint: bytes, probe: Probe) -> float:
        return self._peers(name, voiceprint).allowance(probe)

    def warm(self) -> None:
        """Do now what would hold up the phrase's first call."""
        self._peers(*next(iter(self._voiceprints.items())))

    @cached_property
    def _pool(self) -> PeerPool:
        return PeerPool(
            self._system, [Voiceprint.from_bytes(each, checked=True) for each in self._voiceprints.values()]
        )

    def _peers_of(self, name: str, voiceprint: bytes) -> Peers:
        own_row = list(self._voiceprints).index(name) if name in self._voiceprints else None
        return self._pool.peers_of(Voiceprint.from_bytes(voiceprint, checked=True), own_row)


class _Known(NamedTuple):
    revision: str  # of the store
    members: list[tuple[str, float]]
    phrase: Phrase | None


class Phrases:
    """Of one store."""

    def __init__(self) -> None:
        self._latest: OrderedDict[tuple[str, System, str], _Known] = OrderedDict()
        self._lock = threading.Lock()

    def of(self, store: Transaction, system: System, speaker: Speaker) -> Phrase | None:
        """None if the speaker is alone with their phrase, or the model cannot use peers."""
        if not speaker.text or not PeerPool.can_serve(system):
            return None
        key = speaker.model, system, speaker.text
        with self._lock:
            revision, members, phrase = self._latest.get(key, _Known("", [], None))
        if revision != store.revision:
            known, members = members, store.sharing_phrase(speaker, _MOST_PEERS)
            if len(members) < 2:
                phrase = None
            elif members != known:
                phrase = Phrase(system, {name: _as_enrolled(store, store.speaker(name)) for name, _ in members})
        with self._lock:
            self._latest[key] = _Known(store.revision, members, phrase)
            self._latest.move_to_end(key)
            if len(self._latest) > MOST_PHRASES:
                self._latest.popitem(last=False)
        return phrase


def _as_enrolled(store: Transaction, speaker: Speaker) -> bytes:
    """A call that one speaker's voiceprint was adapted to must not move another's score."""
    return store.blob(speaker, "unadapted_voiceprint" if speaker.adaptations else "voiceprint")
