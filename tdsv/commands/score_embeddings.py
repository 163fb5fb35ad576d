"""Score trials by the cosine of embeddings in Kaldi archives, such as x-vectors; with a cohort, by adaptive S-norm."""

from pathlib import Path

import numpy as np

from tdsv.commands.shell import Parser, positive, run_step
from tdsv.errors import InputError

_TRIALS_AT_ONCE, _VECTORS_AT_ONCE = 4096, 256


def main() -> None:
    parser = Parser(prog="steps/score_embeddings.sh", description=__doc__)
    add = parser.add_argument
    add("enroll", metavar="ENROLL", help="an ark, scp or Kaldi specifier of one vector for each enrolment utterance")
    add("test", metavar="TEST", help="likewise for the tests")
    add("trials", metavar="TRIALS", type=Path, help="'model test' lines, or a labelled list; labels are not used")
    add("out", metavar="OUT", type=Path)
    add("--model2utt", metavar="FILE", type=Path, help="'model utterance...' lines; without it ENROLL holds models")
    add("--cohort", metavar="ARK", help="other speakers' vectors, to centre and normalise by")
    add("--top", metavar="N", type=positive, default=200, help="the nearest cohort vectors to use (default: 200)")
    arguments = parser.parse_args()

    from tdsv.corpus.datadir import read_model2utt
    from tdsv.corpus.trial_lists import read_trial_list
    from tdsv.evaluation.columns import Coded
    from tdsv.evaluation.score_output import write_scores
    from tdsv.scoring.normalisation import normalise

    lines = {(model, test): line for line, model, test, _ in read_trial_list(arguments.trials)}
    trials = list(lines)
    model_ids, test_ids = Coded.of([model for model, _ in trials]), Coded.of([test for _, test in trials])
    enrolled, tested = _read(arguments.enroll), _read(arguments.test)
    others = _read(arguments.cohort) if arguments.cohort else {}
    sizes = {len(vector) for archive in (enrolled, tested, others) for vector in archive.values()}
    if len(sizes) > 1:
        raise InputError(arguments.test, f"the archives' vectors differ in length: {sorted(sizes)}")
    listed = read_model2utt(arguments.model2utt) if arguments.model2utt else {}
    model_takes = {model: listed.get(model, [model]) for model in model_ids.names}
    test_takes = {test: [test] for test in test_ids.names}
    for side, takes, vectors, source in (
        (0, model_takes, enrolled, arguments.enroll),
        (1, test_takes, tested, arguments.test),
    ):
        if missing := _first_missing(takes, vectors):
            name, utterance = missing
            line = next(line for trial, line in lines.items() if trial[side] == name)
            raise InputError(arguments.trials, f"{source} has no vector for {utterance!r}", line)

    cohort = np.array(list(others.values()))
    centre = cohort.mean(axis=0) if others else 0
    models, tests = _directions(model_takes, enrolled, centre), _directions(test_takes, tested, centre)
    model_rows, test_rows = model_ids.codes, test_ids.codes
    scores = _cosines(models, model_rows, tests, test_rows)
    if others:
        cohort, top = _unit(cohort - centre), max(arguments.top, 2)
        scores = normalise(scores, _moments(models, cohort, top)[model_rows], _moments(tests, cohort, top)[test_rows])

    reasons = {trials[row]: "a vector has no length" for row in np.flatnonzero(np.isnan(scores))}
    write_scores(arguments.out, trials, scores, reasons)


def _first_missing(takes: dict[str, list[str]], vectors: dict[str, np.ndarray]) -> tuple[str, str] | None:
    """A model or test, and an utterance of it that has no vector."""
    for name, utterances in takes.items():
        for utterance in utterances:
            if utterance not in vectors:
                return name, utterance
    return None


def _directions(takes: dict[str, list[str]], vectors: dict[str, np.ndarray], centre: np.ndarray | int) -> np.ndarray:
    """A row of length 1 for each model or test: the mean direction of its utterances from `centre`."""
    means = []
    for utterances in takes.values():
        own = np.array([vectors[utterance] for utterance in utterances])
        means.append(_unit(own - centre).mean(axis=0))
    return _unit(np.array(means))


def _cosines(models: np.ndarray, model_rows: np.ndarray, tests: np.ndarray, test_rows: np.ndarray) -> np.ndarray:
    scores = np.empty(len(model_rows), models.dtype)
    for start in range(0, len(scores), _TRIALS_AT_ONCE):
        batch = slice(start, start + _TRIALS_AT_ONCE)
        scores[batch] = np.einsum("ij,ij->i", models[model_rows[batch]], tests[test_rows[batch]])
    return scores


def _moments(vectors: np.ndarray, cohort: np.ndarray, top: int) -> np.ndarray:
    """The mean and deviation of each vector's `top` highest cosines with the cohort."""
    from tdsv.scoring.normalisation import cohort_moments

    batches = np.array_split(vectors, len(vectors) // _VECTORS_AT_ONCE + 1)
    return np.concatenate([cohort_moments(batch @ cohort.T, top) for batch in batches])


def _read(source: str) -> dict[str, np.ndarray]:
    from tdsv.corpus.archives import Archive

    vectors = {name: np.squeeze(array) for name, array in Archive(source).items()}
    shapes = {vector.shape for vector in vectors.values()}
    if len(shapes) != 1 or len(min(shapes)) != 1:
        raise InputError(source, f"must hold vectors of one length, and holds shapes {sorted(shapes)[:4]}")
    if bad := [name for name, vector in vectors.items() if not np.isfinite(vector).all()]:
        raise InputError(source, f"the vector for {bad[0]!r} is not finite")
    return vectors


def _unit(vectors: np.ndarray) -> np.ndarray:
    with np.errstate(invalid="ignore"):
        return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


if __name__ == "__main__":
    run_step(main)
