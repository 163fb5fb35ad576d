"""What reruns when something changes, and what happens when something breaks."""

import os
import shutil
import signal
import subprocess
import sys
import time

import numpy as np
import pytest
from recipes import ENVIRONMENT, ROOT, SMALL, Recipe, refusal, shell

from tdsv.errors import InputError
from tdsv.recipe.config import load_config

pytestmark = pytest.mark.xdist_group("faults")
CMS = ("--systems", "hmm-cms")
PLUGIN = """
import errno, os, time
from pathlib import Path
from tdsv.compensation.cepstral import MeanSubtraction

class Fragile(MeanSubtraction, name="fragile"):
    def apply(self, take):
        fault = Path("fault").read_text() if Path("fault").exists() and len(take.features) % 7 == 0 else ""
        if fault == "bug":
            raise KeyError("the plugin's own mistake")
        if fault == "disk":
            raise OSError(errno.ENOSPC, "No space left on device")
        if fault == "worker":
            os.kill(os.getpid(), 9)
        if fault == "hang":
            Path("hanging").touch()
            time.sleep(60)
        return super().apply(take)
"""
FRAGILE = SMALL + "plugins: [fragile.py]\ncompensations: {cms: {type: fragile}}\n"


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    recipe = Recipe(tmp_path_factory.mktemp("clean") / "recipe")
    recipe.run(*CMS, "--nj", "1")
    recipe.expected = recipe.scores("hmm-cms")
    return recipe


@pytest.fixture
def fragile(clean):
    (clean.directory / "fragile.py").write_text(f"{PLUGIN}# {time.time()}\n")
    clean.configure(FRAGILE)
    yield clean
    (clean.directory / "fault").unlink(missing_ok=True)
    clean.configure(SMALL)


def test_only_what_depends_on_a_change_is_remade(clean):
    clean.run(*CMS)
    assert clean.remade_by(*CMS) == set()
    assert not any(
        "features" in n or "cms" in n for n in clean.remade_by("--systems", "hmm-cms hmm-none", "--stage", "4")
    )
    clean.configure(SMALL + "  phrase-hmm: {gaussians: 2}\n")
    assert "out of date; run stage 5 first" in refusal(clean.directory, "./run.sh", *CMS, "--stage", "7")
    stages = ("systems/hmm-cms", "enrolled/hmm-cms", "scoring/hmm-cms", "report")
    assert clean.remade_by(*CMS, "--stage", "5") == {f"exp/demo/{name}" for name in stages}
    assert list(clean.summary()) == ["hmm-cms"]
    clean.configure(SMALL.replace("test_calls: 4", "test_calls: 3"))
    assert "run stage 0 first" in refusal(clean.directory, "./run.sh", *CMS, "--stage", "6")
    remade = clean.remade_by(*CMS, "--stop-stage", "4")
    assert remade == {
        "data/demo",
        *(f"exp/demo/{n}/test" for n in ("features/lpcc", "alignments/lpcc", "compensated/lpcc.cms.lpcc")),
    }
    clean.configure(SMALL)


def test_a_rerun_prints_what_the_steps_do_and_misses_no_change(clean):
    clean.run(*CMS)
    step_by_step = [clean.run(*CMS, "--stage", stage, "--stop-stage", stage) for stage in "01234567"]
    assert clean.run(*CMS) == "".join(step_by_step)
    assert clean.run(*CMS, "--stage", "2", "--stop-stage", "4") == "".join(step_by_step[2:5])
    listed = shell(clean.directory, "steps/list_finished.sh", *CMS, "data/demo", "exp/demo").stdout
    assert listed == "".join(step_by_step)
    (clean.directory / "exp/demo/scores/hmm-cms.txt").unlink()
    printed = clean.run(*CMS)
    assert printed.startswith("".join(step_by_step[:6]) + "stage 6 (score): done in")
    np.testing.assert_array_equal(clean.scores("hmm-cms"), clean.expected)


def test_any_system_can_be_added_to_a_finished_experiment(clean):
    systems = " ".join(f"{name} {name}-loose" for name in load_config().systems if name.startswith("nn-"))
    listed = shell(clean.directory, "steps/list_finished.sh", "--systems", systems, "data/demo", "exp/demo").stdout
    assert "stage 0" in listed and "stage 2" not in listed


@pytest.mark.parametrize(
    ("module", "edited", "counts"),
    [
        ("tdsv.verifiers.supervector", "verifiers/supervector/sounds.py", True),
        ("tdsv.recipe.backend", "system/system.py", True),  # named through its package
        ("tdsv.recipe.preparation", "corpus/ndx.py", True),  # only scripts in local/ use it
        ("tdsv.corpus.sources", "audio/telephone.py", True),  # imported inside a function
        ("tdsv.recipe.features", "compensation/bussgang.py", False),
    ],
)
def test_the_code_digest_follows_imports(tmp_path, module, edited, counts):
    shutil.copytree(ROOT / "tdsv", tmp_path / "tdsv", ignore=shutil.ignore_patterns("__pycache__", "models"))
    command = [sys.executable, "-c", f"from tdsv.recipe.fingerprints import *; print(code_digest(['{module}']))"]
    environment = {"PYTHONPATH": str(tmp_path)}
    before = shell(tmp_path, *command, environment=environment).stdout
    with (tmp_path / "tdsv" / edited).open("r+") as source:
        source.seek(0, os.SEEK_END)
        source.write("# edited\n")
    assert (shell(tmp_path, *command, environment=environment).stdout != before) == counts


def test_an_edited_method_or_a_lost_output_is_remade(fragile):
    fragile.run(*CMS, "--stop-stage", "4")
    (fragile.directory / "fragile.py").write_text(PLUGIN)
    remade = fragile.remade_by(*CMS, "--stage", "1", "--stop-stage", "4")
    assert {name.rpartition("/")[0] for name in remade} == {"exp/demo/compensated/lpcc.cms.lpcc"}
    (fragile.directory / "exp/demo/features/lpcc/test/feats.1.ark").write_bytes(b"cut")
    assert fragile.remade_by(*CMS, "--stage", "1", "--stop-stage", "1") == {"exp/demo/features/lpcc/test"}


def test_a_failed_job_stops_the_stage_and_the_next_run_recovers(fragile):
    fragile.run(*CMS, "--stop-stage", "3")
    for fault, expected in ("bug", "the plugin's own mistake"), ("disk", "No space left"), ("worker", "was killed"):
        (fragile.directory / "fault").write_text(fault)
        error = shell(fragile.directory, "./run.sh", *CMS, "--stage", "4", "--nj", "2", succeeds=False).stderr
        assert expected in error
        assert ".log" in error
    assert "run stage 4 first" in refusal(fragile.directory, "./run.sh", *CMS, "--stage", "5")
    (fragile.directory / "fault").unlink()
    fragile.run(*CMS, "--stage", "4", "--stop-stage", "6")
    np.testing.assert_array_equal(fragile.scores("hmm-cms"), fragile.expected)


def started(recipe, *options):
    return subprocess.Popen(
        ["./run.sh", *CMS, *options],
        cwd=recipe.directory,
        env=ENVIRONMENT,
        stdout=subprocess.DEVNULL,
        start_new_session=True,
    )


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.002)


def test_killed_and_simultaneous_runs_give_the_clean_runs_bytes(clean):
    clean.run(*CMS, "--stop-stage", "1")
    logs = clean.directory / "exp/killed/si/lpcc/log"
    run = started(clean, "--name", "killed", "--nj", "2")
    wait_for((logs / "3.1.log").exists)
    os.killpg(run.pid, signal.SIGKILL)
    run.wait()
    first_job = (logs / "1.1.log").stat().st_mtime_ns
    assert [run.wait() for run in [started(clean, "--name", "killed", "--stop-stage", "6") for _ in range(2)]] == [0, 0]
    assert (logs / "1.1.log").stat().st_mtime_ns == first_job
    np.testing.assert_array_equal(clean.scores("hmm-cms", "killed"), clean.expected)
    arks = [
        (clean.directory / f"exp/{name}/features/lpcc/test/feats.1.ark").read_bytes() for name in ("demo", "killed")
    ]
    assert arks[0] == arks[1]


def test_workers_do_not_outlive_a_killed_step(fragile):
    fragile.run(*CMS, "--stop-stage", "3")
    (fragile.directory / "fault").write_text("hang")
    step = subprocess.Popen(
        ["steps/compensate.sh", *CMS, "--nj", "2", "data/demo", "exp/demo"],
        cwd=fragile.directory,
        env=ENVIRONMENT,
        stdout=subprocess.PIPE,
    )
    wait_for((fragile.directory / "hanging").exists)
    step.kill()
    step.communicate(timeout=20)  # returns only when every worker has let go of the pipe
    (fragile.directory / "fault").unlink()
    assert "stage 4 (compensate): done" in fragile.run(*CMS, "--stage", "4", "--stop-stage", "4")


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        (["--colour", "red"], "unknown option --colour"),
        (["--stage"], "--stage needs a value"),
        (["--stage", "9"], "stages run from 0 to 7"),
        (["--nj", "0"], "not a whole number"),
        (["--name", "../elsewhere"], "plain directory name"),
        (["--name", "new", "--stage", "3"], "run stage 0 first"),
        (["--systems", "hmm-cmz"], "no system is called 'hmm-cmz'"),
        (["--corpus", "timit"], "no corpus is called 'timit'"),
        (["--config", "absent.yaml"], "absent.yaml: cannot be read"),
        (["--corpus", "kaldi", "--corpus-dir", "absent"], "does not exist"),
        (["--corpus", "kaldi", "--corpus-dir", "data/demo", "--name", "demo"], "one inside the other"),
    ],
)
def test_a_mistake_gets_one_line(clean, options, expected):
    assert expected in refusal(clean.directory, "./run.sh", *options)


def test_a_directory_of_the_users_is_never_cleared(clean):
    (mine := clean.directory / "data/mine/notes.txt").parent.mkdir()
    mine.write_text("keep")
    assert "did not make" in refusal(clean.directory, "./run.sh", "--name", "mine")
    assert list(mine.parent.iterdir()) == [mine]


@pytest.mark.parametrize(
    "step", sorted(path for path in (ROOT / "steps").glob("*.sh") if path.name != "env.sh"), ids=lambda path: path.name
)
def test_every_step_has_help_from_any_directory(step, tmp_path):
    assert f"usage: steps/{step.name}" in shell(tmp_path, step, "--help").stdout


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("front_ends:\n  lpcc:\n    ordre: 12\n", r":3: front_ends.lpcc.ordre: no such setting"),
        ("front_ends:\n  lpcc: {order: many}\n", r":2: front_ends.lpcc.order: .*integer"),
        ("front_ends:\n  lpcc: {step_ms: 0}\n", r":2: front_ends.lpcc.*above 0"),
        ("si_models:\n  lpcc:\n    schedule: {gausians: 4}\n", r":3: .*no such setting"),
        ("verifiers:\n  mine: {type: magic}\n", r":2: .*no Verifier is called 'magic'"),
        (
            "systems:\n  mine:\n    like: hmm-cms\n    parts: {main: {compensation: cmz}}\n",
            r":4: .*'cmz' is not one of",
        ),
        ("systems:\n  mine: {like: mine}\n", r":2: .*not another system"),
        ("slurm: {memory: 1G}\nslurm: {minutes: 3}\n", r":2: 'slurm' is given twice"),
        ("slurm:\n\tmemory: 1G\n", r":2: not YAML"),
    ],
)
def test_a_config_fault_names_its_line(tmp_path, text, expected):
    (tmp_path / "mine.yaml").write_text(text)
    with pytest.raises(InputError, match=f"mine.yaml{expected}"):
        load_config(tmp_path / "mine.yaml")
