"""AN4: spelled words and numbers. It gives a training set and no trials."""

import re

from tdsv.corpus.api import (
    Corpus,
    File,
    InputError,
    Repository,
    Request,
    Utterance,
    corpus_root,
    numbered_lines,
    read_lexicon,
)


class An4Options(Repository):
    url: str = "https://github.com/cmusphinx/an4"
    commit: str = "b567d132"


def prepare(request: Request) -> Corpus:
    root = corpus_root(request, request.parse(An4Options), "etc/an4.dic")
    audio = {path.stem: path for suffix in ("sph", "flac", "wav") for path in root.glob(f"wav/*/*/*.{suffix}")}
    lists = [root / "etc/an4.dic", root / "etc/an4_train.transcription", root / "etc/an4_test.transcription"]
    utterances = []
    for transcription in lists[1:]:
        for number, line in numbered_lines(transcription):
            found = re.fullmatch(r"(.*)\((\S+)\)", line)
            if not found or found[2] not in audio:
                raise InputError(transcription, "expected `WORDS (name)`, with that recording under wav/", number)
            path = audio[found[2]]
            speaker = path.parent.name
            utterances.append(Utterance(f"{speaker}-{path.stem}", speaker, found[1], File(path), call=speaker))
    return Corpus(
        "AN4, Carnegie Mellon University, BSD-style licence",
        train=utterances,
        genders={each.speaker: each.speaker[0] for each in utterances},
        lexicon=read_lexicon(lists[0]),
        lists=lists,
    )
