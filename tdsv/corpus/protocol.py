"""Reading protocol.tsv: what each trial asks, and nothing of its answer."""

import gc
from functools import cache
from pathlib import Path
from typing import NamedTuple

from tdsv.errors import InputError

PROTOCOL_COLUMNS = ("model", "speaker", "test", "utterances", "claim", "call", "phone", "order")
UNKNOWN = "-"


class Trial(NamedTuple):
    model: str
    speaker: str  # the model's
    test: str
    utterances: tuple[str, ...]  # several when the phrases of one call make one decision
    claims: tuple[tuple[str, ...], ...]  # the words claimed for each utterance
    call: str  # the test's, or UNKNOWN
    phone: str
    order: int  # in time, among the model's trials


def read_protocol(path: Path) -> list[Trial]:
    """The trials in file order. Equal values are one object, so a million rows stay small."""

    @cache
    def claims_of(claim: str) -> tuple[tuple[str, ...], ...]:
        return tuple(tuple(text.split()) for text in claim.split("|"))

    @cache
    def test_of(columns: str) -> tuple[str, tuple[str, ...], tuple[tuple[str, ...], ...], str, str]:
        test, utterances, claim, call, phone = columns.split("\t")
        if len(utterances.split()) != len(claims_of(claim)):
            raise ValueError
        return test, tuple(utterances.split()), claims_of(claim), call, phone

    shared, integer = cache(str), cache(int)
    trials, number, collecting = [], 1, gc.isenabled()
    gc.disable()  # the rows hold no cycles, and scanning them again and again would double the time
    try:
        with path.open(encoding="utf-8-sig") as stream:
            if tuple(stream.readline().split()) != PROTOCOL_COLUMNS:
                raise ValueError
            for number, line in enumerate(stream, 2):  # noqa: B007 (the error names the line)
                if not line.isspace():
                    model, speaker, rest = line.split("\t", 2)
                    test, _, order = rest.rpartition("\t")
                    trials.append(Trial(shared(model), shared(speaker), *test_of(test), integer(order)))
    except ValueError:
        cause = f"expected the tab-separated columns {', '.join(PROTOCOL_COLUMNS)}, with one claim an utterance"
        raise InputError(path, cause, number) from None
    except OSError as error:
        raise InputError(path, f"cannot be read ({error.strerror})") from None
    finally:
        if collecting:
            gc.enable()
    return trials
