"""Measure the bundled model where the scorecard cannot: on callers outside its calibration, and on prompted digits."""

import random
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import combinations_with_replacement, product
from pathlib import Path
from typing import NamedTuple

import numpy as np
import prepare_english
import spoken_words
from pages import publish
from spoken_words import SpokenWords, said

import tdsv
from tdsv.audio import RATE
from tdsv.audio.decode import read_audio
from tdsv.commands.shell import Parser, run
from tdsv.errors import FLOOR_SCORE
from tdsv.evaluation.bootstrap import SpeakerBootstrap, interval
from tdsv.evaluation.metrics import cllr, eer, min_cllr
from tdsv.examples import Example
from tdsv.features.recording import Recording
from tdsv.hmm.phones import Grammar
from tdsv.lexicon import complete
from tdsv.scoring.calibration import Trials
from tdsv.scoring.shared_conditions import SharedConditions
from tdsv.system import BUNDLED_MODEL, AlignedUtterance, System
from tdsv.system.training import _trials
from tdsv.system.trials import _number

_FOLDS = 5
_IMPOSTOR_SHARE = 0.3  # of the attempts that could be made
_POLICY = tdsv.Policy(max_failures=0, refuse_replayed_calls=False)


class Outcome(NamedTuple):
    speaker: str
    test_speaker: str
    score: float
    accepted: bool


def calibration_trials(system: System, corpora: Path, lines: int) -> Trials:
    """The trials that the bundled model is calibrated on, over the first so many simulated lines."""
    corpus = prepare_english.prepare(spoken_words.request(corpora))
    lexicon = complete(system.segmenter.lexicon, {word for each in corpus.calibration for word in each.text.split()})
    examples: list[Example[AlignedUtterance]] = []
    for each in corpus.calibration:
        words = tuple(each.text.split())
        load = partial(system.align, Recording(each.load), Grammar.of(words, lexicon))
        example = Example(each.speaker, each.id, words, load, each.call, corpus.genders.get(each.speaker))
        with suppress(tdsv.TdsvError):
            examples.append(example.loaded())
    return Trials.joined(_trials(system, examples, prompted=False, lines=slice(lines)))


def cross_validated(model: Path, corpora: Path, lines: int) -> list[Outcome]:
    """The scorecard's clean row. Each attempt meets a calibration without the folds of its two speakers."""
    system, corpus = System.load(model), spoken_words.wuw(corpora)
    assert isinstance(system.calibration, SharedConditions)
    trials, outcomes = calibration_trials(system, corpora, lines), list[Outcome]()
    folds = [sorted(corpus.calls)[first::_FOLDS] for first in range(_FOLDS)]
    for first, second in combinations_with_replacement(folds, 2):
        left_out = np.isin(trials.speakers, [_number(speaker) for speaker in first + second]).sum(axis=1) > 0
        assert left_out.any()
        with tempfile.TemporaryDirectory() as scratch:
            replace(system, calibration=system.calibration.fitted(trials[~left_out], system.weights)).save(
                Path(scratch, "model")
            )
            voices = tdsv.Voices(Path(scratch, "store"), Path(scratch, "model"), _POLICY)
            callers = dict.fromkeys(first, second) | dict.fromkeys(second, first)
            for speaker, others in callers.items():
                outcomes += attempts(voices, corpus, speaker, others)
    return outcomes


def attempts(voices: tdsv.Voices, corpus: SpokenWords, speaker: str, callers: list[str]) -> Iterator[Outcome]:
    """By `callers`, on each of the speaker's enrolments. One that is refused rejects the speaker's own calls."""
    chance = random.Random(f"{speaker} {callers}")
    for phrase, turn in product(corpus.phrases(), range(corpus.turns)):
        own = corpus.true_tests(speaker, turn) if speaker in callers else []
        impostors = [each for each in corpus.impostor_tests(speaker, callers) if chance.random() < _IMPOSTOR_SHARE]
        if not (own or impostors) or not corpus.can_enrol(speaker, turn, phrase):
            continue
        takes = [said(take, phrase) for take in corpus.calls[speaker][turn]]
        try:
            voices.enrol(speaker, takes, " ".join(phrase), replace=True, rate=RATE)
        except tdsv.TdsvError:
            yield from (Outcome(speaker, speaker, FLOOR_SCORE, False) for _ in own)
            continue
        for caller, take in [(speaker, take) for take in own] + impostors:
            decision = voices.verify(speaker, said(take, phrase), rate=RATE)
            yield Outcome(speaker, caller, decision.score, bool(decision))


def prompted(model: Path, recordings: Path) -> tuple[list[Outcome], list[bool]]:
    """Each speaker answers everyone's prompts with digits kept from enrolment; their own answers are then replayed."""
    rng, outcomes, replays = np.random.default_rng(0), [], []
    speakers = sorted({path.stem.split("_")[1] for path in recordings.glob("*.wav")})

    def say(speaker: str, digits: str, take: int) -> np.ndarray:
        return np.concatenate(
            [np.pad(read_audio(recordings / f"{d}_{speaker}_{take}.wav"), 400) for d in digits.split()]
        )

    with tempfile.TemporaryDirectory() as scratch:
        voices = tdsv.Voices(Path(scratch) / "store", model, _POLICY)
        for speaker in speakers:
            texts = [" ".join(half) for _ in range(3) for half in rng.permutation(list("0123456789")).reshape(2, 5)]
            try:
                voices.enrol(
                    speaker,
                    [say(speaker, text, n // 2) for n, text in enumerate(texts)],
                    texts,
                    prompted=True,
                    rate=RATE,
                )
            except tdsv.TdsvError:
                outcomes += [Outcome(speaker, caller, FLOOR_SCORE, False) for caller in speakers for _ in range(3, 20)]
                continue
            for caller, take in product(speakers, range(3, 20)):
                decision = voices.verify(speaker, answer := say(caller, voices.prompt(speaker), take), rate=RATE)
                outcomes.append(Outcome(speaker, caller, decision.score, bool(decision)))
                for _ in range(5 if caller == speaker else 0):
                    voices.prompt(speaker)
                    replays.append(bool(voices.verify(speaker, answer, rate=RATE)))
    return outcomes, replays


def row(title: str, outcomes: list[Outcome]) -> list[str]:
    speakers, test_speakers, scores, accepted = map(np.array, zip(*outcomes, strict=True))
    is_target, bootstrap = speakers == test_speakers, SpeakerBootstrap(speakers.tolist(), test_speakers.tolist())
    figures = [
        (eer(scores[is_target], scores[~is_target]), bootstrap.eer(scores, is_target)),
        (accepted[~is_target].mean(), bootstrap.rate(accepted, ~is_target)),
        (1 - accepted[is_target].mean(), bootstrap.rate(~accepted, is_target)),
    ]
    cells = [
        "{:.1f} ({:.1f} to {:.1f})".format(*(100 * x for x in (value, *interval(draws)))) for value, draws in figures
    ]
    costs = (measure(scores[is_target], scores[~is_target]) for measure in (cllr, min_cllr))
    return [title, *cells, f"{100 * np.mean(scores[is_target] <= FLOOR_SCORE):.1f}", "{:.2f} / {:.2f}".format(*costs)]


def main() -> None:
    parser = Parser(prog="bench/run.sh callers", description=__doc__)
    parser.add_argument("corpora", metavar="CORPORA", type=Path, help="holds wuw/, an4/, dspspeech/ and fsdd/")
    parser.add_argument("--model", type=Path, help="default: the bundled one, whose model card is then updated")
    parser.add_argument("--lines", type=int, default=54, help="simulated lines to recalibrate on")
    arguments = parser.parse_args()
    corpora, model = arguments.corpora.resolve(), arguments.model or BUNDLED_MODEL
    digits, replays = prompted(model, corpora / "fsdd/recordings")
    rows = [
        row("`wuw`, clean, cross-validated", cross_validated(model, corpora, arguments.lines)),
        row("`fsdd`, prompted digits", digits),
    ]
    header = ["Callers", "EER %", "False accepts %", "False rejects %", "Of which unscored", "Cllr / minimum"]
    publish("docs/model-card.md", "none" if arguments.model else "callers", header, rows)
    header = ["Answers replayed to a later prompt", "Accepted"]
    publish("docs/model-card.md", "none" if arguments.model else "old-answers", header, [[len(replays), sum(replays)]])


if __name__ == "__main__":
    run(main)
