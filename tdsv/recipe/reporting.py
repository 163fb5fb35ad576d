"""Stage 7: the report, with what stage 4 found out about each system's compensation."""

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from tdsv.audio.telephone import Handset
from tdsv.corpus.archives import Archive
from tdsv.errors import Unscorable
from tdsv.evaluation.inputs import ChannelEstimates, CorpusInfo, SystemScores
from tdsv.evaluation.key import read_key
from tdsv.features import FilterPowers
from tdsv.files import read_text, write_lines
from tdsv.grouping import grouped, subsample
from tdsv.methods import Words
from tdsv.recipe.arks import ExperimentOutput
from tdsv.recipe.compensation import Compensated
from tdsv.recipe.experiment import TEST
from tdsv.recipe.fingerprints import file_digest
from tdsv.recipe.outputs import Job, Output
from tdsv.recipe.scoring import Scores

_MOST_ESTIMATES = 2000


@dataclass(frozen=True, eq=False)
class Report(ExperimentOutput):
    systems: Sequence[str]
    nj: int = 1

    stage = 7

    @property
    def directory(self) -> Path:
        return self.experiment.directory / "report"

    @cached_property
    def scores(self) -> list[Scores]:
        return [Scores(self.experiment, name) for name in self.systems]

    def needs(self) -> Sequence[Output]:
        return self.scores

    def inputs(self) -> Any:
        lists = ("key.tsv", "corpus.json", "bad_recordings.tsv", "test/text", "test/utt2channel")
        code = sorted((Path(__file__).parents[1] / "evaluation").rglob("*.*"))
        paths = [*(self.experiment.data / name for name in lists), *(p for p in code if p.suffix != ".pyc")]
        digests = [file_digest(path) for path in (*paths, *(scores.path for scores in self.scores))]
        return [self.experiment.config.report.model_dump(), version("tdsv"), digests]

    def make(self) -> Iterator[Sequence[Job]]:
        yield [self.job(scores.name, self.inspect, scores) for scores in self.scores if scores.backend.spec.loose]
        from tdsv.evaluation.report import write_report  # matplotlib is slow to import, and no other stage needs it

        data = self.experiment.data
        corpus = CorpusInfo.read(data) if (data / "corpus.json").exists() else None
        systems = [self._described(scores) for scores in self.scores]
        key, settings = read_key(data / "key.tsv"), self.experiment.config.report.titled_after(self.directory)
        write_lines(self.table, [write_report(key, systems, self.directory, corpus, self.nj, settings)])

    @property
    def table(self) -> Path:
        return self.directory / "table.txt"

    def _described(self, scores: Scores) -> SystemScores:
        backend, accuracy = scores.backend, self.work / f"{scores.name}.accuracy"
        calibrated = bool(backend.system().calibration) if backend.trained else backend.spec.calibrated
        channels = next(filter(None, map(self._channel_estimates, backend.sources(TEST))), None)
        return SystemScores(
            scores.name,
            scores.path,
            calibrated,
            json.loads(read_text(accuracy)) if accuracy.exists() else None,
            channels,
            reads_labels=scores.adapts,
            settings=self._settings(scores),
        )

    def _settings(self, scores: Scores) -> dict[str, Any]:
        """The system as conf/ composes it, with every setting of the methods in its model."""
        spec = self.experiment.config.system(scores.name)
        model = scores.backend.system().describe()
        model["segmenter"].pop("lexicon")
        settings = {"conf": spec.model_dump(mode="json"), "model": model}
        if not scores.backend.trained:
            settings["si_model"] = self.experiment.config.si_models[spec.si_model].model_dump(mode="json")
            settings["training"] = self.experiment.config.training.model_dump(mode="json")
        return settings

    def inspect(self, scores: Scores) -> None:
        """The loose grammar's word accuracy on the compensated tests, against their transcripts."""
        source, errors, total = scores.backend.sources(TEST)[0], 0, 0
        utterances = self.experiment.utterances(TEST)
        for name, claim in dict(self.experiment.claims(TEST)).items():
            if name in utterances and (said := self.experiment.words(utterances[name])):
                decoded: Words = ()
                with suppress(Unscorable):
                    take = scores.backend.utterance(TEST, name, claim).takes[0]
                    alignment = take.alignment
                    if source.front_end == source.alignments.features.name:
                        alignment = alignment.decoder.align(source.features.front_end.observe(take.features))
                    decoded = tuple(word for word, _, _ in alignment.word_spans())
                errors, total = errors + word_errors(said, decoded), total + len(said)
        write_lines(self.work / f"{scores.name}.accuracy", [json.dumps(1 - errors / total if total else None)])

    def _channel_estimates(self, source: Compensated) -> ChannelEstimates | None:
        front_end, facts = source.features.front_end, self.experiment.data / "corpus.json"
        if not (isinstance(front_end, FilterPowers) and (source.directory / "channel.scp").exists() and facts.exists()):
            return None
        phones = json.loads(read_text(facts))["phones"]
        true_db = {
            name: front_end.gain_db(Handset(**phone).gain_db) - front_end.gain_db(Handset().gain_db)
            for name, phone in phones.items()
        }
        utterances, corrections = self.experiment.utterances(TEST), Archive(source.directory / "channel.scp")
        keys = {
            source.alignments.key(u, words): utterances[u].channel
            for u, words in self.experiment.claims(TEST)
            if u in utterances
        }
        known = subsample(
            [key for key, phone in keys.items() if phone in true_db and key in corrections], _MOST_ESTIMATES
        )
        if not known:
            return None
        by_phone = grouped(known, lambda key: str(keys[key]))
        estimated = {phone: -10 * np.log10([corrections[key] for key in own]) for phone, own in by_phone.items()}
        convergence = None
        if (source.directory / "channel_by_frame.scp").exists():
            running = Archive(source.directory / "channel_by_frame.scp")
            errors = [np.var(-10 * np.log10(running[key]) - true_db[str(keys[key])], axis=1) for key in known]
            length = int(np.median([len(each) for each in errors]))
            convergence = np.sqrt(np.mean([each[:length] for each in errors if len(each) >= length], axis=0))
        return ChannelEstimates(front_end.edges_hz[1:-1], true_db, estimated, convergence, front_end.step_ms / 1000)


def word_errors(said: Words, decoded: Words) -> int:
    """Substitutions, deletions and insertions."""
    row = list(range(len(decoded) + 1))
    for count, word in enumerate(said, 1):
        above, row = row, [count]
        for place, other in enumerate(decoded):
            row.append(min(above[place] + (word != other), above[place + 1] + 1, row[place] + 1))
    return row[-1]
