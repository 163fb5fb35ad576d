"""The package works when installed outside the checkout, with and without its extras. All speech is synthetic."""

import os
import re
import shutil
import sys
import sysconfig
import tomllib
import venv
from importlib.metadata import distribution, packages_distributions

import av
import numpy as np
import pytest
import soundfile
from corpus_helpers import write
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from recipes import ROOT, SMALL, refusal, shell

from tdsv.commands import demo
from tdsv.corpus.api import Spoken
from tdsv.errors import TdsvError
from tdsv.extras import MODULES

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
EXTRAS = PROJECT["optional-dependencies"]
RUN_DEMO = "import pathlib, sys, tdsv.commands.demo as demo; sys.exit(demo.run_demo(pathlib.Path('demo')))"
pytestmark = pytest.mark.xdist_group("install")


def needed_by(requirements):
    """The installed distributions that `requirements` bring in, by name."""
    found, waiting = {}, [Requirement(each) for each in requirements]
    while waiting:
        requirement = waiting.pop()
        name = canonicalize_name(requirement.name)
        if name != "tdsv" and name not in found and (not requirement.marker or requirement.marker.evaluate()):
            found[name] = distribution(name)
            waiting += map(Requirement, found[name].requires or [])
    return found


class Install:
    """A new environment with tdsv in it. The dependencies are linked from the one that runs the tests."""

    def __init__(self, directory, package):
        self.directory, self.python, self.command = directory, directory / "bin/python", directory / "bin/tdsv"
        venv.create(directory, symlinks=True)
        (self.site,) = directory.glob("lib/*/site-packages")
        self.environment = {"PATH": os.defpath, "HOME": str(directory)}
        self.lend_everything()
        shell(directory, self.python, "-m", "pip", "install", "--no-deps", "--no-build-isolation", "-I", package)
        (self.site / "everything.pth").unlink()
        for needed in needed_by(PROJECT["dependencies"]).values():
            for name in {path.parts[0] for path in needed.files} - {"..", "__pycache__"}:
                (self.site / name).symlink_to(needed.locate_file(name))

    def lend_everything(self):
        (self.site / "everything.pth").write_text(sysconfig.get_path("purelib"))

    def run(self, directory, *words, succeeds=True):
        return shell(directory, *words, succeeds=succeeds, environment=self.environment)


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    directory = tmp_path_factory.mktemp("wheel")
    shell(directory, sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", directory, ROOT)
    return next(directory.glob("*.whl"))


@pytest.fixture(scope="module")
def base(wheel, tmp_path_factory):
    return Install(tmp_path_factory.mktemp("venv"), wheel)


@pytest.mark.skipif(not (ROOT / ".git").exists(), reason="this is not a git checkout")
def test_an_install_from_git_has_every_file_of_the_package(tmp_path):
    install = Install(tmp_path / "venv", f"git+{ROOT.as_uri()}")
    committed = shell(ROOT, "git", "ls-tree", "-r", "--name-only", "HEAD", "tdsv").stdout.splitlines()
    assert committed and [name for name in committed if not (install.site / name).is_file()] == []
    install.run(tmp_path, install.command, "new", "recipe")
    assert (tmp_path / "recipe/run.sh").exists()


def write_calls(directory):
    """A Kaldi data directory of 12 voices, each on four calls."""
    lists = {name: [] for name in ("wav.scp", "utt2spk", "utt2call", "text")}
    directory.mkdir()
    voices = [f"m{number}" for number in range(1, 8)] + [f"f{number}" for number in range(1, 6)]
    for number, voice in enumerate(voices):
        for call in range(4):
            name = f"{voice}-{call}"
            speech = Spoken(demo.PHRASE, voice, 130 + 12 * call, 44 + 4 * call, 50, 0.88 + 0.02 * number).load()
            noise = np.random.default_rng([number, call]).normal(0, 3e-4, len(speech))
            soundfile.write(directory / f"{name}.wav", 0.4 * speech + noise, 8000)
            for lines, value in zip(lists.values(), (f"{name}.wav", voice, name, demo.PHRASE), strict=True):
                lines.append(f"{name} {value}")
    for name, lines in lists.items():
        write(directory / name, *lines)


def as_m4a(wav):
    samples, rate = soundfile.read(wav, dtype="float32")
    frame = av.AudioFrame.from_ndarray(samples[None], "fltp", "mono")
    frame.sample_rate = rate
    with av.open(wav.with_suffix(".m4a"), "w") as container:
        stream = container.add_stream("aac", rate, layout="mono")
        container.mux(stream.encode(frame) + stream.encode(None))
    return wav.with_suffix(".m4a")


def test_the_base_install_enrols_verifies_and_calibrates(base, tmp_path):
    printed = base.run(tmp_path, base.python, "-c", "import tdsv; print(tdsv.__version__, tdsv.__file__)").stdout
    assert printed.split() == [PROJECT["version"], str(base.site / "tdsv/__init__.py")]
    for module in set().union(*MODULES.values()):
        assert "ModuleNotFound" in base.run(tmp_path, base.python, "-c", f"import {module}", succeeds=False).stderr

    story = base.run(tmp_path, base.python, "-c", RUN_DEMO).stdout
    assert "synthetic" in story
    assert re.findall(r"  (accept|reject): ", story) == ["accept", "reject", "reject"]
    suggested = story.rpartition(": tdsv ")[2].split()
    assert base.run(tmp_path, base.command, *suggested).stdout.startswith("accept")

    takes = sorted(tmp_path.glob("demo/enrol-*.wav"))
    base.run(tmp_path, base.command, "enroll", "store", "bo", "--text", demo.PHRASE, *takes)
    call = as_m4a(tmp_path / "demo/owner.wav")
    assert base.run(tmp_path, base.command, "verify", "store", "bo", call).stdout.startswith("accept")
    write_calls(tmp_path / "calls")
    printed = base.run(tmp_path, base.command, "calibrate", "store", "calls", "--false-accept-rate", "20%").stdout
    assert "calibrated" in printed


def test_a_new_recipe_names_its_extra_and_with_it_reaches_a_report(base, tmp_path):
    base.run(tmp_path, base.command, "new", "recipe")
    recipe = tmp_path / "recipe"
    (recipe / "conf/z.yaml").write_text(SMALL)
    steps = [path for path in recipe.glob("steps/*.sh") if path.name != "env.sh"]
    for script in (recipe / "run.sh", recipe / "local/download_corpus.sh", *steps):
        (line,) = base.run(recipe, script, succeeds=False).stderr.splitlines()
        assert line.endswith(f"{base.python} -m pip install 'tdsv[recipe]'")
    base.lend_everything()
    try:
        assert "Error rates" in base.run(recipe, "./run.sh", "--systems", "hmm-cms", "--nj", "1").stdout
    finally:
        (base.site / "everything.pth").unlink()


def test_a_read_only_install_needs_no_home(wheel, tmp_path):
    install = Install(tmp_path / "venv", wheel)
    package = install.site / "tdsv"
    # Permissions would not stop root, but nobody can make a directory where a file is.
    for cache in list(package.rglob("__pycache__")):
        shutil.rmtree(cache)
        cache.touch()
    install.environment["HOME"] = os.devnull
    before = {path: path.stat().st_mtime_ns for path in package.rglob("*")}
    assert "accept" in install.run(tmp_path, install.python, "-c", RUN_DEMO).stdout
    assert {path: path.stat().st_mtime_ns for path in package.rglob("*")} == before


def test_the_demo_fails_on_a_wrong_decision(monkeypatch):
    monkeypatch.setattr(demo, "CALLS", [("impostor.wav", "an impostor", "accept")])
    with pytest.raises(TdsvError, match=r"impostor\.wav got 'reject'"):
        demo.run_demo()


def test_the_demo_overwrites_nothing(tmp_path):
    write(tmp_path / "owner.wav", "mine")
    with pytest.raises(TdsvError, match="not empty"):
        demo.run_demo(tmp_path)


def test_the_demos_recordings_are_those_that_the_script_makes(tmp_path):
    shell(tmp_path, sys.executable, ROOT / "local/make_demo_recordings.py", tmp_path)
    assert sorted(os.listdir(tmp_path)) == sorted(os.listdir(demo.RECORDINGS))  # noqa: PTH208
    for made in tmp_path.iterdir():
        np.testing.assert_allclose(soundfile.read(made)[0], soundfile.read(demo.RECORDINGS / made.name)[0], atol=0.02)


def test_the_lock_pins_every_dependency_within_its_range():
    lines = [line for line in (ROOT / "requirements.lock").read_text().splitlines() if not line.startswith("#")]
    assert all(re.fullmatch(r"[\w.-]+==[\w.]+(; .*)?", line) for line in lines)
    locked = {canonicalize_name(line.partition("==")[0]): re.split("==|;", line)[1] for line in lines}
    declared = [each for own in (PROJECT["dependencies"], *EXTRAS.values()) for each in own if "tdsv[" not in each]
    for requirement in map(Requirement, declared):
        assert locked[canonicalize_name(requirement.name)] in requirement.specifier
    unlocked = needed_by(declared).keys() - locked.keys()
    # A CUDA build of torch brings packages of its own.
    assert not {name for name in unlocked if not name.startswith(("nvidia", "cuda", "triton"))}


def test_the_extras_are_known_by_their_modules_and_dev_holds_them_all():
    assert Requirement(EXTRAS["dev"][0]).extras == EXTRAS.keys() - {"dev"} == MODULES.keys()
    providers = packages_distributions()
    for extra, modules in MODULES.items():
        declared = {canonicalize_name(Requirement(each).name) for each in EXTRAS[extra]} - {"tdsv"}
        assert {canonicalize_name(providers[module][0]) for module in modules} == declared


def test_the_citation_has_the_version():
    assert f"\nversion: {PROJECT['version']}\n" in (ROOT / "CITATION.cff").read_text()


def test_the_venv_follows_the_lock(tmp_path):
    """The .venv here is as 0.1.0 left it, but its Python only notes what pip was asked to install."""
    for name in ("steps/env.sh", "requirements.lock", "pyproject.toml"):
        write(tmp_path / name, (ROOT / name).read_text())
    for program in ("python", "pip"):
        write(tmp_path / ".venv/bin" / program, "#!/bin/sh", 'echo "$@" > asked; test ! -e offline').chmod(0o755)

    def installs(extra):
        (tmp_path / "asked").write_text("")
        shell(tmp_path, "bash", "steps/env.sh", environment={"PATH": os.defpath, "TDSV_EXTRA": extra})
        asked = (tmp_path / "asked").read_text()
        return f"--constraint {tmp_path}/requirements.lock --editable {tmp_path}[{extra}]" in asked

    assert [installs(extra) for extra in ("recipe", "recipe", "dev", "dev", "recipe")] == [1, 0, 1, 0, 0]
    write(tmp_path / "requirements.lock", "numpy==2.0.0")
    (tmp_path / "offline").touch()
    failed = shell(tmp_path, "bash", "steps/env.sh", succeeds=False, environment={"PATH": os.defpath})
    assert "set-up failed" in failed.stderr
    (tmp_path / "offline").unlink()
    assert [installs(extra) for extra in ("recipe", "dev", "dev")] == [1, 1, 0]


def test_a_checkout_names_its_own_path_for_a_missing_extra():
    without = "import sys; sys.modules['onnxruntime'] = None"
    need = "from tdsv.extras import require; from tdsv.commands.shell import run; run(lambda: require('onnx'))"
    line = refusal(ROOT, sys.executable, "-c", f"{without}; {need}")
    assert line.endswith(f"-m pip install --editable '{ROOT}[onnx]'")
