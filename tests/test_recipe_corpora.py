"""Each corpus that users must supply goes from stage 0 to 7 on its miniature."""

import miniatures
import pytest
import yaml
from recipes import SMALL, Recipe

from tdsv.errors import FLOOR_SCORE

# Percentages. Four voices to train on and four to test make the rates high and coarse.
MOST_EER = {"kaldi": 15, "lhotse": 15, "phrase": 17, "cnorm": 25, "rsr2015": 27, "yoho": 35}
# `default` is slow to train, so two of the fixed-phrase corpora do without it. RedDots has no training set.
PAPERS = ["hmm-cms-adapt", "nn-blind"]
SYSTEMS = {"phrase": PAPERS, "rsr2015": PAPERS, "reddots": ["default"]}


@pytest.mark.parametrize("name", miniatures.NAMES)
def test_a_miniature_runs_to_its_report(name, tmp_path):
    config = yaml.safe_load(SMALL) | {"corpora": {name: miniatures.OPTIONS[name]}}
    recipe, corpus = Recipe(tmp_path / "recipe", yaml.dump(config)), miniatures.build(name, tmp_path)
    before = {path: path.stat().st_mtime_ns for path in corpus.rglob("*")}
    systems = SYSTEMS.get(name, ["default", *PAPERS])
    recipe.run("--corpus", name, "--corpus-dir", corpus, "--systems", " ".join(systems), "--nj", "1")
    assert list(recipe.summary(name)) == systems
    assert (recipe.scores(systems[0], name) > FLOOR_SCORE).all()
    if name != "reddots":  # the bundled model knows people, not these voices
        assert recipe.summary(name)[systems[0]]["mean_speaker_eer"] < MOST_EER[name]
    assert {path: path.stat().st_mtime_ns for path in corpus.rglob("*")} == before
