"""The programs behind the numbered steps: `python -m tdsv.commands.stage STEP ...`."""

import argparse
import os
import sys
import time
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

from tdsv.commands.shell import Parser, positive, run_step
from tdsv.errors import TdsvError

if TYPE_CHECKING:
    from tdsv.recipe.config import Config
    from tdsv.recipe.experiment import Experiment
    from tdsv.recipe.outputs import Output
    from tdsv.recipe.workers import Workers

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


def main() -> None:
    step = sys.argv[1]
    stage = list(STEPS).index(step)
    arguments = _parser(step, stage).parse_args(sys.argv[2:])
    started = time.monotonic()
    # Imported late, so that --help and a mistyped option answer at once.
    from tdsv.recipe.config import load_config

    config = load_config(arguments.config)
    made = _prepare(arguments, config) if stage == 0 else _run_stage(step, stage, arguments, config)
    outcome = f"done in {time.monotonic() - started:.1f} s" if made else "up to date"
    print(f"stage {stage} ({step}): {outcome}", flush=True)
    if step == "report":
        print("\n" + (arguments.exp_dir / "report" / "table.txt").read_text(encoding="utf-8"), end="")


def _parser(step: str, stage: int) -> Parser:
    parser = Parser(prog=f"steps/{step}.sh", description=STEPS[step])
    add = parser.add_argument
    add("data_dir", metavar="DATA_DIR", type=Path, help="holds train/, enroll/, test/ and lexicon.txt")
    if stage == 0:
        add("--corpus", default="demo", help="NAME of local/prepare_NAME.py (default: demo)")
        add("--corpus-dir", metavar="DIR", type=Path, help="where the corpus is; it is only read")
    else:
        add("exp_dir", metavar="EXP_DIR", type=Path, help="holds what stages 1 to 7 make")
        add("--cmd", choices=("local", "slurm"), default="local", help="where jobs run (default: local)")
    add("--systems", default="", metavar='"A B"', help="the systems to work for (default: default_systems in conf/)")
    add("--config", metavar="FILE", type=Path, help="YAML to lay over conf/")
    add(
        "--nj",
        metavar="N",
        type=positive,
        default=min(os.cpu_count() or 1, 8),
        help="parallel jobs (default: %(default)s)",
    )
    return parser


def _prepare(arguments: argparse.Namespace, config: "Config") -> int:
    from tdsv.recipe.outputs import build, locked
    from tdsv.recipe.preparation import Preparation

    for name in arguments.systems.replace(",", " ").split():
        config.system(name)  # a mistyped name should not cost a download
    corpus_dir = arguments.corpus_dir and arguments.corpus_dir.resolve()
    preparation = Preparation(config, arguments.corpus, corpus_dir, arguments.data_dir.resolve(), arguments.nj)
    preparation.check()
    preparation.require_ours()
    with locked(preparation.out, name=".run"):
        return build(0, [preparation], print)


def _run_stage(step: str, stage: int, arguments: argparse.Namespace, config: "Config") -> int:
    from tdsv.recipe.experiment import Experiment
    from tdsv.recipe.outputs import build, locked
    from tdsv.recipe.preparation import require_prepared

    experiment = Experiment(config, arguments.data_dir.resolve(), arguments.exp_dir.resolve())
    with ExitStack() as stack:
        if (experiment.data / ".run").exists():
            stack.enter_context(locked(experiment.data, shared=True, name=".run"))
        require_prepared(experiment.data, config)
        goals = _goals(experiment, stage, arguments)
        stack.enter_context(locked(experiment.directory, name=".run"))
        return build(stage, goals, stack.enter_context(_workers(f"stage {stage} ({step})", arguments, experiment)))


def _goals(experiment: "Experiment", stage: int, arguments: argparse.Namespace) -> list["Output"]:
    from tdsv.recipe.experiment import ENROLL, TEST, TRAIN
    from tdsv.recipe.reporting import Report

    usual = experiment.config.default_systems if experiment.has(TRAIN) else ["default"]
    report = Report(experiment, list(dict.fromkeys(arguments.systems.replace(",", " ").split() or usual)), arguments.nj)
    experiment.check_training()
    if experiment.has(ENROLL) and experiment.has(TEST) and (experiment.data / "protocol.tsv").exists():
        return [report]
    if stage > 5 or not experiment.has(TRAIN):
        raise TdsvError(
            f"{experiment.data} lacks train/, or enroll/, test/ and protocol.tsv; make them with steps/prepare_data.sh"
        )
    return [scores.backend for scores in report.scores]


def _workers(title: str, arguments: argparse.Namespace, experiment: "Experiment") -> "Workers":
    from tdsv.recipe.workers import LocalWorkers, Workers

    if arguments.cmd == "slurm":
        from tdsv.recipe.slurm import SlurmWorkers

        config = experiment.config
        return SlurmWorkers(title, arguments.nj, config.slurm, experiment.directory / "slurm", config.plugins)
    return LocalWorkers(title, arguments.nj) if arguments.nj > 1 else Workers(title)


if __name__ == "__main__":
    run_step(main)
