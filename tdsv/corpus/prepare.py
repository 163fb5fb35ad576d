"""Stage 0: run a corpus's prepare script, check what it describes, and write the data directories."""

import json
import runpy
import sys
from dataclasses import replace
from pathlib import Path

from tdsv.audio import RATE
from tdsv.corpus import leaks
from tdsv.corpus.cuts import write_recordings_and_supervisions
from tdsv.corpus.datadir import Utterance
from tdsv.corpus.description import Corpus, Options, Pairing, Request
from tdsv.corpus.labelling import TrialTables
from tdsv.corpus.naming import Names, kaldi_names
from tdsv.corpus.pairing import default_models, default_trials
from tdsv.corpus.rendering import Rendered, render, report_bad
from tdsv.corpus.writing import write_rendered
from tdsv.errors import InputError, TdsvError
from tdsv.extras import require
from tdsv.files import write_lines
from tdsv.lexicon import complete, write_lexicon

__all__ = ["Corpus", "Options", "Pairing", "Request", "Utterance", "run_script", "write_corpus"]


def run_script(script: Path, request: Request) -> list[Path]:
    """Prepare the corpus of `script` into `request.out_dir`, and return every file that the result depends on."""
    if request.corpus_dir and request.out_dir.resolve() == request.corpus_dir.resolve():
        raise InputError(request.corpus_dir, "is both the corpus and the output; choose another --name")
    corpus, code = _describe(script.resolve(), request)
    write_corpus(corpus, script.stem.removeprefix("prepare_").replace("_", "-"), request.out_dir, request.nj)
    sources = {each.source for utterances in corpus.parts().values() for each in utterances if each.source}
    audio = {path for source in sources for path in source.files()}
    return sorted({path.absolute() for path in (*code, *corpus.lists, *audio)})


def _describe(script: Path, request: Request) -> tuple[Corpus, list[Path]]:
    """The script's corpus, and its code: itself and the modules beside it that it imports."""
    if not script.is_file():
        raise InputError(script, "no such prepare script")
    before = set(sys.modules)
    sys.path.insert(0, str(script.parent))
    try:
        prepare = runpy.run_path(str(script), run_name=script.stem).get("prepare")
        corpus = prepare(request) if prepare else None
    finally:
        sys.path.remove(str(script.parent))
        beside = {path.stem: path for path in script.parent.glob("*.py") if path.stem in sys.modules}
        for name in beside.keys() - before:  # another recipe's script may have its own modules of these names
            del sys.modules[name]
    if not isinstance(corpus, Corpus):
        raise InputError(script, "must define prepare(request), which returns a tdsv.corpus.api.Corpus")
    return corpus, [script, *beside.values()]


def write_corpus(corpus: Corpus, name: str, out_dir: Path, nj: int) -> None:
    """Check `corpus` and write it, the quick checks first."""
    require("recipe")
    if not corpus.parts() or bool(corpus.enroll) != bool(corpus.test):
        raise TdsvError(f"the corpus has {len(corpus.enroll)} enrolment and {len(corpus.test)} test utterances")
    corpus.normalise_texts()  # a script may have added utterances
    names = kaldi_names(corpus.parts())
    parts = {part: _renamed(own, names[part]) for part, own in corpus.parts().items()}
    utterances = {each.id: each for own in parts.values() for each in own}
    words = {word for each in utterances.values() for word in each.text.split()}
    lexicon = complete(corpus.lexicon, words, corpus.language)
    leaks.check_speakers(corpus)
    tables = _trial_tables(corpus, names) if corpus.test else None

    good, bad = render(list(utterances.values()), out_dir / "wav", nj)
    for part, own in parts.items():
        if part != "test" or corpus.prompted:
            bad |= {each.id: "its transcript holds no words" for each in own if not each.text}
    report_bad(out_dir, parts, bad)
    usable, digests = {}, {}  # by part, then by the corpus's own id
    for part in parts:
        usable[part] = {old: good[new] for old, new in names[part].items() if new not in bad}
        digests[part] = {old: each.utterance.digest for old, each in usable[part].items()}
    if tables:
        leaks.check_audio(corpus, digests)
    for part in parts:
        rendered = list(usable[part].values())
        write_rendered(out_dir / part, rendered, corpus.genders)
        write_recordings_and_supervisions(out_dir / part, rendered, corpus.genders)

    write_lexicon(out_dir / "lexicon.txt", {word: lexicon[word] for word in words})
    _write_renamed(out_dir / "renamed.tsv", names)
    if tables:
        tables.write(out_dir)
        _write_model2utt(out_dir / "enroll/model2utt", corpus.models, names["enroll"])
    notes = _notes(corpus, tables, len(bad))
    write_lines(out_dir / "corpus.json", [_facts(corpus, name, notes)])
    _print_summary(name, usable, tables, notes)


def _renamed(utterances: list[Utterance], names: dict[str, str]) -> list[Utterance]:
    return [replace(each, id=names[each.id]) for each in utterances]


def _write_renamed(path: Path, names: Names) -> None:
    rows = [f"{new}\t{part}\t{old}" for part in names for old, new in names[part].items() if new != old]
    if rows:
        write_lines(path, ["utterance\tpart\toriginal", *sorted(rows)])


def _write_model2utt(path: Path, models: dict[str, list[str]], names: dict[str, str]) -> None:
    lines = []
    for model in sorted(models):
        utterances = sorted(names[each] for each in models[model])
        lines.append(" ".join([model, *utterances]))
    write_lines(path, lines)


def _trial_tables(corpus: Corpus, names: Names) -> TrialTables:
    corpus.models = corpus.models or default_models(corpus)
    if corpus.trials is None:
        corpus.trials = default_trials(corpus)
    tables = TrialTables(corpus, names["test"])
    if not tables.counts["target"]:
        raise TdsvError(
            "there are no target trials: one needs a test by an enrolled speaker, "
            "of the enrolled phrase, from another call and recording than the enrolment"
        )
    return tables


def _notes(corpus: Corpus, tables: TrialTables | None, bad: int) -> list[str]:
    notes = list(corpus.notes)
    if any(each.call is None for each in corpus.enroll + corpus.test):
        notes.append("Calls are unknown: a target may share a call with its enrolment, which lowers the error rates.")
    if tables:
        if unused := len(corpus.tests().keys() - {trial.test for trial in corpus.trials or []}):
            notes.append(f"Tests that are in no trial: {unused}.")
        if tables.overruled:
            notes.append(
                f"Listed labels that disagree with the speakers or transcripts, and were kept: {tables.overruled}."
            )
    if corpus.allow_training_overlap:
        notes.append("Evaluated speakers were allowed in training, which lowers the error rates.")
    if bad:
        notes.append(f"Recordings that could not be used, with their reasons in bad_recordings.tsv: {bad}.")
    return notes


def _facts(corpus: Corpus, name: str, notes: list[str]) -> str:
    facts = {
        "name": name,
        "credit": corpus.credit,
        "protocol": corpus.protocol,
        "prompted": corpus.prompted,
        "synthetic_speech": corpus.synthetic_speech,
        "simulated_channels": bool(corpus.phones),
        "notes": notes,
        "phones": {name: phone.model_dump(mode="json") for name, phone in corpus.phones.items()},
    }
    return json.dumps(facts, indent=2, ensure_ascii=False)


def _print_summary(
    name: str, usable: dict[str, dict[str, Rendered]], tables: TrialTables | None, notes: list[str]
) -> None:
    print(f"corpus {name}")
    for part, rendered in usable.items():
        speakers = len({each.utterance.speaker for each in rendered.values()})
        minutes = sum(each.samples for each in rendered.values()) / RATE / 60
        print(f"  {part}: {len(rendered):,} utterances, {speakers:,} speakers, {minutes:,.1f} min")
    if tables:
        print("  trials: " + ", ".join(f"{count:,} {kind}" for kind, count in sorted(tables.counts.items())))
    for note in notes:
        print(f"  note: {note}")
