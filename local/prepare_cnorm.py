"""Your own recordings from several handsets, listed in a table, under either protocol of Huang and Rao."""

from pathlib import Path
from typing import Literal

from tdsv.corpus.api import (
    Corpus,
    InputError,
    OwnOptions,
    Pairing,
    Request,
    Row,
    calls_of_several,
    cnorm_protocol,
    default_models,
    default_trials,
    find_table,
    grouped,
    own_corpus,
    read_recordings,
)

COLUMNS = ("file", "speaker", "phone", "call", "role", "prompt")


class CnormOptions(OwnOptions):
    table: Path | None = None
    protocol: Literal["cnorm", "demo-rv1"] = "cnorm"


def prepare(request: Request) -> Corpus:
    options, root = request.parse(CnormOptions), request.root(f"a table with the columns {', '.join(COLUMNS)}")
    table = find_table(root, options.table) or root / "recordings.csv"
    rows, genders = read_recordings(table, COLUMNS, options.audio_channel)
    roles = grouped(rows, lambda row: row.role)
    calls: dict[str | None, Row] = {}
    for row in rows:
        first = calls.setdefault(row.utterance.call, row)
        if row.utterance.channel != first.utterance.channel:
            raise InputError(table, f"this call has another phone on line {first.line}; name each call once", row.line)
    corpus = own_corpus(root, {role: [row.utterance for row in own] for role, own in roles.items()}, genders, options)
    corpus.lists.append(table)
    corpus.protocol, corpus.prompted, corpus.test_calls = options.protocol, True, calls_of_several(corpus.test)
    if options.protocol == "cnorm":
        cnorm_protocol(corpus)
    else:
        demo_rv1_protocol(corpus, roles.get("test", []), table)
    return corpus


def demo_rv1_protocol(corpus: Corpus, tests: list[Row], table: Path) -> None:
    """One model a speaker. A test that claims to be someone else meets only that model."""
    corpus.models = default_models(corpus)
    claimed = {}
    for row in tests:
        if row.claims and row.claims != row.utterance.speaker:
            if row.claims not in corpus.models:
                raise InputError(table, f"this test claims to be '{row.claims}', who is not enrolled", row.line)
            claimed[row.utterance.id] = row.claims
    for call, phrases in list(corpus.test_calls.items()):
        if len({claimed.get(phrase) for phrase in phrases}) > 1:
            del corpus.test_calls[call]  # its phrases ask for different decisions
        elif phrases[0] in claimed:
            claimed[call] = claimed[phrases[0]]
    corpus.trials = [trial for trial in default_trials(corpus) if trial.test not in claimed]
    corpus.trials += [Pairing(model, test, condition="disguised") for test, model in claimed.items()]
