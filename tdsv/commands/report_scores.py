"""Measure anyone's score files on a trial list, compare them in pairs, and write the report."""

import os
from itertools import combinations
from pathlib import Path

from tdsv.commands.shell import Parser, run_step
from tdsv.errors import InputError


def main() -> None:
    parser = Parser(prog="steps/report_scores.sh", description=__doc__)
    add = parser.add_argument
    add(
        "trials",
        metavar="TRIALS",
        type=Path,
        help="'model test target|nontarget' or '1|0 model test' lines, or key.tsv",
    )
    add("scores", metavar="SCORES", type=Path, nargs="+", help="'model test score' lines; the file names the system")
    add("out_dir", metavar="OUT_DIR", type=Path, help="the directory for index.html, summary.json, plots and tables")
    add("--model2spk", metavar="FILE", type=Path, help="'model speaker' lines; without it each model is a speaker")
    add("--calibrated", action="store_true", help="the scores are natural-log likelihood ratios")
    add("--subset", action="store_true", help="leave out scores of trials that TRIALS does not list")
    args = parser.parse_intermixed_args()
    if args.out_dir.is_file():
        raise InputError(args.out_dir, "is a file; the last argument is the directory to write the report in")

    # Imported late, so that --help does not wait for matplotlib.
    from tdsv.evaluation.key import read_key
    from tdsv.evaluation.report import CorpusInfo, SystemScores, publish
    from tdsv.evaluation.report.formats import as_text
    from tdsv.evaluation.report.tables import comparisons
    from tdsv.evaluation.results import evaluate

    key = read_key(args.trials, args.model2spk)
    described = args.trials.name == "key.tsv" and args.trials.with_name("corpus.json").exists()
    corpus = CorpusInfo.read(args.trials.parent) if described else None
    named = zip(system_names(args.scores), args.scores, strict=True)
    evaluation = evaluate(key, [SystemScores(name, path, args.calibrated, subset=args.subset) for name, path in named])
    print(publish(evaluation, args.out_dir, corpus))
    if pairs := [(result, reference) for reference, result in combinations(evaluation.results, 2)]:
        print("", *as_text(comparisons(evaluation, pairs)), sep="\n")


def system_names(paths: list[Path]) -> list[str]:
    """The files' names without their suffix, or as much of their paths as tells them apart."""
    stems = [path.stem for path in paths]
    if len(set(stems)) == len(stems):
        return stems
    shared = os.path.commonpath([path.absolute().parent for path in paths])
    return [str(path.absolute().relative_to(shared)) for path in paths]


if __name__ == "__main__":
    run_step(main)
