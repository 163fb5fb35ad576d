"""What each `tdsv` command does. Only a decision returns an exit status."""

import json
import re
from argparse import Namespace
from dataclasses import asdict, fields
from datetime import UTC, datetime
from pathlib import Path

import tdsv
from tdsv.commands.serve import run_server
from tdsv.errors import FLOOR_SCORE

_EXIT_STATUS = {"accept": 0, "reject": 1, "retry": 2}
_REENROL = "enrol again with a longer phrase"


def enroll(arguments: Namespace) -> None:
    enrolled = open_voices(arguments).enrol(
        arguments.speaker,
        arguments.takes,
        arguments.text[0] if len(arguments.text) == 1 else arguments.text,
        prompted=arguments.prompted,
        replace=arguments.replace,
        language=arguments.language,
        lexicon=arguments.lexicon,
        channel=arguments.channel,
    )
    heard = f' of "{enrolled.text}"' if enrolled.text else ""
    print(f"enrolled {enrolled.speaker} from {enrolled.takes} takes{heard}")


def verify(arguments: Namespace) -> int:
    voices = open_voices(arguments)
    decide = voices.adapt if arguments.adapt else voices.verify
    return _tell(decide(arguments.speaker, arguments.audio, channel=arguments.channel), arguments.json)


def identify(arguments: Namespace) -> int:
    decision = open_voices(arguments).identify(
        arguments.audio, text=arguments.text, language=arguments.language, channel=arguments.channel
    )
    return _tell(decision, arguments.json)


def prompt(arguments: Namespace) -> None:
    print(open_voices(arguments).prompt(arguments.speaker))


def list_speakers(arguments: Namespace) -> None:
    speakers = open_voices(arguments).speakers()
    if arguments.json:
        print(json.dumps([speaker.listed(arguments.show_text) for speaker in speakers]))
        return
    for speaker in speakers:
        phrase = speaker.text if arguments.show_text else "(pass-phrase)"
        columns = [printable(speaker.name), phrase if speaker.text else "(prompted)", f"{speaker.failures} failures"]
        columns.append(
            "last use unknown" if speaker.last_used_at is None else f"used {timestamp(speaker.last_used_at)}"
        )
        if speaker.locked:
            columns.append("locked")
        if speaker.reenrol:
            columns.append(_REENROL)
        print(*columns, sep="\t")


def delete(arguments: Namespace) -> None:
    open_voices(arguments).delete(arguments.speaker)


def unlock(arguments: Namespace) -> None:
    open_voices(arguments).unlock(arguments.speaker)


def unadapt(arguments: Namespace) -> None:
    open_voices(arguments).undo_adaptation(arguments.speaker)


def calibrate(arguments: Namespace) -> None:
    voices = open_voices(arguments)
    voices.check()  # given a model, the API would make the store
    trials = voices.calibrate(arguments.calls, language=arguments.language, lexicon=arguments.lexicon)
    print(f"calibrated on {trials:,} impostor trials")


def serve(arguments: Namespace) -> None:
    run_server(open_voices(arguments), arguments)


def demo(arguments: Namespace) -> None:
    from tdsv.commands.demo import run_demo

    run_demo(arguments.dir)


def new(arguments: Namespace) -> None:
    from tdsv.recipe.home import new_recipe, upgrade_recipe

    if arguments.upgrade:
        print(*upgrade_recipe(Path(arguments.dir)), sep="\n")
    else:
        new_recipe(Path(arguments.dir))
        print(f"made {arguments.dir}; run ./run.sh there")


def version(_: Namespace) -> None:
    print(f"tdsv {tdsv.__version__}")


def open_voices(arguments: Namespace) -> "tdsv.Voices":
    from tdsv.methods import load_plugins

    load_plugins(arguments.plugin)
    given = {name: value for name, value in vars(arguments).items() if value is not None}
    policy = tdsv.Policy(**{field.name: given[field.name] for field in fields(tdsv.Policy) if field.name in given})
    return tdsv.Voices(arguments.store, given.get("model"), policy)


def timestamp(seconds: float) -> str:
    return f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%dT%H:%M:%SZ}"


def printable(text: str) -> str:
    """An imported store may hold any name, and a terminal obeys control characters."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", lambda control: ascii(control.group())[1:-1], text)


def _tell(decision: "tdsv.Decision", as_json: bool) -> int:
    if as_json:
        print(json.dumps(asdict(decision)))
    else:
        who = f" {decision.speaker}" if decision else ""
        score = f" (score {decision.score:.2f})" if decision.score > FLOOR_SCORE else ""
        adapted = ", adapted" if decision.adapted else ""
        advice = f"; {_REENROL}" if decision.reenrol else ""
        print(f"{decision.decision}{who}: {decision.reason}{score}{adapted}{advice}")
    return _EXIT_STATUS[decision.decision]
