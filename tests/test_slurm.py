"""--cmd slurm on a real cluster, which only its user can offer."""

import os
import subprocess

import numpy as np
import pytest
from recipes import ENVIRONMENT, Recipe, shell
from test_recipe_faults import CMS, FRAGILE, PLUGIN, wait_for

pytestmark = pytest.mark.skipif(not os.environ.get("TDSV_TEST_SLURM"), reason="set TDSV_TEST_SLURM=1 to submit jobs")


def test_job_arrays_survive_a_cancelled_task_and_give_the_local_scores(tmp_path):
    short = "lpcc: {schedule: {gaussians: 2, first_passes: 3, passes_per_size: 1}}"
    recipe = Recipe(
        tmp_path / "recipe", FRAGILE.replace("lpcc: {schedule: {gaussians: 2}}", short) + "slurm: {poll_seconds: 0.3}\n"
    )
    (recipe.directory / "fragile.py").write_text(PLUGIN)
    recipe.run(*CMS, "--name", "local", "--nj", "1")
    (recipe.directory / "fault").write_text("hang")
    command = ["./run.sh", *CMS, "--cmd", "slurm", "--nj", "2"]
    run = subprocess.Popen(command, cwd=recipe.directory, env=ENVIRONMENT, stderr=subprocess.PIPE, text=True)
    wait_for((recipe.directory / "hanging").exists)
    queue = shell(tmp_path, "squeue", "--me", "-h", "-o", "%F %Z").stdout.splitlines()
    shell(tmp_path, "scancel", "--signal", "KILL", *{line.split()[0] for line in queue if str(tmp_path) in line})
    assert "was cancelled" in run.communicate(timeout=120)[1]
    assert run.returncode == 2
    (recipe.directory / "fault").unlink()
    recipe.run(*command[1:])
    np.testing.assert_allclose(recipe.scores("hmm-cms"), recipe.scores("hmm-cms", "local"), atol=1e-4)
