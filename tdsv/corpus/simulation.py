"""A copy of a data directory, as heard through a simulated phone."""

import shutil
from pathlib import Path

from tdsv.audio.telephone import Handset
from tdsv.corpus.cuts import write_recordings_and_supervisions
from tdsv.corpus.datadir import read_data_dir, read_genders
from tdsv.corpus.rendering import render, report_bad
from tdsv.corpus.words import through
from tdsv.corpus.writing import write_rendered
from tdsv.errors import InputError
from tdsv.files import write_lines


def simulate_data_dir(in_dir: Path, out_dir: Path, name: str, phone: Handset, seed: int, nj: int) -> dict[str, str]:
    """Write `out_dir` afresh, with the same ids. Returns why each utterance that was left out could not be used."""
    originals, genders = read_data_dir(in_dir), read_genders(in_dir)
    if not originals[0].source:
        raise InputError(in_dir, "has no wav.scp; a phone is simulated on audio, not on features")
    inputs = [in_dir, *{path for each in originals if each.source for path in each.source.files()}]
    record = out_dir / "phone.json"
    if any(path.resolve().is_relative_to(out_dir.resolve()) for path in inputs):
        raise InputError(out_dir, "holds the input; name another directory for the output")
    if record.exists():
        shutil.rmtree(out_dir)
    elif out_dir.exists() and any(out_dir.iterdir()):
        raise InputError(out_dir, "holds files that this step did not write; name a new or empty directory")
    write_lines(record, [phone.model_dump_json(indent=2)])
    utterances = [through(each, name, phone, seed) for each in originals]
    good, bad = render(utterances, out_dir / "wav", nj)
    report_bad(out_dir, {in_dir.resolve().name: utterances}, bad)
    write_rendered(out_dir, list(good.values()), genders)
    write_recordings_and_supervisions(out_dir, list(good.values()), genders)
    for listing in ("model2utt", "trials"):
        if (in_dir / listing).exists():
            shutil.copyfile(in_dir / listing, out_dir / listing)
    return bad
