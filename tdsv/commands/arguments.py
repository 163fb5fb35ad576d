"""The `tdsv` command's arguments."""

import argparse
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn

from tdsv.commands import actions, serve, upkeep
from tdsv.errors import TdsvError

_DESCRIPTION = (
    "Enrol and verify callers by voice. "
    "verify and identify exit with 0 to accept, 1 to reject, 2 to ask for a retry and 3 on an error."
)
_HELP = ("-h", "--help")


class _Parser(argparse.ArgumentParser):
    """It never exits, and knows no abbreviations: a caller's name must not pass for an option that exits with 0."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**options, add_help=False, allow_abbrev=False)

    def error(self, message: str) -> NoReturn:
        raise TdsvError(f"{message}; see {self.prog} --help")


def parse(words: list[str]) -> argparse.Namespace:
    """The result's `act` carries the command out."""
    parser, commands = _parsers()
    if words == ["--version"]:
        return argparse.Namespace(act=actions.version)
    name = words[0] if words and words[0] in commands else None
    if name:
        parser, words = commands[name], words[1:]
    may_accept = name in (None, "verify", "identify")
    if any(word in _HELP for word in words) and "--" not in words and (len(words) == 1 or not may_accept):
        return argparse.Namespace(act=lambda _: print(parser.format_help(), end=""))
    if name is None:
        parser.error(f"give one of the commands {', '.join(commands)}")
    # Intermixed, so that takes may follow each --text, and names may follow --replace.
    intermixed = name in ("enroll", "import") and "--" not in words
    return parser.parse_intermixed_args(words) if intermixed else parser.parse_args(words)


def _parsers() -> tuple[_Parser, dict[str, Any]]:
    parser = _Parser(prog="tdsv", description=_DESCRIPTION, epilog="tdsv COMMAND --help describes one command.")
    parser.add_argument("--version", action="store_true", help="print the version")
    commands = parser.add_subparsers(metavar="COMMAND")

    def command(name: str, act: Callable[..., int | None], summary: str, *positionals: str) -> Callable[..., Any]:
        sub = commands.add_parser(name, help=summary, description=summary)
        sub.set_defaults(act=act)
        for positional in positionals:
            about = "a file, or a postgresql:// URL" if positional in ("store", "source", "target") else None
            sub.add_argument(positional, metavar=positional.upper(), help=about)
        if "store" in positionals:
            about = "a file that defines a method of the model"
            sub.add_argument("--plugin", metavar="FILE", type=Path, action="append", default=[], help=about)
        return sub.add_argument

    add = command("enroll", actions.enroll, "Enrol a speaker from a few takes of their phrase.", "store", "speaker")
    add("takes", metavar="AUDIO", nargs="+")
    add("--text", required=True, action="append", help="the phrase; with --prompted, the digits of each take in turn")
    _add_language(add)
    _add_lexicon(add)
    add("--prompted", action="store_true", help="the speaker will answer digit prompts")
    add("--replace", action="store_true", help="enrol over an existing speaker")
    add("--model", metavar="FILE", help="neural, or exp/NAME/systems/SYSTEM/model.tdsv (default: the bundled model)")
    _add_channel(add)

    add = command("verify", actions.verify, "Decide whether a recording is the speaker's.", "store", "speaker", "audio")
    add("--adapt", action="store_true", help="after a confident accept, learn from this call")
    _add_decision_options(add)

    add = command("identify", actions.identify, "Find which enrolled speaker a recording is.", "store", "audio")
    add("--text", help="consider only the speakers with this phrase")
    _add_language(add)
    _add_decision_options(add)

    add = command("prompt", actions.prompt, "Print fresh digits for a speaker's next attempt.", "store", "speaker")
    add("--digits", dest="prompt_digits", metavar="N", type=int, help="4 to 10 (default: 6)")
    add("--seconds", dest="prompt_seconds", metavar="S", type=float, help="until it expires (default: 120)")

    add = command("list", actions.list_speakers, "List the enrolled speakers.", "store")
    add("--json", action="store_true", help="print a JSON array")
    add("--show-text", action="store_true", help="show the pass-phrases too")

    command("delete", actions.delete, "Erase a speaker.", "store", "speaker")
    command("unlock", actions.unlock, "End a speaker's lockout.", "store", "speaker")
    command("unadapt", actions.unadapt, "Undo a speaker's adaptation.", "store", "speaker")

    add = command("calibrate", actions.calibrate, "Recalibrate a store on a Kaldi data directory.", "store", "calls")
    add("--model", metavar="FILE", help="also recalibrate this model, for speakers who are enrolled with it later")
    _add_language(add)
    _add_lexicon(add)
    _add_rate(add)

    add = command("serve", actions.serve, "Serve a store over HTTP, WebSocket and telephony.", "store")
    add("--model", metavar="FILE", help="the model that enrols new speakers, as for enroll")
    serve.add_options(add)
    _add_policy(add)

    upkeep.add_commands(command)

    add = command("demo", actions.demo, "Enrol and verify synthetic voices.")
    add("dir", metavar="DIR", nargs="?", type=Path, help="keep the recordings and the store here")

    add = command("new", actions.new, "Make a fresh recipe directory.", "dir")
    add("--upgrade", action="store_true", help="bring a directory that an earlier release made up to this one")
    return parser, commands.choices


def _add_decision_options(add: Callable[..., Any]) -> None:
    add("--json", action="store_true", help="print one JSON object")
    _add_channel(add)
    _add_policy(add)


def _add_policy(add: Callable[..., Any]) -> None:
    add("--max-failures", metavar="N", type=int, help="rejections before a lockout; 0 never locks (default: 5)")
    add("--lockout-seconds", metavar="S", type=float, help="the first lockout's length (default: 900)")
    about = "accept the same recording more than once, for testing"
    add("--allow-replayed-calls", dest="refuse_replayed_calls", action="store_false", help=about)
    _add_rate(add)


def _add_lexicon(add: Callable[..., Any]) -> None:
    add("--lexicon", metavar="FILE", help="lines of a word and its phones, in the model's phones or IPA")


def _add_language(add: Callable[..., Any]) -> None:
    add("--language", metavar="CODE", default="en", help="the text's language, such as de or cmn (default: en)")


def _add_channel(add: Callable[..., Any]) -> None:
    add("--channel", metavar="N", type=int, help="the speaker's side of a two-sided recording, counted from 0")


def _add_rate(add: Callable[..., Any]) -> None:
    add("--false-accept-rate", metavar="RATE", type=_rate, help="such as 0.5%% or 0.005 (default: 1%%)")


def _rate(text: str) -> float:
    try:
        return float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
    except ValueError:
        raise argparse.ArgumentTypeError(f"'{text}' is not a rate such as 1% or 0.01") from None
