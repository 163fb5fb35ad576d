"""Everyone who has a pass-phrase, kept in memory so that `identify` reads few of their voiceprints."""

import threading
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from tdsv.grouping import grouped
from tdsv.hmm.phones import Grammar
from tdsv.service.speakers import Speaker
from tdsv.service.store import Store, Transaction
from tdsv.system import Probe, System, Voiceprint
from tdsv.system.sketches import sketches

NEAREST = 32  # of each phrase's speakers are scored in full
_VOICEPRINTS_AT_ONCE = 100
_FEW_CHANGES = 100  # are read one by one


class _Sketch(NamedTuple):
    claim: Grammar
    vector: np.ndarray


class _Sketched(NamedTuple):
    """Those of one claim."""

    speakers: list[Speaker]
    vectors: np.ndarray


class Group:
    """The speakers of one text under one model. They are sketched when a search first needs it."""

    def __init__(self, speakers: list[Speaker], earlier: "Group | None") -> None:
        self.speakers = speakers
        self._sketches: dict[str, _Sketch] = {}  # by the voiceprint's revision
        if earlier:
            known = earlier._sketches
            self._sketches = {each.revision: known[each.revision] for each in speakers if each.revision in known}
        self._by_claim: dict[Grammar, _Sketched] | None = None
        self._lock = threading.Lock()

    def nearest(
        self, store: Store, system: System, probe_for: Callable[[Grammar], Probe | None], locked: Collection[str]
    ) -> list[Speaker]:
        """Those who are worth scoring in full, of the ones who are not locked out."""
        by_claim = self._sketched(store, system) if len(self.speakers) > NEAREST else {}
        if not by_claim:
            return [speaker for speaker in self.speakers if speaker.name not in locked]
        nearest = []
        for claim, (speakers, vectors) in by_claim.items():
            probe = probe_for(claim)
            sketch = sketches(system, [probe]) if probe else None
            if sketch is not None:
                ranked = [speakers[row] for row in np.argsort(-(vectors @ sketch[0]))[: NEAREST + len(locked)]]
                nearest += [speaker for speaker in ranked if speaker.name not in locked][:NEAREST]
        return nearest

    def _sketched(self, store: Store, system: System) -> dict[Grammar, _Sketched]:
        """Empty if the system cannot sketch."""
        with self._lock:
            if self._by_claim is None:
                self._sketch_newcomers(store, system)
                self._by_claim = self._stacked()
            return self._by_claim

    def _sketch_newcomers(self, store: Store, system: System) -> None:
        for claim, batch in batches(store, [each for each in self.speakers if each.revision not in self._sketches]):
            vectors = sketches(system, [voiceprint for _, voiceprint in batch])
            if vectors is None:
                return
            for (speaker, _), vector in zip(batch, vectors, strict=True):
                self._sketches[speaker.revision] = _Sketch(claim, vector)

    def _stacked(self) -> dict[Grammar, _Sketched]:
        by_claim, sketched = {}, [each for each in self.speakers if each.revision in self._sketches]
        for claim, speakers in grouped(sketched, lambda each: self._sketches[each.revision].claim).items():
            vectors = np.array([self._sketches[each.revision].vector for each in speakers])
            by_claim[claim] = _Sketched(speakers, vectors)
            for speaker, vector in zip(speakers, vectors, strict=True):  # so that each is held only once
                self._sketches[speaker.revision] = _Sketch(claim, vector)
        return by_claim


class Roster:
    """Of one store."""

    def __init__(self) -> None:
        self._revision = ""
        self._speakers: dict[str, Speaker] = {}
        self._groups: dict[tuple[str, str], Group] = {}
        self._lock = threading.Lock()

    def groups(self, store: Transaction) -> dict[tuple[str, str], Group]:
        """By model and text, as they are in this transaction."""
        with self._lock:
            if store.revision != self._revision:
                self._update(store)
            return self._groups

    def _update(self, store: Transaction) -> None:
        revisions, known = store.revisions(), self._speakers
        changed = [name for name in revisions if name not in known or known[name].revision != revisions[name]]
        read = map(store.speaker, changed) if len(changed) <= _FEW_CHANGES else store.speakers()
        speakers = known | {speaker.name: speaker for speaker in read}
        self._speakers = {name: speakers[name] for name in revisions}
        with_phrase = [speaker for speaker in self._speakers.values() if speaker.text]
        groups = {}
        for key, members in grouped(with_phrase, lambda speaker: (speaker.model, speaker.text or "")).items():
            earlier = self._groups.get(key)
            groups[key] = earlier if earlier and earlier.speakers == members else Group(members, earlier)
        self._groups, self._revision = groups, store.revision


def batches(store: Store, speakers: Sequence[Speaker]) -> Iterator[tuple[Grammar, list[tuple[Speaker, Voiceprint]]]]:
    """Voiceprints by claim. Writers do not wait, so anyone deleted or enrolled afresh meanwhile is left out."""
    for first in range(0, len(speakers), _VOICEPRINTS_AT_ONCE):
        with store.transaction() as opened:
            batch = opened.voiceprints(speakers[first : first + _VOICEPRINTS_AT_ONCE])
        read = [(speaker, Voiceprint.from_bytes(blob, checked=True)) for speaker, blob in batch]
        yield from grouped(read, lambda pair: pair[1].claim).items()
