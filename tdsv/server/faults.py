"""Errors as HTTP responses, and the log."""

import json
import logging
import re

from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.responses import Response

from tdsv.errors import InputError, TdsvError

log = logging.getLogger("tdsv.server")

_CODES = {
    400: "bad_argument",
    401: "unauthorised",
    404: "unknown_route unknown_speaker unknown_attempt unknown_enrolment",
    405: "wrong_method",
    408: "stalled",
    409: "already_enrolled ambiguous_speaker not_prompted attempt_used",
    410: "attempt_expired",
    413: "too_large",
    500: "internal_error damaged bad_file bad_model bad_weights bad_plugin later_format not_calibrated "
    "unsupported_rate missing_key wrong_key bad_key not_encrypted unknown_method",
    503: "busy stopping too_many_attempts store_unavailable no_store",
}
_STATUS = {code: status for status, codes in _CODES.items() for code in codes.split()}
_REFUSED = 422  # any other code is a verdict on a phrase or a take, perhaps by a plugin's check
_UUID = re.compile(r"[0-9a-f]{8}(-?[0-9a-f]{4}){3}-?[0-9a-f]{12}", re.IGNORECASE)


def error_response(code: str, reason: str, headers: dict[str, str] | None = None) -> Response:
    status, headers = _STATUS.get(code, _REFUSED), headers or {}
    if status == 503:
        headers["Retry-After"] = "1"
    body = json.dumps({"decision": "error", "code": code, "reason": reason})  # in ASCII, whatever a client sent
    return Response(body, status, headers, "application/json")


def response_for(error: Exception) -> Response:
    if isinstance(error, HTTPException):
        code = _CODES.get(error.status_code, "bad_argument").split()[0]
        return error_response(code, error.detail, dict(error.headers or {}))
    if isinstance(error, RequestValidationError):
        first = error.errors()[0]
        return error_response("bad_argument", f"{'.'.join(map(str, first['loc']))}: {first['msg']}")
    if isinstance(error, TdsvError):
        log_if_ours(error)
        return error_response(error.code, error.cause if isinstance(error, InputError) else str(error))
    log.error("internal_error", exc_info=error)
    return error_response("internal_error", f"unexpected {type(error).__name__}")


def log_if_ours(error: TdsvError) -> None:
    """A client's mistakes and the refusals at a limit are only counted: there may be a flood of them."""
    if _STATUS.get(error.code, _REFUSED) >= 500 and error.code not in ("busy", "stopping", "too_many_attempts"):
        cause = error.__cause__ if error.code == "internal_error" else None
        log.error("%s: %r", error.code, str(error), exc_info=cause)


class _WithoutIds(logging.Formatter):
    """An attempt's id authorises its audio, so not even a traceback may show one."""

    def format(self, record: logging.LogRecord) -> str:
        return _UUID.sub("(id)", super().format(record))


def start_log() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_WithoutIds("%(asctime)s %(levelname)s %(message)s"))
    logging.basicConfig(handlers=[handler])
