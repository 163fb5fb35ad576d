"""The commands that look after a store: its copies, its key, its audit log and its unused speakers."""

import json
import os
from argparse import ArgumentTypeError, Namespace
from collections.abc import Callable, Sized
from dataclasses import asdict
from datetime import UTC, datetime
from typing import Any

from tdsv.commands.actions import open_voices, printable, timestamp
from tdsv.errors import TdsvError

_NEW_KEY = "TDSV_NEW_STORE_KEY"


def add_commands(command: Callable[..., Callable[..., Any]]) -> None:
    command("backup", backup, "Copy a store to a new file or an empty database, while calls go on.", "store", "target")

    add = command("export", export, "Copy speakers to a new store, under $TDSV_EXPORT_KEY if set.", "store", "target")
    add("speakers", metavar="SPEAKER", nargs="*", default=[], help="(default: everyone)")

    add = command("import", import_speakers, "Copy speakers from an export or another store.", "store", "source")
    add("speakers", metavar="SPEAKER", nargs="*", default=[], help="(default: everyone)")
    add("--replace", action="store_true", help="overwrite speakers of the same names")

    command("encrypt", encrypt, "Encrypt a plain store with $TDSV_STORE_KEY.", "store")
    command("change-key", change_key, f"Change a store's key from $TDSV_STORE_KEY to ${_NEW_KEY}.", "store")

    add = command("audit", audit, "Print who was enrolled, judged or erased, oldest first.", "store")
    add("--speaker", metavar="NAME", help="only this speaker's entries")
    add("--since", metavar="TIME", type=_moment, help="such as 2026-01-31 or 2026-01-31T09:00, in UTC unless it says")
    add("--limit", metavar="N", type=int, default=1000, help="only the latest so many (default: 1000)")
    add("--json", action="store_true", help="print a JSON array")

    add = command("prune-audit", prune_audit, "Drop the audit log's old entries.", "store")
    add("--days", metavar="N", type=float, required=True, help="keep so many days")

    add = command("erase-unused", erase_unused, "Erase the speakers who have long been unused.", "store")
    add("--days", metavar="N", type=float, required=True, help="since they were last enrolled or accepted")
    add("--dry-run", action="store_true", help="only print who would be erased")


def backup(arguments: Namespace) -> None:
    print(f"backed up {_counted(open_voices(arguments).backup(arguments.target))}")


def export(arguments: Namespace) -> None:
    names = open_voices(arguments).export_speakers(arguments.target, arguments.speakers or None)
    print(f"exported {_counted(names)}")


def import_speakers(arguments: Namespace) -> None:
    voices = open_voices(arguments)
    names = voices.import_speakers(arguments.source, arguments.speakers or None, replace=arguments.replace)
    print(f"imported {_counted(names)}")


def encrypt(arguments: Namespace) -> None:
    open_voices(arguments).encrypt()
    print("encrypted; the store cannot be read without its key")


def change_key(arguments: Namespace) -> None:
    if _NEW_KEY not in os.environ:
        raise TdsvError(f"set ${_NEW_KEY} to the new key", code="missing_key")
    open_voices(arguments).change_key(os.environ[_NEW_KEY])
    print("changed the key; set $TDSV_STORE_KEY to the new one, and restart whatever uses the store")


def audit(arguments: Namespace) -> None:
    entries = open_voices(arguments).audit(arguments.speaker, arguments.since, arguments.limit)
    if arguments.json:
        print(json.dumps([asdict(entry) for entry in entries]))
        return
    for entry in entries:
        who = f"(erased) {entry.speaker}" if entry.erased else entry.speaker
        columns = timestamp(entry.at), who, entry.event, entry.decision, entry.code
        print(*(printable(column or "-") for column in columns), sep="\t")


def prune_audit(arguments: Namespace) -> None:
    print(f"entries dropped: {open_voices(arguments).prune_audit(arguments.days):,}")


def erase_unused(arguments: Namespace) -> None:
    names = open_voices(arguments).erase_unused(arguments.days, dry_run=arguments.dry_run)
    for name in names:
        print(printable(name))
    print(f"{'would erase' if arguments.dry_run else 'erased'} {_counted(names)}")


def _counted(speakers: Sized) -> str:
    return "1 speaker" if len(speakers) == 1 else f"{len(speakers):,} speakers"


def _moment(text: str) -> float:
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        raise ArgumentTypeError(f"'{text}' is not a time such as 2026-01-31 or 2026-01-31T09:00") from None
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
