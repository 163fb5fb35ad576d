"""Measure the bundled model through the API, as callers meet it, and write the table of its model card."""

import tempfile
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from itertools import combinations_with_replacement, product
from pathlib import Path
from typing import NamedTuple

import numpy as np
from experiments import experiment
from pages import publish
from timing import ROOT

import tdsv
from tdsv.audio import RATE
from tdsv.audio.decode import read_audio
from tdsv.commands.shell import Parser, run
from tdsv.corpus.datadir import Utterance, read_data_dir, read_model2utt
from tdsv.errors import FLOOR_SCORE
from tdsv.evaluation.bootstrap import SpeakerBootstrap, interval
from tdsv.evaluation.key import read_key
from tdsv.evaluation.metrics import cllr, eer, min_cllr
from tdsv.files import write_lines

_FOLDS = 4
_POLICY = tdsv.Policy(max_failures=0)


class Outcome(NamedTuple):
    speaker: str
    test_speaker: str
    score: float
    accepted: bool


def _utterances(name: str, part: str) -> dict[str, Utterance]:
    return {each.id: each for each in read_data_dir(ROOT / "data" / name / part)}


def attempts(name: str, group: set[str] | None = None, pairs: set[tuple[str, str]] | None = None) -> list[Outcome]:
    """The right-phrase trials. With a `group`, only `pairs` of its speakers, after calibration on the others."""
    key, takes, tests = (
        read_key(ROOT / "data" / name / "key.tsv"),
        _utterances(name, "enroll"),
        _utterances(name, "test"),
    )
    rows = [
        r for r in np.flatnonzero(key.right_phrase) if pairs is None or (key.speakers[r], key.test_speakers[r]) in pairs
    ]
    with tempfile.TemporaryDirectory() as scratch:
        voices, enrolled = tdsv.Voices(Path(scratch) / "store", policy=_POLICY), set()
        if group:
            others = [each for each in (takes | tests).values() if each.speaker not in group]
            lists = {
                "wav.scp": [f"{u.id} {path}" for u in others if u.source for path in u.source.files()],
                **{
                    file: [f"{u.id} {getattr(u, field)}" for u in others]
                    for file, field in (("text", "text"), ("utt2spk", "speaker"), ("utt2call", "call"))
                },
                "spk2gender": [f"{speaker} {speaker[0]}" for speaker in {u.speaker for u in others}],
            }
            for file, lines in lists.items():
                write_lines(Path(scratch) / file, lines)
            voices.calibrate(scratch)
        models = read_model2utt(ROOT / "data" / name / "enroll/model2utt")
        for model in {key.models[row] for row in rows}:
            with suppress(tdsv.TdsvError):  # a refused enrolment rejects all its trials
                voices.enrol(model, [takes[u].load() for u in models[model]], takes[models[model][0]].text, rate=RATE)
                enrolled.add(model)
        refused = tdsv.Decision("reject", "not enrolled")
        decisions = [
            voices.verify(key.models[r], tests[key.tests[r]].load(), rate=RATE)
            if key.models[r] in enrolled
            else refused
            for r in rows
        ]
    return [
        Outcome(key.speakers[r], key.test_speakers[r], d.score, bool(d)) for r, d in zip(rows, decisions, strict=True)
    ]


def prompted(recordings: Path) -> tuple[list[Outcome], list[bool]]:
    """Each speaker answers everyone's prompts with digits kept from enrolment; their own answers are then replayed."""
    rng, outcomes, replays = np.random.default_rng(0), [], []
    speakers = sorted({path.stem.split("_")[1] for path in recordings.glob("*.wav")})

    def say(speaker: str, digits: str, take: int) -> np.ndarray:
        return np.concatenate(
            [np.pad(read_audio(recordings / f"{d}_{speaker}_{take}.wav"), 400) for d in digits.split()]
        )

    with tempfile.TemporaryDirectory() as scratch:
        voices = tdsv.Voices(Path(scratch) / "store", policy=_POLICY)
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
                for _ in range(10 if caller == speaker else 0):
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
    parser.add_argument(
        "corpora", metavar="CORPORA", type=Path, help="a directory that holds wuw/, dspspeech/ and fsdd/"
    )
    corpora = parser.parse_args().corpora.resolve()
    experiment(corpora, "wuw", [], stop=0)
    experiment(corpora, "dspspeech", [], stop=0)
    experiment(corpora, "dspspeech", [], "dspspeech-plain", {"corpora": {"dspspeech": {"test_phones": "none"}}}, stop=0)
    everyone = sorted({each.speaker for each in _utterances("wuw", "enroll").values()})
    folds = [set(everyone[fold::_FOLDS]) for fold in range(_FOLDS)]
    with ProcessPoolExecutor(2) as pool:
        unseen = [pool.submit(attempts, name) for name in ("dspspeech-plain", "dspspeech")]
        calls = [
            pool.submit(attempts, "wuw", a | b, {pair for x in a for y in b for pair in ((x, y), (y, x))})
            for a, b in combinations_with_replacement(folds, 2)
        ]
        digits, replays = prompted(corpora / "fsdd/recordings")
        rows = [
            row("Real calls, phrases it knows (wuw)", [outcome for each in calls for outcome in each.result()]),
            row("Words it never heard, own device (dspspeech)", unseen[0].result()),
            row("The same through other simulated phones", unseen[1].result()),
            row("Prompted digits, own device (fsdd)", digits),
        ]
    publish(
        "docs/model-card.md",
        "errors",
        ["Callers", "EER %", "False accepts %", "False rejects %", "Of which unscored", "Cllr / minimum"],
        rows,
    )
    publish(
        "docs/model-card.md",
        "replay",
        ["Answers replayed to a later prompt", "Accepted"],
        [[len(replays), sum(replays)]],
    )


if __name__ == "__main__":
    run(main)
