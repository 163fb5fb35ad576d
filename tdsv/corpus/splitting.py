"""Writing the parts of one data directory or cut set, each as a Kaldi data directory under the user's ids."""

import shutil
from dataclasses import replace
from pathlib import Path

from tdsv.corpus.cuts import is_cut_set
from tdsv.corpus.datadir import Utterance, absolute_wav_scp, read_data_dir, read_genders
from tdsv.corpus.description import Corpus
from tdsv.corpus.lists import KeyedList
from tdsv.corpus.manifests import read_manifests
from tdsv.corpus.rendering import render, report_bad
from tdsv.corpus.roles import Plan, assign_roles
from tdsv.corpus.scp import absolute_scp
from tdsv.corpus.user_lists import OWN_RECORDINGS, LexiconOptions
from tdsv.corpus.writing import write_list, write_rendered, write_speakers
from tdsv.errors import InputError, TdsvError
from tdsv.files import write_lines
from tdsv.grouping import grouped


def split_data(data: Path, out: Path, plan: Plan) -> Corpus:
    """Write `out`, whole or not at all, and return what it holds."""
    existed = out.exists()
    if existed and (not out.is_dir() or any(out.iterdir())):
        raise InputError(out, "is in use; name a new or empty directory")
    try:
        corpus = _split_cuts(data, out, plan) if is_cut_set(data) else _split_directory(data, out, plan)
        write_list(out / "enroll/model2utt", {model: " ".join(sorted(own)) for model, own in corpus.models.items()})
        trials = sorted(corpus.trials or [])
        write_lines(
            out / "test/trials", (f"{t.model} {t.test} {'target' if t.target else 'nontarget'}" for t in trials)
        )
    except BaseException:
        shutil.rmtree(out, ignore_errors=True)
        if existed:
            out.mkdir(exist_ok=True)
        raise
    return corpus


def _assigned(data: Path, utterances: list[Utterance], genders: dict[str, str], plan: Plan) -> Corpus:
    if not any(each.text for each in utterances):
        raise InputError(data, "has no transcripts (`text`), which say who shares a phrase")
    lexicon = LexiconOptions().read_lexicon(data)
    corpus = Corpus(
        OWN_RECORDINGS, test=_with_calls(utterances), genders=genders, lexicon=lexicon, prompted=plan.prompted
    )
    try:
        assign_roles(corpus, plan)
    except TdsvError as error:
        raise InputError(data, str(error)) from None
    return corpus


def _with_calls(utterances: list[Utterance]) -> list[Utterance]:
    """Where utterances are segments, a recording stands for a call that has no name, under its first utterance's."""
    recordings = grouped(utterances, lambda each: each.source.recording() if each.source else each.id)
    if len(recordings) == len(utterances):
        return utterances
    return [replace(each, call=each.call or own[0].id) for own in recordings.values() for each in own]


def _split_cuts(cuts: Path, out: Path, plan: Plan) -> Corpus:
    utterances, genders = read_manifests([cuts], None, whole_cuts=True)
    utterances = _with_calls(utterances)  # before the copies hide what they were cut from
    good, bad = render(utterances, out / "wav", 1)
    if bad:
        report_bad(out, {cuts.name: utterances}, bad)
    corpus = _assigned(cuts, [each for each in utterances if each.id in good], genders, plan)
    for part, own in corpus.parts().items():
        write_rendered(out / part, [good[each.id] for each in own], genders)
    if bad:
        corpus.notes.append(f"Cuts that could not be used, with their reasons in bad_recordings.tsv: {len(bad)}.")
    return corpus


def _split_directory(data: Path, out: Path, plan: Plan) -> Corpus:
    corpus = _assigned(data, read_data_dir(data), read_genders(data), plan)
    by_utterance: dict[str, dict[str, str]] = {path.name: KeyedList(path) for path in data.glob("utt2*")}
    by_utterance |= {name: KeyedList(data / name, optional=True) for name in ("text", "segments")}
    by_utterance |= {name: absolute_scp(data / name) for name in ("feats.scp", "vad.scp") if (data / name).exists()}
    by_recording: dict[str, dict[str, str]] = {path.name: KeyedList(path) for path in data.glob("reco2*")}
    by_recording["wav.scp"] = absolute_wav_scp(data)
    for part, utterances in corpus.parts().items():
        names = {each.id for each in utterances}
        recordings = {by_utterance["segments"].get(name, name).split()[0] for name in names}
        for lists, keys in ((by_utterance, names), (by_recording, recordings)):
            for name, values in lists.items():
                write_list(out / part / name, {key: values[key] for key in keys if key in values})
        write_speakers(out / part, utterances, corpus.genders)
        _copy_if_there(data / "frame_shift", out / part)
    _copy_if_there(data / "lexicon.txt", out)
    return corpus


def _copy_if_there(path: Path, directory: Path) -> None:
    if path.exists():
        shutil.copyfile(path, directory / path.name)
