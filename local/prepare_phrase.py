"""A pass-phrase database, from a table or from speaker folders, under the protocol of Li et al."""

from dataclasses import replace
from pathlib import Path

from pydantic import NonNegativeInt, PositiveInt

from tdsv.corpus.api import (
    Corpus,
    File,
    InputError,
    OwnOptions,
    Request,
    TdsvError,
    Utterance,
    default_models,
    default_trials,
    find_table,
    grouped,
    natural,
    one_word,
    own_corpus,
    read_genders,
    read_recordings,
    read_text,
)

AUDIO_SUFFIXES = {".wav", ".flac", ".mp3", ".m4a", ".ogg", ".sph", ".ulaw", ".ul"}


class PhraseOptions(OwnOptions):
    table: Path | None = None
    phrase: str | None = None
    train_speakers: NonNegativeInt = 0
    enroll_takes: PositiveInt = 5
    impostors: PositiveInt = 200


def prepare(request: Request) -> Corpus:
    options, root = request.parse(PhraseOptions), request.root("a table of recordings, or a folder for each speaker")
    lists = [root / "phrase.txt", root / "spk2gender"]
    if table := find_table(root, options.table):
        rows, genders = read_recordings(table, ("file", "speaker"), options.audio_channel)
        found = [(row.role, row.utterance) for row in rows]
    else:
        found, genders = [("", each) for each in in_folders(root, options.audio_channel)], {}
    phrase = options.phrase or (read_text(lists[0]).strip() if lists[0].exists() else "")
    if not phrase and not all(each.text for _, each in found):
        raise TdsvError(f"the pass-phrase is not known: put it in {lists[0]}, or in the table's prompt column")
    roles = grouped(found, lambda pair: pair[0])
    parts = {role: [replace(each, text=each.text or phrase) for _, each in own] for role, own in roles.items()}
    # Those with no role pass through `test`, which puts them in time order and normalises their text.
    free = {each.id for each in parts.get("", [])}
    parts["test"] = parts.get("test", []) + parts.get("", [])
    corpus = own_corpus(root, parts, read_genders(root) | genders, options)
    corpus.lists += lists + ([table] if table else [root, *(path for path in root.rglob("[!.]*") if path.is_dir())])
    assign_roles(corpus, [each for each in corpus.test if each.id in free], options)
    if not corpus.genders.keys() >= {each.speaker for each in corpus.enroll + corpus.test}:
        corpus.notes.append("Some genders are unknown, so impostors may be of the other one.")
    corpus.protocol, corpus.models = "li", default_models(corpus)
    corpus.trials = default_trials(corpus, options.impostors)
    return corpus


def in_folders(root: Path, channel: int | None) -> list[Utterance]:
    """SPEAKER/CALL/take.wav, or SPEAKER/take.wav where calls are unknown."""
    utterances = []
    for path in sorted(root.glob("*/**/*")):
        names = [one_word(name) for name in path.relative_to(root).with_suffix("").parts]
        if path.suffix.lower() in AUDIO_SUFFIXES and not any(name.startswith(".") for name in names):
            call = "-".join(names[:-1]) if len(names) > 2 else None
            utterances.append(Utterance("-".join(names), names[0], "", File(path, channel=channel), call))
    if not utterances:
        raise InputError(root, "holds neither a .csv or .tsv table nor audio files in a folder for each speaker")
    return utterances


def assign_roles(corpus: Corpus, free: list[Utterance], options: PhraseOptions) -> None:
    """Move training speakers and enrolments out of the tests. A speaker with too few takes is only an impostor."""
    training = set(sorted({each.speaker for each in free}, key=natural)[: options.train_speakers])
    corpus.train += [each for each in free if each.speaker in training]
    enrolled, count = {(each.speaker, each.text) for each in corpus.enroll}, options.enroll_takes
    too_few = 0
    for (speaker, text), takes in grouped(free, lambda each: (each.speaker, each.text)).items():
        if speaker not in training and (speaker, text) not in enrolled:
            # From one call, as in the paper, if one has enough takes.
            takes = next((own for own in grouped(takes, lambda each: each.call).values() if len(own) >= count), takes)
            corpus.enroll += takes[:count] if len(takes) >= count else []
            too_few += len(takes) < count
    if not corpus.enroll:
        raise TdsvError(f"no evaluated speaker has {count} takes of a phrase; lower `enroll_takes` or `train_speakers`")
    moved = {each.id for each in corpus.train + corpus.enroll} & {each.id for each in free}
    corpus.test = [each for each in corpus.test if each.id not in moved]
    if too_few:
        corpus.notes.append(f"Speakers' phrases with fewer than {count} takes, and so with no model: {too_few}.")
