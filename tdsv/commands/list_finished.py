"""Print what each step would, from --stage up to the first that has work to do or a fault to report. Makes nothing."""

import argparse
import sys
from collections.abc import Iterator
from contextlib import redirect_stdout, suppress

from tdsv.commands.shell import Parser, run_step
from tdsv.commands.stage import STEPS, UP_TO_DATE, add_arguments, announce, locked_goals, locked_preparation
from tdsv.errors import TdsvError


def main() -> None:
    parser = Parser(prog="steps/list_finished.sh", description=__doc__)
    add_arguments(parser, prepares=True, experiments=True)
    stages = range(len(STEPS))
    parser.add_argument("--stage", metavar="N", type=int, choices=stages, default=stages[0], help="the first stage")
    parser.add_argument("--stop-stage", metavar="N", type=int, choices=stages, default=stages[-1], help="the last")
    arguments = parser.parse_args()
    with suppress(TdsvError):  # the step that meets the fault will report it
        for stage in _finished_stages(arguments):
            announce(stage, UP_TO_DATE, arguments)


def _finished_stages(arguments: argparse.Namespace) -> Iterator[int]:
    from tdsv.recipe.config import load_config
    from tdsv.recipe.outputs import unmade

    with redirect_stdout(sys.stderr):  # a plugin may print, and run.sh reads the output
        config = load_config(arguments.config)
    if arguments.stage == 0:
        with locked_preparation(arguments, config) as preparation:
            if not preparation.is_done():
                return
        yield 0
    if arguments.stop_stage > 0:
        with locked_goals(arguments, config, arguments.stop_stage) as goals:
            waiting = unmade(arguments.stop_stage, goals)
            first_unfinished = min((output.stage for output in waiting), default=arguments.stop_stage + 1)
            yield from range(max(arguments.stage, 1), first_unfinished)


if __name__ == "__main__":
    run_step(main)
