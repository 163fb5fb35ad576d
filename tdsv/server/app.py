"""The routes, put together behind the gate."""

from dataclasses import dataclass
from typing import Literal

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.formparsers import MultiPartParser

import tdsv
from tdsv.server import attempt_routes, pages, speaker_routes, status_routes, twilio, websocket
from tdsv.server.backend import Backend
from tdsv.server.faults import response_for
from tdsv.server.gate import Gate

_DESCRIPTION = (
    "Send the key as `Authorization: Bearer KEY`. An error has `decision`, `code` and `reason`. "
    "A live call's audio goes to the WebSocket /v1/attempts/{id}/audio or /v1/attempts/{id}/twilio, or to AudioSocket. "
    "The schema is at /openapi.json."
)


@dataclass
class Error:
    decision: Literal["error"]
    code: str
    reason: str


def make_app(backend: Backend, key: str, twilio_token: str | None) -> FastAPI:
    app = FastAPI(
        title="tdsv",
        version=tdsv.__version__,
        description=_DESCRIPTION,
        docs_url=None,  # FastAPI's own pages load scripts from elsewhere
        redoc_url=None,
        redirect_slashes=False,
        responses={"default": {"model": Error, "description": "An error"}},
        exception_handlers=dict.fromkeys((HTTPException, RequestValidationError), _refuse),
        generate_unique_id_function=lambda route: route.name,
    )
    MultiPartParser.spool_max_size = round(backend.settings.max_body_mb * 1e6)  # so that no take reaches the disk
    app.state.backend = backend
    app.add_middleware(Gate, backend, key, {status_routes.HEALTH, *pages.PATHS})
    app.include_router(speaker_routes.uploads)
    for module in speaker_routes, attempt_routes, websocket, status_routes, pages:
        app.include_router(module.router)
    if twilio_token:
        app.include_router(twilio.make_router(twilio_token))
    schema = app.openapi()
    schema["components"]["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
    schema["security"] = [{"key": []}]
    return app


async def _refuse(_: Request, error: Exception) -> Response:
    return response_for(error)
