"""`tdsv serve`: its options, and starting the server."""

from argparse import Namespace
from collections.abc import Callable
from dataclasses import fields
from typing import Any

import tdsv
from tdsv.extras import require
from tdsv.server.settings import Settings, option_name


def add_options(add: Callable[..., Any]) -> None:
    for setting in fields(Settings):
        kind, about = setting.metadata["type"], setting.metadata["about"]
        if setting.default is not None:
            about += " (default: %(default)s)"
        metavar = setting.name.rpartition("_")[2].upper()
        add(option_name(setting.name), metavar=metavar, type=kind, default=setting.default, help=about)
    add("--prompt-digits", metavar="N", type=int, help="4 to 10 (default: 6)")
    add("--prompt-seconds", metavar="S", type=float, help="until a prompt expires (default: 120)")
    add("--stream-pause-seconds", metavar="S", type=float, help="the quiet that ends a live call (default: 0.5)")
    add("--stream-timeout-seconds", metavar="S", type=float, help="the longest live call, up to 60 (default: 20)")


def run_server(voices: "tdsv.Voices", arguments: Namespace) -> None:
    settings = Settings(**{setting.name: getattr(arguments, setting.name) for setting in fields(Settings)})
    require("server")
    from tdsv.server.supervisor import serve

    serve(voices, settings)
