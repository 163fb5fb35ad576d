"""The worked examples of docs/extending.md and docs/report.md, through the recipe on a little synthetic speech."""

import re
import runpy
import sys

import pytest
from recipes import SMALL, Recipe, refusal
from test_docs import run_examples

from tdsv.errors import TdsvError
from tdsv.evaluation.key import read_key
from tdsv.evaluation.scores import scores_for
from tdsv.recipe.config import load_config
from tdsv.recipe.experiment import Experiment
from tdsv.recipe.outputs import unmade
from tdsv.recipe.phrase_models import PhraseModel
from tdsv.recipe.reporting import Report

pytestmark = pytest.mark.xdist_group("extending")
SYSTEMS = ["hmm-cms", "hmm-rst", "updated"]
SMALLER = SMALL.replace("phrases: 2", "phrases: 1")
SMALLER += f"systems: {{updated: {{like: hmm-cms, adapt: true}}}}\ndefault_systems: {SYSTEMS}\n"


@pytest.fixture(scope="module")
def recipe(tmp_path_factory):
    recipe = Recipe(tmp_path_factory.mktemp("extending") / "recipe", SMALLER)
    run_examples("docs/extending.md", recipe.directory, "## A new verifier")
    recipe.word_means = recipe.summary()["word-means"]
    run_examples("docs/report.md", recipe.directory, "## Settings")
    return recipe


def test_the_worked_verifier_tells_speakers_apart(recipe):
    assert recipe.word_means["eer"] < 25 and recipe.word_means["unscorable_in_key"] == 0
    assert recipe.word_means["settings"]["model"]["parts"][0]["verifier"]["settings"] == {"power": 1}


def test_adaptation_is_marked_whatever_the_system_is_called(recipe):
    assert recipe.summary()["updated"]["supervised"] and not recipe.word_means["supervised"]


def test_an_exception_is_one_line_with_its_traceback_in_the_log(recipe):
    path = recipe.directory / "local/word_means.py"
    path.write_text(path.read_text().replace("take.features", "take.frames"))
    options = "--config", "word_means.yaml", "--systems", "word-means", "--nj", "2", "data/demo", "exp/demo"
    line = refusal(recipe.directory, "steps/enroll.sh", *options)
    number, log = re.fullmatch(r".*word_means.py:(\d+): WordMeans.prepare: AttributeError.*log: (.*)\)", line).groups()
    assert "take.frames" in path.read_text().splitlines()[int(number) - 1]
    assert re.search(r"Traceback.*take\.frames", (recipe.directory / log).read_text(), re.DOTALL)


def test_a_report_setting_remakes_the_report_alone(recipe, monkeypatch):
    report = recipe.directory / "exp/demo/report"
    assert "<h1>Handset mismatch" in (report / "index.html").read_text()
    assert r"\label{tab:helpline-lead}" in (report / "tables/lead.tex").read_text()
    monkeypatch.setenv("TDSV_RECIPE", str(recipe.directory))
    for extra, stale in (recipe.directory / "paper.yaml", []), (None, [report]):
        experiment = Experiment(load_config(extra), recipe.directory / "data/demo", report.parent)
        assert [output.directory for output in unmade(7, [Report(experiment, SYSTEMS)])] == stale


@pytest.mark.parametrize("system", ["hmm-cms", "hmm-rst"])
def test_hmmlearn_gives_the_recipes_scores(recipe, system, monkeypatch, capsys):
    run_examples("docs/extending.md", recipe.directory, "## A phrase model in hmmlearn")
    monkeypatch.chdir(recipe.directory)
    key = read_key(recipe.directory / "data/demo/key.tsv")
    scores = scores_for(key, recipe.directory / f"exp/demo/scores/{system}.txt")
    audio = dict(map(str.split, (recipe.directory / "data/demo/test/wav.scp").read_text().splitlines()))
    for row in [*key.is_target.nonzero()[0][:2], *scores.argsort()[:2]]:
        monkeypatch.setattr(sys, "argv", ["", system, key.models[row], audio[key.tests[row]]])
        runpy.run_path("in_hmmlearn.py")
        assert float(capsys.readouterr().out) == pytest.approx(scores[row], abs=1e-3)


@pytest.mark.parametrize(
    ("enrolled", "options", "cause"),
    [
        ("hmm-cms", {"model": "nobody"}, "has no model called 'nobody'"),
        ("hmm-cms", {"text": "hello"}, "was not enrolled on 'hello'"),
        ("hmm-rst", {}, "was not enrolled with"),
    ],
)
def test_what_cannot_be_exported_is_refused(recipe, enrolled, options, cause):
    exp, model = recipe.directory / "exp/demo", read_key(recipe.directory / "data/demo/key.tsv").models[0]
    paths = exp / "systems/hmm-cms/model.tdsv", exp / f"enrolled/{enrolled}/voiceprints.scp"
    with pytest.raises(TdsvError, match=cause):
        PhraseModel(*paths, **{"model": model} | options)
