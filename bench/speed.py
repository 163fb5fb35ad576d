"""Time each piece of work beside its peer, on one core, and write the table in docs/speed.md."""

import importlib.util
import io
import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import redirect_stdout
from dataclasses import replace
from functools import partial
from pathlib import Path

import kaldi_peer
import numpy as np
from pages import publish
from scipy.spatial.distance import cdist
from timing import ROOT, Row, best_of, duration, measured, once

import tdsv
from tdsv.audio import RATE
from tdsv.commands.shell import Parser, run
from tdsv.compensation.likelihood import MaximumLikelihood
from tdsv.corpus.archives import Archive
from tdsv.corpus.datadir import read_model2utt
from tdsv.features.filterbank import Filterbank
from tdsv.features.lpc import LpcCepstra
from tdsv.hmm.chains import ChainModel, train_chain
from tdsv.hmm.hmmlearn_models import to_hmmlearn
from tdsv.methods import from_strings, nest
from tdsv.recipe.alignment import Alignments
from tdsv.recipe.backend import Backend
from tdsv.recipe.config import load_config
from tdsv.recipe.experiment import ENROLL, TEST, TRAIN, Experiment
from tdsv.recipe.features import Features
from tdsv.recipe.outputs import build
from tdsv.recipe.si_training import SiTraining
from tdsv.recipe.workers import Workers
from tdsv.verifiers.nearest import NearestNeighbour
from tdsv.verifiers.phrase_hmm import PhraseHmm

NAME = "speed"
SYSTEMS = "hmm-cms hmm-rst nn-bussgang nn-ml-channel nn-ml-both gmm-ubm default"


def audio_paths(experiment: Experiment, subset: str) -> dict[str, Path]:
    return {
        name: path
        for name, each in experiment.utterances(subset).items()
        if each.source
        for path in each.source.files()
    }


def front_ends(experiment: Experiment, kaldi: kaldi_peer.Kaldi | None) -> Iterator[Row]:
    theirs, frames = kaldi.mfcc(list(audio_paths(experiment, ENROLL).values())) if kaldi else (None, 0)
    for name, front_end in experiment.config.front_ends.items():
        if not isinstance(front_end, LpcCepstra | Filterbank):  # Kaldi has no peer for a network's
            continue
        features = Features(experiment, name, ENROLL)
        features.work.mkdir(parents=True)
        seconds = best_of(partial(features.write, 0, list(features.items().items())), 3)
        audio = sum(map(len, Archive(features.directory / "feats.0.ark").values())) * features.front_end.step_ms / 1000
        yield Row(
            f"WAV to ark, `{name}`",
            "`compute-mfcc-feats`",
            seconds,
            theirs,
            f"{audio:,.0f} s of frames; Kaldi {frames / 100:,.0f} s",
        )


def phone_models(experiment: Experiment, kaldi: kaldi_peer.Kaldi | None) -> Iterator[Row]:
    training, alignments = SiTraining(experiment, "lpcc"), Alignments(experiment, "lpcc", False, TRAIN)

    def train() -> None:
        (training.directory / ".done").unlink()
        training.clear()
        build(2, [training], Workers("training"))

    ours, segmenter = best_of(train, 2), training.segmenter()
    passes = np.loadtxt(training.directory / "passes.tsv", skiprows=1)
    data = {
        key: (words, segmenter.front_end.observe(alignments.features.read(key)))
        for key, words in experiment.claims(TRAIN)
    }
    states = {key: alignments.segmentation(key, words).alignment.states for key, (words, _) in data.items()}
    theirs, check = None, ""
    if kaldi:
        kaldi.set_up(segmenter.models, experiment.lexicon, data)
        after = [*passes[1:, 1], passes[-1, 1]]
        theirs, likelihood = kaldi.train(
            24, [(training.realigns(index), int(count)) for index, count in enumerate(after)]
        )
        check = f"{len(passes)} passes, {passes[-1, 1]:,.0f} Gaussians; "
        check += f"emission log-likelihood {passes[-1, 3]:.2f}, Kaldi {likelihood:.2f}"
    yield Row("SI training", "Kaldi's monophone loop", ours, theirs, check)
    alignments.work.mkdir(exist_ok=True)
    ours = best_of(partial(alignments.write, 0, list(alignments.items().items())), 3)
    if kaldi:
        theirs, phones = kaldi.align()
        same = np.concatenate([states[key] // 3 == own for key, own in phones.items()]).mean()
        check = f"the same phone in {same:.0%} of frames, each by its own models"
    yield Row("Forced alignment", "`compile-train-graphs`, `gmm-align-compiled`", ours, theirs, check)


def phrase_hmm() -> Iterator[Row]:
    rng = np.random.default_rng(0)
    truth, variance = rng.normal(0, 1, (27, 24)), np.ones(24)
    *takes, test = (rng.normal(truth[np.arange(200) * 27 // 200]).astype(np.float32) for _ in range(6))
    chain = train_chain(takes, 27, 4, variance)
    verifier = PhraseHmm(variance_scale=1.0)
    verifier.state = {"variance": variance}
    model = {"units": from_strings(["phrase"]), **nest("0", chain.to_arrays())}
    targets = [target for _ in range(64) if (target := verifier.target(model, ("phrase",)))]
    ours = best_of(lambda: verifier.target_scores(targets, verifier.columns(test)), 50) / len(targets)
    peer = to_hmmlearn(chain.mixtures(variance), chain.stay)
    score, path = peer.decode(test)
    gap = abs(
        verifier.target_scores(targets, verifier.columns(test))[0]
        / (score + (np.sum(path == 26) - 1) * np.log(chain.stay[-1]))
        - 1
    )
    yield Row(
        "Phrase-HMM trial",
        "hmmlearn `decode`",
        ours,
        best_of(lambda: peer.decode(test), 20),
        f"200 frames, 27 × 4 × 24; scores differ by {gap:.0e} of their size",
    )

    def fit() -> None:
        start = ChainModel(chain.means + rng.normal(0, 0.5, chain.means.shape), chain.counts, chain.visits)
        fresh = to_hmmlearn(start.mixtures(variance), start.stay).set_params(n_iter=10, params="tmw", tol=0)
        fresh.fit(np.concatenate(takes), [200] * 5)

    ours = best_of(lambda: train_chain(takes, 27, 4, variance))
    yield Row(
        "Phrase-HMM enrolment",
        "hmmlearn `fit`",
        ours,
        best_of(fit, 2),
        "five takes; hmmlearn is given a start and 10 passes, ours 20 from nothing",
    )


def nearest_neighbour(experiment: Experiment) -> Iterator[Row]:
    backend = Backend(experiment, "nn-ml-channel")
    verifier, claims = backend.system().parts[0].verifier, experiment.claims(ENROLL)[:129]
    assert isinstance(verifier, NearestNeighbour)
    *probes, test = (verifier.prepare(backend.utterance(ENROLL, *claimed).takes[0]) for claimed in claims)
    models = [verifier.enrol(probes[first : first + 2]) for first in range(0, 128, 2)]
    panel, rows, unmatched = verifier.panel(models), np.arange(64), verifier.state["unmatched"][0]

    def by_scipy(model: dict[str, np.ndarray]) -> float:
        forward, backward = [], []
        for label in np.flatnonzero(np.diff(test["offsets"])):
            theirs, mine = (slice(*side["offsets"][label : label + 2]) for side in (model, test))
            table = cdist(model["frames"][theirs], test["frames"][mine], "sqeuclidean")
            same_word = model["words"][theirs, None] == test["words"][mine]
            table[~same_word & same_word.any(axis=0)] = np.inf
            forward.append(table.min(axis=0) if len(table) else np.full(table.shape[1], unmatched))
            backward.append(table.min(axis=1))
        return float(np.concatenate(forward).mean() + np.ma.masked_invalid(np.concatenate(backward)).mean())

    gap = np.abs(verifier.distances(panel, rows, test).sum(axis=1) - list(map(by_scipy, models))).max()
    ours, theirs = best_of(lambda: verifier.score(panel, rows, test), 20), best_of(lambda: list(map(by_scipy, models)))
    yield Row(
        "Nearest-neighbour trial", "SciPy `cdist` by class", ours / 64, theirs / 64, f"distances differ by {gap:.0e}"
    )

    takes = [backend.sources(ENROLL)[0].uncompensated(*claimed) for claimed in claims]
    methods = [Backend(experiment, name).system().parts[0].compensation for name in ("nn-bussgang", "nn-ml-channel")]
    assert isinstance(methods[1], MaximumLikelihood)
    adaptive, likely = (
        best_of(partial(lambda m: list(map(m.apply, takes)), method)) / len(takes) for method in methods
    )
    yield Row("Bussgang, an utterance", "our ML channel estimate", adaptive, likely)


def verify(experiment: Experiment, scratch: Path) -> Iterator[Row]:
    model, takes = next(iter(read_model2utt(experiment.data / "enroll/model2utt").items()))
    voices = tdsv.Voices(scratch / "store", policy=tdsv.Policy(refuse_replayed_calls=False))
    enrolled = experiment.utterances(ENROLL)
    voices.enrol(model, [enrolled[take].load() for take in takes], enrolled[takes[0]].text, rate=RATE)
    samples = next(experiment.utterances(TEST)[t.test] for t in experiment.trials() if t.model == model).load()
    ours, theirs = best_of(lambda: voices.verify(model, samples, rate=RATE), 50), None
    if importlib.util.find_spec("resemblyzer"):
        import soxr
        import torch
        from resemblyzer import VoiceEncoder

        torch.set_num_threads(1)
        encoder, wide = VoiceEncoder("cpu", verbose=False), soxr.resample(samples, RATE, 16000)
        theirs = best_of(lambda: encoder.embed_utterance(wide), 20)
    check = (
        f"{len(samples) / RATE:.1f} s of audio to '{voices.verify(model, samples, rate=RATE).decision}', store included"
    )
    yield Row("One warm `verify`", "Resemblyzer's embedding", ours, theirs, check)

    voices = tdsv.Voices(scratch / "neural-store", "neural", voices.policy)
    voices.enrol(model, [enrolled[take].load() for take in takes], enrolled[takes[0]].text, rate=RATE)
    ours = best_of(lambda: voices.verify(model, samples, rate=RATE), 20)
    check = f"the same audio to '{voices.verify(model, samples, rate=RATE).decision}'"
    yield Row("One warm `verify`, `neural`", "transformers' Whisper encoder on 30 s", ours, padded_whisper(), check)


def padded_whisper() -> float | None:
    if not importlib.util.find_spec("transformers"):
        return None
    import torch
    from transformers import WhisperModel

    torch.set_num_threads(1)
    encoder, mel = WhisperModel.from_pretrained("openai/whisper-base").encoder, torch.zeros(1, 80, 3000)
    with torch.no_grad():
        return best_of(lambda: encoder(mel), 3)


def workers(recipe: list[object]) -> Row:
    seconds = []
    for count in (1, 2):
        shutil.rmtree(ROOT / "exp" / NAME, ignore_errors=True)
        command = [*recipe, "--stage", 1, "--stop-stage", 6, "--nj", count]
        seconds.append(measured(command)[0] - (start_up := measured(command)[0]))
    return Row(
        "Two workers, stages 1–6",
        "one worker",
        seconds[1],
        seconds[0],
        f"seven systems, less {start_up:.1f} s of start-up",
    )


def main() -> None:
    parser = Parser(prog="bench/run.sh speed", description=__doc__)
    parser.add_argument("corpora", metavar="CORPORA", type=Path, help="a directory that holds wuw/")
    parser.add_argument("--quick", action="store_true", help="leave out the two workers, and the docs unchanged")
    arguments = parser.parse_args()
    recipe: list[object] = [
        "./run.sh",
        "--corpus",
        "wuw",
        "--corpus-dir",
        arguments.corpora.resolve() / "wuw",
        "--name",
        NAME,
        "--systems",
        SYSTEMS,
    ]
    measured([*recipe, "--stop-stage", 5 if arguments.quick else 0])
    last = [] if arguments.quick else [workers(recipe)]
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    experiment = Experiment(load_config(), ROOT / "data" / NAME, ROOT / "exp" / NAME)
    with tempfile.TemporaryDirectory() as scratch, redirect_stdout(io.StringIO()):
        kaldi = kaldi_peer.Kaldi(Path(scratch)) if kaldi_peer.installed() else None
        rows = [
            *front_ends(replace(experiment, directory=Path(scratch)), kaldi),
            *phone_models(experiment, kaldi),
            *phrase_hmm(),
            *nearest_neighbour(experiment),
            *verify(experiment, Path(scratch)),
            *last,
        ]
        start_up = f"Kaldi {duration(kaldi.start_up())} a program" if kaldi else ""
    imports = once(lambda: measured([sys.executable, "-c", "import tdsv.recipe.reporting"]))
    table = [
        (
            r.work,
            r.peer,
            duration(r.ours),
            *((duration(r.theirs), f"{r.theirs / r.ours:.3g}") if r.theirs else ("not installed", "–")),
            r.check,
        )
        for r in rows
    ]
    table.append(("Start-up, left out above", "", f"{duration(imports)} a step", start_up, "", ""))
    publish(
        "docs/speed.md",
        "none" if arguments.quick else "peers",
        ("Work", "Peer", "Ours", "Peer's", "Ratio", "Check"),
        table,
    )


if __name__ == "__main__":
    run(main)
