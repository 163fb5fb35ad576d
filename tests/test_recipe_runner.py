"""The runner's parts, in this process: what counts as a change, a full disk, and a Slurm that misbehaves."""

import os
import resource
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
import soundfile

from tdsv.errors import TdsvError
from tdsv.features import FrontEnd
from tdsv.files import write_lines
from tdsv.recipe import fingerprints
from tdsv.recipe.config import load_config
from tdsv.recipe.experiment import TRAIN, Experiment
from tdsv.recipe.features import Features, PhraseFeatures
from tdsv.recipe.outputs import Output, build
from tdsv.recipe.simulation import SimulatedCopies
from tdsv.recipe.slurm import SlurmWorkers
from tdsv.recipe.workers import Workers


def test_code_counts_if_only_a_script_or_a_plugin_imports_it(tmp_path, monkeypatch):
    files = {
        "local/script.py": "import numpy, beside\ndef later():\n    from tools.inner import thing",
        "local/beside.py": "import elsewhere",
        "local/tools/inner.py": "from . import deep",
        "local/tools/deep.py": "from tdsv.audio.hum import without_hum",
        "lib/elsewhere.py": "",
        "local/unused.py": "",
    }
    for name, text in files.items():
        write_lines(tmp_path / name, [text])
    monkeypatch.syspath_prepend(tmp_path / "lib")
    found = fingerprints.code_files([tmp_path / "local/script.py"])
    assert {path for path in found if path.is_relative_to(tmp_path)} == {tmp_path / name for name in list(files)[:-1]}
    assert "hum.py" in {path.name for path in found}
    assert Path(np.__file__) not in found


@pytest.fixture
def experiment(tmp_path):
    soundfile.write(tmp_path / "a.wav", np.random.default_rng(0).normal(0, 0.1, 16000), 8000)
    for name, value in (("wav.scp", tmp_path / "a.wav"), ("utt2spk", "s"), ("text", "hello")):
        write_lines(tmp_path / "data/train" / name, [f"a {value}"])
    write_lines(tmp_path / "mine.yaml", [f"front_ends: {{outside: {{type: kaldi, scp: {tmp_path}/feats.scp}}}}"])
    return Experiment(load_config(tmp_path / "mine.yaml"), tmp_path / "data", tmp_path / "exp")


class Counting(FrontEnd, name="counting"):
    def fit(self, training):
        self.state = {"samples": np.array([sum(map(len, training))])}


def test_a_front_end_learns_even_where_nothing_is_extracted(experiment):
    experiment.config.front_ends["counting"] = Counting()
    features = PhraseFeatures(experiment, "counting", TRAIN)
    build(1, [features], Workers("features"))
    assert features.front_end.state["samples"] == [16000]
    assert not list(experiment.directory.rglob("*.ark"))


def test_a_write_that_fails_in_stage_1_gives_its_cause(experiment):
    simulated = SimulatedCopies(experiment)
    simulated.start()
    (job,) = next(simulated.make())
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, limits[1]))
    try:
        with pytest.raises(TdsvError, match=r"^\[Errno 27\] File too large.*log"):
            job.run()
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def test_features_that_an_outside_scp_lacks_are_an_error(experiment, tmp_path):
    write_lines(tmp_path / "feats.scp", [])
    with pytest.raises(TdsvError, match="no features for 1 of the utterances, such as 'a'"):
        build(1, [Features(experiment, "outside", TRAIN)], Workers(""))


@dataclass(frozen=True, eq=False)
class OneJob(Output):
    directory: Path = Path()


@pytest.fixture
def cluster(tmp_path, monkeypatch):
    """Submit one job, which nothing runs, to stand-ins for Slurm's commands. `squeue` is a line of shell."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{tmp_path}/bin:{os.environ['PATH']}")
    output = OneJob(tmp_path / "out")
    output.start()

    def submit(squeue, patience):
        commands = {"sbatch": "echo Submitted batch job 7", "scancel": "echo $@ >cancelled", "squeue": squeue}
        for name, line in (commands | {"srun": "", "sacct": ""}).items():
            write_lines(tmp_path / "bin" / name, ["#!/bin/sh", line])
            (tmp_path / "bin" / name).chmod(0o755)
        settings = load_config().slurm.model_copy(update={"poll_seconds": 0.01, "patience_seconds": patience})
        with SlurmWorkers("", 1, settings, tmp_path / "slurm", []) as workers:
            workers([output.job("1", print)])

    return submit


def test_a_missed_poll_and_a_late_marker_are_waited_out(cluster):
    cluster("echo >>polls; case $(wc -l <polls) in 1 | 3) echo 7 ;; 4) exit 1 ;; 9) touch out/.work/1.done ;; esac", 20)
    assert len(Path("polls").read_text()) == 9
    assert not Path("cancelled").exists()


@pytest.mark.parametrize(
    ("squeue", "cause"), [("echo no controller >&2; exit 1", "20 times in a row.*no controller"), ("", "was cancelled")]
)
def test_a_lost_task_or_a_dead_squeue_stops_the_stage_and_cancels(cluster, squeue, cause):
    with pytest.raises(TdsvError, match=cause):
        cluster(squeue, 0.05)
    assert "7" in Path("cancelled").read_text()
