"""The routes that act on a speaker at once, with whole recordings."""

import io
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial
from pathlib import PurePosixPath
from typing import Annotated, Any

from fastapi import APIRouter, Form, Query, Request, Response, UploadFile
from fastapi.responses import JSONResponse
from fastapi.routing import APIRoute
from pydantic import BaseModel, Field, Json

from tdsv.errors import TdsvError
from tdsv.server.backend import Backend, SharedBackend
from tdsv.service import Decision, Enrolled

Lexicon = dict[str, str | list[str]]  # never a lone string, which the API would take for a path

# A name may hold slashes. Every POST has a suffix and no other method has one, so none is ambiguous.
_SPEAKER = "/v1/speakers/{name:path}"
_AUDIO_BODY = {"requestBody": {"required": True, "content": {"audio/*": {"schema": {"description": "An audio file"}}}}}
_CHANNEL = "The speaker's side of a two-sided recording, counted from 0"


class _Upload(APIRoute):
    """It counts against the limit on uploads from before its body is read."""

    def get_route_handler(self) -> Callable[[Request], Any]:
        handle: Callable[[Request], Awaitable[Response]] = super().get_route_handler()

        async def handle_within_limit(request: Request) -> Response:
            with request.app.state.backend.uploads.held():
                return await handle(request)

        return handle_within_limit


uploads, router = APIRouter(route_class=_Upload), APIRouter()


class EnrolmentOptions(BaseModel, extra="forbid"):
    prompted: bool = Field(False, description="The speaker will answer digit prompts")
    replace: bool = Field(False, description="Enrol over an existing speaker")
    language: str = Field("en", description="The text's language, such as de or cmn")


class Takes(EnrolmentOptions):
    text: list[str] = Field(description="The phrase, once; or for a prompted speaker, the digits of each take")
    audio: list[UploadFile] = Field(description="A file for each take")
    lexicon: Json[Lexicon] | None = Field(None, description='JSON, such as {"nguyen": "W IH N"}')
    channel: int | None = Field(None, description=_CHANNEL)


class Recording(BaseModel, extra="forbid"):
    channel: int | None = Field(None, description=_CHANNEL)
    format: str = Field("", pattern=r"^\w{0,8}$", description="For audio with no header: ulaw, alaw, sln, gsm, …")


class UnclaimedRecording(Recording):
    text: str | None = Field(None, description="Consider only the speakers with this phrase")
    language: str = Field("en", description="The text's language")


@dataclass
class Prompt:
    prompt: str


@uploads.put(_SPEAKER, status_code=201)
async def enrol(
    name: str, form: Annotated[Takes, Form(media_type="multipart/form-data")], backend: SharedBackend
) -> Enrolled:
    """Enrol a speaker from a few takes. If any is refused, nothing is stored, and the error names each bad take."""
    takes = [_in_memory(await take.read(), PurePosixPath(take.filename or "").suffix) for take in form.audio]
    text = form.text[0] if len(form.text) == 1 else form.text
    options = form.model_dump(exclude={"text", "audio"})
    return await backend.for_uploads(backend.voices.enrol, name, takes, text, **options)


@uploads.post(f"{_SPEAKER}/verify", openapi_extra=_AUDIO_BODY)
async def verify(name: str, query: Annotated[Recording, Query()], request: Request, backend: SharedBackend) -> Decision:
    """Is this the speaker? A rejection and a retry are a 200 too: let the caller in only if `decision` is `accept`."""
    return await _decided(backend, partial(backend.voices.verify, name), request, query)


@uploads.post(f"{_SPEAKER}/adapt", openapi_extra=_AUDIO_BODY)
async def adapt(name: str, query: Annotated[Recording, Query()], request: Request, backend: SharedBackend) -> Decision:
    """Verify, and after a confident accept also learn from the call."""
    return await _decided(backend, partial(backend.voices.adapt, name), request, query)


@uploads.post("/v1/identify", openapi_extra=_AUDIO_BODY)
async def identify(query: Annotated[UnclaimedRecording, Query()], request: Request, backend: SharedBackend) -> Decision:
    """Who is this? `speaker` is set on an accept."""
    decide = partial(backend.voices.identify, text=query.text, language=query.language)
    return await _decided(backend, decide, request, query)


@router.get("/v1/speakers")
async def speakers(backend: SharedBackend, show_text: bool = False) -> Response:
    """List the speakers, as `tdsv list --json` does. Their pass-phrases are shown only with `show_text`."""
    return await backend.for_uploads(
        lambda: JSONResponse([each.listed(show_text) for each in backend.voices.speakers()])
    )


@router.delete(_SPEAKER, status_code=204)
async def delete(name: str, backend: SharedBackend) -> None:
    """Erase a speaker."""
    await backend.for_store(backend.voices.delete, name)


@router.post(f"{_SPEAKER}/prompt")
async def prompt(name: str, backend: SharedBackend) -> Prompt:
    """Fresh digits for the speaker's next `verify`. A live call gets its own, with its attempt."""
    return Prompt(await backend.for_store(backend.voices.prompt, name))


@router.post(f"{_SPEAKER}/unlock", status_code=204)
async def unlock(name: str, backend: SharedBackend) -> None:
    """End a lockout."""
    await backend.for_store(backend.voices.unlock, name)


@router.post(f"{_SPEAKER}/unadapt", status_code=204)
async def unadapt(name: str, backend: SharedBackend) -> None:
    """Go back to the voiceprint as it was enrolled."""
    await backend.for_store(backend.voices.undo_adaptation, name)


async def _decided(backend: Backend, decide: Callable[..., Decision], request: Request, query: Recording) -> Decision:
    if request.headers.get("content-type", "").startswith("multipart/"):  # or it would be a retry, for ever
        raise TdsvError("send the audio file itself as the body, not in a form")
    audio = _in_memory(await request.body(), f".{query.format}" if query.format else "")
    decision = await backend.for_uploads(decide, audio, channel=query.channel)
    backend.metrics.count(decision)
    return decision


def _in_memory(content: bytes, suffix: str) -> io.BytesIO:
    """The name only gives the format of audio with no header. No file is opened."""
    audio = io.BytesIO(content)
    audio.name = f"audio{suffix}"
    return audio
