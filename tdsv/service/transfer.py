"""Backups, exports and imports. Each copies speakers whole from one store into another."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from tdsv.errors import InputError
from tdsv.files import atomic
from tdsv.service.speakers import Speaker
from tdsv.service.store import KINDS, Key, Location, Store, Transaction, audit, digest_of

_EXPORT_KEY = "TDSV_EXPORT_KEY"


def back_up(store: Store, location: Location) -> list[str]:
    """With the audit log, and without attempts and enrolments that are under way."""
    with _new_store(location, store.key) as copy, store.snapshot() as source, _filling(copy) as target:
        speakers = source.speakers()
        copies = _copy(source, target, speakers, all_models=True)
        audit.copy(source, target, {old.id: new.id for old, new in zip(speakers, copies, strict=True)})
    return [speaker.name for speaker in speakers]


def export(store: Store, location: Location, names: Sequence[str] | None) -> list[str]:
    key = Key.from_environment(_EXPORT_KEY) if _EXPORT_KEY in os.environ else store.key
    with _new_store(location, key) as copy:
        with store.snapshot() if names is None else store.transaction() as source, _filling(copy) as target:
            speakers = _chosen(source, names)
            _copy(source, target, speakers, all_models=names is None)
        with store.transaction("write") as opened:
            for speaker in speakers:
                audit.log(opened, "export", speaker.id)
    return [speaker.name for speaker in speakers]


def import_from(store: Store, location: Location, names: Sequence[str] | None, may_replace: bool) -> list[str]:
    key = Key.from_environment(_EXPORT_KEY)
    if not key.secret:
        key = replace(key, secret=store.key.secret, allows_plain=True)
    other = Store.at(location, key)
    with other.snapshot() as source:
        speakers = _chosen(source, names)
        with store.transaction("voiceprints", create=True) as target:
            copies = _copy(source, target, _named_as_in(target, speakers, may_replace), all_models=names is None)
            for speaker in copies:
                audit.log(target, "import", speaker.id)
            target.drop_unused_models()
    return [speaker.name for speaker in copies]


@contextmanager
def _new_store(location: Location, key: Key) -> Iterator[Store]:
    """A file appears whole or not at all, and never over another."""
    store = Store.at(location, key)
    if store.path is None:
        yield store
        return
    path = store.path
    if os.path.lexists(path):
        raise InputError(path, "exists already; give a new name")
    with atomic(path) as scratch:
        scratch.unlink(missing_ok=True)
        store = Store.at(scratch, key)
        yield store
        store.database.close()
        path.touch(0o600, exist_ok=False)  # in case another process took the name meanwhile


@contextmanager
def _filling(store: Store) -> Iterator[Transaction]:
    with store.transaction("alone", create=True) as target:
        if target.models() or audit.latest(target, None, 0, 1):
            raise InputError(target.label, "holds a store already; give an empty database, or use `tdsv import`")
        yield target


def _chosen(store: Transaction, names: Sequence[str] | None) -> list[Speaker]:
    if names is None:
        return store.speakers()
    by_id = {speaker.id: speaker for speaker in map(store.speaker, names)}
    return list(by_id.values())


def _named_as_in(target: Transaction, speakers: Sequence[Speaker], may_replace: bool) -> list[Speaker]:
    """Whoever replaces someone takes that spelling of the name."""
    renamed: dict[str, Speaker] = {}
    for speaker in speakers:
        found = target.find(speaker.name)
        if found and not may_replace:
            cause = f"{found.name!r} is already enrolled, so nobody was imported; to overwrite them, give --replace"
            raise InputError(target.label, cause, code="already_enrolled")
        name = found.name if found else speaker.name
        if name in renamed:
            raise InputError(target.label, f"several speakers would replace {name!r}", code="ambiguous_speaker")
        renamed[name] = replace(speaker, name=name)
    return list(renamed.values())


def _copy(source: Transaction, target: Transaction, speakers: Sequence[Speaker], all_models: bool) -> list[Speaker]:
    """`all_models` brings those too that were calibrated for speakers yet to come."""
    needed = {speaker.model for speaker in speakers} | set(source.models() if all_models else ())
    models = {model: _copy_model(source, target, model) for model in sorted(needed)}
    copies = []
    for speaker in speakers:
        contents = dict(zip(KINDS, source.blobs(speaker, *KINDS), strict=True))
        copies.append(target.add(replace(speaker, model=models[speaker.model]), contents))
    return copies


def _copy_model(source: Transaction, target: Transaction, model: str) -> str:
    """Its id in the target. If the two stores calibrated it differently, both calibrations are kept."""
    content, stored, present = source.model(model), source.models()[model], target.model_digests()
    calibrations = stored.calibrations
    while present.get(model, stored.digest) != stored.digest:
        model, calibrations = digest_of(f"{model} {stored.digest}".encode()), 0
    target.add_model(model, content, calibrations)
    return model
