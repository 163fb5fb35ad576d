"""Measure anyone's score files on a trial list, compare them in pairs, and write the report."""

import argparse
import os
from itertools import combinations
from pathlib import Path
from typing import TYPE_CHECKING

from tdsv.commands.shell import Parser, run_step
from tdsv.errors import InputError, TdsvError

if TYPE_CHECKING:
    from tdsv.evaluation.settings import OperatingPoint, ReportSettings


def main() -> None:
    parser = Parser(prog="steps/report_scores.sh", description=__doc__)
    add = parser.add_argument
    add(
        "trials",
        metavar="TRIALS",
        type=Path,
        help="'model test target|nontarget' or '1|0 model test' lines, or key.tsv",
    )
    add(
        "scores",
        metavar="SCORES",
        type=Path,
        nargs="+",
        help="'model test score' lines, or the like; the file names the system",
    )
    add("out_dir", metavar="OUT_DIR", type=Path, help="the directory for index.html, summary.json, plots and tables")
    add("--model2spk", metavar="FILE", type=Path, help="'model speaker' lines; without it each model is a speaker")
    add("--calibrated", action="store_true", help="the scores are natural-log likelihood ratios")
    add("--subset", action="store_true", help="leave out scores of trials that TRIALS does not list")
    add("--lower-is-alike", metavar="SYSTEM", action="append", default=[], help="its scores are distances; repeatable")
    add("--config", metavar="FILE", type=Path, help="YAML whose `report` section is as in conf/report.yaml")
    add("--title", metavar="TEXT", help="of the experiment (default: the name of OUT_DIR)")
    add("--credit", metavar="TEXT", help="goes under every plot and table")
    add("--name", metavar="SYSTEM=TEXT", type=display_name, action="append", default=[], help="to show; repeatable")
    add("--plot", metavar='"A B"', type=str.split, help="the systems to draw (default: all)")
    add("--dcf", metavar="PRIOR,MISS,FA", type=operating_point, action="append", help="repeatable (default: 0.01,10,1)")
    args = parser.parse_intermixed_args()
    if args.out_dir.is_file():
        raise InputError(args.out_dir, "is a file; the last argument is the directory to write the report in")

    # Imported late, so that --help does not wait for matplotlib.
    from tdsv.evaluation.key import read_key
    from tdsv.evaluation.report import CorpusInfo, SystemScores, publish
    from tdsv.evaluation.report.formats import as_text
    from tdsv.evaluation.report.tables import comparisons
    from tdsv.evaluation.results import evaluate

    names, settings = system_names(args.scores), _settings(args)
    for name in *args.lower_is_alike, *dict(args.name), *(args.plot or ()):
        if name not in names:
            raise TdsvError(f"no system is called '{name}': the score files give {', '.join(names)}")
    key = read_key(args.trials, args.model2spk)
    described = args.trials.name == "key.tsv" and args.trials.with_name("corpus.json").exists()
    corpus = CorpusInfo.read(args.trials.parent) if described else None
    systems = [
        SystemScores(name, path, args.calibrated, subset=args.subset, lower_is_alike=name in args.lower_is_alike)
        for name, path in zip(names, args.scores, strict=True)
    ]
    evaluation = evaluate(key, systems, settings=settings)
    print(publish(evaluation, args.out_dir, corpus))
    if pairs := [(result, reference) for reference, result in combinations(evaluation.results, 2)]:
        print("", *as_text(comparisons(evaluation, pairs)), sep="\n")


def display_name(text: str) -> tuple[str, str]:
    system, _, shown = text.partition("=")
    if not shown:
        raise argparse.ArgumentTypeError(f"'{text}' is not SYSTEM=TEXT")
    return system, shown


def operating_point(text: str) -> "OperatingPoint":
    from tdsv.evaluation.settings import OperatingPoint

    try:
        prior, miss, false_accept = map(float, text.split(","))
        return OperatingPoint(target_prior=prior, miss=miss, false_accept=false_accept)
    except ValueError:
        cause = f"'{text}' is not a prior between 0 and 1 and two positive costs, as in 0.01,10,1"
        raise argparse.ArgumentTypeError(cause) from None


def _settings(args: argparse.Namespace) -> "ReportSettings":
    """The options, over the `report` section of --config. Its other sections are the recipe's."""
    from pydantic import ValidationError

    from tdsv.evaluation.settings import ReportSettings
    from tdsv.recipe.yaml_files import Layers

    layers = Layers([args.config] if args.config else [])
    if args.config and "report" not in layers.settings:
        raise InputError(args.config, "has no `report` section, as conf/report.yaml has")
    try:
        settings = ReportSettings.model_validate(layers.settings.get("report", {}))
    except ValidationError as error:
        first = error.errors()[0]
        cause = "no such setting" if first["type"] == "extra_forbidden" else first["msg"]
        raise layers.error(("report", *first["loc"]), cause) from None
    options = {name: getattr(args, name) for name in ("title", "credit", "plot", "dcf") if getattr(args, name)}
    names = settings.names | dict(args.name)
    return settings.model_copy(update={**options, "names": names}).titled_after(args.out_dir)


def system_names(paths: list[Path]) -> list[str]:
    """The files' names without their suffix, or as much of their paths as tells them apart."""
    stems = [path.stem for path in paths]
    if len(set(stems)) == len(stems):
        return stems
    shared = os.path.commonpath([path.absolute().parent for path in paths])
    return [str(path.absolute().relative_to(shared)) for path in paths]


if __name__ == "__main__":
    run_step(main)
