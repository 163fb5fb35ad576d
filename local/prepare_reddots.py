"""RedDots Part 1, from its own enrolment and trial lists. Every speaker is evaluated, so there is no training set."""

import codecs
import re
from typing import Literal

from tdsv.corpus.api import Corpus, File, InputError, LexiconOptions, RawPcm, Request, Utterance, add_lists

NAME = re.compile(r"(\d{8})\d*_([mf]\d+)_\d+")  # the time, the speaker and the sentence


class RedDotsOptions(LexiconOptions):
    genders: tuple[Literal["m", "f"], ...] = ("m", "f")
    impostor_wrong_phrase: bool = True


def prepare(request: Request) -> Corpus:
    options, root = request.parse(RedDotsOptions), request.root("RedDots's pcm, ndx and infos directories")
    script, texts = root / "infos/script.txt", {}
    if not script.is_file():
        raise InputError(script, "no such file; --corpus-dir should hold RedDots's pcm, ndx and infos directories")
    for number, line in enumerate(script.read_bytes().removeprefix(codecs.BOM_UTF8).splitlines(), 1):
        name, separator, text = line.decode("latin-1").partition(";")
        if not separator and name.strip():
            raise InputError(script, "expected `utterance;text`", number)
        texts[name.strip().rpartition("/")[2].lower()] = text
    corpus = Corpus(
        "RedDots Part 1, Kong Aik Lee and others",
        lexicon=options.read_lexicon(root),
        notes=["Wideband recordings from mobile devices, resampled to 8 kHz. A speaker's day counts as one call."],
        lists=[script, options.lexicon_path(root)],
    )

    def recording(name: str) -> Utterance | None:
        if name not in texts or not (found := NAME.fullmatch(name)):
            return None
        day, speaker = found.groups()
        corpus.genders[speaker] = speaker[0]
        path = root / "pcm" / speaker / f"{name}.pcm"
        converted = not path.exists() and path.with_suffix(".wav").exists()
        source = File(path.with_suffix(".wav")) if converted else RawPcm(path, 16000)
        return Utterance(f"{speaker}/{name}", speaker, texts[name], source, f"{speaker}-{day}")

    for gender in sorted(set(options.genders)):
        lists = root / f"ndx/{gender}_part_01.trn", root / f"ndx/{gender}_part_01.ndx"
        add_lists(corpus, *lists, recording, options.impostor_wrong_phrase)
    return corpus
