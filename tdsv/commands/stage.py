"""The programs behind the numbered steps: `python -m tdsv.commands.stage STEP ...`."""

import argparse
import os
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from tdsv.commands.plain_step import PLAIN_STEPS, add_plain_options, is_plain, run_plain
from tdsv.commands.shell import Parser, positive, run_step
from tdsv.errors import TdsvError

if TYPE_CHECKING:
    from tdsv.recipe.config import Config
    from tdsv.recipe.experiment import Experiment
    from tdsv.recipe.outputs import Output
    from tdsv.recipe.workers import Workers

UP_TO_DATE = "up to date"
STEPS = {
    "prepare_data": "Stage 0: write a corpus's manifests, Kaldi data directories, lexicon and trials.",
    "make_features": "Stage 1: extract features to ark/scp, of simulated copies of train too.",
    "train_si": "Stage 2: train speaker-independent phone HMMs from a flat start.",
    "align": "Stage 3: align each utterance to each text that is claimed for it.",
    "compensate": "Stage 4: compensate each utterance for its channel and noise.",
    "enroll": "Stage 5: fit each system's back end and calibration, then enrol the models.",
    "score": "Stage 6: score, normalise, fuse and calibrate the trials.",
    "report": "Stage 7: measure the scores and write the report.",
}
_TRAIN_SYSTEM = "Fit a system's back end and calibration on one data directory; stage 5 does so for a prepared corpus."


def main() -> None:
    step = sys.argv[1]
    parser = Parser(prog=f"steps/{step}.sh", description=STEPS.get(step, _TRAIN_SYSTEM))
    add_arguments(parser, prepares=step == "prepare_data", experiments=step != "prepare_data")
    if step in PLAIN_STEPS:
        add_plain_options(parser, step)
    arguments = parser.parse_args(sys.argv[2:])
    started = time.monotonic()
    # Imported late, so that --help and a mistyped option answer at once.
    from tdsv.recipe.config import load_config
    from tdsv.recipe.outputs import build

    config = load_config(arguments.config)
    if is_plain(step, arguments):
        with _workers(step, arguments, config) as workers:
            run_plain(step, arguments, _system_names(arguments), config, workers)
        return
    stage = list(STEPS).index(step)
    if stage == 0:
        with locked_preparation(arguments, config) as preparation:
            made = build(0, [preparation], print)
    else:
        with (
            locked_goals(arguments, config, stage) as goals,
            _workers(f"stage {stage} ({step})", arguments, config) as workers,
        ):
            made = build(stage, goals, workers)
    announce(stage, f"done in {time.monotonic() - started:.1f} s" if made else UP_TO_DATE, arguments)


def announce(stage: int, outcome: str, arguments: argparse.Namespace) -> None:
    step = list(STEPS)[stage]
    print(f"stage {stage} ({step}): {outcome}", flush=True)
    if step == "report":
        print("\n" + (arguments.exp_dir / "report" / "table.txt").read_text(encoding="utf-8"), end="")


def add_arguments(parser: Parser, prepares: bool, experiments: bool) -> None:
    """Those of stage 0 if `prepares`, and those of the later stages if `experiments`."""
    add = parser.add_argument
    add("data_dir", metavar="DATA", type=Path, help="a prepared corpus, with train/, enroll/ and test/; or one set")
    if prepares:
        add("--corpus", default="demo", help="NAME of local/prepare_NAME.py (default: demo)")
        add("--corpus-dir", metavar="DIR", type=Path, help="where the corpus is; it is only read")
    if experiments:
        add("exp_dir", metavar="OUT", type=Path, help="the experiment directory, or where one set's results go")
        add("--cmd", default="local", help="local (the default), slurm, or a Kaldi dispatcher such as run.pl")
    add("--systems", default="", metavar='"A B"', help="the systems to work for (default: default_systems in conf/)")
    add("--config", metavar="FILE", type=Path, help="YAML to lay over conf/")
    cores = min(os.cpu_count() or 1, 8)
    add("--nj", metavar="N", type=positive, default=cores, help="parallel jobs (default: %(default)s)")


@contextmanager
def locked_preparation(arguments: argparse.Namespace, config: "Config") -> Iterator["Output"]:
    """Stage 0's output, which no other run may use meanwhile."""
    from tdsv.recipe.outputs import locked
    from tdsv.recipe.preparation import Preparation

    for name in _system_names(arguments):
        config.system(name)  # a mistyped name should not cost a download
    corpus_dir = arguments.corpus_dir and arguments.corpus_dir.resolve()
    preparation = Preparation(config, arguments.corpus, corpus_dir, arguments.data_dir.resolve(), arguments.nj)
    preparation.check()
    preparation.require_ours()
    with locked(preparation.out, name=".run"):
        yield preparation


@contextmanager
def locked_goals(arguments: argparse.Namespace, config: "Config", stage: int) -> Iterator[list["Output"]]:
    """What stages 1 to `stage` work towards, which no other run may change meanwhile."""
    from tdsv.recipe.experiment import Experiment
    from tdsv.recipe.outputs import locked
    from tdsv.recipe.preparation import require_prepared

    experiment = Experiment(config, arguments.data_dir.resolve(), arguments.exp_dir.resolve())
    with ExitStack() as stack:
        if (experiment.data / ".run").exists():
            stack.enter_context(locked(experiment.data, shared=True, name=".run"))
        require_prepared(experiment.data, config)
        goals = _goals(experiment, stage, arguments)
        stack.enter_context(locked(experiment.directory, name=".run"))
        yield goals


def _system_names(arguments: argparse.Namespace) -> list[str]:
    return list(dict.fromkeys(arguments.systems.replace(",", " ").split()))


def _goals(experiment: "Experiment", stage: int, arguments: argparse.Namespace) -> list["Output"]:
    from tdsv.recipe.experiment import ENROLL, TEST, TRAIN
    from tdsv.recipe.reporting import Report

    usual = experiment.config.default_systems if experiment.has(TRAIN) else ["default"]
    report = Report(experiment, _system_names(arguments) or list(dict.fromkeys(usual)), arguments.nj)
    experiment.check_training()
    if experiment.has(ENROLL) and experiment.has(TEST) and (experiment.data / "protocol.tsv").exists():
        return [report]
    if stage > 5 or not experiment.has(TRAIN):
        raise TdsvError(
            f"{experiment.data} lacks the utt2spk of a data directory, and the train/, or enroll/, test/ and "
            "protocol.tsv, that steps/prepare_data.sh makes"
        )
    return [scores.backend for scores in report.scores]


def _workers(title: str, arguments: argparse.Namespace, config: "Config") -> "Workers":
    from tdsv.recipe.workers import LocalWorkers, Workers

    out = arguments.exp_dir.resolve()
    if arguments.cmd == "slurm":
        from tdsv.recipe.slurm import SlurmWorkers

        return SlurmWorkers(title, arguments.nj, config.slurm, out / "slurm", config.plugins)
    if arguments.cmd != "local":
        from tdsv.recipe.dispatcher import DispatcherWorkers

        return DispatcherWorkers(title, arguments.nj, arguments.cmd, out / "q", config.plugins)
    return LocalWorkers(title, arguments.nj) if arguments.nj > 1 else Workers(title)


if __name__ == "__main__":
    run_step(main)
