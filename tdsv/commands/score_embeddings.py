"""Score trials by the cosine of embeddings in Kaldi archives, such as x-vectors; with a cohort, by adaptive S-norm."""

from pathlib import Path

import numpy as np

from tdsv.commands.shell import Parser, positive, run_step
from tdsv.errors import InputError

_AT_ONCE = 4096


def main() -> None:
    parser = Parser(prog="steps/score_embeddings.sh", description=__doc__)
    add = parser.add_argument
    add("enroll", metavar="ENROLL", type=Path, help="an ark or scp of one vector for each enrolment utterance")
    add("test", metavar="TEST", type=Path, help="likewise for the tests")
    add("trials", metavar="TRIALS", type=Path, help="any trial list that the report reads; its labels are not used")
    add("out", metavar="OUT", type=Path)
    add("--model2utt", metavar="FILE", type=Path, help="'model utterance...' lines; without it ENROLL holds models")
    add("--cohort", metavar="ARK", type=Path, help="other speakers' vectors, to centre and normalise by")
    add("--top", metavar="N", type=positive, default=200, help="the nearest cohort vectors to use (default: 200)")
    arguments = parser.parse_args()

    from tdsv.corpus.datadir import read_model2utt
    from tdsv.evaluation.key import read_key
    from tdsv.evaluation.score_output import write_scores
    from tdsv.scoring.normalisation import cohort_moments, normalise

    key, enrolled, tested = read_key(arguments.trials), _read(arguments.enroll), _read(arguments.test)
    others = np.array(list(_read(arguments.cohort).values())) if arguments.cohort else None
    if (
        len(
            sizes := {
                len(next(iter(each)))
                for each in (enrolled.values(), tested.values(), *([] if others is None else [others]))
            }
        )
        > 1
    ):
        raise InputError(arguments.test, f"the archives' vectors differ in length: {sorted(sizes)}")
    centre = 0 if others is None else others.mean(axis=0)
    takes = read_model2utt(arguments.model2utt) if arguments.model2utt else {name: [name] for name in enrolled}

    def side(
        names: list[str], utterances: dict[str, list[str]], vectors: dict[str, np.ndarray], path: Path
    ) -> np.ndarray:
        for name in names:
            if missing := [u for u in utterances.get(name, [name]) if u not in vectors]:
                row = (key.models if vectors is enrolled else key.tests).index(name)
                raise InputError(key.path, f"{path} has no vector for {missing[0]!r}", int(key.lines[row]))
        return _unit(
            np.array(
                [_unit(np.array([vectors[u] for u in utterances.get(n, [n])]) - centre).mean(axis=0) for n in names]
            )
        )

    models, tests = (
        side(key.model_ids.names, takes, enrolled, arguments.enroll),
        side(key.test_ids.names, {}, tested, arguments.test),
    )
    pairs = np.array_split(np.column_stack([key.model_ids.codes, key.test_ids.codes]), len(key) // _AT_ONCE + 1)
    scores = np.concatenate([np.einsum("ij,ij->i", models[chunk[:, 0]], tests[chunk[:, 1]]) for chunk in pairs])
    if others is not None:
        cohort = _unit(others - centre).T
        moments = [
            np.concatenate(
                [
                    cohort_moments(chunk @ cohort, max(arguments.top, 2))
                    for chunk in np.array_split(vectors, len(vectors) // 256 + 1)
                ]
            )
            for vectors in (models, tests)
        ]
        scores = normalise(scores, moments[0][key.model_ids.codes], moments[1][key.test_ids.codes])
    trials = list(zip(key.models, key.tests, strict=True))
    write_scores(
        arguments.out,
        trials,
        scores,
        {trials[row]: "a vector has no length" for row in np.flatnonzero(np.isnan(scores))},
    )


def _read(path: Path) -> dict[str, np.ndarray]:
    from tdsv.corpus.archives import Archive

    vectors = {name: np.squeeze(array) for name, array in Archive(path).items()}
    shapes = {vector.shape for vector in vectors.values()}
    if len(shapes) != 1 or len(min(shapes)) != 1:
        raise InputError(path, f"must hold vectors of one length, and holds shapes {sorted(shapes)[:4]}")
    if bad := [name for name, vector in vectors.items() if not np.isfinite(vector).all()]:
        raise InputError(path, f"the vector for {bad[0]!r} is not finite")
    return vectors


def _unit(vectors: np.ndarray) -> np.ndarray:
    with np.errstate(invalid="ignore"):
        return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


if __name__ == "__main__":
    run_step(main)
