"""What a prepare script is given, and what it returns."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Any, Literal, NamedTuple, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from tdsv.audio.telephone import Handset
from tdsv.corpus.datadir import Utterance
from tdsv.corpus.protocol import UNKNOWN
from tdsv.errors import InputError, TdsvError
from tdsv.lexicon import Lexicon, normalise
from tdsv.lexicon.languages import foreign_readings, is_english

PARTS = ("train", "enroll", "test", "calibration")


class Options(BaseModel):
    """The base of a corpus's options."""

    model_config = ConfigDict(extra="forbid", frozen=True)


OptionsT = TypeVar("OptionsT", bound=Options)


@dataclass
class Request:
    corpus_dir: Path | None
    out_dir: Path
    download_dir: Path
    phones: dict[str, Handset]
    options: dict[str, Any]
    nj: int

    def parse(self, kind: type[OptionsT]) -> OptionsT:
        """The options, checked against the fields of `kind`."""
        try:
            return kind.model_validate(self.options or {})
        except ValidationError as error:
            fault = error.errors()[0]
            known = f"unknown; this corpus has: {', '.join(kind.model_fields) or 'none'}"
            cause = known if fault["type"] == "extra_forbidden" else fault["msg"]
            raise TdsvError(f"option '{fault['loc'][0]}' under `corpora:` in the config: {cause}") from None

    def root(self, holding: str) -> Path:
        """The corpus directory. `holding` tells a user who gave none what it should hold."""
        if self.corpus_dir is None:
            raise TdsvError(f"this corpus needs --corpus-dir DIR, where DIR holds {holding}")
        if not self.corpus_dir.is_dir():
            raise InputError(self.corpus_dir, f"no such directory; --corpus-dir should hold {holding}")
        return self.corpus_dir.resolve()

    def phones_named(self, names: Iterable[str]) -> dict[str, Handset]:
        try:
            return {name: self.phones[name] for name in names}
        except KeyError as error:
            raise TdsvError(f"no simulated phone is called {error}; the config has: {', '.join(self.phones)}") from None


class Pairing(NamedTuple):
    """A trial. Unless `target` says so, its label follows from who spoke and what was said."""

    model: str
    test: str  # a test utterance, or one of Corpus.test_calls
    target: bool | None = None
    condition: str = UNKNOWN


@dataclass
class Corpus:
    """Utterances and trials under the corpus's own ids. List each speaker's tests in time order."""

    credit: str
    train: list[Utterance] = field(default_factory=list)
    enroll: list[Utterance] = field(default_factory=list)
    test: list[Utterance] = field(default_factory=list)
    calibration: list[Utterance] = field(default_factory=list)
    models: dict[str, list[str]] = field(default_factory=dict)  # if empty, see pairing.default_models
    trials: list[Pairing] | None = None  # if none, see pairing.default_trials
    test_calls: dict[str, list[str]] = field(default_factory=dict)  # tests made of several utterances
    genders: dict[str, str] = field(default_factory=dict)
    lexicon: Lexicon = field(default_factory=dict)  # CMUdict supplies the other words
    protocol: Literal["li", "cnorm", "demo-rv1"] | None = None
    prompted: bool = False
    synthetic_speech: bool = False
    phones: dict[str, Handset] = field(default_factory=dict)  # the simulated ones
    notes: list[str] = field(default_factory=list)
    lists: list[Path] = field(default_factory=list)  # the files read besides audio
    allow_training_overlap: bool = False
    language: str | None = None  # of the transcripts; with one, words that the lexicon lacks are guessed

    def __post_init__(self) -> None:
        self.normalise_texts()

    def normalise_texts(self) -> None:
        spoken = cache(lambda text: " ".join(spoken_words(text, self.lexicon, self.language)))
        for part, utterances in self.parts().items():
            setattr(self, part, [replace(each, text=spoken(each.text)) for each in utterances])

    def parts(self) -> dict[str, list[Utterance]]:
        """The parts that have utterances."""
        return {part: getattr(self, part) for part in PARTS if getattr(self, part)}

    def enrolments(self) -> dict[str, list[Utterance]]:
        """Each model's utterances."""
        return _grouped(self.models, self.enroll, "model")

    def tests(self) -> dict[str, list[Utterance]]:
        """Each test's utterances: the phrases, then the calls."""
        return {each.id: [each] for each in self.test} | _grouped(self.test_calls, self.test, "test call")


def spoken_words(transcript: str, lexicon: Lexicon, language: str | None) -> tuple[str, ...]:
    if language is None or is_english(language):
        return normalise(transcript, lexicon)
    return foreign_readings(transcript, lexicon)[0]


def _grouped(groups: dict[str, list[str]], utterances: list[Utterance], kind: str) -> dict[str, list[Utterance]]:
    by_id = {each.id: each for each in utterances}
    for group, members in groups.items():
        if not members or not by_id.keys() >= set(members):
            raise TdsvError(f"{kind} '{group}' names no utterance, or one that is not in its part: {' '.join(members)}")
        if len(speakers := {by_id[member].speaker for member in members}) > 1:
            raise TdsvError(f"{kind} '{group}' has utterances of several speakers: {', '.join(sorted(speakers))}")
    return {group: [by_id[member] for member in members] for group, members in groups.items()}
