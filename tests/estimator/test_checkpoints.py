import signal
import subprocess
import sys
import time

import numpy as np
import pytest
from helpers import mixed_table
from sklearn.base import clone

import slopewise as sw
from slopewise import nn, zoo
from slopewise.training import checkpoints

X, y = mixed_table(600)
NORMALISED = nn.Sequential(nn.Dense(16), nn.BatchNorm(), nn.ReLU(), nn.Dropout(0.1))
MODELS = [
    sw.NetworkRegressor(epochs=8, n_members=2),
    sw.NetworkRegressor(network=NORMALISED, epochs=8, validation_fraction=None),
    sw.NetworkRegressor(network=NORMALISED, epochs=8, optimizer="lbfgs"),
    sw.BoostedTreesRegressor(n_members=2),
    sw.BoostedTreesRegressor(n_trees=8, subsample=0.5, loss="absolute"),
]


@pytest.fixture(autouse=True)
def in_every_epoch(monkeypatch):
    monkeypatch.setattr(checkpoints, "WORK_PER_WRITE", 0)


@pytest.mark.parametrize("model", MODELS)
def test_every_checkpoint_resumes_to_the_same_bits(model, tmp_path, monkeypatch):
    path, written, write = tmp_path / "fit.checkpoint", [], checkpoints.container.write_file

    def write_and_keep(*given, **options):
        write(*given, **options)
        written.append(path.read_bytes())

    with monkeypatch.context() as patch:
        patch.setattr("slopewise.files.container.write_file", write_and_keep)
        whole = clone(model).set_params(checkpoint=path).fit(X, y)  # with a seed of its own choosing
    for content in (written[0], written[4], written[-1]):
        path.write_bytes(content)
        assert sw.load(path).score(X, y) > -1
        resumed = clone(model).set_params(checkpoint=path, resume=True, n_threads=1).fit(X, y)
        assert np.array_equal(resumed.predict(X), whole.predict(X))
        assert (resumed.history_["loss"], resumed.n_iter_) == (whole.history_["loss"], whole.n_iter_)


def test_a_checkpoint_of_something_else_is_refused_and_kept(tmp_path):
    path = tmp_path / "fit.checkpoint"
    model = sw.NetworkRegressor(network=zoo.mlp(4), epochs=2, checkpoint=path).fit(X, y)
    model.save(tmp_path / "model.slopewise")
    (tmp_path / "data.csv").write_text("a,b\n" * 20)
    before = {each: each.read_bytes() for each in tmp_path.iterdir()}
    for changes, target, message in (
        ({"resume": True}, y[::-1], "other data"),
        ({"resume": True, "alpha": 1.0}, y, "another alpha"),
        ({"resume": True, "checkpoint": None}, y, "needs the name"),
        ({"checkpoint": tmp_path / "model.slopewise"}, y, "finished model"),
        ({"checkpoint": tmp_path / "data.csv"}, y, "not a Slopewise"),
        ({"checkpoint": tmp_path / "no" / "file"}, y, "no folder"),
    ):
        with pytest.raises(ValueError, match=message):
            clone(model).set_params(**changes).fit(X, target)
    assert {each: each.read_bytes() for each in tmp_path.iterdir()} == before
    assert sw.load(tmp_path / "model.slopewise").checkpoint is None
    assert model.set_params(resume=True, epochs=5).fit(X, y).history_["epoch"] == [1, 2, 3, 4, 5]


def test_a_full_disk_does_not_end_training(tmp_path, monkeypatch):
    def fail(descriptor):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("os.fsync", fail)
    with pytest.warns(sw.Notice, match="No space"):
        assert sw.BoostedTreesRegressor(n_trees=3, checkpoint=tmp_path / "file").fit(X, y).n_trees_ == 3
    assert not list(tmp_path.iterdir())


@pytest.mark.skipif(sys.platform == "win32", reason="Windows cannot send Ctrl-C to one process alone")
def test_ctrl_c_saves_a_model_and_the_command_resumes(tmp_path):
    X.assign(y=y).to_csv(tmp_path / "data.csv", index=False)
    command = [sys.executable, "-m", "slopewise", "train", "data.csv", "--model", "mlp", "--checkpoint", "state"]
    command += ["--validation-fraction", "none", "--folds", "1", "--resume", "--epochs"]
    with subprocess.Popen([*command, "1000000"], cwd=tmp_path, stderr=subprocess.PIPE, text=True) as process:
        while not (tmp_path / "state").exists() and process.poll() is None:
            time.sleep(0.01)
        process.send_signal(signal.SIGINT)
        assert "best model so far is kept" in process.communicate()[1]
    assert process.returncode == 130
    earlier = sw.load(tmp_path / "state").history_["seconds"]
    assert len(sw.load(tmp_path / "data.slopewise").history_["seconds"]) >= len(earlier)
    subprocess.run([*command, str(len(earlier) + 2)], cwd=tmp_path, check=True, capture_output=True)
    assert sw.load(tmp_path / "data.slopewise").history_["seconds"][:-2] == earlier
    assert {each.name for each in tmp_path.iterdir()} == {"data.csv", "data.slopewise", "state"}


def test_parts_and_a_scorer_of_ones_own_resume(tmp_path):
    class Bent(nn.Activation):
        def value(self, xp, a):
            return a + xp.sin(a)

        def slope(self, xp, a, z):
            return 1 + xp.cos(a)

    model = sw.NetworkRegressor(
        network=nn.Sequential(nn.Dense(4), Bent()), scoring=lambda *_: 7.0, epochs=1, checkpoint=tmp_path / "file"
    )
    assert model.fit(X, y).set_params(resume=True, epochs=2).fit(X, y).history_["validation_score"] == [7, 7]
    assert sw.load(tmp_path / "file", parts=[Bent]).scoring == "auto"
