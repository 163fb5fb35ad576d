"""The scripts for licensed corpora and for users' tables, folders and manifests."""

import re
import shutil
from collections import Counter
from importlib import import_module

import lhotse
import miniatures
import numpy as np
import pytest
import soundfile
from corpus_helpers import RECIPE, Prepared, noise_file, write

from tdsv.corpus import api
from tdsv.corpus.table import read_recordings
from tdsv.errors import InputError, TdsvError


@pytest.fixture
def mini(tmp_path):
    class Miniature:
        def __init__(self, name):
            self.name, self.root = name, miniatures.build(name, tmp_path)

        def prepare(self, **options):
            shutil.rmtree(tmp_path / "data", ignore_errors=True)
            return Prepared(self.name, self.root, tmp_path / "data", **miniatures.OPTIONS[self.name] | options)

    return Miniature


def test_yoho(mini):
    data = mini("yoho").prepare()
    assert data.speakers("train") == {"101", "102", "103", "104"} and len(data.parts["train"]) == 32
    assert data.speakers("enroll") == data.speakers("test") == {"105", "106", "107", "108"} and not data.bad
    assert data.parts["enroll"]["105-enroll02-62_31_53"].text == "sixty two thirty one fifty three"
    assert Counter((row["unit"], row["type"]) for row in data.key) == {
        ("phrase", "target"): 32,
        ("phrase", "impostor"): 32,
        ("call", "target"): 8,
        ("call", "impostor"): 8,
    }
    for trial, _ in data.rows(unit="call"):
        assert [" ".join(claim) for claim in trial.claims] == [data.parts["test"][u].text for u in trial.utterances]
        assert len(trial.utterances) == 4


def test_cnorm_targets_cross_phones_and_impostors_do_not(mini):
    data = mini("cnorm").prepare()
    assert data.parts["test"]["m2-test-desk-49-76"].text == "forty nine seventy six"
    for trial, row in data.rows():
        assert (trial.phone in {each.channel for each in data.enrolment(trial)}) == (row["label"] == "nontarget")
        assert row["phones"] == ("different" if row["label"] == "target" else "same")
    assert len(data.rows(label="target")) == 3 * 2 * 3
    assert {row["label"] for _, row in data.rows(test_speaker="f4")} == {"nontarget"}


def test_demo_rv1_disguises_meet_only_the_identity_claimed(mini):
    data = mini("cnorm").prepare(protocol="demo-rv1")
    assert data.facts["protocol"] == "demo-rv1" and list(data.models) == ["f3", "m2", "m4"]
    disguised = [(row["model"], row["condition"]) for t, row in data.rows() if t.call == "m4-test-mobile"]
    assert disguised == [("m2", "disguised")] * 3
    assert len(data.rows(test="m4-test-desk")) == 3


def test_a_table_as_a_spreadsheet_saves_it(mini):
    corpus = mini("cnorm")
    clean = corpus.prepare().content()
    _, *rows = (corpus.root / "recordings.csv").read_text().splitlines()
    rows = [";".join(f'" {cell}"' for cell in row.replace(",enroll,", ",Enrol,").split(",")) + ";;" for row in rows]
    lines = ["\ufeffHandset study, spring;;;", "", "File name;SPEAKER;Handset;Call;Role;Prompt ;Claims;Notes;"]
    (corpus.root / "recordings.csv").write_bytes("\r\n".join([*lines, *reversed(rows), ";;;;;;;;", rows[0]]).encode())
    assert corpus.prepare().content() == clean


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("b.wav,x,desk,1,tset,46-79", "unknown role 'tset'"),
        ("b.wav,x,desk,1,test,12-Nov", "a spreadsheet"),
        ("b.wav,x,desk,1,test,12/11/2024", "a spreadsheet"),
        ("b.wav,x,desk,1,test,yes, please", "more cells"),
        ("b.wav,x,desk,,test,46-79", "no call"),
        ("b.wav,X,desk,1,test,46-79", "only in case"),
        ("a.wav,x,desk,1,enroll,46-97", "also on line 2"),
        ("b.wav,x,mobile,1,enroll,46-79", "another phone on line 2"),
    ],
)
def test_faults_in_a_table_name_the_line(tmp_path, row, message):
    write(tmp_path / "in/a.csv", "file,speaker,phone,call,role,prompt", "a.wav,x,desk,1,enroll,46-79", row)
    with pytest.raises(InputError, match=f"a.csv:3: .*{message}"):
        Prepared("cnorm", tmp_path / "in", tmp_path / "out")


def test_composed_and_decomposed_accents_are_one_name(tmp_path):
    path = write(tmp_path / "a.csv", "file,speaker", "a.wav,caf\u00e9 1", "b.wav,cafe\u0301 1")
    assert {row.utterance.speaker for row in read_recordings(path, ("file", "speaker"), None)[0]} == {"café_1"}


def test_a_missing_column_is_named(tmp_path):
    write(tmp_path / "in/a.tsv", "Title", "file\tspeaker\tcall\trole\tprompt")
    with pytest.raises(InputError, match=r"a.tsv:2: the header has no column phone"):
        Prepared("cnorm", tmp_path / "in", tmp_path / "out")


def test_phrase_from_folders_and_from_a_table(mini):
    corpus = mini("phrase")
    data = corpus.prepare()
    assert data.speakers("train") == {"s1", "s2", "s3", "s4"} and data.facts["protocol"] == "li"
    assert data.models["s5"] == [f"s5-call_1-{take}" for take in range(5)]
    in_time = sorted((t for t, _ in data.rows(model="s5", label="target")), key=lambda t: t.order)
    assert [t.call for t in in_time] == ["s5-call_2", "s5-call_3", "s5-call_10"]
    assert {row["test_speaker"] for _, row in data.rows(model="s5")} == {"s5", "s6"}
    from_folders = data.content()
    files = (path.relative_to(corpus.root) for path in corpus.root.rglob("*.wav"))
    write(corpus.root / "all.csv", "file,speaker,call", *(f"{path},{path.parts[0]},{path.parts[1]}" for path in files))
    assert corpus.prepare().content() == from_folders


def test_phrase_takes_left_in_the_enrolment_call_are_never_targets(mini):
    corpus = mini("phrase")
    data = corpus.prepare(enroll_takes=3)
    assert len(data.rows(label="target")) == 4 * 3
    (corpus.root / "phrase.txt").unlink()
    with pytest.raises(TdsvError, match="pass-phrase is not known"):
        corpus.prepare()


def test_rsr2015(mini):
    corpus = mini("rsr2015")
    write(corpus.root / "key/part1/trn/3sesspwd_dev_m.trn", "m002_01 male/m002/m002_01_001.sph")
    data = corpus.prepare()
    assert data.speakers("train") == {"m001", "f001", "f002"}
    assert data.models["f101_02"] == ["f101_01_002", "f101_02_002", "f101_03_002"]
    assert Counter(row["type"] for row in data.key) == {"target": 16, "wrong-phrase": 16, "impostor": 16}
    assert len(corpus.prepare(genders=["m"], impostor_wrong_phrase=True).key) == 32
    (corpus.root / "sentences.txt").unlink()
    with pytest.raises(InputError, match=r"sentences.txt: no such file"):
        corpus.prepare()


def test_reddots(mini):
    corpus = mini("reddots")
    data = corpus.prepare()
    assert "train" not in data.parts and "disagree" not in " ".join(data.facts["notes"])
    assert set(Counter(row["type"] for row in data.key).values()) == {16} and len(data.key) == 64
    name = "m0001/20150104084202628_m0001_02"
    assert data.parts["test"][name].text == "open the garden gate"
    said = miniatures._speech(miniatures.PHRASES[1], "m2", 3)
    assert np.corrcoef(data.parts["test"][name].load(), said)[0, 1] > 0.99
    ndx = corpus.root / "ndx/f_part_01.ndx"
    listed = ndx.read_text()
    for row in (f"f0001_01,{name},Y,Y,N,N", f"f0009_01,{name},Y,N,N,N", "f0001_01,f0001/nothing,Y,N,N,N"):
        ndx.write_text(listed + row)
        with pytest.raises(InputError, match=r"f_part_01.ndx:33: "):
            corpus.prepare()


def test_lhotse_manifests_kaldi_directories_and_our_own_output_agree(mini, tmp_path):
    expected = mini("kaldi").prepare().content()
    assert mini("lhotse").prepare().content() == expected
    for name in ("lhotse", "kaldi"):
        assert Prepared(name, tmp_path / "data", tmp_path / name).content() == expected


def test_lhotse_cuts_of_one_side_of_a_call(tmp_path):
    sides = np.random.default_rng(0).integers(-9000, 9000, (32000, 2), np.int16)
    for part, samples in (("enroll", sides[::-1]), ("test", sides)):
        soundfile.write(tmp_path / f"{part}.wav", samples, 8000)
        said = lhotse.SupervisionSegment(f"a-{part}", part, 0.5, 1.0, channel=1, text="Yes.", speaker="a")
        cut = lhotse.MonoCut(part, 2.0, 2.0, 1, [said], recording=lhotse.Recording.from_file(tmp_path / f"{part}.wav"))
        lhotse.CutSet.from_cuts([cut]).to_file(tmp_path / f"cuts_{part}.jsonl")
    data = Prepared("lhotse", tmp_path, tmp_path / "out")
    assert np.array_equal(data.parts["test"]["a-test"].load() * 32768, sides[20000:28000, 1])
    manifest = tmp_path / "cuts_test.jsonl"
    entry = manifest.read_text()
    for old, new, cause in (('"speaker"', '"talker"', "'talker'"), ('"Yes."', "null", "needs a speaker and a text")):
        manifest.write_text(entry.replace(old, new))
        with pytest.raises(InputError, match=f"cuts_test.jsonl:1: .*{cause}"):
            Prepared("lhotse", tmp_path, tmp_path / "again")


def test_the_documented_example_adds_a_corpus(tmp_path):
    (code,) = re.findall(r"```python\n(.*?)```", (RECIPE / "docs/adding-a-corpus.md").read_text(), re.DOTALL)
    script = write(tmp_path / "local/prepare_front_door.py", code)
    for speaker in ("f01", "f02", "m01", "m02"):
        for name in (f"{speaker}_day{day}_{take}.wav" for day in (1, 2, 3) for take in (1, 2)):
            noise_file(tmp_path / "door" / name)
    data = Prepared("front-door", tmp_path / "door", tmp_path / "data", script=script, train_speakers=2)
    assert data.facts["name"] == "front-door" and data.speakers("train") == {"f01", "f02"}
    assert Counter(row["type"] for row in data.key) == {"target": 8, "impostor": 8}
    assert script in data.sources and len(code.splitlines()) <= 35


def test_scripts_import_only_the_public_module_and_the_manual_covers_it():
    scripts = "".join(path.read_text() for path in RECIPE.glob("local/*.py"))
    assert set(re.findall(r"^ *(?:from|import) (tdsv[\w.]*)", scripts, re.MULTILINE)) == {"tdsv.corpus.api"}
    page = (RECIPE / "docs/adding-a-corpus.md").read_text()
    assert [name for name in api.__all__ if not re.search(rf"`{name}\b", page)] == []


def test_the_imports_in_the_first_releases_manual_still_work():
    shown = {
        "tdsv.corpus.prepare": "Corpus Options Pairing Request Utterance",
        "tdsv.corpus.sources": "File RawPcm Pipe Joined Trimmed Simulated",
        "tdsv.errors": "InputError",
        "tdsv.lexicon": "read_lexicon",
    }
    for module, names in shown.items():
        assert all(getattr(import_module(module), name) is getattr(api, name) for name in names.split())
