"""The routes for whoever runs the server: health, metrics and the audit log."""

import asyncio
from typing import Annotated

from fastapi import APIRouter, Query, Response
from fastapi.responses import JSONResponse
from prometheus_client import CONTENT_TYPE_LATEST

from tdsv.errors import TdsvError
from tdsv.server.backend import SharedBackend
from tdsv.server.faults import error_response
from tdsv.server.metrics import exposition
from tdsv.service import AuditEntry

HEALTH = "/health"
_HEALTH_SECONDS = 3
_MOST_ENTRIES = 10_000  # they are turned into JSON on the event loop

router = APIRouter()


@router.get(HEALTH, openapi_extra={"security": []})
async def health(backend: SharedBackend) -> Response:
    """200 if the server can take calls; 503 if its store cannot be reached, or it is stopping. It needs no key."""
    backend.refuse_if_stopping()
    try:
        await asyncio.wait_for(backend.check_store(), _HEALTH_SECONDS)
    except (TdsvError, TimeoutError):
        return error_response("store_unavailable", "the store cannot be reached")
    return JSONResponse({"status": "ok"})


@router.get("/v1/audit")
async def audit(
    backend: SharedBackend,
    speaker: str | None = None,
    since: Annotated[float | None, Query(description="Seconds since 1970")] = None,
    limit: Annotated[int, Query(le=_MOST_ENTRIES)] = 1000,
) -> list[AuditEntry]:
    """The latest entries of the audit log, oldest first."""
    return await backend.for_store(backend.voices.audit, speaker, since, limit)


@router.get("/metrics", response_class=Response)
async def metrics(backend: SharedBackend) -> Response:
    """Prometheus metrics, of all the workers together."""
    in_progress = {quota.things: quota.in_all for quota in backend.quotas}
    return Response(await asyncio.to_thread(exposition, in_progress), media_type=CONTENT_TYPE_LATEST)
