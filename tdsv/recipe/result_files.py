"""What each step leaves in OUT, from the output of its stage."""

import json
import shutil
from collections.abc import Collection
from pathlib import Path
from typing import Any

from tdsv.corpus import cuts
from tdsv.corpus.archives import Archive
from tdsv.corpus.datadir import absolute_wav_scp, read_genders
from tdsv.corpus.lists import KeyedList
from tdsv.corpus.writing import write_list, write_speakers
from tdsv.errors import TdsvError
from tdsv.files import write_lines
from tdsv.recipe.alignment import CTM_FILES, Alignments
from tdsv.recipe.arks import ArkOutput
from tdsv.recipe.backend import Backend
from tdsv.recipe.compensation import Compensated
from tdsv.recipe.enrolment import Enrolment
from tdsv.recipe.experiment import ENROLL, utterances_in
from tdsv.recipe.features import Features
from tdsv.recipe.given_models import ABOUT, SI_FILE, SYSTEM_FILE
from tdsv.recipe.outputs import Output
from tdsv.recipe.scoring import Scores
from tdsv.recipe.si_training import SiTraining
from tdsv.recipe.step_experiment import left_out_of

_BY_UTTERANCE = ("text", "utt2dur", "utt2channel", "utt2uniq", "utt2lang")
_BY_RECORDING = ("reco2dur", "reco2file_and_channel")
_REWRITTEN = ("wav.scp", "segments", "utt2spk", "utt2call", "spk2gender")
COPIED_LISTS = (*_BY_UTTERANCE, *_BY_RECORDING, *_REWRITTEN, "model2utt", "unscorable")


def write_features(features: Features, out: Path) -> None:
    _write_data_dir(features, features, out)


def write_compensated(compensated: Compensated, out: Path) -> None:
    _write_data_dir(compensated.features if compensated.copies_nothing else compensated, compensated.features, out)


def write_si_model(training: SiTraining, out: Path) -> None:
    for path in (training.directory / SI_FILE, *training.directory.glob("passes.tsv")):
        shutil.copy(path, out)
    _write_about(out, name=training.name, search=training.spec.search)


def write_alignments(alignments: Alignments, out: Path) -> None:
    data = alignments.experiment.set_directory(alignments.subset)
    _copy_archives(alignments, data, out)
    for name in CTM_FILES:
        shutil.copy(alignments.directory / name, out)
    _write_cuts(alignments, alignments.features, alignments.features.directory / "feats.scp", out, out / "words.ctm")


def write_system(backend: Backend, out: Path) -> None:
    shutil.copy(backend.path, out / SYSTEM_FILE)
    _write_about(out, name=backend.name, adapt=backend.spec.adapt, prompted=backend.experiment.prompted)


def write_enrolled(enrolment: Enrolment, out: Path) -> None:
    experiment, backend = enrolment.experiment, enrolment.backend
    _copy_archives(enrolment, None, out)
    shutil.copy(backend.path, out / SYSTEM_FILE)
    phrases = {}
    for model, takes in enrolment.items().items():
        said = {words for _, words in takes if words}
        phrases[model] = None if len(said) > 1 or experiment.prompted else max(said, default=())
    lexicon = {word: experiment.lexicon[word] for _, words in experiment.claims(ENROLL) for word in words}
    _write_about(out, name=backend.name, adapt=backend.spec.adapt, phrases=phrases, lexicon=lexicon)


def write_scores(scores: Scores, out: Path) -> None:
    for path in scores.exports():
        shutil.copy(path, out / f"scores{path.suffix}")


def _write_about(out: Path, **about: Any) -> None:
    write_lines(out / ABOUT, [json.dumps(about, ensure_ascii=False)])


def _copy_archives(output: ArkOutput, data: Path | None, out: Path) -> None:
    """Its scp files, and `unscorable` with whatever an earlier step left out of `data`."""
    reasons = output.reasons()
    if not (output.directory / f"{output.main}.scp").stat().st_size:
        key, reason = next(iter(reasons.items()))
        raise TdsvError(f"none of the {len(reasons)} could be used; {key}: {reason}")
    for scp in output.directory.glob("*.scp"):
        if len(scp.suffixes) == 1:  # not one job's
            shutil.copy(scp, out)
    earlier = left_out_of(data) if data else {}
    write_list(out / "unscorable", {**earlier, **reasons})


def _write_data_dir(output: ArkOutput, features: Features, out: Path) -> None:
    """Kaldi wants every list to have the same utterances, so those without features are left out of all."""
    data = features.experiment.set_directory(features.subset)
    _copy_archives(output, data, out)
    kept = KeyedList(out / "feats.scp")
    write_list(out / "feats.scp", kept)  # in the order of the other lists
    write_list(out / "utt2num_frames", {name: len(matrix) for name, matrix in Archive(out / "feats.scp").items()})
    _copy_lists(data, kept, out)
    if (data / "model2utt").exists():
        shutil.copyfile(data / "model2utt", out / "model2utt")
    _write_cuts(output, features, out / "feats.scp", out)


def _write_cuts(output: Output, features: Features, scp: Path, out: Path, words_ctm: Path | None = None) -> None:
    """The manifest, and `frame_shift`. The files that the manifest names stay with the stage's, and go when they do."""
    data, shift = features.experiment.set_directory(features.subset), features.front_end.step_ms / 1000
    manifest = output.directory / "lhotse" / "cuts.jsonl.gz"
    cuts.write_cuts(data, manifest, scp, shift, words_ctm)
    shutil.move(manifest, out)
    write_lines(out / "frame_shift", [str(shift)])


def _copy_lists(data: Path, names: Collection[str], out: Path) -> None:
    segments = KeyedList(data / "segments", optional=True)
    recordings = {segments.get(name, name).split()[0] for name in names}
    for lists, keys in ((_BY_UTTERANCE, names), (_BY_RECORDING, recordings)):
        for name in lists:
            listed = KeyedList(data / name, optional=True)
            write_list(out / name, {key: value for key, value in listed.items() if key in keys})
    sources = absolute_wav_scp(data)
    write_list(out / "wav.scp", {key: source for key, source in sources.items() if key in recordings})
    if sources:  # Kaldi refuses segments with no audio
        write_list(out / "segments", {name: segments[name] for name in names if name in segments})
    write_speakers(out, [each for each in utterances_in(data).values() if each.id in names], read_genders(data))
