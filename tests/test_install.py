"""The package works when installed outside the checkout."""

import os
import sys
import sysconfig
import venv

import pytest
from recipes import ROOT, SMALL, shell
from test_service import PHRASE, say, wav


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_a_new_recipe_runs_and_callers_are_verified(tmp_path, source):
    if source == "git" and not (ROOT / ".git").exists():
        pytest.skip("this is not a git checkout")
    if source == "wheel":
        shell(tmp_path, sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", tmp_path, ROOT)
    package = next(tmp_path.glob("*.whl")) if source == "wheel" else f"git+{ROOT.as_uri()}"
    venv.create(tmp_path / "venv", symlinks=True)
    # The dependencies are lent by the environment that runs the tests.
    (site,) = (tmp_path / "venv").glob("lib/*/site-packages")
    (site / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    python, command = tmp_path / "venv/bin/python", tmp_path / "venv/bin/tdsv"
    shell(tmp_path, python, "-m", "pip", "install", "--no-deps", "--no-build-isolation", "--ignore-installed", package)
    bare = {name: value for name, value in os.environ.items() if not name.startswith(("TDSV", "PYTHONPATH"))}
    bare["PATH"] = os.defpath

    def run(directory, *words):
        return shell(directory, *words, environment=bare).stdout

    assert str(site) in run(tmp_path, python, "-c", "import tdsv; print(tdsv.__file__)")
    run(tmp_path, command, "new", "recipe")
    (tmp_path / "recipe/conf/z.yaml").write_text(SMALL)
    assert "Error rates" in run(tmp_path / "recipe", "./run.sh", "--systems", "hmm-cms", "--nj", "1")
    run(
        tmp_path,
        command,
        "enroll",
        "store",
        "ann",
        "--text",
        PHRASE,
        *(wav(tmp_path, say(n), f"{n}.wav") for n in (0, 2)),
    )
    assert run(tmp_path, command, "verify", "store", "ann", wav(tmp_path, say(3))).startswith("accept")
