"""Turn one system's scores into log-likelihood ratios, or fuse several, by weights fitted on other speakers' trials."""

from pathlib import Path

import numpy as np

from tdsv.commands.shell import Parser, run_step
from tdsv.errors import InputError


def main() -> None:
    parser = Parser(prog="steps/calibrate_scores.sh", description=__doc__)
    add = parser.add_argument
    add("key", metavar="FIT_TRIALS", type=Path, help="the labelled trials to fit on, or a key.tsv")
    add("out", metavar="OUT", type=Path)
    add("--system", metavar=("FIT_SCORES", "SCORES"), type=Path, nargs=2, action="append", required=True,
        help="a system's scores on those trials, and its scores to convert; repeat it to fuse")  # fmt: skip
    arguments = parser.parse_args()

    from tdsv.evaluation.key import read_key
    from tdsv.evaluation.score_output import reasons_beside, without_floors, write_scores
    from tdsv.evaluation.scores import read_scores, scores_for
    from tdsv.scoring.logistic import fit_logistic, log_likelihood_ratio

    key = read_key(arguments.key)
    known = without_floors(np.column_stack([scores_for(key, path, subset=True) for path, _ in arguments.system]))
    usable = np.isfinite(known).all(axis=1)
    has_impostors_with_right_phrase = (key.right_phrase & ~key.is_target).any()
    if has_impostors_with_right_phrase:
        usable &= key.right_phrase
    coefficients = fit_logistic(known[usable], key.is_target[usable])
    paths = [path for _, path in arguments.system]
    systems = [read_scores(path) for path in paths]
    for path, scores in zip(paths, systems, strict=True):
        if odd := scores.keys() ^ systems[0].keys():
            raise InputError(path, f"and {paths[0]} must hold the same trials; only one has '{' '.join(min(odd))}'")
    trials = list(systems[0])
    rows = [[scores[trial] for scores in systems] for trial in trials]
    table = without_floors(np.array(rows).reshape(-1, len(paths)))
    reasons = {trial: reason for path in paths for trial, reason in reasons_beside(path).items()}
    write_scores(arguments.out, trials, log_likelihood_ratio(table, coefficients), reasons)
    print("weights", *(f"{weight:.4g}" for weight in coefficients[:-1]), f"offset {coefficients[-1]:.4g}")
    if shared := {model for model, _ in trials} & set(key.models):
        print(f"note: {len(shared)} models are also in {arguments.key}; error rates on them will be too low")


if __name__ == "__main__":
    run_step(main)
