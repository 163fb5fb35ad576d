"""A directory that release 0.1.0 made with `tdsv new` is upgraded, and keeps the user's edits."""

import json

import pytest
from corpus_helpers import write
from recipes import ROOT, SMALL, refusal, shell

from tdsv.errors import InputError
from tdsv.recipe.config import load_config
from tdsv.recipe.home import new_recipe, record_of, upgrade_recipe

RELEASE = "25f1ae9"


@pytest.fixture
def old(tmp_path, monkeypatch):
    archive = tmp_path / "old.tar"
    command = ["git", "archive", "--output", archive, RELEASE, "run.sh", "steps", "local", "conf"]
    if not (ROOT / ".git").exists() or shell(ROOT, *command, succeeds=None).returncode:
        pytest.skip("needs the git history")
    directory = tmp_path / "recipe"
    directory.mkdir()
    shell(directory, "tar", "xf", archive)
    monkeypatch.setenv("TDSV_RECIPE", str(directory))
    return directory


def edit(path, before, after):
    assert before in path.read_text()
    path.write_text(path.read_text().replace(before, after))


def contents(directory):
    return {path: path.read_bytes() for path in directory.rglob("*") if path.is_file()}


def test_an_unedited_recipe_becomes_a_new_one(old):
    assert record_of(old) == json.loads((ROOT / "tdsv/recipe/released-0.1.0.json").read_text())
    assert len(upgrade_recipe(old)) == 1
    assert record_of(old) == record_of(ROOT)


def test_an_old_recipe_names_the_upgrade_and_runs_after_it(old):
    write(old / "conf/z.yaml", SMALL)
    advice = f"tdsv new --upgrade {old}"
    assert refusal(old, "./run.sh").endswith(advice)
    for path in ROOT.glob("conf/*.yaml"):
        write(old / "conf" / path.name, path.read_text())
    line = refusal(old, "./run.sh", "--corpus", "dspspeech")
    assert "prepare_dspspeech.py: cannot import name 'Phone'" in line and line.endswith(advice)
    upgrade_recipe(old)
    assert "Error rates" in shell(old, "./run.sh", "--systems", "hmm-cms", "--nj", "1").stdout
    write(old / "conf/z.yaml", "slurm: {colour: red}")
    assert refusal(old, "./run.sh").endswith("no such setting")


def test_edited_settings_keep_their_effect_beside_the_new_ones(old):
    edit(old / "conf/models.yaml", "{gaussians: 32}", "{gaussians: 4}")
    edit(old / "conf/models.yaml", "copies: 6", "copies: 3")
    edit(old / "conf/systems.yaml", "gmm-ubm: {type: gmm-ubm}", "gmm-ubm: {type: gmm-ubm, gaussians: 16}")
    edit(old / "conf/systems.yaml", "  blind: {type: blind}", "  blind: {type: cms}\n  mine: {type: none}")
    edit(old / "conf/systems.yaml", "  nn-ml-both: {like", "  # nn-ml-both: {like")
    write(old / "conf/z.yaml", "training: {copies: 2}")
    edited = (old / "conf/systems.yaml").read_text()
    told = "\n".join(upgrade_recipe(old))

    config = load_config()
    assert (config.si_models["lpcc"].schedule.gaussians, config.training.copies) == (4, 2)
    assert config.verifiers["gmm-ubm"].gaussians == 16
    assert [config.compensations[name].name for name in ("blind", "mine")] == ["cms", "none"]
    assert config.si_models["robust"].search
    assert "you removed systems.nn-ml-both" in told and "models_edits.yaml" in told
    assert (old / "conf/systems.yaml.orig").read_text() == edited


def test_no_script_of_the_users_is_lost(old):
    mine = {
        "run.sh": "run.sh.2.orig",  # edited, and changed by the release
        "run.sh.orig": "run.sh.orig",
        "local/wuw_call2spk": "local/wuw_call2spk",  # edited, and not changed by the release
        "local/download_corpus.py": "local/download_corpus.py",  # edited, and dropped by the release
        "local/prepare_mine.py": "local/prepare_mine.py",
        "steps/list_finished.sh": "steps/list_finished.sh",  # the release has a new file of this name
    }
    for name in mine:
        write(old / name, f"my {name}")
    (old / "local/prepare_yoho.py").unlink()
    told = "\n".join(upgrade_recipe(old))
    assert [(old / place).read_text() for place in mine.values()] == [f"my {name}\n" for name in mine]
    assert (old / "run.sh").read_text() == (ROOT / "run.sh").read_text()
    assert not (old / "local/prepare_yoho.py").exists()
    assert all(name in told for name in ("run.sh.2.orig", "download_corpus.py", "list_finished.new.sh", "yoho"))

    write(old / "run.sh", "edited after the upgrade")
    before = contents(old)
    assert len(upgrade_recipe(old)) == 1
    assert contents(old) == before


def test_a_broken_conf_file_is_named_and_kept(old):
    write(old / "conf/systems.yaml", "systems:", "\tmine: {}")
    with pytest.raises(InputError, match=r"systems\.yaml:2: not YAML"):
        upgrade_recipe(old)
    assert "mine" in (old / "conf/systems.yaml").read_text()


def test_only_a_recipe_from_tdsv_new_is_upgraded(tmp_path):
    for directory in (tmp_path, tmp_path / "absent"):
        with pytest.raises(InputError, match="was not made by `tdsv new`"):
            upgrade_recipe(directory)
    new_recipe(tmp_path)
    write(tmp_path / "tdsv/__init__.py")
    with pytest.raises(InputError, match="was not made by `tdsv new`"):
        upgrade_recipe(tmp_path)
