"""An experiment gives each output its data directory and its models, and says where the results go."""

import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from tdsv.corpus.datadir import Utterance, read_bad_recordings, read_data_dir, read_model2utt
from tdsv.corpus.protocol import Trial, read_protocol
from tdsv.errors import InputError, Unscorable
from tdsv.evaluation.key import read_key
from tdsv.features import FrontEnd
from tdsv.files import read_text
from tdsv.lexicon import Lexicon, complete, normalise, read_lexicon
from tdsv.methods import Words
from tdsv.recipe.config import Config
from tdsv.recipe.fingerprints import digest, file_digest, loaded, stamp

TRAIN, SIMULATED, CALIBRATION, ENROLL, TEST = "train", "train-simulated", "calibration", "enroll", "test"
Claimed = tuple[str, Words]  # an utterance, and the words that it is claimed to hold


class DropsCaches:
    """Goes to workers without its private caches, which each process fills for itself."""

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if not name.startswith("_")}


@dataclass(frozen=True, eq=False)
class Experiment(DropsCaches):
    """That of a prepared corpus, whose sets lie under `data`."""

    config: Config
    data: Path
    directory: Path

    @property
    def _train_data(self) -> Path:
        return (self.config.training.data or self.data).resolve()

    def set_directory(self, name: str) -> Path:
        if name == SIMULATED:
            return self.directory / SIMULATED
        return (self._train_data if name == TRAIN else self.data) / name

    def has(self, name: str) -> bool:
        return (self.set_directory(TRAIN if name == SIMULATED else name) / "utt2spk").exists()

    def utterances(self, name: str) -> dict[str, Utterance]:
        return utterances_in(self.set_directory(name))

    @cached_property
    def _bad_recordings(self) -> dict[str, str]:
        return read_bad_recordings(self.data)

    def missing(self, utterance: str) -> Unscorable:
        return Unscorable(self._bad_recordings.get(utterance, f"{utterance} is not in the data directory"))

    def samples(self, name: str, utterance: str) -> np.ndarray:
        found = self.utterances(name).get(utterance)
        if found is None:
            raise self.missing(utterance)
        return samples_of(found)

    def check_training(self) -> None:
        """Stage 0 keeps a corpus's own evaluated speakers out of `train`; a borrowed `train` is checked here."""
        if self._train_data == self.data:
            return
        evaluated = [each for name in (ENROLL, TEST) if self.has(name) for each in self.utterances(name).values()]
        training = self.utterances(TRAIN).values()
        if shared := {each.speaker for each in training} & {each.speaker for each in evaluated}:
            raise InputError(self.set_directory(TRAIN), f"holds evaluated speakers: {' '.join(sorted(shared))}")
        if {each.digest for each in training if each.digest} & {each.digest for each in evaluated}:
            raise InputError(self.set_directory(TRAIN), "holds recordings that are evaluated")

    def stored_features(self, name: str, front_end: FrontEnd) -> Path | None:
        """The scp of this front end's features of a set, if the set came with them."""
        return None

    def enrolled(self, system: str) -> Path | None:
        """The directory of a system's voiceprints, if they were made beforehand."""
        return None

    def models(self) -> dict[str, list[str]]:
        """Each model's enrolment utterances."""
        return read_model2utt(self.set_directory(ENROLL) / "model2utt")

    def trials(self) -> list[Trial]:
        return loaded(read_protocol, self.data / "protocol.tsv")

    @property
    def key(self) -> Path:
        """The file that labels the trials."""
        return self.data / "key.tsv"

    def is_target(self) -> np.ndarray:
        key = read_key(self.key)
        if list(zip(key.models, key.tests, strict=True)) != [(trial.model, trial.test) for trial in self.trials()]:
            raise InputError(self.key, "does not list the trials of protocol.tsv in the same order; run stage 0 again")
        return key.is_target

    @cached_property
    def prompted(self) -> bool:
        path = self.data / "corpus.json"
        return path.exists() and bool(json.loads(read_text(path))["prompted"])

    @cached_property
    def _lexicon(self) -> Lexicon:
        paths = [path for root in (self._train_data, self.data) if (path := root / "lexicon.txt").exists()]
        if paths:
            return {word: ways for path in paths for word, ways in loaded(read_lexicon, path).items()}
        return complete({}, {word for u in self.utterances(TRAIN).values() for word in normalise(u.text)})

    @property
    def lexicon(self) -> Lexicon:
        return self._lexicon

    def words(self, utterance: Utterance) -> Words:
        return words_of(utterance.text, self._lexicon)

    def claims(self, name: str) -> list[Claimed]:
        """Tests are decoded as each trial claims; their own transcripts only label trials."""
        if name == TEST:
            pairs = {(trial.utterances, trial.claims) for trial in self.trials()}
            claims = {claimed for utterances, texts in pairs for claimed in zip(utterances, texts, strict=True)}
        else:
            claims = {(utterance.id, self.words(utterance)) for utterance in self.utterances(name).values()}
        if unknown := {word for _, words in claims for word in words} - self._lexicon.keys():
            raise InputError(self.data / "lexicon.txt", f"lacks these words of {name}: {' '.join(sorted(unknown))}")
        if name == TRAIN and self.config.training.other_texts:
            claimed = {f" {' '.join(words)} " for _, words in self.claims(TEST)}
            claims = {c for c in claims if not any(text in f" {' '.join(c[1])} " for text in claimed)}
        return sorted(claims, key=lambda claim: claim[::-1])  # by text, so that each graph is built once

    def audio_digest(self, name: str) -> str | None:
        directory = self.set_directory(name)
        if name == SIMULATED or (directory / "utt2digest").exists():
            return None if name == SIMULATED else file_digest(directory / "utt2digest")
        return audio_files_digest(directory)

    def labels_digest(self, name: str) -> str:
        if name == SIMULATED:
            return self.labels_digest(TRAIN)
        lists = ("text", "utt2spk", "utt2call", "utt2channel", "spk2gender")
        paths = [self.data / "protocol.tsv"] if name == TEST else [self.set_directory(name) / each for each in lists]
        paths += [root / "lexicon.txt" for root in (self._train_data, self.data)]
        held_out = self.labels_digest(TEST) if name == TRAIN and self.config.training.other_texts else None
        return digest([[file_digest(path) for path in paths], held_out])


def samples_of(utterance: Utterance) -> np.ndarray:
    try:
        return utterance.load()
    except InputError as error:
        if utterance.digest:  # stage 0 could read it, so it has changed since
            raise
        raise Unscorable(str(error)) from None


def words_of(text: str, lexicon: Lexicon) -> Words:
    words = tuple(text.split())
    return words if all(word in lexicon for word in words) else normalise(text, lexicon)


def utterances_in(directory: Path) -> dict[str, Utterance]:
    return loaded(_utterances_beside, directory / "utt2spk")


def _utterances_beside(listing: Path) -> dict[str, Utterance]:
    return {utterance.id: utterance for utterance in read_data_dir(listing.parent)}


def audio_files_digest(directory: Path) -> str:
    """Changes when a data directory's audio does, without reading it."""
    sources = [each.source for each in utterances_in(directory).values() if each.source]
    files = sorted({path for source in sources for path in source.files()})
    lists = [file_digest(directory / name) for name in ("wav.scp", "segments")]
    return digest([list(utterances_in(directory)), lists, [stamp(path) for path in files]])
