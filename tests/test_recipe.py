"""Stages 0 to 7 on a small demo, and what the steps make of its outputs."""

import numpy as np
import pytest
import soundfile
import yaml
from recipes import ROOT, finished_demo, refusal, shell

import tdsv
from tdsv.corpus.archives import Archive
from tdsv.corpus.datadir import read_data_dir, read_model2utt
from tdsv.corpus.protocol import read_protocol
from tdsv.errors import FLOOR_SCORE, TdsvError
from tdsv.recipe.reporting import word_errors
from tdsv.system.segmenter import Segmenter
from tdsv.system.system import BUNDLED_MODEL, System

pytestmark = pytest.mark.xdist_group("demo")
SYSTEMS = yaml.safe_load((ROOT / "conf/systems.yaml").read_text())["default_systems"]


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    return finished_demo(tmp_path_factory.getbasetemp())


def utterances(demo, part):
    return {each.id: each for each in read_data_dir(demo.directory / "data/demo" / part)}


def test_every_system_scores_every_trial_and_is_reported(demo):
    summary, trials = demo.summary(), read_protocol(demo.directory / "data/demo/protocol.tsv")
    assert list(summary) == SYSTEMS
    assert all(len(demo.scores(system)) == len(trials) and system in demo.output for system in SYSTEMS)
    assert "Synthetic speech" in demo.output
    assert summary["default"]["eer"] < 10
    assert summary["hmm-cms"]["eer"] < summary["hmm-none"]["eer"]
    assert summary["nn-ml-channel"]["eer"] < summary["nn-none"]["eer"]
    assert summary["nn-ml-channel-loose"]["word_accuracy"] > summary["nn-none-loose"]["word_accuracy"]
    assert {"channels.pdf", "convergence.pdf"} <= {p.name for p in (demo.directory / "exp/demo/report/plots").iterdir()}


def test_a_small_training_set_starts_from_the_bundled_phones_where_they_fit(demo):
    bundled = System.load(BUNDLED_MODEL).segmenter.models
    adapted, flat = (
        Segmenter.load(demo.directory / f"exp/demo/si/{name}/final.tdsv").models for name in ("robust", "lpcc")
    )
    assert adapted.phones == bundled.phones != flat.phones
    moved = np.abs(adapted.mixtures.means - bundled.mixtures.means).max(axis=1) > 1e-3
    phone_of = np.repeat(np.repeat(bundled.phones, bundled.states_per_phone), bundled.mixtures.sizes)
    assert {"<sil>"} < set(phone_of[moved]) <= set(flat.phones)


def test_adaptation_changes_only_trials_after_the_second_target(demo):
    rows = [line.split("\t") for line in (demo.directory / "data/demo/key.tsv").read_text().splitlines()[1:]]
    trials, changed = (
        read_protocol(demo.directory / "data/demo/protocol.tsv"),
        demo.scores("hmm-rst") != demo.scores("hmm-rst-adapt"),
    )
    own = sorted(
        (t.order, bool(c))
        for t, row, c in zip(trials, rows, changed, strict=True)
        if row[2] == "target" and t.model == trials[0].model
    )
    assert [was_changed for _, was_changed in own] == [False, False, True, True]


@pytest.mark.parametrize("name", ["default", "hmm-rst", "nn-ml-both-loose", "gmm-ubm"])
def test_a_saved_system_gives_the_recipes_score_from_audio(demo, name):
    system, trial = (
        System.load(demo.directory / f"exp/demo/systems/{name}/model.tdsv"),
        read_protocol(demo.directory / "data/demo/protocol.tsv")[0],
    )
    takes = read_model2utt(demo.directory / "data/demo/enroll/model2utt")[trial.model]
    recordings = [*(utterances(demo, "enroll")[take] for take in takes), utterances(demo, "test")[trial.test]]
    *enrolment, test = [system.probe(r.load(), system.segmenter.claim(trial.claims[0])) for r in recordings]
    score = system.score(system.evidence(system.panel([system.enrol(enrolment)]), np.zeros(1, int), test))
    assert score[0] == pytest.approx(demo.scores(name)[0], abs=1e-3)


def test_any_system_serves_callers_once_calibrated(demo, tmp_path):
    models, takes = demo.directory / "exp/demo/systems", list(utterances(demo, "enroll").values())[:3]
    with pytest.raises(TdsvError, match="--systems hmm-cms-calibrated"):
        tdsv.Voices(tmp_path / "store", models / "hmm-cms/model.tdsv").enrol(
            "a", [t.load() for t in takes], takes[0].text, rate=8000
        )
    demo.run("--systems", "hmm-cms-calibrated", "--stop-stage", "5")
    voices = tdsv.Voices(tmp_path / "store", models / "hmm-cms-calibrated/model.tdsv", tdsv.Policy(0.25))
    voices.enrol("a", [take.load() for take in takes[:2]], takes[0].text, rate=8000)
    assert voices.verify("a", takes[2].load(), rate=8000)
    assert not voices.verify("a", list(utterances(demo, "enroll").values())[3].load(), rate=8000)


def test_a_system_that_searches_has_no_features_extracted_for_its_parts(demo):
    assert not list((demo.directory / "exp/demo/features/mfcc20").rglob("*.ark"))
    assert list((demo.directory / "exp/demo/compensated").glob("mfcc20.*/test/*.ark"))


def test_the_ctm_holds_the_words_in_order(demo):
    first = next(iter(utterances(demo, "enroll").values()))
    rows = [
        line.split() for line in (demo.directory / "exp/demo/alignments/lpcc/enroll/words.ctm").read_text().splitlines()
    ]
    assert " ".join(row[4] for row in rows if row[0] == first.id) == first.text


@pytest.mark.parametrize(
    ("method", "text"),
    [
        ("ml-both.olano", ["--text", "data/demo/enroll/text"]),
        ("bussgang.olano-loose", ["--utt2call", "data/demo/enroll/utt2call"]),
    ],
)
def test_compensation_runs_alone_from_ark_to_ark(demo, tmp_path, method, text):
    made = demo.directory / f"exp/demo/compensated/powers.{method}"
    command = [
        "steps/compensate_ark.sh",
        made / "model/final.tdsv",
        "exp/demo/features/powers/enroll/feats.scp",
        tmp_path / "out",
        *text,
    ]
    shell(demo.directory, *command)
    for name in ("feats", "channel"):
        alone, staged = Archive(tmp_path / f"out/{name}.scp"), Archive(made / f"enroll/{name}.scp")
        assert len(alone) == 24
        assert all(np.array_equal(alone[key], staged[key]) for key in staged)
    assert "holds features already" in refusal(demo.directory, *command)
    command[2:4] = "exp/demo/features/lpcc/enroll/feats.scp", tmp_path / "other"
    assert "not the kind of features" in refusal(demo.directory, *command)


def test_bad_recordings_are_listed_and_their_trials_rejected(demo, tmp_path):
    corpus = tmp_path / "corpus"
    for part in ("train", "enroll", "test"):
        (corpus / part).mkdir(parents=True)
        for name in ("wav.scp", "utt2spk", "text", "utt2call"):
            (corpus / part / name).write_bytes((demo.directory / "data/demo" / part / name).read_bytes())
    tests = list(utterances(demo, "test").values())
    speech = tests[0].load()
    spoilt = {
        "zero|silen": 0 * speech,
        "clipped": (speech * 100).clip(-1, 1),
        "too short": speech[2000:3000],
    }
    lines = (corpus / "test/wav.scp").read_text().splitlines()
    for index, samples in enumerate(spoilt.values()):
        soundfile.write(tmp_path / f"{index}.wav", samples, 8000)
        lines[index] = f"{tests[index].id} {tmp_path / f'{index}.wav'}"
    (corpus / "test/wav.scp").write_text("\n".join(lines))
    systems = ["nn-ml-both", "hmm-rst-adapt", "default"]
    demo.run("--corpus", "kaldi", "--corpus-dir", corpus, "--systems", " ".join(systems))
    trials = read_protocol(demo.directory / "data/kaldi/protocol.tsv")
    for system in systems:
        reasons = [
            line.split(maxsplit=2)
            for line in (demo.directory / f"exp/kaldi/scores/{system}.unscorable").read_text().splitlines()
        ]
        assert (demo.scores(system, "kaldi") == FLOOR_SCORE).tolist() == [
            t.test in {u.id for u in tests[:3]} for t in trials
        ]
        for test, expected in zip(tests, spoilt, strict=False):
            assert any(word in reason for _, name, reason in reasons if name == test.id for word in expected.split("|"))
        assert demo.summary("kaldi")[system]["unscorable_in_key"] == len(reasons)


def test_an_si_model_and_a_whole_system_serve_another_experiment(demo, tmp_path):
    config = tmp_path / "borrow.yaml"
    config.write_text(
        "si_models: {lpcc: {model: exp/demo/si/lpcc/final.tdsv}}\n"
        "systems: {lent: {model: exp/demo/systems/default/model.tdsv}}"
    )
    demo.run("--name", "other", "--config", config, "--systems", "hmm-cms lent")
    np.testing.assert_allclose(demo.scores("hmm-cms", "other"), demo.scores("hmm-cms"), atol=1e-4)
    np.testing.assert_allclose(demo.scores("lent", "other"), demo.scores("default"), atol=1e-2)
    assert not (demo.directory / "exp/other/si/lpcc/passes.tsv").exists()


def test_default_trains_on_one_recording_a_speaker(demo, tmp_path):
    config = tmp_path / "sparse.yaml"
    config.write_text("corpora: {demo: {phrases: 1, train_takes: 1, train_speakers: 12}}")
    demo.run("--name", "sparse", "--config", config, "--systems", "default")
    assert demo.summary("sparse")["default"]["eer"] < 25


def test_word_errors_count_every_kind():
    assert word_errors(tuple("abcd"), tuple("xbdef")) == 4
    assert word_errors(tuple("ab"), ()) == 2
