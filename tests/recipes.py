"""Running the recipe and the `tdsv` command as a user does, each in a directory of its own."""

import json
import os
import subprocess
import sys
from functools import cache
from pathlib import Path

import numpy as np

from tdsv.evaluation.scores import read_scores
from tdsv.recipe.home import new_recipe

ROOT = Path(__file__).parent.parent
ENVIRONMENT = os.environ | {
    "TDSV_PYTHON": sys.executable,
    "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
}
SMALL = """\
corpora:
  demo: {train_speakers: 6, speakers: 4, phrases: 2, train_takes: 3, enroll_takes: 3, test_calls: 4}
si_models:
  lpcc: {schedule: {gaussians: 2}}
  olano: {schedule: {gaussians: 2}}
  robust: {schedule: {gaussians: 2}}
verifiers:
  gmm-ubm: {gaussians: 16}
"""


def shell(directory, *command, succeeds=True, environment=ENVIRONMENT):
    done = subprocess.run(list(map(str, command)), cwd=directory, env=environment, capture_output=True, text=True)
    if succeeds is not None:
        assert (done.returncode == 0) == succeeds, done.stdout + done.stderr
    return done


def refusal(directory, *command):
    """The one line that a refused command prints."""
    (line,) = shell(directory, *command, succeeds=False).stderr.splitlines()
    return line


class Recipe:
    def __init__(self, directory, config=SMALL):
        self.directory = directory
        new_recipe(directory)
        self.configure(config)

    def configure(self, config):
        (self.directory / "conf" / "z.yaml").write_text(config)

    def run(self, *options):
        return shell(self.directory, "./run.sh", *options).stdout

    def scores(self, system, name="demo"):
        return np.array(list(read_scores(self.directory / "exp" / name / "scores" / f"{system}.txt").values()))

    def summary(self, name="demo"):
        return json.loads((self.directory / "exp" / name / "report" / "summary.json").read_text())["systems"]

    def finished(self):
        """When each output was last made."""
        return {str(p.parent.relative_to(self.directory)): p.stat().st_mtime_ns for p in self.directory.rglob(".done")}

    def remade_by(self, *options):
        before = self.finished()
        self.run(*options)
        return {name for name, when in self.finished().items() if before.get(name) != when}


@cache
def finished_demo(base):
    """Run once, for all the test files of the group `demo`."""
    recipe = Recipe(base / "a recipe")
    recipe.output = recipe.run("--nj", "2")
    return recipe
