"""From a corpus's pairings to its trial tables: protocol.tsv, key.tsv and Kaldi's trials."""

import zlib
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple, TextIO

from tdsv.corpus.datadir import Utterance
from tdsv.corpus.description import Corpus
from tdsv.corpus.protocol import PROTOCOL_COLUMNS, UNKNOWN
from tdsv.errors import TdsvError
from tdsv.files import atomic
from tdsv.grouping import grouped

KEY_COLUMNS = ("model", "test", "label", "type", "speaker", "test_speaker", "gender", "phones", "unit", "condition")
_TYPES = {  # by whether the speaker, and the phrase, are right
    (True, True): "target",
    (True, False): "wrong-phrase",
    (False, True): "impostor",
    (False, False): "impostor-wrong-phrase",
}


class _Test(NamedTuple):
    position: int  # in the corpus, which is time order
    shuffled: int  # in a fixed random order
    speaker: str
    texts: tuple[str, ...]
    utterances: str
    call: str
    phone: str
    unit: str


class TrialTables:
    """Checks and labels a corpus's trials, then writes them. `names` maps test ids to those of the data directory."""

    def __init__(self, corpus: Corpus, names: dict[str, str]) -> None:
        self._corpus, self._models = corpus, corpus.enrolments()
        self._tests: dict[str, _Test] = {}
        for position, (test, phrases) in enumerate(corpus.tests().items()):
            self._tests[test] = _Test(
                position=position,
                shuffled=zlib.crc32(test.encode()),
                speaker=phrases[0].speaker,
                texts=tuple(each.text for each in phrases),
                utterances=" ".join(names[each.id] for each in phrases),
                call=phrases[0].call or UNKNOWN,
                phone=phrases[0].channel or UNKNOWN,
                unit="call" if test in corpus.test_calls else "phrase",
            )
        self.overruled = 0  # listed labels that disagree with the speakers and transcripts
        self.counts: Counter[str] = Counter()
        self._trials = grouped(corpus.trials or [], lambda trial: trial.model)
        self._kinds: dict[str, list[str]] = {}
        for model in sorted(self._trials):
            self._trials[model].sort(key=lambda trial: trial.test)
            self._kinds[model] = self._label(model)
            self.counts.update(self._kinds[model])

    def _label(self, model: str) -> list[str]:
        """The type of each of the model's trials."""
        if model not in self._models:
            raise TdsvError(f"a trial names the unknown model '{model}'")
        enrolment = self._models[model]
        speaker, text = enrolment[0].speaker, _enrolled_text(model, enrolment, self._corpus)
        kinds, previous = [], None
        for _, name, listed_as_target, _ in self._trials[model]:
            if name not in self._tests or name == previous:
                raise TdsvError(f"model '{model}' meets the test '{name}' twice, or there is no such test")
            test, previous = self._tests[name], name
            kind = _TYPES[test.speaker == speaker, test.texts == _claims(test, text)]
            if listed_as_target is not None and listed_as_target != (kind == "target"):
                kind = "target" if listed_as_target else "impostor"
                self.overruled += 1
            kinds.append(kind)
        return kinds

    def write(self, out_dir: Path) -> None:
        with (
            _writing(out_dir / "protocol.tsv") as protocol,
            _writing(out_dir / "key.tsv") as key,
            _writing(out_dir / "test/trials") as kaldi,
        ):
            protocol.write("\t".join(PROTOCOL_COLUMNS) + "\n")
            key.write("\t".join(KEY_COLUMNS) + "\n")
            for model in self._kinds:
                self._write_model(model, protocol, key, kaldi)

    def _write_model(self, model: str, protocol: TextIO, key: TextIO, kaldi: TextIO) -> None:
        enrolment, trials, kinds = self._models[model], self._trials[model], self._kinds[model]
        speaker, text = enrolment[0].speaker, _enrolled_text(model, enrolment, self._corpus)
        gender = self._corpus.genders.get(speaker, UNKNOWN)
        enrolled_phones = {each.channel for each in enrolment}
        tests = [self._tests[trial.test] for trial in trials]
        for trial, test, kind, order in zip(trials, tests, kinds, _orders(tests, kinds), strict=True):
            claim = "|".join(_claims(test, text))
            label = "target" if kind == "target" else "nontarget"
            phones = _compare_phones(test.phone, enrolled_phones)
            protocol.write(
                f"{model}\t{speaker}\t{trial.test}\t{test.utterances}\t{claim}\t{test.call}\t{test.phone}\t{order}\n"
            )
            key.write(
                f"{model}\t{trial.test}\t{label}\t{kind}\t{speaker}\t{test.speaker}\t"
                f"{gender}\t{phones}\t{test.unit}\t{trial.condition}\n"
            )
            kaldi.write(f"{model} {trial.test} {label}\n")


@contextmanager
def _writing(path: Path) -> Iterator[TextIO]:
    with atomic(path) as scratch, scratch.open("w", encoding="utf-8") as stream:
        yield stream


def _claims(test: _Test, pass_phrase: str | None) -> tuple[str, ...]:
    """What each of the test's phrases is claimed to say."""
    return test.texts if pass_phrase is None else (pass_phrase,) * len(test.texts)


def _compare_phones(tested: str, enrolled: set[str | None]) -> str:
    if tested in enrolled:
        return "same"
    return UNKNOWN if tested == UNKNOWN or None in enrolled else "different"


def _orders(tests: list[_Test], kinds: list[str]) -> list[int]:
    """Each trial's turn: targets in the corpus's order, with each other kind shuffled and spread evenly among them."""
    rows = range(len(tests))
    times = [0.0] * len(tests)
    for (kind, _), alike in grouped(rows, lambda row: (kinds[row], tests[row].unit)).items():
        alike.sort(key=lambda row: tests[row].position if kind == "target" else tests[row].shuffled)
        for rank, row in enumerate(alike):
            times[row] = (rank + 0.5) / len(alike)
    orders = [0] * len(tests)
    for order, row in enumerate(sorted(rows, key=times.__getitem__)):
        orders[row] = order
    return orders


def _enrolled_text(model: str, enrolment: list[Utterance], corpus: Corpus) -> str | None:
    """The model's pass-phrase; none if each test has its own prompt."""
    if corpus.prompted:
        return None
    texts = sorted({each.text for each in enrolment if each.text})
    if len(texts) != 1:
        raise TdsvError(
            f"model '{model}' needs one pass-phrase, but its enrolments say {texts or 'nothing'}; "
            "correct the transcripts, or set `prompted: true` if each test has its own prompt"
        )
    return texts[0]
