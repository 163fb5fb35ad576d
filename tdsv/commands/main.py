"""Enrol and verify callers by voice. verify and identify exit with 0 to accept, 1 to reject, 2 if they cannot judge."""

import argparse
import json
import os
import sys
import time
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Any

import tdsv
from tdsv.commands.shell import FAILURE, Parser, run
from tdsv.errors import FLOOR_SCORE, TdsvError

_EXIT_CODES = {"accept": 0, "reject": 1, "retry": FAILURE}
_POLICY = ("false_accept_rate", "max_failures", "lockout_seconds", "prompt_digits", "prompt_seconds")


def main() -> None:
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # starting threads costs more than they save here
    run(_dispatch)


def _dispatch() -> int | None:
    parser, commands = _parsers()
    words = sys.argv[1:]
    if not words or words[0] not in commands:
        parser.parse_args(words)
    # Intermixed, so that takes may follow each --text.
    arguments = commands[words[0]].parse_intermixed_args(words[1:])
    return arguments.act(arguments)


def _parsers() -> tuple[Parser, dict[str, Any]]:
    parser = Parser(prog="tdsv", description=__doc__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(name: str, act: Any, summary: str, *positionals: str) -> Any:
        sub = commands.add_parser(name, help=summary, description=summary)
        sub.set_defaults(act=act)
        for positional in positionals:
            sub.add_argument(positional, metavar=positional.upper())
        if "store" in positionals:
            sub.add_argument(
                "--plugin",
                metavar="FILE",
                type=Path,
                action="append",
                default=[],
                help="a file that defines a method of the model",
            )
        return sub.add_argument

    def rate(add: Any) -> None:
        add("--false-accept-rate", metavar="RATE", type=_rate, help="such as 0.5%% or 0.005 (default: 1%%)")

    def model(add: Any) -> None:
        add("--model", metavar="FILE", help="exp/NAME/systems/SYSTEM/model.tdsv (default: the bundled English model)")

    add = command("enroll", _enroll, "Enrol a speaker from a few takes of their phrase.", "store", "speaker")
    add("takes", metavar="AUDIO", nargs="+")
    add("--text", required=True, action="append", help="the phrase; with --prompted, the digits of each take in turn")
    add("--prompted", action="store_true", help="the speaker will answer digit prompts")
    add("--replace", action="store_true", help="enrol over an existing speaker")
    model(add)

    add = command("verify", _verify, "Decide whether a recording is the speaker's.", "store", "speaker", "audio")
    add("--json", action="store_true", help="print one JSON object")
    add("--adapt", action="store_true", help="after a confident accept, learn from this call")
    add(
        "--max-failures", metavar="N", type=int, help="rejections in a row before a lockout; 0 never locks (default: 5)"
    )
    add("--lockout-seconds", metavar="S", type=float, help="the first lockout's length (default: 900)")
    rate(add)

    add = command("identify", _identify, "Find which enrolled speaker a recording is.", "store", "audio")
    add("--text", help="consider only the speakers with this phrase")
    add("--json", action="store_true", help="print one JSON object")
    rate(add)

    add = command("prompt", _prompt, "Print fresh digits for a prompted speaker's next attempt.", "store", "speaker")
    add("--digits", dest="prompt_digits", metavar="N", type=int, help="4 to 10 (default: 6)")
    add("--seconds", dest="prompt_seconds", metavar="S", type=float, help="until it expires (default: 120)")

    command("list", _list, "List the enrolled speakers.", "store")(
        "--json", action="store_true", help="print a JSON array"
    )
    command("delete", lambda a: _voices(a).delete(a.speaker), "Erase a speaker.", "store", "speaker")
    command("unlock", lambda a: _voices(a).unlock(a.speaker), "End a speaker's lockout.", "store", "speaker")
    command(
        "unadapt", lambda a: _voices(a).undo_adaptation(a.speaker), "Undo a speaker's adaptation.", "store", "speaker"
    )
    add = command(
        "calibrate", _calibrate, "Recalibrate a store on a Kaldi data directory of your own calls.", "store", "calls"
    )
    rate(add)
    model(add)
    command("new", _new, "Make a fresh recipe directory.", "dir")
    return parser, commands.choices


def _rate(text: str) -> float:
    try:
        return float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
    except ValueError:
        raise argparse.ArgumentTypeError(f"'{text}' is not a rate such as 1% or 0.01") from None


def _voices(arguments: argparse.Namespace) -> "tdsv.Voices":
    from tdsv.methods import load_plugins

    load_plugins(arguments.plugin)
    chosen = {name: value for name in _POLICY if (value := getattr(arguments, name, None)) is not None}
    return tdsv.Voices(arguments.store, getattr(arguments, "model", None), tdsv.Policy(**chosen))


def _enroll(arguments: argparse.Namespace) -> None:
    text = arguments.text[0] if len(arguments.text) == 1 else arguments.text
    _voices(arguments).enrol(
        arguments.speaker, arguments.takes, text, prompted=arguments.prompted, replace=arguments.replace
    )
    print(f"enrolled {arguments.speaker} from {len(arguments.takes)} takes")


def _verify(arguments: argparse.Namespace) -> int:
    def decide(voices: "tdsv.Voices") -> "tdsv.Decision":
        return (voices.adapt if arguments.adapt else voices.verify)(arguments.speaker, arguments.audio)

    return _tell(decide, arguments)


def _identify(arguments: argparse.Namespace) -> int:
    return _tell(lambda voices: voices.identify(arguments.audio, text=arguments.text), arguments)


def _tell(decide: Callable[["tdsv.Voices"], "tdsv.Decision"], arguments: argparse.Namespace) -> int:
    try:
        decision = decide(_voices(arguments))
    except TdsvError as error:
        if arguments.json:  # a program that reads the object gets one whatever happens
            print(json.dumps(asdict(tdsv.Decision("retry", str(error)))))
        raise
    if arguments.json:
        print(json.dumps(asdict(decision)))
    else:
        who = f" {decision.speaker}" if decision else ""
        score = f" (score {decision.score:.2f})" if decision.score > FLOOR_SCORE else ""
        print(f"{decision.decision}{who}: {decision.reason}{score}{', adapted' * decision.adapted}")
    return _EXIT_CODES[decision.decision]


def _prompt(arguments: argparse.Namespace) -> None:
    print(_voices(arguments).prompt(arguments.speaker))


def _list(arguments: argparse.Namespace) -> None:
    rows = [
        {
            "speaker": s.name,
            "text": s.text,
            "adaptations": s.adaptations,
            "failures": s.failures,
            "locked": s.locked_until > time.time(),
        }
        for s in _voices(arguments).speakers()
    ]
    if arguments.json:
        print(json.dumps(rows))
        return
    for row in rows:
        print(
            row["speaker"],
            row["text"] or "(prompted)",
            f"{row['failures']} failures",
            *(["locked"] if row["locked"] else []),
            sep="\t",
        )


def _calibrate(arguments: argparse.Namespace) -> None:
    print(f"calibrated on {_voices(arguments).calibrate(arguments.calls):,} impostor trials")


def _new(arguments: argparse.Namespace) -> None:
    from tdsv.recipe.home import new_recipe

    new_recipe(Path(arguments.dir))
    print(f"made {arguments.dir}; run ./run.sh there")


if __name__ == "__main__":
    main()
