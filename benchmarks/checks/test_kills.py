"""A fit that is killed again and again ends as if it had never been."""

import os
import signal
import time

import numpy as np
import pytest
from helpers import mixed_table
from sklearn.base import clone

import slopewise as sw
from slopewise import nn
from slopewise.training import checkpoints

X, y = mixed_table(600)
NORMALISED = nn.Sequential(nn.Dense(16), nn.BatchNorm(), nn.ReLU(), nn.Dropout(0.1))


def fit_in_a_child(model, seconds):
    """Whether it finished before it was killed."""
    if not (child := os.fork()):
        try:
            model.fit(X, y)
            os._exit(0)
        finally:
            os._exit(1)
    time.sleep(seconds)
    os.kill(child, signal.SIGKILL)
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    assert status in (0, -signal.SIGKILL)
    return status == 0


@pytest.mark.skipif(not hasattr(os, "fork"), reason="the killed fits are forked")
@pytest.mark.filterwarnings("ignore:.*fork", "ignore:There is no checkpoint")
@pytest.mark.parametrize(
    "model",
    [sw.NetworkRegressor(network=NORMALISED, epochs=40, patience=None), sw.BoostedTreesRegressor(n_trees=40)],
)
def test_25_kills_at_random_moments_lose_nothing(model, tmp_path, monkeypatch):
    monkeypatch.setattr(checkpoints, "WORK_PER_WRITE", 0)  # so in every epoch
    expected, path = model.set_params(random_state=0).fit(X, y).predict(X), tmp_path / "fit.checkpoint"
    model, generator, start = (
        clone(model).set_params(checkpoint=path, resume=True),
        np.random.default_rng(0),
        time.time(),
    )
    clone(model).fit(X, y)
    whole, kills, reached = time.time() - start, 0, set()
    while kills < 25:
        path.unlink()
        for _ in range(5):
            kills += not fit_in_a_child(model, generator.uniform(0, whole))
            reached.add(len(sw.load(path).history_["loss"]) if path.exists() else 0)
        assert np.array_equal(clone(model).fit(X, y).predict(X), expected)
        assert list(tmp_path.iterdir()) == [path]
    assert reached - {0, 40}
