"""Refusing protocols whose error rates would be too good to be true."""

from collections.abc import Hashable

from tdsv.corpus.datadir import Utterance
from tdsv.corpus.description import Corpus
from tdsv.errors import TdsvError

Digests = dict[str, dict[str, str | None]]  # part, then id, for the usable recordings
_REMEDY = "take them out, or set `allow_training_overlap: true` if the protocol means this"


def check_speakers(corpus: Corpus) -> None:
    """No evaluated speaker trains or calibrates the system, unless the corpus asks for that."""
    evaluated = {each.speaker for each in corpus.enroll + corpus.test}
    for part, utterances in _background(corpus).items():
        if shared := sorted(evaluated & {each.speaker for each in utterances}):
            listed = ", ".join(shared[:10]) + (f" and {len(shared) - 10} more" if len(shared) > 10 else "")
            raise TdsvError(f"the protocol leaks: evaluated speakers are also in {part} ({listed}); {_REMEDY}")


def check_audio(corpus: Corpus, digests: Digests) -> None:
    """No test's audio enrolled the model that it meets, or is in training, under whatever name."""

    def contents(part: str, utterances: list[Utterance]) -> dict[Hashable, str]:
        usable = [each for each in utterances if each.id in digests[part] and each.source]
        takes = {take: each.id for each in usable if each.source for take in each.source.takes()}
        return {**takes, **{digests[part][each.id]: each.id for each in usable}}  # type: ignore[dict-item]

    enrolled, tested = contents("enroll", corpus.enroll), contents("test", corpus.test)
    for part, utterances in _background(corpus).items():
        for content, name in contents(part, utterances).items():
            if twin := tested.get(content) or enrolled.get(content):
                raise TdsvError(
                    f"the protocol leaks: '{name}' in {part} has the same audio as the evaluated '{twin}'; {_REMEDY}"
                )
    models = {model: contents("enroll", utterances) for model, utterances in corpus.enrolments().items()}
    tests = {test: contents("test", utterances).keys() & enrolled.keys() for test, utterances in corpus.tests().items()}
    for model, test, _, _ in corpus.trials or []:
        if tests[test] and (twins := [models[model][each] for each in tests[test] if each in models[model]]):
            raise TdsvError(
                f"the protocol leaks: test '{test}' has the same audio as '{min(twins)}', "
                f"which enrols model '{model}'; take out the copy or the trial"
            )


def _background(corpus: Corpus) -> dict[str, list[Utterance]]:
    return {} if corpus.allow_training_overlap else {"train": corpus.train, "calibration": corpus.calibration}
