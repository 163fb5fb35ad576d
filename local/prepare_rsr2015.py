"""RSR2015 Part 1, from its own enrolment and trial lists. Speakers who are in none of them train."""

import re
from pathlib import Path
from typing import Literal

from tdsv.corpus.api import (
    Corpus,
    File,
    InputError,
    KeyedList,
    LexiconOptions,
    Request,
    Utterance,
    add_lists,
    read_text,
)

NAME = re.compile(r"([mf]\d{3})_(\d\d)_(\d{3})")  # the speaker, the session and the sentence
PART_1 = range(1, 31)


class RsrOptions(LexiconOptions):
    sentences: Path | None = None
    subset: Literal["dev", "eval"] = "eval"
    genders: tuple[Literal["m", "f"], ...] = ("m", "f")
    impostor_wrong_phrase: bool = False


def prepare(request: Request) -> Corpus:
    options, root = request.parse(RsrOptions), request.root("RSR2015's sph and key directories")
    table = options.sentences or root / "sentences.txt"
    if not table.is_file():
        raise InputError(table, "no such file; list Part 1's sentences there as `001 its words`, or set `sentences`")
    corpus = Corpus(
        "RSR2015 Part 1, Anthony Larcher, Kong Aik Lee, Bin Ma and Haizhou Li",
        lexicon=options.read_lexicon(root),
        notes=["Wideband recordings from mobile devices, resampled to 8 kHz."],
        lists=[table, options.lexicon_path(root)],
    )
    listed, texts = KeyedList(table), {}
    for number, text in listed.items():
        if not (number.isdecimal() and text):
            raise listed.fault(number, "expected the sentence's number, a space and its words")
        texts[int(number)] = text
    paths = {path.stem.lower(): path for suffix in ("wav", "sph") for path in root.glob(f"sph/*/*/*.{suffix}")}

    def recording(name: str) -> Utterance | None:
        if not (found := NAME.fullmatch(name)) or int(found[3]) not in texts or int(found[3]) not in PART_1:
            return None
        speaker, session, sentence = found.groups()
        corpus.genders[speaker] = speaker[0]
        path = paths.get(name, root / "sph" / {"m": "male", "f": "female"}[speaker[0]] / speaker / f"{name}.sph")
        return Utterance(name, speaker, texts[int(sentence)], File(path), f"{speaker}_{session}")

    keys = root / "key/part1"
    for gender in sorted(set(options.genders)):
        lists = (find_list(keys, kind, f"3sesspwd{options.subset}{gender}") for kind in ("trn", "ndx"))
        add_lists(corpus, next(lists), next(lists), recording, options.impostor_wrong_phrase)
    enrolments = sorted(keys.glob("trn/*.trn"))
    corpus.lists += enrolments
    held_out = {found[1] for path in enrolments for found in NAME.finditer(read_text(path))}
    held_out |= {each.speaker for each in corpus.test}
    background = (name for name in sorted(paths) if name[:4] not in held_out and name[0] in options.genders)
    corpus.train = [each for name in background if (each := recording(name))]
    return corpus


def find_list(keys: Path, kind: str, letters: str) -> Path:
    """The corpus punctuates its lists' names in several ways: 3sesspwd_eval_m.trn, but 3sess-pwd_eval_m.ndx."""
    for path in sorted(keys.glob(f"{kind}/*.{kind}")):
        if re.sub(r"[-_]", "", path.stem.lower()) == letters:
            return path
    raise InputError(keys / kind, f"has no list such as 3sess-pwd_{letters[8:-1]}_{letters[-1]}.{kind}")
