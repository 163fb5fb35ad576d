"""The demo and the public corpora: their protocols, and their downloads."""

import hashlib
import itertools
import json
import runpy
import shutil
import subprocess
from collections import Counter

import numpy as np
import pytest
import soundfile
from corpus_helpers import DEFAULTS, PHONES, RECIPE, Prepared, commit_all, noise_file, shared, write

from tdsv.audio.espeak import speak
from tdsv.corpus.prepare import Request
from tdsv.corpus.sources import File, Trimmed
from tdsv.errors import TdsvError

SMALL_DEMO = {"train_speakers": 2, "speakers": 4, "phrases": 2, "train_takes": 1, "enroll_takes": 2, "test_calls": 4}


@pytest.fixture
def script(monkeypatch):
    """A corpus's `prepare` function, to see its protocol without decoding its audio."""
    monkeypatch.syspath_prepend(RECIPE / "local")
    return lambda name: runpy.run_path(str(RECIPE / f"local/prepare_{name.replace('-', '_')}.py"))["prepare"]


@pytest.fixture(scope="module")
def dspspeech(tmp_path_factory):
    """The original's layout. The last of four speakers handed in one file twice."""
    root = tmp_path_factory.mktemp("dspspeech")
    for speaker, word, take in itertools.product(range(4), (0, 12, 13, 14, 15, 17, 19), range(1, 21)):
        last = noise_file(root / f"speech_data/1630{speaker}/1630{speaker}-{word:02}-{take:02}.wav", 0.1, 16000)
    shutil.copy(last, last.with_name("16303-19-01.wav"))
    return root


def takes(utterances):
    return {take for each in utterances for take in each.source.takes()}


@pytest.mark.parametrize("name", DEFAULTS)
def test_conf_shows_every_option_at_its_default(script, tmp_path, name):
    class Seen(Exception):
        pass

    class Spy(Request):
        def parse(self, kind):
            assert self.options.keys() == kind.model_fields.keys() and super().parse(kind) == kind()
            raise Seen

    with pytest.raises(Seen):
        script(name)(Spy(None, tmp_path, tmp_path, PHONES, DEFAULTS[name], 1))


def test_the_demo_is_labelled_and_has_the_same_bytes_for_any_workers(tmp_path):
    def run(nj):
        shutil.rmtree(tmp_path / "demo", ignore_errors=True)
        data = Prepared("demo", None, tmp_path / "demo", nj, **SMALL_DEMO)
        return data, {path: path.read_bytes() for path in data.dir.rglob("*") if path.is_file()}

    (_, first), (data, second) = run(1), run(2)
    assert first == second
    assert data.facts["synthetic_speech"] and data.facts["simulated_channels"]
    assert Counter(row["type"] for row in data.key) == {"target": 32, "wrong-phrase": 32, "impostor": 32}
    assert {row["phones"] for _, row in data.rows(type="target")} == {"same", "different"}
    assert {each.channel for each in data.parts["train"].values()} == {"line"}


def test_every_demo_voice_is_its_own(script, tmp_path):
    corpus = script("demo")(Request(None, tmp_path, tmp_path, PHONES, {}, 1))
    voices = {take.voice for take in takes(corpus.train + corpus.enroll)}
    assert len({speak("nine", voice).tobytes() for voice in voices}) == 28
    with pytest.raises(TdsvError, match="no voice variant"):
        speak("nine", "m99")


def test_wuw_is_the_published_protocol(tmp_path):
    data = Prepared("wuw", shared("wuw"), tmp_path / "wuw", nj=2)
    right = sorted(f"{r['model']} {r['test']} {r['label']}\n" for r in data.key if r["type"] in ("target", "impostor"))
    digest = hashlib.sha256("".join(right).encode()).hexdigest()
    assert digest == "80f670866ac2a7e89206d5ae0d7305e0a85fa1d10e0e892d5e9e9136c724cb9f"
    assert len(data.key) == 5 * len(right) and not data.bad
    assert sum("-p" in name for name in data.parts["train"]) == 577 == len(data.parts["train"])
    assert not any(path.stem.endswith("_000") for path in data.sources)
    assert RECIPE / "local/wuw_calls.py" in data.sources


def test_wuw_unseen_has_wuws_trials_and_no_keyword_in_training(script, tmp_path):
    def prepared(name, directory):
        return script(name)(Request(directory, tmp_path, tmp_path, PHONES, {}, 1))

    seen, unseen = prepared("wuw", shared("wuw")), prepared("wuw-unseen", shared("wuw").parent)
    assert (unseen.trials, unseen.enroll, unseen.test) == (seen.trials, seen.enroll, seen.test)
    assert not {word for each in unseen.train for word in each.text.lower().split()} & set(seen.lexicon)
    keywords = [piece for each in seen.train for piece in each.source.takes()]
    kept = [piece for each in unseen.train for piece in each.source.takes() if isinstance(piece, File)]
    overlaps = [
        min(keyword.end, piece.end or np.inf) - max(keyword.start, piece.start)
        for keyword in set(keywords)
        for piece in kept
        if piece.path == keyword.path
    ]
    assert len(overlaps) > 100 and max(overlaps) <= 0


def test_wuw_edits_change_what_they_name(script, tmp_path):
    corpus = script("wuw-edits")(Request(shared("wuw"), tmp_path, tmp_path, PHONES, {"sentences": False}, 1))
    assert set(Counter(trial.condition for trial in corpus.trials).values()) == {632}
    models, tests = corpus.enrolments(), corpus.tests()
    for trial in corpus.trials:
        (enrolment, _), (test,) = models[trial.model], tests[trial.test]
        enrolled, said = enrolment.text.split(), test.text.split()
        kind, *places = trial.condition.split("-")
        assert test.speaker == enrolment.speaker and test.call != enrolment.call
        if kind == "drop":
            assert said == [word for place, word in enumerate(enrolled, 1) if str(place) not in places]
        else:
            assert [str(n + 1) for n in range(3) if said[n] != enrolled[n]] == [place for place in places if place]
            assert (set(said) == set(enrolled)) == (kind != "replace")


def test_cnorm_sim_keeps_takes_prompts_and_phones_apart(script, dspspeech, tmp_path):
    corpus = script("cnorm-sim")(Request(dspspeech, tmp_path, tmp_path, PHONES, {"train_speakers": 1}, 1))
    assert {each.speaker for each in corpus.enroll} == {"16301", "16302"}
    assert not takes(corpus.enroll) & takes(corpus.test)
    assert not {each.text for each in corpus.enroll} & {each.text for each in corpus.test}
    assert not {each.source.phone for each in corpus.train} & set(PHONES.values())
    assert all(len({word for each in own for word in each.text.split()}) == 6 for own in corpus.enrolments().values())
    assert Counter(each.channel for each in corpus.test) == dict.fromkeys(PHONES, 24)


@pytest.mark.parametrize(("name", "enrolment_phones"), [("cnorm-matched", 4), ("demo-rv1-matched", 1)])
def test_the_matched_conditions_decide_by_call(script, dspspeech, tmp_path, name, enrolment_phones):
    options = {"train_speakers": 1, "phone_scale": 0.5, "line_snr_db": 30, "level_spread_db": 6}
    corpus = script(name)(Request(dspspeech, tmp_path, tmp_path, PHONES, options, 1))
    assert not takes(corpus.enroll) & takes(corpus.test)
    assert len({each.channel for each in corpus.enroll}) == enrolment_phones
    assert {len(corpus.test_calls[trial.test]) for trial in corpus.trials} == {4} and len(corpus.trials) == 2 * 2 * 16
    lines = {(each.call, each.source.phone.level_db) for each in corpus.test}
    assert len(lines) == len({level for _, level in lines}) == 32 and max(abs(level) for _, level in lines) <= 6
    phone = corpus.test[0].source.phone
    assert phone.line_snr_db == 30 and np.allclose(phone.response_db, np.multiply(PHONES["bright"].response_db, 0.5))


@pytest.mark.parametrize("protocol", ["cnorm", "demo-rv1", "li"])
def test_fsdd_matched_keeps_takes_and_speakers_apart(script, tmp_path, protocol):
    (tmp_path / "recordings").mkdir()
    for digit, speaker, take in itertools.product(range(10), "abc", range(20)):
        (tmp_path / f"recordings/{digit}_{speaker}_{take}.wav").touch()
    options = {"train_speakers": 1, "protocol": protocol}
    corpus = script("fsdd-matched")(Request(tmp_path, tmp_path, tmp_path, PHONES, options, 1))
    assert takes(corpus.enroll) and not takes(corpus.enroll) & takes(corpus.test)
    assert {each.speaker for each in corpus.train} == {"a"} and {each.speaker for each in corpus.test} == {"b", "c"}
    assert corpus.protocol == protocol and not corpus.test_calls and "Digit" in corpus.credit


def test_cnorm_sim_noisy_differs_only_in_its_tests(dspspeech, tmp_path):
    noises = [str(noise_file(tmp_path / "street.wav")), "white"]
    clean = Prepared("cnorm-sim", dspspeech, tmp_path / "clean", train_speakers=1)
    noisy = Prepared("cnorm-sim-noisy", dspspeech, tmp_path / "noisy", train_speakers=1, noises=noises)
    assert clean.key == noisy.key and tmp_path / "street.wav" in noisy.sources
    assert {(row["label"], row["phones"]) for row in clean.key} == {("target", "different"), ("nontarget", "same")}
    for part, same in (("train", True), ("enroll", True), ("test", False)):
        assert {each.digest == noisy.parts[part][name].digest for name, each in clean.parts[part].items()} == {same}


@pytest.mark.parametrize(
    ("test_phones", "match", "words"), [("different",) * 2 + (3,), ("same",) * 2 + (6,), ("none", "-", 2)]
)
def test_dspspeech_conditions(dspspeech, tmp_path, test_phones, match, words):
    data = Prepared("dspspeech", dspspeech, tmp_path / "out", train_speakers=0, test_phones=test_phones, words=words)
    assert {row["phones"] for row in data.key} == {match} and data.facts["simulated_channels"] == (match != "-")
    assert {len(trial.claims[0]) for trial in data.trials} == {words}
    assert {len(names) for names in data.models.values()} == {5} and len(data.rows(type="target")) == 3 * 2 * 15


def test_a_word_is_trimmed_across_its_closure_and_away_from_a_click(tmp_path):
    samples = np.random.default_rng(0).normal(0, 0.001, 16000)
    samples[800:808] = 0.9
    samples[6400:8000] *= 100
    samples[8800:9600] *= 20
    soundfile.write(tmp_path / "word.wav", samples, 8000)
    assert len(Trimmed(File(tmp_path / "word.wav"), margin=0.05).load()) == 3200 + 2 * 400


@pytest.fixture
def fsdd_repository(tmp_path):
    """The options that fetch a small FSDD whose later commit has lost its recordings."""
    home = tmp_path / "home"
    for digit, speaker, take in itertools.product(range(10), "abc", range(4)):
        noise_file(home / f"recordings/{digit}_{speaker}_{take}.wav", 0.1)
    commit = commit_all(home)
    shutil.rmtree(home / "recordings")
    commit_all(home)
    return {"url": home.as_uri(), "commit": commit, "takes": 4, "train_speakers": 1}


def test_the_pinned_commit_is_downloaded_once(fsdd_repository, tmp_path):
    data = Prepared("fsdd", None, tmp_path / "first", **fsdd_repository)
    assert data.speakers("train") == {"a"} and data.facts["prompted"]
    assert len({word for each in data.enrolment(data.trials[0]) for word in each.text.split()}) == 10
    shutil.rmtree(tmp_path / "home")
    assert Prepared("fsdd", None, tmp_path / "offline", **fsdd_repository).content() == data.content()


def test_a_failed_download_leaves_nothing(fsdd_repository, tmp_path):
    for fault in ({"commit": "0123abcd"}, {"url": (tmp_path / "nowhere").as_uri()}):
        with pytest.raises(TdsvError, match=r"could not download.*--corpus-dir"):
            Prepared("fsdd", None, tmp_path / "out", **fsdd_repository | fault)
        assert not list((tmp_path / "downloads").glob("*"))


def test_the_download_script_prints_the_corpus_directory(fsdd_repository, tmp_path):
    config = write(tmp_path / "my.yaml", f"corpora: {{fsdd: {fsdd_repository}}}")
    command = [RECIPE / "local/download_corpus.sh", "--config", config, "fsdd", tmp_path / "here"]
    printed = subprocess.check_output(command, text=True).strip()
    assert len(list((tmp_path / printed / "recordings").iterdir())) == 120


def test_wuw_is_downloaded_and_trains_only_on_clear_sentences(tmp_path):
    home, rng, entries = tmp_path / "wuw", np.random.default_rng(0), []
    said = [
        "my name",
        "Operator",
        "ThinkEngine",
        "[click] Onword",
        "Wildfire",
        "Voyager",
        "{breath} Call the Operator.",
    ]
    said += ["(( )) ThinkEngine", "Offword or Onword", "a wild- Wildfire", "I like ^Voyager"]
    for call, (number, transcript) in itertools.product("012", enumerate(said)):
        path = write(home / f"calls/{call}_{number}.ulaw")
        path.write_bytes(rng.bytes(4000))
        entry = {"sessionNumber": call, "utteranceNumber": f"{number:03}", "transcription": transcript}
        entry |= {"filePath": f"calls/{path.name}", "checksum": path.stem, "phonetype": f"phone{call}"}
        entries.append(entry | {"startTime": 0.1, "endTime": 0.4})
    write(home / "data.json", json.dumps({"entries": entries}))
    call2spk = write(tmp_path / "call2spk", "0 f1 background", "1 m1 dev", "2 m1 dev")
    data = Prepared(
        "wuw", None, tmp_path / "out", url=home.as_uri(), commit=commit_all(home), call2spk=call2spk, sentences=True
    )
    sentences = [each.text for name, each in data.parts["train"].items() if "-p" not in name]
    assert sentences == ["call the operator", "i like voyager"]
    assert len(data.rows(type="target", phones="different")) == 10


def test_an4_gives_only_a_training_set(tmp_path):
    home = tmp_path / "an4"
    write(home / "etc/an4.dic", "A AH", "A(2) EY", "RUBOUT R AH B AW T")
    write(home / "etc/an4_train.transcription", "<s> RUBOUT A </s> (an1-fash-b)")
    write(home / "etc/an4_test.transcription", "A (an2-mjes-b)")
    noise_file(home / "wav/an4_clstk/fash/an1-fash-b.wav", rate=16000)
    noise_file(home / "wav/an4test_clstk/mjes/an2-mjes-b.flac")
    data = Prepared("an4", None, tmp_path / "out", url=home.as_uri(), commit=commit_all(home))
    assert [each.text for part in data.parts.values() for each in part.values()] == ["rubout a", "a"]
    assert list(data.parts) == ["train"] and len(data.lexicon["a"]) == 2
