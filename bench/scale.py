"""Time each stage, system and command on the demo and on large corpora; the commands' table goes in docs/speed.md."""

import shutil
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import large_corpus
import yaml
from experiments import experiment
from pages import publish
from timing import ROOT, best_of, duration, measured

import tdsv
from tdsv.commands.shell import Parser, run
from tdsv.service.store import KINDS, Key, Kind, Store

SYSTEMS = ["hmm-cms", "nn-ml-channel", "gmm-ubm", "default"]
STAGES = ["0 prepare", "1 features", "2 SI models", "3 align", "4 compensate", "5 enrol", "6 score", "7 report"]
LARGE = {  # speakers to train and to evaluate, enrolments and tests a speaker, prompted
    "YOHO's size": (50, 88, 96, 40, True),
    "A tenth of its audio": (5, 9, 96, 40, True),
    "A million trials": (20, 100, 30, 10, False),
    "A tenth of those": (20, 100, 3, 10, False),
}
table = partial(publish, "docs/speed.md")


def stage_times(options: Sequence[object], systems: Sequence[str]) -> list[tuple[float, float]]:
    for folder in ("data", "exp"):
        shutil.rmtree(ROOT / folder / "scale", ignore_errors=True)
    command = ["./run.sh", "--name", "scale", "--nj", 2, "--systems", " ".join(systems), *options]
    times = [measured([*command, "--stage", stage, "--stop-stage", stage]) for stage in range(8)]
    return [*times, (sum(t for t, _ in times), max(peak for _, peak in times)), measured(command)]


def system_times(options: Sequence[object], systems: Sequence[str]) -> list[str]:
    """Stages 5 and 6 of each system alone."""
    for folder in ("systems", "enrolled", "scoring"):
        shutil.rmtree(ROOT / "exp/scale" / folder)
    command = ["./run.sh", "--name", "scale", "--nj", 2, "--stage", 5, "--stop-stage", 6, *options, "--systems"]
    return [f"{measured([*command, system])[0]:.1f}" for system in systems]


def commands(corpora: Path, scratch: Path) -> None:
    experiment(corpora, "wuw", [], stop=0)
    audio = dict(
        line.split(maxsplit=1)
        for part in ("enroll", "test")
        for line in (ROOT / "data/wuw" / part / "wav.scp").read_text().splitlines()
    )
    takes, call = [audio[f"f003-00021-p1-{take}"] for take in ("iso", "sen")], audio["f003-00097-p1-iso"]
    store, text, program = scratch / "store", "operator thinkengine onword", [Path(sys.executable).with_name("tdsv")]
    voices = tdsv.Voices(store, policy=tdsv.Policy(refuse_replayed_calls=False))
    again = "--allow-replayed-calls"
    work = {
        "enroll": (
            ["ann", "--replace", "--text", text, *takes],
            lambda: voices.enrol("ann", takes, text, replace=True),
        ),
        "verify": (["ann", call, again], lambda: voices.verify("ann", call)),
        "identify": ([call, again], lambda: voices.identify(call)),
        "list": ([], voices.speakers),
    }
    rows = [
        [f"`{name}`", duration(best_of(partial(measured, [*program, name, store, *words]), 3)), duration(best_of(act))]
        for name, (words, act) in work.items()
    ]
    with Store.at(store, Key.from_environment("TDSV_STORE_KEY")).transaction("voiceprints") as open_store:
        speaker = open_store.speaker("ann")
        blobs: dict[Kind, bytes] = {
            kind: open_store.blob(speaker, kind) for kind in KINDS if kind != "call_fingerprints"
        }
        for number in range(9999):
            open_store.add(replace(speaker, name=str(number)), blobs)
    seconds, peak = measured([*program, "identify", store, call, again])
    rows.append(
        [
            "`identify` among 10,000",
            f"{duration(seconds)}, {peak:.0f} MB",
            duration(best_of(lambda: voices.identify(call))),
        ]
    )
    rows.append(
        [
            "`verify` among 10,000",
            duration(measured([*program, "verify", store, "ann", call, again])[0]),
            duration(best_of(work["verify"][1])),
        ]
    )
    table("commands", ["", "`tdsv` in a new process", "API, warm"], rows)


def stages_and_systems(corpora: Path) -> None:
    everything = yaml.safe_load((ROOT / "conf/systems.yaml").read_text())["default_systems"]
    stages, systems = {"Demo": stage_times([], everything)}, {"Demo": system_times([], SYSTEMS)}
    for title, shape in LARGE.items():
        with tempfile.TemporaryDirectory() as scratch:
            large_corpus.build(corpora / "dspspeech", Path(scratch), *shape)
            stages[title] = stage_times(options := ["--corpus", "kaldi", "--corpus-dir", scratch], SYSTEMS)
            print(title, [(round(seconds), round(peak)) for seconds, peak in stages[title]], flush=True)
            if "tenth" not in title:
                systems[title] = system_times(options, SYSTEMS)
    names = [*STAGES, "All", "Unchanged rerun"]
    table(
        "stages",
        ["Stage", *stages],
        [[name, *(f"{t[i][0]:.1f} s, {t[i][1]:.0f} MB" for t in stages.values())] for i, name in enumerate(names)],
    )
    table("systems", ["Seconds", *SYSTEMS], [[title, *times] for title, times in systems.items()])


def main() -> None:
    parser = Parser(prog="bench/run.sh scale", description=__doc__)
    parser.add_argument("corpora", metavar="CORPORA", type=Path, help="a directory that holds wuw/ and dspspeech/")
    parser.add_argument("--quick", action="store_true", help="only the commands")
    arguments = parser.parse_args()
    corpora = arguments.corpora.resolve()
    with tempfile.TemporaryDirectory() as scratch:
        commands(corpora, Path(scratch))
    if not arguments.quick:
        stages_and_systems(corpora)


if __name__ == "__main__":
    run(main)
