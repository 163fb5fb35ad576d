"""Time each step alone on plain data directories, start-up included; the table goes in docs/speed.md."""

import tempfile
from pathlib import Path

import large_corpus
from pages import publish
from scale import LARGE
from timing import ROOT, measured

from tdsv.commands.shell import Parser, run


def step_times(data: Path, out: Path) -> dict[str, tuple[float, float]]:
    """Enrolment and scoring start from the audio; the others are given the first step's features."""
    train = out / "make_features"
    steps: dict[str, list[object]] = {
        "make_features": ["--front-end", "lpcc", data / "train"],
        "train_si": [train],
        "align": ["--model", out / "train_si", train],
        "compensate": ["--method", "cms", "--model", out / "train_si", train],
        "train_system": ["--systems", "hmm-cms", "--model", out / "train_si", train],
        "enroll": ["--model", out / "train_system", data / "enroll"],
        "score": ["--model", out / "enroll", "--trials", data / "test/trials", data / "test"],
    }
    commands = {step: [ROOT / f"steps/{step}.sh", "--nj", 2, *words, out / step] for step, words in steps.items()}
    times = {f"`{step}.sh`": measured(command) for step, command in commands.items()}
    return times | {"`score.sh`, unchanged": measured(commands["score"])}


def main() -> None:
    parser = Parser(prog="bench/run.sh steps", description=__doc__)
    parser.add_argument("corpora", metavar="CORPORA", type=Path, help="a directory that holds dspspeech/")
    parser.add_argument("--quick", action="store_true", help="only the demo")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        measured([ROOT / "steps/prepare_data.sh", scratch / "demo"])
        columns = {"Demo": step_times(scratch / "demo", scratch / "demo-steps")}
        if not arguments.quick:
            title = "YOHO's size"
            large_corpus.build(arguments.corpora.resolve() / "dspspeech", scratch / "large", *LARGE[title])
            columns[title] = step_times(scratch / "large", scratch / "large-steps")
    rows = [
        [step, *(f"{times[step][0]:.1f} s, {times[step][1]:.0f} MB" for times in columns.values())]
        for step in columns["Demo"]
    ]
    publish("docs/speed.md", "steps", ["Step", *columns], rows)


if __name__ == "__main__":
    run(main)
