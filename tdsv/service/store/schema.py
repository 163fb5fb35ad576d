"""The tables. A row's `sealed` column holds its secrets, and vouches for the other columns."""

from functools import partial

from sqlalchemy import BigInteger, Column, Connection, Double, Integer, LargeBinary, MetaData, Table, Text, text

FORMAT = 2

_tables = MetaData()
_required = partial(Column, nullable=False)
# SQLite can leave stray copies of a row's first page when it moves rows about, but always wipes the later pages.
_padding = partial(Column, "padding", LargeBinary, default=bytes(4096))

header = Table(
    "tdsv",
    _tables,
    _required("format", Integer),
    Column("salt", LargeBinary),  # none if the store is not encrypted
    _required("key_check", LargeBinary),
    _required("revision", Text),
)
models = Table(
    "models",
    _tables,
    Column("id", Text, primary_key=True),
    _required("calibrations", Integer),
    _required("digest", Text),
    _required("sealed", LargeBinary),
    _required("content", LargeBinary),
)
speakers = Table(
    "speakers",
    _tables,
    Column("id", Text, primary_key=True),
    _required("name", Text),
    _required("folded_name", Text),
    _required("model", Text),
    _required("phrase", LargeBinary),  # a digest, by which peers are found
    _required("revision", Text),
    _required("enrolled_at", Double),
    Column("last_used_at", Double),
    _required("unused_since", Double),
    Column("vetted_by", Text),
    _required("adaptations", Integer),
    _required("accepts", BigInteger),
    _required("failures", BigInteger),
    _required("locked_until", Double),
    _required("prompt_expires", Double),
    _required("unanswered_prompts", Integer),
    _required("sealed", LargeBinary),
)
blobs = Table(  # apart from `speakers`, so that counting an attempt rewrites little
    "blobs",
    _tables,
    Column("speaker", Text, primary_key=True),
    Column("kind", Text, primary_key=True),
    _padding(),
    _required("sealed", LargeBinary),
)
tickets = Table(
    "tickets",
    _tables,
    Column("id", Text, primary_key=True),
    _required("owner", Text),  # the id of a speaker or of an enrolment
    _required("state", Text),
    _required("expires_at", Double),
    _required("sealed", LargeBinary),
)
enrolments = Table(
    "enrolments",
    _tables,
    Column("id", Text, primary_key=True),
    _required("folded_name", Text),
    _required("expires_at", Double),
    _required("finished", Integer),
    _required("sealed", LargeBinary),
)
takes = Table(
    "takes",
    _tables,
    Column("enrolment", Text, primary_key=True),
    Column("number", Integer, primary_key=True),
    _padding(),
    _required("sealed", LargeBinary),
)
audit = Table(
    "audit",
    _tables,
    Column("id", BigInteger().with_variant(Integer, "sqlite"), primary_key=True),
    _required("at", Double),
    Column("speaker", Text),  # an id, so that the name goes when the speaker does
    _required("event", Text),
    Column("decision", Text),
    Column("code", Text),
)

EVER_LOCKED = text("locked_until > 0")
_INDEXES = (
    "speakers_by_folded_name ON speakers (folded_name)",
    "speakers_by_phrase ON speakers (model, phrase, enrolled_at)",
    f"speakers_by_lockout ON speakers (locked_until) WHERE {EVER_LOCKED.text}",
    "tickets_by_state ON tickets (state, expires_at)",
)
# SQLite's log is only ever appended to, which is safe without waiting for the disk. An index would not be.
_POSTGRES_INDEXES = ("audit_by_speaker ON audit (speaker, id)", "audit_by_time ON audit (at)")


def create_tables(connection: Connection) -> None:
    """In a fixed order, so that a process finds them in the same places if a backup is copied over its file."""
    for table in _tables.tables.values():
        table.create(connection)
    for index in _INDEXES + (_POSTGRES_INDEXES if connection.dialect.name == "postgresql" else ()):
        connection.exec_driver_sql(f"CREATE INDEX {index}")
