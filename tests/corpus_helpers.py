"""Running stage 0 from a test, and reading what it wrote."""

import csv
import json
import subprocess
import zlib
from pathlib import Path

import lhotse
import numpy as np
import pytest
import soundfile
import yaml

from tdsv.audio.telephone import Handset
from tdsv.corpus.datadir import read_bad_recordings, read_data_dir, read_model2utt
from tdsv.corpus.prepare import Request, run_script
from tdsv.corpus.protocol import read_protocol
from tdsv.lexicon import read_lexicon

RECIPE = Path(__file__).parent.parent
PHONES = {
    name: Handset(**phone)
    for name, phone in yaml.safe_load((RECIPE / "conf/phones.yaml").read_text())["phones"].items()
}
DEFAULTS = yaml.safe_load((RECIPE / "conf/corpora.yaml").read_text())["corpora"]


def shared(name):
    path = RECIPE.parent / "shared/corpora" / name
    if not path.exists():
        pytest.skip(f"needs the recordings in ../shared/corpora/{name}")
    return path


def write(path, *lines):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
    return path


def noise_file(path, seconds=0.3, rate=8000):
    """Audio that differs from file to file, for tests that never listen to it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    rng = np.random.default_rng(zlib.crc32(path.name.encode()))
    soundfile.write(path, rng.uniform(-0.3, 0.3, round(seconds * rate)), rate)
    return path


def table(path):
    with path.open(encoding="utf-8") as stream:
        return list(csv.DictReader(stream, delimiter="\t", quoting=csv.QUOTE_NONE))


class Prepared:
    """The output of stage 0, checked against the rules that hold for every corpus."""

    def __init__(self, name, corpus_dir, out, nj=1, script=None, **options):
        script = script or RECIPE / f"local/prepare_{name.replace('-', '_')}.py"
        request = Request(corpus_dir, out, out.parent / "downloads", PHONES, DEFAULTS.get(name, {}) | options, nj)
        self.dir, self.sources = out, run_script(script, request)
        self.facts, self.bad = json.loads((out / "corpus.json").read_text()), read_bad_recordings(out)
        self.lexicon = read_lexicon(out / "lexicon.txt")
        self.parts = {}
        for part in sorted(path.parent for path in out.glob("*/utt2spk")):
            check_kaldi_rules(part)
            self.parts[part.name] = {each.id: each for each in read_data_dir(part)}
            assert all(word in self.lexicon for each in self.parts[part.name].values() for word in each.text.split())
        if "test" in self.parts:
            self.models = read_model2utt(out / "enroll/model2utt")
            self.trials, self.key = read_protocol(out / "protocol.tsv"), table(out / "key.tsv")
            assert [(t.model, t.test) for t in self.trials] == [(row["model"], row["test"]) for row in self.key]
            assert {u for t in self.trials for u in t.utterances} <= self.parts["test"].keys() | self.bad.keys()
            assert {u for t in self.trials for u in self.models[t.model]} <= {*self.parts["enroll"], *self.bad}

    def rows(self, **wanted):
        """The trials whose key has these values, each with its row of the key."""
        return [(t, row) for t, row in zip(self.trials, self.key, strict=True) if wanted.items() <= row.items()]

    def speakers(self, part):
        return {each.speaker for each in self.parts[part].values()}

    def enrolment(self, trial):
        return [self.parts["enroll"][name] for name in self.models[trial.model]]

    def content(self):
        """Everything but the places of files."""
        names = ("*/utt2digest", "*/text", "*/utt2spk", "*/spk2gender", "*/model2utt", "*.tsv", "*.txt")
        return {path.relative_to(self.dir): path.read_bytes() for name in names for path in self.dir.glob(name)}


def check_kaldi_rules(directory):
    """The rules of Kaldi's utils/validate_data_dir.sh."""
    rows = {
        name: [line.split() for line in (directory / name).read_bytes().splitlines()]
        for name in ("utt2spk", "spk2utt", "wav.scp", "text", "utt2dur", "spk2gender")
        if (directory / name).exists()
    }
    keys = {name: [row[0] for row in lines] for name, lines in rows.items()}
    assert all(each == sorted(set(each)) for each in keys.values())
    assert keys["utt2spk"] == keys["wav.scp"] == keys["text"] == keys["utt2dur"] != []
    assert rows["utt2spk"] == sorted(rows["utt2spk"], key=lambda row: row[::-1])
    assert rows["utt2spk"] == [[name, speaker] for speaker, *names in rows["spk2utt"] for name in names]
    assert keys.get("spk2gender", keys["spk2utt"]) == keys["spk2utt"]
    assert all(row[1:] in ([b"m"], [b"f"]) for row in rows.get("spk2gender", []))
    assert not {b"<s>", b"</s>", b"#0"} & {word for row in rows["text"] for word in row}


def check_manifests(directory):
    recordings, supervisions = (
        lhotse.load_manifest(directory / f"{name}.jsonl.gz") for name in ("recordings", "supervisions")
    )
    lhotse.validate_recordings_and_supervisions(recordings, supervisions, read_data=True)
    return recordings, supervisions


def commit_all(directory):
    """Commit the directory as a git repository, and return the abbreviated commit."""
    git = ["git", "-C", directory, "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for arguments in (["init", "-q"], ["add", "."], ["commit", "-qm", "corpus"]):
        subprocess.run([*git, *arguments], check=True)
    return subprocess.check_output([*git, "rev-parse", "--short=8", "HEAD"], text=True).strip()
