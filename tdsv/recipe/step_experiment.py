"""What one step works on: plain data directories, and the models that it was given."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np

from tdsv.corpus.datadir import read_bad_recordings
from tdsv.corpus.lists import KeyedList
from tdsv.corpus.protocol import UNKNOWN, Trial
from tdsv.corpus.trial_lists import read_trial_list
from tdsv.errors import InputError
from tdsv.features import FrontEnd
from tdsv.grouping import grouped
from tdsv.lexicon import Lexicon
from tdsv.methods import Words
from tdsv.recipe.experiment import ENROLL, SIMULATED, TEST, TRAIN, Experiment, audio_files_digest, utterances_in
from tdsv.recipe.fingerprints import digest, file_digest
from tdsv.recipe.stored_features import StoredFeatures, archive_digest

_LISTS = ("text", "utt2spk", "utt2call", "utt2channel", "spk2gender")


@dataclass(frozen=True)
class DataSet:
    directory: Path
    features: StoredFeatures | None

    @property
    def has_audio(self) -> bool:
        return (self.directory / "wav.scp").exists()


def left_out_of(directory: Path) -> dict[str, str]:
    """Why the step that made a data directory dropped each utterance that it did."""
    return read_bad_recordings(directory) | KeyedList(directory / "unscorable", optional=True)


@dataclass(frozen=True)
class TrialList:
    """A Kaldi trials file. A trial claims its model's phrase or, where it has none, the test's transcript."""

    path: Path
    phrases: Mapping[str, Words | None]

    def read(self, data: DataSet) -> tuple[list[tuple[str, str, tuple[str, ...]]], list[bool | None]]:
        """Each trial's model, test and utterances; and its label, if it has one. A test may be a call of utt2call."""
        utterances = utterances_in(data.directory)
        tests = {call: tuple(own) for call, own in grouped(utterances, lambda name: utterances[name].call).items()}
        tests |= {name: (name,) for name in (*utterances, *left_out_of(data.directory))}
        trials, labels = [], []
        for number, model, test, is_target in read_trial_list(self.path):
            if model not in self.phrases:
                raise InputError(self.path, f"no model called '{model}' was enrolled", number)
            if test not in tests:
                raise InputError(self.path, f"'{test}' is not an utterance of the data directory", number)
            trials.append((model, test, tests[test]))
            labels.append(is_target)
        return trials, labels


@dataclass(frozen=True, eq=False)
class StepExperiment(Experiment):
    """Its models are in `config`, as borrowed ones are."""

    sets: Mapping[str, DataSet]
    pronunciations: Lexicon = field(default_factory=dict)
    uses_prompts: bool = False
    trial_list: TrialList | None = None
    voiceprints: Mapping[str, Path] = field(default_factory=dict)

    def set_directory(self, name: str) -> Path:
        return self.sets[name].directory if name in self.sets else super().set_directory(name)

    def has(self, name: str) -> bool:
        return name in self.sets

    @cached_property
    def _bad_recordings(self) -> dict[str, str]:
        return {name: reason for data in self.sets.values() for name, reason in left_out_of(data.directory).items()}

    @cached_property
    def prompted(self) -> bool:
        return self.uses_prompts

    @cached_property
    def _lexicon(self) -> Lexicon:
        return self.pronunciations

    def stored_features(self, name: str, front_end: FrontEnd) -> Path | None:
        features = self.sets[name].features if name in self.sets else None
        return features.scp if features and features.are_of(front_end) else None

    def enrolled(self, system: str) -> Path | None:
        return self.voiceprints.get(system)

    def models(self) -> dict[str, list[str]]:
        utterances, listing = self.utterances(ENROLL), self.set_directory(ENROLL) / "model2utt"
        if not listing.exists():
            return grouped(utterances, lambda name: utterances[name].speaker)
        models = super().models()
        for model, takes in models.items():
            for take in takes:
                if take not in utterances and take not in self._bad_recordings:
                    raise InputError(listing, f"'{take}', of model '{model}', is not in utt2spk")
        return models

    @cached_property
    def _trials(self) -> tuple[list[Trial], list[bool | None]]:
        assert self.trial_list
        listed, labels = self.trial_list.read(self.sets[TEST])
        trials = []
        for order, (model, test, utterances) in enumerate(listed):
            phrase = self.trial_list.phrases[model]
            claims = tuple(self._prompts[name] if phrase is None else phrase for name in utterances)
            trials.append(Trial(model, UNKNOWN, test, utterances, claims, UNKNOWN, UNKNOWN, order))
        return trials, labels

    @cached_property
    def _prompts(self) -> dict[str, Words]:
        transcripts = {name: self.words(utterance) for name, utterance in self.utterances(TEST).items()}
        return dict.fromkeys(self._bad_recordings, ()) | transcripts

    def trials(self) -> list[Trial]:
        return self._trials[0]

    @property
    def key(self) -> Path:
        assert self.trial_list
        return self.trial_list.path

    def is_target(self) -> np.ndarray:
        labels = self._trials[1]
        if None in labels:
            raise InputError(self.key, "a system that adapts needs `target` or `nontarget` on every line")
        return np.array(labels)

    @cached_property
    def _audio_digests(self) -> dict[str, str]:
        return {
            name: digest([audio_files_digest(data.directory), _features_digest(data.features)])
            for name, data in self.sets.items()
        }

    def audio_digest(self, name: str) -> str | None:
        return self._audio_digests.get(name)

    def labels_digest(self, name: str) -> str:
        directory = self.set_directory(TRAIN if name == SIMULATED else name)
        trials = [file_digest(self.trial_list.path), self.trial_list.phrases] if self.trial_list else None
        return digest([[file_digest(directory / each) for each in _LISTS], self.pronunciations, trials])


def _features_digest(features: StoredFeatures | None) -> Sequence[str]:
    return [archive_digest(features.scp), features.front_end.key] if features else []
