"""The upgrade of a store that release 0.1 made."""

import time

from sqlalchemy import Connection

from tdsv.checks import replay
from tdsv.errors import TdsvError
from tdsv.service import fingerprints
from tdsv.service.speakers import Speaker
from tdsv.service.store.rows import create_store
from tdsv.service.store.sealing import Key, Seal
from tdsv.service.store.transaction import Transaction, digest_of

_TABLES = ("voiceprints", "speakers", "models")
_SPEAKERS = """SELECT name, model, text, enrolled_at, adaptations, failures, locked_until, prompt, prompt_expires,
    unanswered_prompts, voiceprint, marks, unadapted FROM old_speakers LEFT JOIN old_voiceprints USING (name)"""


def upgrade(connection: Connection, label: str, key: Key) -> None:
    """Names, models and voiceprints keep their bytes, and gain digests and checksums."""
    run = connection.exec_driver_sql
    for table in _TABLES:
        run(f"ALTER TABLE {table} RENAME TO old_{table}")
    run("DROP INDEX speakers_by_phrase")
    create_store(connection, Seal())
    store = Transaction(connection, label, key, time.time(), writing=True)
    for model, calibrations, content in run("SELECT id, calibrations, content FROM old_models"):
        if not calibrations and digest_of(content) != model:
            raise store.damaged(f"the model {model[:12]}")
        store.add_model(model, content, calibrations)
    for row in run(_SPEAKERS):
        fields = row._asdict()
        voiceprint, marks, unadapted = fields.pop("voiceprint"), fields.pop("marks"), fields.pop("unadapted")
        try:
            takes = fingerprints.pack(replay.from_format_1(marks))
        except TdsvError:
            raise store.damaged(f"the take fingerprints of {row.name!r}") from None
        speaker = Speaker(**fields, unused_since=store.now)
        store.add(
            speaker, {"voiceprint": voiceprint, "unadapted_voiceprint": unadapted or b"", "take_fingerprints": takes}
        )
    for table in _TABLES:
        run(f"DROP TABLE old_{table}")
