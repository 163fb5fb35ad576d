"""Where the server listens, and its limits. Each field is an option of `tdsv serve`."""

import math
import os
from dataclasses import dataclass, field, fields
from typing import Any
from urllib.parse import urlsplit

from tdsv.errors import TdsvError

AUDIOSOCKET_PORT = 9019
MAX_HEADER_BYTES = MAX_FRAME_BYTES = 1 << 16
MAX_BODY_SECONDS = 30
MAX_WAIT_SECONDS = 30
MAX_LEAD_SECONDS = 10  # of a call's audio over the clock, so that a short recording may be sent at once


def _option(kind: type, default: object, about: str) -> Any:
    return field(default=default, metadata={"type": kind, "about": about})


@dataclass(frozen=True)
class Settings:
    host: str = _option(str, "127.0.0.1", "the address to listen on")
    port: int = _option(int, 8000, "for HTTP and WebSocket; 0 takes a free one")
    audiosocket_host: str = _option(str, "127.0.0.1", "the address for Asterisk, whose audio is not encrypted")
    audiosocket_port: int | None = _option(int, None, f"(default: {AUDIOSOCKET_PORT}, or a free one if that is taken)")
    public_url: str | None = _option(str, None, "the address at which Twilio reaches this server through a proxy")
    tls_cert: str | None = _option(str, None, "a PEM file of the certificate chain, to serve HTTPS")
    tls_key: str | None = _option(str, None, "a PEM file of its private key")
    workers: int = _option(int, min(len(os.sched_getaffinity(0)), 4), "processes")
    max_calls: int = _option(int, 250, "live calls at once")
    max_uploads: int = _option(int, 100, "requests with audio at once, queued ones included")
    max_requests: int = _option(int, 1000, "requests of any kind at once")
    max_body_mb: float = _option(float, 10, "megabytes in a request")
    stall_seconds: float = _option(float, 5, "how long a client may send nothing")

    def __post_init__(self) -> None:
        for each in fields(self):
            value, option = getattr(self, each.name), option_name(each.name)
            if value is None or isinstance(value, str):
                continue
            if each.name.endswith("port"):
                if not 0 <= value <= 65535:
                    raise TdsvError(f"{option} is from 0 to 65535, not {value}")
            elif not 0 < value < math.inf:
                raise TdsvError(f"{option} is a number above 0, not {value}")
        if self.tls_key and not self.tls_cert:
            raise TdsvError("--tls-key needs --tls-cert")
        if self.public_url and urlsplit(self.public_url).scheme not in ("https", "wss"):
            raise TdsvError(f"--public-url is an address such as https://voice.example.com, not {self.public_url!r}")


def option_name(setting: str) -> str:
    return "--" + setting.replace("_", "-")
