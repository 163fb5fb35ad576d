"""Reading and writing speakers, their blobs and their models."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from typing import Any, Literal, NamedTuple, get_args

from sqlalchemy import Row, Select, Text, bindparam, or_, select

from tdsv.errors import InputError
from tdsv.service.speakers import Speaker, folded_name
from tdsv.service.store.rows import Query, Rows, as_json, new_id, rows_of
from tdsv.service.store.schema import EVER_LOCKED, blobs, models, speakers

# Every speaker has one blob of each kind, perhaps empty.
Kind = Literal["voiceprint", "unadapted_voiceprint", "take_fingerprints", "call_fingerprints"]
KINDS: tuple[Kind, ...] = get_args(Kind)

_FIXED = ("name", "model", "enrolled_at", "vetted_by")  # until the speaker is enrolled afresh
_CHANGING = (
    "revision",
    "last_used_at",
    "unused_since",
    "adaptations",
    "accepts",
    "failures",
    "locked_until",
    "prompt_expires",
    "unanswered_prompts",
)
_FIELDS = ("id", *_FIXED, *_CHANGING)

_NAMED = Query(speakers, speakers.c.folded_name == bindparam("folded_name"))
_WITH_ID = Query(speakers, speakers.c.id == bindparam("id"))
_EVERYONE = Query(speakers)
_REVISIONS = select(speakers.c.name, speakers.c.revision)
_LOCKED = select(speakers.c.name).where(speakers.c.locked_until > bindparam("now"), EVER_LOCKED)
_SHARING = (
    select(speakers.c.name, speakers.c.enrolled_at)
    .where(speakers.c.model == bindparam("model"), speakers.c.phrase == bindparam("phrase"))
    .order_by(speakers.c.enrolled_at)
    .limit(bindparam("most"))
)
_IDS = bindparam("ids", type_=Text, expanding=True)
_ENROLLED_AT = select(speakers.c.id, speakers.c.enrolled_at).where(speakers.c.id.in_(_IDS))
_VOICEPRINTS = rows_of(blobs).where(blobs.c.speaker.in_(_IDS), blobs.c.kind == "voiceprint")
_DELETE_SPEAKER = speakers.delete().where(speakers.c.id == bindparam("id"))
_DELETE_BLOBS = blobs.delete().where(blobs.c.speaker == bindparam("id"))
_MODELS = rows_of(models)
_MODEL_CONTENT = select(models.c.content).where(models.c.id == bindparam("id"))
_DROP_UNUSED_MODELS = models.delete().where(
    models.c.calibrations == 0, ~select(speakers.c.model).where(speakers.c.model == models.c.id).exists()
)


class StoredModel(NamedTuple):
    calibrations: int  # a model that was never recalibrated goes with its last speaker
    digest: str


class Transaction(Rows):
    def find(self, name: str) -> Speaker | None:
        """Format 1 told apart names that now fold to one. Each of those answers to its exact spelling."""
        found = self._namesakes(name)
        if name in found:
            return found[name]
        if len(found) > 1:
            cause = f"{name!r} could be any of {sorted(found)}; give one of those exactly"
            raise InputError(self.label, cause, code="ambiguous_speaker")
        return next(iter(found.values()), None)

    def speaker(self, name: str) -> Speaker:
        if found := self.find(name):
            return found
        raise self.unknown(name)

    def unknown(self, name: str) -> InputError:
        return InputError(self.label, f"nobody called {name!r} is enrolled", code="unknown_speaker")

    def with_id(self, speaker_id: str) -> Speaker | None:
        rows = self.fetch(_WITH_ID, id=speaker_id)
        return self._speaker_of(rows[0]) if rows else None

    def speakers(self) -> list[Speaker]:
        return sorted(map(self._speaker_of, self.fetch(_EVERYONE)), key=lambda speaker: speaker.name)

    def revisions(self) -> dict[str, str]:
        """Of each voiceprint, by name. They are the same for as long as the store's own `revision` is."""
        return dict(self.run(_REVISIONS).all())

    def locked_names(self) -> set[str]:
        return set(self.run(_LOCKED, now=self.now).scalars())

    def sharing_phrase(self, speaker: Speaker, most: int) -> list[tuple[str, float]]:
        """The names and enrolment times of the first who enrolled the speaker's phrase under their model."""
        rows = self.run(_SHARING, model=speaker.model, phrase=self.seal.digest(speaker.text or ""), most=most)
        return [tuple(row) for row in rows]

    def add(self, speaker: Speaker, contents: dict[Kind, bytes]) -> Speaker:
        """Over anyone of exactly that name, whose id is kept, so that the audit log follows them."""
        old = self._namesakes(speaker.name).get(speaker.name)
        speaker = replace(speaker, id=old.id if old else new_id(), revision=self.revise())
        if old:
            self.rewrite_speaker(speaker)
            self.run(_DELETE_BLOBS, id=old.id)
        else:
            self.insert(speakers, *self._row_of(speaker))
        for kind in KINDS:
            self.insert(blobs, {"speaker": speaker.id, "kind": kind}, contents.get(kind, b""))
        return speaker

    def update(self, speaker: Speaker) -> None:
        self.rewrite(speakers, *self._row_of(speaker), changed=_CHANGING)

    def rewrite_speaker(self, speaker: Speaker) -> None:
        self.rewrite(speakers, *self._row_of(speaker), changed=(*_FIXED, *_CHANGING, "phrase"))

    def delete(self, speaker: Speaker) -> None:
        self.run(_DELETE_BLOBS, id=speaker.id)
        self.run(_DELETE_SPEAKER, id=speaker.id)
        self.revise()

    def blob(self, speaker: Speaker, kind: Kind) -> bytes:
        return self.blobs(speaker, kind)[0]

    def blobs(self, speaker: Speaker, *kinds: Kind) -> list[bytes]:
        rows = {(row.speaker, row.kind): row for row in self.run(_blobs_of(kinds), speaker=speaker.id).all()}
        return [self._content(speaker, kind, rows.get((speaker.id, kind))) for kind in kinds]

    def voiceprints(self, wanted: Sequence[Speaker]) -> list[tuple[Speaker, bytes]]:
        """Of those who have been neither deleted nor enrolled afresh since they were read."""
        by_id = {speaker.id: speaker for speaker in wanted}
        now_enrolled = dict(self.run(_ENROLLED_AT, ids=list(by_id)).all())
        rows = {row.speaker: row for row in self.run(_VOICEPRINTS, ids=list(by_id)).all()}
        held = [speaker for speaker in wanted if now_enrolled.get(speaker.id) == speaker.enrolled_at]
        return [(speaker, self._content(speaker, "voiceprint", rows.get(speaker.id))) for speaker in held]

    def _content(self, speaker: Speaker, kind: Kind, row: Row[Any] | None) -> bytes:
        what = f"the {kind.replace('_', ' ')} of {speaker.name!r}"
        if row is None:
            raise self.damaged(what)
        return self.secret(blobs, row, what)

    def put_blob(self, speaker: Speaker, kind: Kind, content: bytes) -> None:
        """A new voiceprint changes `speaker.revision`, so the speaker must be updated too."""
        self.rewrite(blobs, {"speaker": speaker.id, "kind": kind}, content, changed=())
        if kind == "voiceprint":
            speaker.revision = self.revise()

    def models(self) -> dict[str, StoredModel]:
        """By id: the SHA-256 of the model's file, which stays when a recalibration changes the digest."""
        rows = self.run(_MODELS).all()
        for row in rows:
            self.secret(models, row, f"the model {row.id!s:.12}")
        return {row.id: StoredModel(row.calibrations, row.digest) for row in rows}

    def model_digests(self) -> dict[str, str]:
        return {model: stored.digest for model, stored in self.models().items()}

    def model(self, model: str) -> bytes:
        content = self.run(_MODEL_CONTENT, id=model).scalar()
        if content is None or digest_of(content) != self.model_digests().get(model):
            raise self.damaged(f"the model {model[:12]}")
        return content

    def add_model(self, model: str, content: bytes, calibrations: int = 0) -> None:
        if model not in self.models():
            self.insert(models, _model_row(model, content, calibrations), b"")
            self.revise()

    def recalibrate(self, model: str, content: bytes) -> None:
        old = self.models().get(model)
        if old is None:
            self.add_model(model, content, calibrations=1)
            return
        row = _model_row(model, content, old.calibrations + 1)
        self.rewrite(models, row, b"", changed=("calibrations", "digest", "content"))
        self.revise()

    def drop_unused_models(self) -> None:
        self.run(_DROP_UNUSED_MODELS)

    def _namesakes(self, name: str) -> dict[str, Speaker]:
        return {row.name: self._speaker_of(row) for row in self.fetch(_NAMED, folded_name=folded_name(name))}

    def _speaker_of(self, row: Row[Any]) -> Speaker:
        text, prompt = json.loads(self.secret(speakers, row, f"the record of {row.name!r}"))
        columns = row._mapping
        fields = {name: columns[name] for name in _FIELDS}
        return Speaker(**fields, text=text, prompt=prompt, locked=row.locked_until > self.now)

    def _row_of(self, speaker: Speaker) -> tuple[dict[str, Any], bytes]:
        columns = {name: getattr(speaker, name) for name in _FIELDS}
        columns |= {"folded_name": folded_name(speaker.name), "phrase": self.seal.digest(speaker.text or "")}
        return columns, as_json([speaker.text, speaker.prompt])


def digest_of(model: bytes) -> str:
    return hashlib.sha256(model).hexdigest()


@cache
def _blobs_of(kinds: tuple[Kind, ...]) -> Select[Any]:
    return rows_of(blobs).where(blobs.c.speaker == bindparam("speaker"), or_(*(blobs.c.kind == kind for kind in kinds)))


def _model_row(model: str, content: bytes, calibrations: int) -> dict[str, Any]:
    return {"id": model, "calibrations": calibrations, "digest": digest_of(content), "content": content}
