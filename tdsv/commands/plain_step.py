"""A step on one plain data directory or cut set: its options, and running it."""

import argparse
import time
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tdsv.commands.shell import Parser
from tdsv.files import write_lines

if TYPE_CHECKING:
    from tdsv.recipe.config import Config
    from tdsv.recipe.workers import Workers

_OPTIONS: dict[str, dict[str, Any]] = {
    "model": {"metavar": "DIR", "type": Path, "help": "what the step before wrote"},
    "front-end": {"metavar": "NAME", "help": "a front end of conf/"},
    "si-model": {"metavar": "NAME", "help": "an SI model of conf/ (default: the one for DATA's features, or lpcc)"},
    "method": {"metavar": "NAME", "help": "a compensation of conf/"},
    "lexicon": {"metavar": "FILE", "type": Path, "help": "pronunciations; the model and CMUdict supply the rest"},
    "train": {"metavar": "DIR", "type": Path, "help": "the data for a method that learns (default: DATA)"},
    "calibration": {"metavar": "DIR", "type": Path, "help": "other speakers' calls, to calibrate on"},
    "trials": {"metavar": "FILE", "type": Path, "help": "`model utterance [label]` lines (default: DATA/trials)"},
    "prompted": {"action": "store_true", "help": "each test is asked for its own text, not for a pass-phrase"},
    "feats-are": {"metavar": "NAME", "help": "the front end that made DATA/feats.scp, if its arks were rewritten"},
}
PLAIN_STEPS = {
    "make_features": ("front-end", "train"),
    "train_si": ("lexicon", "si-model", "front-end", "feats-are"),
    "align": ("model", "lexicon", "feats-are"),
    "compensate": ("method", "model", "front-end", "train", "lexicon", "feats-are"),
    "train_system": ("model", "calibration", "prompted", "lexicon", "feats-are"),
    "enroll": ("model", "prompted", "lexicon", "feats-are"),
    "score": ("model", "trials", "prompted", "lexicon", "feats-are"),
}
_SETS = ("train", "enroll", "test")
_KALDI_FILES = ("utt2spk", "wav.scp", "feats.scp", "text")


def add_plain_options(parser: Parser, step: str) -> None:
    group = parser.add_argument_group("where DATA is one Kaldi data directory or a lhotse cut set")
    for name in PLAIN_STEPS[step]:
        group.add_argument(f"--{name}", **_OPTIONS[name])


def is_plain(step: str, arguments: argparse.Namespace) -> bool:
    """Whether DATA is meant as one set, and not as a prepared corpus."""
    data = arguments.data_dir
    if step == "train_system" or any(_given_options(step, arguments).values()):
        return True
    if any((data / name).exists() for name in _KALDI_FILES) or data.is_file():
        return step in PLAIN_STEPS and not any((data / name / "utt2spk").exists() for name in _SETS)
    return False


def _given_options(step: str, arguments: argparse.Namespace) -> dict[str, Any]:
    names = [name.replace("-", "_") for name in PLAIN_STEPS.get(step, ())]
    return {name: getattr(arguments, name) for name in names}


def run_plain(
    name: str, arguments: argparse.Namespace, systems: list[str], config: "Config", workers: "Workers"
) -> None:
    from tdsv.recipe.outputs import build, locked
    from tdsv.recipe.results import claim, require_usable
    from tdsv.recipe.steps import Step

    started, out = time.monotonic(), arguments.exp_dir.resolve()
    require_usable(out, name)
    step = Step(name, config, arguments.data_dir, out, systems, **_given_options(name, arguments))
    results = step.results()
    with locked(out, name=".run"):
        claim(out, name)
        if results.is_done():
            print(f"{name}: up to date")
            return
        results.start()  # the last run's results must not outlive a failure of this one
        notes = [f"{name}: {note}" for note in step.notes]
        print(*notes, sep="\n", flush=True)
        write_lines(out / "log" / f"{name}.log", [*notes, f"{name}: each job's log is under {out / 'stages'}"])
        for stage in range(1, results.stage + 1):
            build(stage, [results], workers)
    for listing in results.files():
        if listing.name.endswith("unscorable") and listing.stat().st_size:
            print(f"{name}: {len(listing.read_bytes().splitlines())} could not be used; see {listing}")
    print(f"{name}: done in {time.monotonic() - started:.1f} s")
