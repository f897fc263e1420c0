"""Whole fits against JAX's automatic differentiation, with each update rule written out again."""

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression, Ridge

import slopewise as sw
from slopewise import nn, optim, penalties, schedules, zoo

jax = pytest.importorskip("jax")
generator = np.random.default_rng(0)
X, WEIGHTS = generator.standard_normal((50, 5)).astype(np.float32), generator.uniform(0.2, 3, 50)
Y = generator.integers(0, 3, 50)


def objective(w):
    hidden = jax.numpy.tanh(X @ w["network.0.weight"] + w["network.0.bias"])
    losses = -jax.nn.log_softmax(hidden @ w["output.weight"] + w["output.bias"])[np.arange(50), Y]
    penalty = sum((0.3 * abs(w[name]) + 0.35 * w[name] ** 2).sum() for name in w if name.endswith("weight"))
    return (losses * WEIGHTS).sum() / WEIGHTS.sum() + 0.01 * penalty


def step(optimizer, w, g, m, v, t, rate, decays):
    if isinstance(optimizer, optim.SGD):
        m = optimizer.momentum * m + g
        return w - rate * (g + optimizer.momentum * m if optimizer.nesterov else m), m, v
    m, v = 0.9 * m + 0.1 * g, 0.999 * v + 0.001 * g * g
    w = w * (1 - rate * getattr(optimizer, "weight_decay", 0) * decays)
    return w - rate * m / (1 - 0.9**t) / (np.sqrt(v / (1 - 0.999**t)) + 1e-8), m, v


@pytest.mark.parametrize(
    "optimizer",
    [
        optim.GradientDescent(),
        optim.SGD(),
        optim.SGD(0.9),
        optim.Nesterov(0.8),
        optim.Adam(),
        optim.AdamW(weight_decay=0.5),
        optim.SGD(0.5, clip_norm=0.1),
        optim.Adam(clip_value=0.01),
    ],
    ids=repr,
)
def test_twenty_steps_follow_an_independent_implementation(optimizer):
    model = sw.NetworkClassifier(
        network=zoo.mlp(7, activation="tanh"), optimizer=optimizer, learning_rate=1e-30, batch_size="full", epochs=1,
        penalty=penalties.ElasticNet(0.3), alpha=0.01, scaling=None, validation_fraction=None, random_state=0,
    )  # fmt: skip
    w = model.fit(X, Y).get_weights()
    model.set_params(learning_rate=0.05, epochs=20, schedule=schedules.Exponential(0.9)).fit(X, Y, WEIGHTS)
    m, v, gradient_of = dict.fromkeys(w, 0), dict.fromkeys(w, 0), jax.jit(jax.grad(objective))
    for t in range(1, 21):
        limit = optimizer.clip_value or np.inf
        g = {name: np.clip(array, -limit, limit) for name, array in gradient_of(w).items()}
        shrink = min(1, (optimizer.clip_norm or np.inf) / np.sqrt(sum((array**2).sum() for array in g.values())))
        for k in w:
            w[k], m[k], v[k] = step(optimizer, w[k], g[k] * shrink, m[k], v[k], t, 0.05 * 0.9 ** (t - 1), "weight" in k)
    for name, array in model.get_weights().items():
        np.testing.assert_allclose(array, w[name], atol=2e-5)


def test_lbfgs_reaches_the_optimum_of_convex_problems():
    options = {
        "network": nn.Sequential(),
        "optimizer": "lbfgs",
        "alpha": 0.1,
        "scaling": None,
        "validation_fraction": None,
    }
    found = sw.NetworkClassifier(**options).fit(X, Y, WEIGHTS).predict_proba(X)
    expected = LogisticRegression(C=1 / (0.1 * WEIGHTS.sum()), tol=1e-8).fit(X, Y, WEIGHTS).predict_proba(X)
    assert np.abs(found - expected).max() < 1e-3
    assert np.allclose(
        sw.NetworkRegressor(**options).fit(X, Y).predict(X), Ridge(alpha=5).fit(X, Y).predict(X), atol=1e-3
    )


def test_a_short_last_batch_counts_each_row_once():
    model = sw.NetworkRegressor(
        network=nn.Sequential(), optimizer="sgd", learning_rate=1e-30, batch_size=16, epochs=1, scaling=None,
        validation_fraction=None,
    ).fit(X, Y, WEIGHTS)  # fmt: skip
    assert model.history_["loss"][0] == pytest.approx(
        np.average((model.predict(X) - Y) ** 2 / 2, weights=WEIGHTS), 1e-5
    )


@pytest.mark.parametrize("rescales", [False, True])
def test_muon_applies_its_polynomial_to_the_singular_values(rescales):
    optimizer = optim.Muon(momentum=0.8, iterations=3, weight_decay=0.5, rescales=rescales)
    model = sw.NetworkClassifier(
        network=zoo.mlp(7, activation="tanh"), optimizer=optimizer, learning_rate=0.05, batch_size="full", epochs=10,
        penalty=penalties.ElasticNet(0.3), alpha=0.01, scaling=None, validation_fraction=None, random_state=0,
    )  # fmt: skip
    w = model.initialize(X, Y).get_weights()
    m, v, hidden = dict.fromkeys(w, 0), dict.fromkeys(w, 0), "network.0.weight"
    for t in range(1, 11):
        g = jax.grad(objective)(w)
        m[hidden] = 0.8 * m[hidden] + g[hidden]
        left, values, right = np.linalg.svd(g[hidden] + 0.8 * m[hidden], full_matrices=False)
        values /= np.linalg.norm(values)
        for _ in range(3):
            values = 3.4445 * values - 4.775 * values**3 + 2.0315 * values**5
        kept = np.sqrt(7) / np.linalg.norm(w[hidden]) if rescales else 1 - 0.05 * 0.5
        w[hidden] = kept * w[hidden] - 0.05 * np.sqrt(7 / 5) * (left * values) @ right
        for k in set(w) - {hidden}:
            w[k], m[k], v[k] = step(optimizer, w[k], g[k], m[k], v[k], t, 0.005, "weight" in k)
    for name, array in model.fit(X, Y, WEIGHTS).get_weights().items():
        np.testing.assert_allclose(array, w[name], atol=1e-4)
