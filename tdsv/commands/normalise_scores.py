"""Normalise any system's scores against a cohort: Z-norm, T-norm, or S-norm when given both cohort files."""

from pathlib import Path

import numpy as np

from tdsv.commands.shell import Parser, positive, run_step
from tdsv.errors import FLOOR_SCORE, InputError


def main() -> None:
    parser = Parser(prog="steps/normalise_scores.sh", description=__doc__)
    add = parser.add_argument
    add("scores", metavar="SCORES", type=Path, help="'model test score' lines")
    add("out", metavar="OUT", type=Path)
    add("--z", metavar="FILE", type=Path, help="'model cohort-utterance score' lines")
    add("--t", metavar="FILE", type=Path, help="'cohort-model test score' lines")
    add("--top", metavar="N", type=positive, help="adaptive: use only each one's N highest cohort scores")
    arguments = parser.parse_args()
    if not (arguments.z or arguments.t) or arguments.top == 1:
        parser.error("give --z, --t or both, and a --top of 2 or more")

    from tdsv.evaluation.score_output import reasons_beside, without_floors, write_scores
    from tdsv.evaluation.scores import read_scores
    from tdsv.scoring.normalisation import cohort_moments, normalise

    scores, sides = read_scores(arguments.scores), []
    values = without_floors(np.fromiter(scores.values(), float))
    for column, path in enumerate((arguments.z, arguments.t)):
        if path is None:
            continue
        cohorts: dict[str, list[float]] = {}
        for pair, score in read_scores(path).items():
            if score > FLOOR_SCORE:
                cohorts.setdefault(pair[column], []).append(score)
        moments = {name: cohort_moments(np.array(own), arguments.top) for name, own in cohorts.items() if len(own) > 1}
        for pair, value in zip(scores, values, strict=True):
            if pair[column] not in moments and not np.isnan(value):
                raise InputError(path, f"has fewer than two cohort scores for {pair[column]!r} of {arguments.scores}")
        sides.append(np.array([moments.get(pair[column], (0, 1)) for pair in scores]))
    write_scores(arguments.out, list(scores), normalise(values, *sides), reasons_beside(arguments.scores))


if __name__ == "__main__":
    run_step(main)
