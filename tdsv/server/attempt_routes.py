"""The routes by which an application opens live calls and fetches their results."""

import asyncio
import time
from dataclasses import dataclass
from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import BaseModel, Field, StrictInt

from tdsv.server.backend import Backend, SharedBackend
from tdsv.server.settings import MAX_WAIT_SECONDS
from tdsv.server.speaker_routes import EnrolmentOptions, Lexicon
from tdsv.service import Enrolled, Outcome, Ticket

router = APIRouter()

_HINT_SECONDS, _STORE_SECONDS = 0.04, 0.5  # between looks, while a request waits for a result


class NewAttempt(BaseModel, extra="forbid"):
    speaker: str | StrictInt = Field(description="Who the caller claims to be")
    adapt: bool = Field(False, description="After a confident accept, learn from the call")


class NewEnrolment(EnrolmentOptions):
    speaker: str | StrictInt = Field(description="The name to enrol")
    text: str | None = Field(None, description="The phrase; none for a prompted speaker")
    lexicon: Lexicon | None = Field(None, description='Such as {"nguyen": "W IH N"}')


class NewTake(BaseModel, extra="forbid"):
    text: str | None = Field(None, description="For a prompted speaker, the digits of this take")


@dataclass
class OpenEnrolment:
    id: str


@router.post("/v1/attempts", status_code=201)
async def open_attempt(body: NewAttempt, backend: SharedBackend) -> Ticket:
    """Open an attempt to verify. Its `id` authorises one live call; play the caller its `prompt`, if it has one."""
    backend.refuse_if_stopping()
    return await backend.for_store(backend.voices.open_attempt, body.speaker, adapt=body.adapt)


@router.get("/v1/attempts/{id}")
async def outcome(
    id: str,
    backend: SharedBackend,
    wait: Annotated[float, Query(ge=0, le=MAX_WAIT_SECONDS, description="Seconds to wait for the result")] = 0,
) -> Outcome:
    """The `state` of an attempt or a take. Once that is `done`, its `result` is there, and never changes."""
    deadline = time.monotonic() + wait
    while True:
        hint = backend.ended_calls.count(id)
        found = await backend.for_store(backend.voices.outcome, id)
        if found.state == "done" or time.monotonic() >= deadline or backend.stopped:
            return found
        await _until_hinted(backend, id, hint, min(deadline, time.monotonic() + _STORE_SECONDS))


@router.post("/v1/enrolments", status_code=201)
async def open_enrolment(body: NewEnrolment, backend: SharedBackend) -> OpenEnrolment:
    """Start enrolling a speaker, take by take. Its `id` authorises no audio."""
    return OpenEnrolment(await backend.for_uploads(backend.voices.open_enrolment, **body.model_dump()))


@router.post("/v1/enrolments/{id}/takes", status_code=201)
async def open_take(id: str, backend: SharedBackend, body: NewTake | None = None) -> Ticket:
    """Open an attempt for one take. Its result has the `code` `kept`, or says why the take was refused."""
    backend.refuse_if_stopping()
    return await backend.for_store(backend.voices.open_take, id, body.text if body else None)


@router.post("/v1/enrolments/{id}/finish")
async def finish_enrolment(id: str, backend: SharedBackend) -> Enrolled:
    """Store the voiceprint. If takes are refused now, they are dropped: add others, and finish again."""
    return await backend.for_uploads(backend.voices.finish_enrolment, id)


@router.delete("/v1/enrolments/{id}", status_code=204)
async def cancel_enrolment(id: str, backend: SharedBackend) -> None:
    """Give up an enrolment, and erase its takes."""
    await backend.for_store(backend.voices.cancel_enrolment, id)


async def _until_hinted(backend: Backend, attempt: str, hint: int, latest: float) -> None:
    """Another host gives no hint."""
    while time.monotonic() < latest and backend.ended_calls.count(attempt) == hint:
        await asyncio.sleep(_HINT_SECONDS)
