"""Enrolment (.trn) and trial (.ndx) lists in the form that RSR2015 and RedDots share."""

import re
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path

from tdsv.corpus.datadir import Utterance
from tdsv.corpus.description import Corpus, Pairing
from tdsv.errors import InputError

# The four flags are target-correct, target-wrong, impostor-correct and impostor-wrong.
_TARGET, _IMPOSTOR_WRONG = "YNNN", "NNNY"
_FLAGS = {_TARGET, "NYNN", "NNYN", _IMPOSTOR_WRONG}


def add_lists(
    corpus: Corpus, trn: Path, ndx: Path, recordings: Callable[[str], Utterance | None], impostor_wrong_phrase: bool
) -> None:
    """Add the models and trials of one pair of lists. `recordings` looks a file up by its bare name."""
    corpus.lists += [trn, ndx]
    enroll: dict[str, Utterance] = {}
    test: dict[str, Utterance] = {}
    look_up = cache(lambda field: recordings(re.sub(r".*[/\\]|\.\w+$", "", field).lower()))

    def use(field: str, part: dict[str, Utterance], path: Path, number: int) -> str:
        if not (utterance := look_up(field)):
            raise InputError(path, f"'{field}' is not a recording whose text is known", number)
        return part.setdefault(utterance.id, utterance).id

    for number, (model, *fields) in _rows(trn):
        names = [use(field, enroll, trn, number) for field in fields]
        if not names or corpus.models.setdefault(model, names) != names:
            raise InputError(trn, "expected one line a model: `model utterance,utterance,…`", number)
    models, targets = {model: model for model in corpus.models}, dict[tuple[str, str], bool]()
    for number, fields in _rows(ndx):
        if (flags := "".join(fields[2:]).upper()) not in _FLAGS:
            raise InputError(ndx, "expected `model,utterance` and four flags, one Y and three N", number)
        if fields[0] not in models:
            raise InputError(ndx, f"model '{fields[0]}' is not in {trn.name}", number)
        if impostor_wrong_phrase or flags != _IMPOSTOR_WRONG:
            pair = models[fields[0]], use(fields[1], test, ndx, number)
            if targets.setdefault(pair, flags == _TARGET) != (flags == _TARGET):
                raise InputError(ndx, "this trial is also on an earlier line, with other flags", number)
    if not any(targets.values()):
        raise InputError(ndx, "has no target trials")
    corpus.enroll += enroll.values()
    corpus.test += [test[name] for name in sorted(test)]
    corpus.trials = (corpus.trials or []) + [Pairing(*pair, target) for pair, target in targets.items()]


def _rows(path: Path) -> Iterator[tuple[int, list[str]]]:
    if not path.is_file():
        raise InputError(path, "no such list; check --corpus-dir and the corpus's options")
    with path.open(encoding="utf-8-sig", errors="replace") as stream:  # streamed: RSR2015 has millions of lines
        for number, line in enumerate(stream, 1):
            if fields := line.replace(",", " ").split():
                yield number, fields
