"""Real ranks, on this machine."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from helpers import mixed_table

import slopewise as sw
from slopewise.cli import main

MPIEXEC, PROGRAM = shutil.which("mpiexec", path=Path(sys.executable).parent), Path(__file__).with_name("on_ranks.py")
pytestmark = pytest.mark.skipif(not MPIEXEC, reason="the mpich package is not installed")


@pytest.fixture
def launch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda ranks, *arguments: subprocess.run(
        [MPIEXEC, "-n", str(ranks), sys.executable, *arguments], capture_output=True, text=True, timeout=200
    )


def test_three_ranks_train_what_one_process_does(launch):
    result = launch(3, PROGRAM, "agrees")
    assert result.stdout.count("finished") == 3, result.stderr


def test_a_rank_that_fails_ends_the_job_and_it_resumes(launch):
    assert launch(2, PROGRAM, "killed").returncode
    earlier = sw.load("state").history_["seconds"]
    assert "rank 1 failed" in launch(2, PROGRAM, "raises").stderr
    assert launch(2, PROGRAM, "never").stdout.count("finished") == 2
    assert sw.load("state").history_["seconds"][: len(earlier)] == earlier


def test_only_the_first_rank_prints_and_writes(launch, tmp_path):
    X, y = mixed_table(300)
    X.assign(y=y).to_csv("data.csv", index=False)
    command = ["train", "data.csv", "--model", "mlp", "--layers", "8", "--epochs", "3", "--folds", "2", "--json"]
    result = launch(2, "-m", "slopewise", *command, "--distributed", "--checkpoint", "state")
    assert json.loads(result.stdout)["scored_rows"] == 300
    assert result.stderr.count("No --target") == result.stderr.count("epoch 3/3") == 1
    assert {path.name for path in tmp_path.iterdir()} == {"data.csv", "data.slopewise", "state"}
    with pytest.raises(SystemExit):
        main([*command, "--out", "alone"])
    assert np.allclose(sw.load("data.slopewise").predict(X), sw.load("alone").predict(X), atol=1e-3)
    mistake = launch(2, "-m", "slopewise", "train", "data.csv", "--target", "z", "--distributed")
    assert (mistake.returncode, mistake.stderr.count("Error:")) == (1, 1)
