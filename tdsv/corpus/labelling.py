"""From a corpus's pairings to its trial tables: protocol.tsv, key.tsv and Kaldi's trials."""

import zlib
from collections import Counter
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

from tdsv.corpus.datadir import Utterance
from tdsv.corpus.description import Corpus, Pairing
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
    position: int
    shuffled: int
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
        self._tests = {
            test: _Test(
                position,
                zlib.crc32(test.encode()),
                phrases[0].speaker,
                tuple(each.text for each in phrases),
                " ".join(names[each.id] for each in phrases),
                phrases[0].call or UNKNOWN,
                phrases[0].channel or UNKNOWN,
                "call" if test in corpus.test_calls else "phrase",
            )
            for position, (test, phrases) in enumerate(corpus.tests().items())
        }
        self.overruled = 0  # listed labels that disagree with the speakers and transcripts
        self._rows = {
            model: self._labelled(model, trials)
            for model, trials in sorted(grouped(corpus.trials or [], lambda trial: trial.model).items())
        }
        self.counts = Counter(kind for _, kinds in self._rows.values() for kind in kinds)

    def _labelled(self, model: str, trials: list[Pairing]) -> tuple[list[Pairing], list[str]]:
        if model not in self._models:
            raise TdsvError(f"a trial names the unknown model '{model}'")
        speaker, text = self._models[model][0].speaker, _enrolled_text(model, self._models[model], self._corpus)
        trials.sort(key=lambda trial: trial.test)
        kinds, previous = [], None
        for _, name, target, _ in trials:
            if name not in self._tests or name == previous:
                raise TdsvError(f"model '{model}' meets the test '{name}' twice, or there is no such test")
            test, previous = self._tests[name], name
            kind = _TYPES[test.speaker == speaker, text is None or test.texts.count(text) == len(test.texts)]
            if target is not None and target != (kind == "target"):
                kind = "target" if target else "impostor"
                self.overruled += 1
            kinds.append(kind)
        return trials, kinds

    def _orders(self, tests: list[_Test], kinds: list[str]) -> list[int]:
        """Targets in the corpus's order, with each other kind of trial shuffled and spread evenly among them."""
        times = [0.0] * len(tests)
        for (kind, _), rows in grouped(range(len(tests)), lambda row: (kinds[row], tests[row].unit)).items():
            rows.sort(key=lambda row: tests[row].position if kind == "target" else tests[row].shuffled)
            for rank, row in enumerate(rows):
                times[row] = (rank + 0.5) / len(rows)
        orders = [0] * len(tests)
        for order, row in enumerate(sorted(range(len(tests)), key=times.__getitem__)):
            orders[row] = order
        return orders

    def write(self, out_dir: Path) -> None:
        with ExitStack() as stack:
            protocol, key, kaldi = (
                stack.enter_context(stack.enter_context(atomic(out_dir / name)).open("w", encoding="utf-8"))
                for name in ("protocol.tsv", "key.tsv", "test/trials")
            )
            protocol.write("\t".join(PROTOCOL_COLUMNS) + "\n")
            key.write("\t".join(KEY_COLUMNS) + "\n")
            for model, (trials, kinds) in self._rows.items():
                enrolment, tests = self._models[model], [self._tests[trial.test] for trial in trials]
                speaker, text = enrolment[0].speaker, _enrolled_text(model, enrolment, self._corpus)
                gender, phones = self._corpus.genders.get(speaker, UNKNOWN), {each.channel for each in enrolment}
                for trial, test, kind, order in zip(trials, tests, kinds, self._orders(tests, kinds), strict=True):
                    claim = "|".join(test.texts if text is None else (text,) * len(test.texts))
                    label = "target" if kind == "target" else "nontarget"
                    unknown = test.phone == UNKNOWN or None in phones
                    match = "same" if test.phone in phones else UNKNOWN if unknown else "different"
                    protocol.write(
                        f"{model}\t{speaker}\t{trial.test}\t{test.utterances}\t{claim}\t"
                        f"{test.call}\t{test.phone}\t{order}\n"
                    )
                    key.write(
                        f"{model}\t{trial.test}\t{label}\t{kind}\t{speaker}\t{test.speaker}\t"
                        f"{gender}\t{match}\t{test.unit}\t{trial.condition}\n"
                    )
                    kaldi.write(f"{model} {trial.test} {label}\n")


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
