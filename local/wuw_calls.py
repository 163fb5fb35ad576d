"""The Wake-Up-Word II calls, and the phrases that are joined from their keywords.

wuw_call2spk gives each call's speaker and subset. It was derived automatically (model-labelled) from the corpus's
transcripts and gender tags, and not checked by ear.
"""

import json
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tdsv.corpus.api import (
    RATE,
    Corpus,
    File,
    InputError,
    Joined,
    KeyedList,
    Lexicon,
    Repository,
    Request,
    Utterance,
    corpus_root,
    english,
    normalise,
    read_text,
)

PRONUNCIATIONS = {
    "operator": "AA P ER EY T ER",
    "thinkengine": "TH IH NG K EH N JH AH N",
    "onword": "AA N W ER D",
    "wildfire": "W AY L D F AY ER",
    "voyager": "V OY IH JH ER",
}
KEYWORDS = list(PRONUNCIATIONS)
LEXICON: Lexicon = {word: (tuple(phones.split()),) for word, phones in PRONUNCIATIONS.items()}
PHRASES = {f"p{first + 1}": [KEYWORDS[(first + step) % 5] for step in range(3)] for first in range(5)}
# Each keyword is said alone (utterances 1-5) and in a sentence (6-10). Utterance 0, the caller's name, is never read.
TAKES = {"iso": (1, 0.15), "sen": (6, 0.03)}  # the first utterance's number, and the margin in seconds
MAX_CALLS = 4  # a speaker
_KEYWORD_STEMS = re.compile("operat|thinkengine|onw[oa]rd|wildfire|voyag")
_LEAST_PIECE = 0.1  # seconds
_NOISE_MARK = re.compile(r"\[+[^\]]*\]+|\{[^}]*\}")
_UNCLEAR = re.compile(r"\(|\*|~|<|\[\.\.\.|\[skip|\[non-english|\w-(?!\w)|(?<!\w)-\w|[\d\ufffd@]")


class WuwOptions(Repository):
    url: str = "https://github.com/wake-up-word/wuw-corpus-ii"
    commit: str = "edd16fe0"
    sentences: bool = False
    call2spk: Path | None = None
    subset: str = "dev"


@dataclass
class Call:
    root: Path
    number: str
    speaker: str
    entries: dict[int, dict[str, Any]]
    copied: set[str]  # the checksums that several of the corpus's files have

    def keyword(self, word: str, take: str) -> File | None:
        first, margin = TAKES[take]
        entry = self.entries.get(first + KEYWORDS.index(word))
        if not entry or word not in entry["transcription"].lower() or None in (entry["startTime"], entry["endTime"]):
            return None
        path, start, end = self.root / entry["filePath"], entry["startTime"], entry["endTime"]
        usable = start >= 0 and 0.25 <= end - start <= 2 and end * RATE <= path.stat().st_size
        return File(path, max(0.0, start - margin), end + margin) if usable else None

    def join(self, name: str, words: Sequence[str], take: str) -> Utterance | None:
        keywords = tuple(found for word in words if (found := self.keyword(word, take)))
        return self._utterance(name, words, Joined(keywords)) if len(keywords) == len(words) else None

    def phrases(self, take: str) -> dict[str, Utterance]:
        joined = {phrase: self.join(f"{phrase}-{take}", words, take) for phrase, words in PHRASES.items()}
        return {phrase: utterance for phrase, utterance in joined.items() if utterance}

    def sentences(self) -> Iterator[Utterance]:
        for number, words, path in self._clear_sentences():
            yield self._utterance(f"s{number:02}", words, File(path))

    def sentences_without_keywords(self) -> Iterator[Utterance]:
        """Only a sentence's own keyword has times, so one that holds any other is left out."""
        for number, words, path in self._clear_sentences():
            word = KEYWORDS[number - TAKES["sen"][0]]
            keyword, rest = self.keyword(word, "sen"), [other for other in words if other != word]
            if not keyword or not keyword.end or len(rest) != len(words) - 1 or _KEYWORD_STEMS.search("".join(rest)):
                continue
            pieces = []
            if words[0] != word and keyword.start > _LEAST_PIECE:
                pieces.append(File(path, 0.0, keyword.start))
            if words[-1] != word and keyword.end + _LEAST_PIECE < path.stat().st_size / RATE:
                pieces.append(File(path, keyword.end))
            if pieces:
                yield self._utterance(f"s{number:02}", rest, Joined(tuple(pieces)))

    def _clear_sentences(self) -> Iterator[tuple[int, tuple[str, ...], Path]]:
        """The free sentences whose every word is clear and has a pronunciation."""
        for number, entry in sorted(self.entries.items()):
            transcript, path = entry["transcription"], self.root / entry["filePath"]
            if number < TAKES["sen"][0] or _UNCLEAR.search(transcript) or entry["checksum"] in self.copied:
                continue
            words = normalise(re.sub(r"[_^+%]", " ", _NOISE_MARK.sub(" ", transcript)))
            if words and all(word in LEXICON or english(word) for word in words) and path.stat().st_size > RATE / 4:
                yield number, words, path

    def _utterance(self, name: str, words: Sequence[str], source: File | Joined) -> Utterance:
        phone = next(iter(self.entries.values()))["phonetype"]
        name = f"{self.speaker}-{self.number}-{name}"
        return Utterance(name, self.speaker, " ".join(words), source, self.number, phone)


def read_calls(request: Request, keywords: bool = True) -> tuple[Corpus, list[Call]]:
    """The corpus with its models and a training set, which may lack the `keywords`; and the evaluated calls."""
    options = request.parse(WuwOptions)
    index = corpus_root(request, options, "data.json") / "data.json"
    entries: dict[str, dict[int, dict[str, Any]]] = {}
    try:
        for entry in json.loads(read_text(index))["entries"]:
            if number := int(entry["utteranceNumber"]):
                entries.setdefault(entry["sessionNumber"], {})[number] = entry
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(index, f"is not the corpus's list of recordings ({error})") from None
    table = KeyedList(options.call2spk or Path(__file__).with_name("wuw_call2spk"))
    checksums = Counter(entry["checksum"] for call in entries.values() for entry in call.values())
    copied = {checksum for checksum, count in checksums.items() if count > 1}
    background: list[Call] = []
    evaluated: list[Call] = []
    kept = Counter[str]()
    for session, row in table.items():
        if not re.fullmatch(r"[mf]\S*\s+\S+", row):
            raise table.fault(session, "expected `call speaker subset`, where the speaker starts with m or f")
        speaker, subset = row.split()
        call = Call(index.parent, session, speaker, entries.get(session, {}), copied)
        wanted = subset == "background" or (subset == options.subset and len(call.phrases("iso")) == len(PHRASES))
        if wanted and kept[speaker] < MAX_CALLS:
            kept[speaker] += 1
            (background if subset == "background" else evaluated).append(call)

    corpus = Corpus(
        "Wake-Up-Word II corpus, Veton Këpuska, CC BY-SA 4.0",
        genders={speaker: speaker[0] for speaker in kept},
        lexicon=LEXICON,
        notes=[
            "Real telephone calls. A phrase is three keywords of one call, joined.",
            "Calls were linked to speakers automatically and not checked by ear; a few links may be wrong.",
            "Same phone means the same type of phone: landline, mobile or speakerphone.",
        ],
        lists=[index, table.path],
    )
    if keywords:
        corpus.train = [phrase for call in background for take in TAKES for phrase in call.phrases(take).values()]
        if options.sentences:
            corpus.train += [sentence for call in background for sentence in call.sentences()]
    else:
        corpus.train = [sentence for call in background for sentence in call.sentences_without_keywords()]
    for call in evaluated:
        alone = call.phrases("iso")
        for phrase, in_sentences in call.phrases("sen").items():
            corpus.enroll += [alone[phrase], in_sentences]
            corpus.models[alone[phrase].id.removesuffix("-iso")] = [alone[phrase].id, in_sentences.id]
    return corpus, sorted(evaluated, key=lambda call: call.number)
