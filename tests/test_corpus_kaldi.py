"""Stage 0 on a user's Kaldi directories, as users really keep them."""

import re
import shutil
import sys

import kaldiio
import numpy as np
import pytest
import soundfile
from corpus_helpers import Prepared, check_manifests, noise_file, table, write

from tdsv.corpus.datadir import read_data_dir
from tdsv.corpus.protocol import read_protocol
from tdsv.errors import InputError, TdsvError
from tdsv.lexicon import read_lexicon

SPEAKERS = {"train": ("t1", "t2"), "enroll": ("a", "b", "c"), "test": ("a", "b", "c")}


class Directories:
    def __init__(self, root):
        self.root, self.runs = root / "my corpus", 0
        for part, speakers in SPEAKERS.items():
            for speaker in speakers:
                for take in (1, 2, 10):
                    self.add(part, f"{speaker}-{part}{take}", speaker)

    def append(self, name, *lines):
        path = self.root / name
        write(path, *(path.read_text().splitlines() if path.exists() else []), *lines)

    def add(self, part, name, speaker, text="open four", audio=None):
        self.append(f"{part}/wav.scp", f"{name} {audio or noise_file(self.root / 'audio' / f'{name}.wav')}")
        self.append(f"{part}/utt2spk", f"{name} {speaker}")
        self.append(f"{part}/text", f"{name} {text}")

    def edit(self, pattern, change):
        for path in self.root.glob(pattern):
            path.write_bytes(change(path.read_text()).encode())

    def prepare(self, **options):
        self.runs += 1
        return Prepared("kaldi", self.root, self.root.parent / f"data/{self.runs}", **options)


@pytest.fixture
def corpus(tmp_path):
    return Directories(tmp_path)


def test_models_and_trials_are_made_and_the_corpus_is_untouched(corpus):
    corpus.add("test", "a-wrong", "a", "close five")
    corpus.append("enroll/spk2gender", "a m", "b M", "c female")
    before = {path: path.stat().st_mtime_ns for path in corpus.root.rglob("*")}
    data = corpus.prepare()
    assert before == {path: path.stat().st_mtime_ns for path in corpus.root.rglob("*")}
    assert {path for path in before if path.is_file()} <= set(data.sources)
    assert data.models["a"] == ["a-enroll1", "a-enroll10", "a-enroll2"]
    assert {(row["speaker"], row["test_speaker"]) for _, row in data.rows(type="impostor")} == {("a", "b"), ("b", "a")}
    assert [(t.test, t.claims) for t, _ in data.rows(type="wrong-phrase")] == [("a-wrong", (("open", "four"),))]
    in_time = sorted((t for t, _ in data.rows(model="a", type="target")), key=lambda t: t.order)
    assert [t.test for t in in_time] == ["a-test1", "a-test2", "a-test10"]
    assert "Calls are unknown" in " ".join(data.facts["notes"])
    assert not list(data.dir.glob("wav/*")), "plain files stay in place"
    recordings, supervisions = check_manifests(data.dir / "test")
    assert np.array_equal(recordings["a-wrong"].load_audio()[0], data.parts["test"]["a-wrong"].load())
    assert (supervisions["a-wrong"].text, supervisions["a-wrong"].gender) == ("close five", "m")


def test_transcripts_in_another_language_need_only_its_name(corpus):
    corpus.edit("*/text", lambda text: text.replace("open four", "Die Tür, 4!"))
    with pytest.raises(TdsvError, match="no pronunciation for: t"):
        corpus.prepare()
    lexicon = read_lexicon(corpus.prepare(language="de").dir / "lexicon.txt")
    assert lexicon.keys() == {"die", "tür", "4"}
    assert lexicon["die"] == (("D", "IY"),) and lexicon["4"][0][:2] == ("F", "IY")


def test_untidy_lists_give_the_clean_result(corpus):
    corpus.append("enroll/model2utt", "A a-enroll1 a-enroll2", "B b-enroll1")
    corpus.append("test/trials", "A a-test1 target", "A b-test1 nontarget", "B b-test2 target")
    clean = corpus.prepare().content()
    corpus.edit("*/text", lambda text: text.replace("open four", "“OPEN, 4!”"))
    corpus.edit("train/wav.scp", lambda text: text.replace(f"{corpus.root}/", ""))
    corpus.edit("enroll/wav.scp", lambda text: text.replace(f"{corpus.root}/audio/", "..\\audio\\"))
    corpus.edit("test/trials", lambda text: text.replace(" target", " Target"))

    def untidy(text):
        lines = [line.replace(" ", " \t", 1) + " " for line in text.splitlines()]
        return "\ufeff" + "\r\n\r\n".join([*reversed(lines), lines[0]])

    corpus.edit("[te]*/*", untidy)
    assert corpus.prepare(nj=2).content() == clean


@pytest.mark.parametrize("speakers", [("1", "13"), ("a", "a+b"), ("é", "Ω/=1+1")])
def test_ids_that_break_kaldis_order_are_renamed_only_inside(corpus, speakers):
    for part in ("enroll", "test"):
        shutil.rmtree(corpus.root / part)
        for name, speaker in zip(("1_2", "13_1", "1_3", "ü/../4"), speakers * 2, strict=True):
            audio = noise_file(corpus.root / f"{part}{name[-1]}.wav", rate=16000)
            corpus.add(part, name, speaker, audio=audio)
    data = corpus.prepare()
    assert {(t.model, t.test) for t, _ in data.rows(label="target")} >= {(speakers[0], "1_2"), (speakers[1], "13_1")}
    original = {row["utterance"]: row["original"] for row in table(data.dir / "renamed.tsv")}
    assert all(original[t.utterances[0]] == t.test for t in data.trials)
    assert not data.parts["enroll"].keys() & data.parts["test"].keys(), "one id is one recording"
    assert len(list(data.dir.glob("wav/*.wav"))) == 8


def test_ids_that_kaldi_accepts_are_kept_whatever_the_other_parts_hold(corpus):
    corpus.edit("[te]*/*", lambda text: re.sub(r"(?m)^(\w+)-([a-z]+)", r"\2_\1-", text))
    assert not (corpus.prepare().dir / "renamed.tsv").exists()
    corpus.add("train", "0", "t2")
    assert {row["part"] for row in table(corpus.prepare().dir / "renamed.tsv")} == {"train"}


@pytest.mark.parametrize("writer", ["yes", f"{sys.executable} -c 'print(1000000 * chr(48))'"])
def test_a_pipe_may_stop_reading_early(tmp_path, writer):
    short = noise_file(tmp_path / "short.wav")
    write(tmp_path / "wav.scp", f"u {writer} | cat {short} |")
    write(tmp_path / "utt2spk", "u s")
    assert np.array_equal(read_data_dir(tmp_path)[0].load(), soundfile.read(short)[0])


@pytest.mark.parametrize("style", [{}, {"write_function": "soundfile", "write_kwargs": {"format": "flac"}}])
def test_audio_in_an_archive(tmp_path, style):
    calls = dict(zip("ab", np.random.default_rng(0).integers(-9000, 9000, (2, 8000), np.int16), strict=True))
    ark, scp = tmp_path / "wav.ark", tmp_path / "wav.scp"
    kaldiio.save_ark(str(ark), {name: (8000, samples) for name, samples in calls.items()}, str(scp), **style)
    write(scp, *scp.read_text().replace(f"{tmp_path}/", "").splitlines(), "c wav.ark:0")
    write(tmp_path / "utt2spk", "u s", "v s", "w s")
    write(tmp_path / "segments", "u a 0 -1", "v b 0.25 0.5", "w c 0 -1")
    whole, part, misplaced = read_data_dir(tmp_path)
    assert np.array_equal(whole.load() * 32768, calls["a"])
    assert np.array_equal(part.load() * 32768, calls["b"][2000:4000])
    with pytest.raises(InputError, match=r"wav.ark:0: is not the start of an audio file"):
        misplaced.load()


def test_trials_may_have_the_label_first(corpus):
    corpus.append("test/trials", "a a-test1 target", "a b-test1 nontarget")
    expected = corpus.prepare().content()
    write(corpus.root / "test/trials", "1 a a-test1", "0 a b-test1")
    assert corpus.prepare().content() == expected


def test_segments_and_pipes_and_no_target_shares_a_recording_or_call(corpus):
    call = soundfile.read(noise_file(corpus.root / "call.wav", 3), dtype="float32")[0]
    for part, names in (("enroll", ["a-enroll1"]), ("test", ["a-test1", "a-test2"])):
        ids = [line.split()[0] for line in (corpus.root / part / "utt2spk").read_text().splitlines()]
        corpus.append(f"{part}/segments", *(f"{name} {name} 0 -1" for name in ids if name not in names))
        corpus.append(f"{part}/wav.scp", "call cat call.wav |")
    corpus.append("enroll/segments", "a-enroll1 call 0 1")
    corpus.append("test/segments", "a-test1 call 1 2.25", "a-test2 call 2.5 9")
    corpus.append("enroll/utt2call", "b-enroll1 monday")
    corpus.append("test/utt2call", "b-test1 monday", "b-test2 friday")
    data = corpus.prepare()
    assert np.array_equal(data.parts["test"]["a-test1"].load(), call[8000:18000])
    assert re.search(r"wav.scp:10: .*ends at 3.00 s", data.bad["a-test2"])
    targets = {t.test for t, _ in data.rows(label="target") if t.model != "c"}
    assert targets == {"a-test10", "b-test2", "b-test10"}


def test_a_few_bad_recordings_are_listed_and_keep_their_trials(corpus):
    audio = corpus.root / "audio"
    for take in range(20, 32):
        corpus.add("test", f"c-test{take}", "c")
    soundfile.write(audio / "a-test1.wav", np.zeros(8000), 8000)
    soundfile.write(audio / "a-test2.wav", np.linspace(0, 0.5, 7), 8000)
    soundfile.write(audio / "b-test1.wav", np.zeros(0), 8000)
    (audio / "a-enroll1.wav").write_bytes((audio / "a-enroll1.wav").read_bytes()[:999])
    (audio / "t1-train1.wav").unlink()
    corpus.add("test", "b-pipe", "b", audio=f"(cat '{audio}/b-test2.wav'; echo oops >&2; exit 3) | cat |")
    data = corpus.prepare()
    causes = {"a-test1": "digital silence", "a-test2": "7 samples", "b-test1": "no samples", "b-pipe": "status 3: oops"}
    causes |= {"a-enroll1": "truncated", "t1-train1": "No such file"}
    assert data.bad.keys() == causes.keys() and all(causes[name] in data.bad[name] for name in causes)
    assert not any(data.bad.keys() & part.keys() for part in data.parts.values())
    assert data.rows(model="a", test="a-test1", label="target") and "a-enroll1" in data.models["a"]


def test_many_bad_recordings_stop_the_stage_and_a_channel_can_be_chosen(corpus):
    for path in corpus.root.glob("audio/*test*"):
        samples = soundfile.read(path)[0]
        soundfile.write(path, np.stack([samples, samples[::-1]], 1), 8000)
    with pytest.raises(TdsvError, match=r"9 of 24 recordings.*channels that differ.*bad_recordings.tsv"):
        corpus.prepare()
    assert not corpus.prepare(audio_channel=0).bad


@pytest.mark.parametrize(
    ("name", "lines", "message"),
    [
        ("test/utt2spk", ["a-test1 b"], "utt2spk:10: 'a-test1' is also on line 1"),
        ("test/utt2spk", ["x a"], "utt2spk:10: 'x' has no line in .*text"),
        ("test/utt2spk", ["x first last"], "utt2spk:10: expected two fields"),
        ("test/wav.scp", ["x x.wav"], "wav.scp:10: 'x' has no line in .*utt2spk"),
        ("test/segments", [], "utt2spk:1: 'a-test1' has no line in .*segments"),
        ("test/spk2gender", ["a 1"], "spk2gender:1: the gender is '1'"),
        ("enroll/model2utt", ["a a-enroll1", "b nothing"], "model2utt:2: 'nothing' is not"),
        ("enroll/model2utt", ["a a-enroll1 b-enroll1"], "model2utt:1: .*more than one speaker"),
        ("test/trials", ["a a-test1 target", "z a-test1 target"], "trials:2: unknown model 'z'"),
        ("test/trials", ["a nothing target"], "trials:1: 'nothing' is not"),
        ("test/trials", ["a a-test1 maybe"], "trials:1: unknown label"),
        ("test/trials", ["a a-test1"], "trials:1: expected"),
        ("test/trials", ["a a-test1 target", "a a-test1 nontarget"], "trials:2: .*other label"),
        ("test/trials", ["a b-test1 nontarget"], "trials: has no target"),
    ],
)
def test_faults_name_the_file_and_line(corpus, name, lines, message):
    corpus.append(name, *lines)
    with pytest.raises(InputError, match=message):
        corpus.prepare()


@pytest.mark.parametrize("segment", ["r 0,5 1,5", "r 2 1", "r 0 nan", "other 0 1", "r 0"])
def test_impossible_segments(tmp_path, segment):
    write(tmp_path / "wav.scp", "r r.wav")
    write(tmp_path / "utt2spk", "u s")
    write(tmp_path / "segments", "", f"u {segment}")
    with pytest.raises(InputError, match="segments:2: "):
        read_data_dir(tmp_path)


def test_a_relative_path_with_two_meanings_is_refused(corpus):
    noise_file(corpus.root / "x.wav")
    noise_file(corpus.root / "test/x.wav")
    corpus.add("test", "a-x", "a", audio="x.wav")
    with pytest.raises(InputError, match=r"wav.scp:10: 'x.wav' could be"):
        corpus.prepare()


def test_a_directory_of_features_has_no_audio(tmp_path):
    write(tmp_path / "feats.scp", "u a.ark:2")
    write(tmp_path / "utt2spk", "u s")
    (utterance,) = read_data_dir(tmp_path)
    with pytest.raises(TdsvError, match="no audio"):
        utterance.load()


def test_trials_may_name_speakers_or_utterances_and_their_labels_stand(corpus):
    corpus.append("test/trials", "a b-test1 target", "b-enroll2 b-test1 target")
    data = corpus.prepare()
    assert {model: len(names) for model, names in data.models.items()} == {"a": 3, "b-enroll2": 1}
    assert [row["type"] for row in data.key] == ["target", "target"]
    assert "disagree" in " ".join(data.facts["notes"])


def test_the_claim_is_the_enrolled_text_unless_tests_are_prompted(corpus):
    corpus.edit("enroll/text", lambda text: text.replace("enroll1 open four", "enroll1 four open"))
    data = corpus.prepare()
    assert not data.facts["prompted"] and data.models["a-four_open"] == ["a-enroll1"]
    assert {t.claims for t, _ in data.rows(model="a-four_open")} == {(("four", "open"),)}
    corpus.edit("test/text", lambda text: text.replace("open four", "four four"))
    data = corpus.prepare()
    assert data.facts["prompted"] and list(data.models) == ["a", "b", "c"]
    assert {t.claims for t in data.trials} == {(("four", "four"),)}
    corpus.append("enroll/model2utt", "a a-enroll1 a-enroll2")
    with pytest.raises(TdsvError, match="model 'a' needs one pass-phrase"):
        corpus.prepare(prompted=False)


def test_generated_impostors_are_capped_and_spread_over_time(corpus):
    data = corpus.prepare(impostors=3)
    in_time = sorted(data.rows(model="a"), key=lambda pair: pair[0].order)
    labels = [row["label"] for _, row in in_time]
    assert len(labels) == 6 and all(labels[step] != labels[step + 1] for step in (0, 2, 4))


def test_any_language_and_all_unknown_words_at_once(corpus):
    corpus.edit("*/text", lambda text: text.replace("open four", "Öffne TÜR-4"))
    with pytest.raises(TdsvError, match="for: tür, öffne;"):
        corpus.prepare()
    corpus.append("lexicon.txt", "öffne œ f n ə", "tür t yː ɐ", "4 f iː ɐ")
    assert corpus.prepare().parts["test"]["a-test1"].text == "öffne tür 4"


def test_test_audio_that_enrolled_the_model_is_refused_in_any_coding(corpus):
    soundfile.write(copy := corpus.root / "copy.flac", soundfile.read(corpus.root / "audio/a-enroll2.wav")[0], 8000)
    corpus.add("test", "a-copy", "a", audio=copy)
    with pytest.raises(TdsvError, match="test 'a-copy' has the same audio as 'a-enroll2', which enrols model 'a'"):
        corpus.prepare()
    corpus.append("enroll/model2utt", "a a-enroll1")
    assert corpus.prepare().rows(test="a-copy")


@pytest.mark.parametrize("part", ["train", "calibration"])
@pytest.mark.parametrize(("speaker", "audio"), [("b", None), ("t3", "audio/b-test1.wav")])
def test_evaluated_speakers_and_audio_stay_out_of_training(corpus, part, speaker, audio):
    corpus.add(part, f"{speaker}-extra", speaker, audio=audio)
    with pytest.raises(TdsvError, match=f"leaks: .* in {part}"):
        corpus.prepare()
    assert "allowed in training" in " ".join(corpus.prepare(allow_training_overlap=True).facts["notes"])


def test_options_and_directories_are_checked(corpus, tmp_path):
    with pytest.raises(TdsvError, match=r"option 'imposters'.*unknown; this corpus has: .*impostors"):
        corpus.prepare(imposters=3)
    with pytest.raises(TdsvError, match="needs --corpus-dir"):
        Prepared("kaldi", None, tmp_path / "out")
    shutil.rmtree(corpus.root / "train")
    assert "train" not in corpus.prepare().parts
    (corpus.root / "test/text").unlink()
    with pytest.raises(InputError, match="test/text: no such file"):
        corpus.prepare()


def test_a_damaged_protocol_names_its_line(corpus):
    path = corpus.prepare().dir / "protocol.tsv"
    first, second = read_protocol(path)[:2]
    assert first.claims is second.claims and first.model is second.model
    path.write_text(path.read_text().replace("open four", "open|four", 1))
    with pytest.raises(InputError, match=r"protocol.tsv:2: "):
        read_protocol(path)
