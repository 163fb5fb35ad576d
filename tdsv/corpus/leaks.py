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
    enrolled, tested = _contents(corpus.enroll, digests["enroll"]), _contents(corpus.test, digests["test"])
    for part, utterances in _background(corpus).items():
        for content, name in _contents(utterances, digests.get(part, {})).items():
            if twin := tested.get(content) or enrolled.get(content):
                raise TdsvError(
                    f"the protocol leaks: '{name}' in {part} has the same audio as the evaluated '{twin}'; {_REMEDY}"
                )

    of_model = {model: _contents(takes, digests["enroll"]) for model, takes in corpus.enrolments().items()}
    also_enrolled = {}  # the audio of each test that enrols some model
    for test, phrases in corpus.tests().items():
        also_enrolled[test] = _contents(phrases, digests["test"]).keys() & enrolled.keys()
    for model, test, _, _ in corpus.trials or []:
        twins = [of_model[model][content] for content in also_enrolled[test] if content in of_model[model]]
        if twins:
            raise TdsvError(
                f"the protocol leaks: test '{test}' has the same audio as '{min(twins)}', "
                f"which enrols model '{model}'; take out the copy or the trial"
            )


def _contents(utterances: list[Utterance], digests: dict[str, str | None]) -> dict[Hashable, str]:
    """The id of each usable utterance, under all that identifies its audio: its original takes, and its digest."""
    contents: dict[Hashable, str] = {}
    for utterance in utterances:
        if utterance.source and utterance.id in digests:
            for content in (*utterance.source.takes(), digests[utterance.id]):
                contents[content] = utterance.id
    return contents


def _background(corpus: Corpus) -> dict[str, list[Utterance]]:
    return {} if corpus.allow_training_overlap else {"train": corpus.train, "calibration": corpus.calibration}
