"""Erasing speakers, with all that is kept about them."""

from collections.abc import Sequence

from tdsv.service.speakers import Speaker
from tdsv.service.store import Store, Transaction, audit, enrolments, tickets

_SPEAKERS_AT_ONCE = 100  # calls wait meanwhile


def erase(store: Store, name: str) -> None:
    """Someone whose first enrolment is still under way can be erased too."""
    with store.transaction("alone") as opened:
        speaker = opened.find(name)
        if speaker is None and not _erase_enrolments(opened, name):
            raise opened.unknown(name)
        _erase(store, opened, [speaker] if speaker else [], "erase")


def erase_unused(store: Store, seconds: float, dry_run: bool) -> list[str]:
    with store.transaction() as opened:
        before = opened.now - seconds
        unused = [speaker for speaker in opened.speakers() if speaker.unused_since < before]
    if dry_run:
        return [speaker.name for speaker in unused]
    erased: list[str] = []
    for first in range(0, len(unused), _SPEAKERS_AT_ONCE):
        with store.transaction("alone") as opened:
            again = [opened.with_id(speaker.id) for speaker in unused[first : first + _SPEAKERS_AT_ONCE]]
            still_unused = [speaker for speaker in again if speaker and speaker.unused_since < before]
            _erase(store, opened, still_unused, "erase_unused")
        erased += [speaker.name for speaker in still_unused]
    return erased


def _erase(store: Store, opened: Transaction, speakers: Sequence[Speaker], event: str) -> None:
    for speaker in speakers:
        _erase_enrolments(opened, speaker.name)
        tickets.delete_owned(opened, speaker.id)
        opened.delete(speaker)
        audit.log(opened, event, speaker.id)
    opened.drop_unused_models()
    store.database.wipe_stray_names(opened.connection)


def _erase_enrolments(store: Transaction, name: str) -> int:
    found = enrolments.ids_of(store, name)
    for enrolment_id in found:
        enrolments.delete(store, enrolment_id)
    return len(found)
