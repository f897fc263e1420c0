"""JAX at its fastest: one jitted scan over each epoch, with the buffers donated."""

import functools
import itertools

import jax
import jax.numpy as jnp
import numpy as np


def _loss(layers, x, y):
    for weight, bias in layers[:-1]:
        x = jax.nn.relu(x @ weight + bias)
    scores = jax.nn.log_softmax(x @ layers[-1][0] + layers[-1][1])
    return -(scores * jax.nn.one_hot(y, scores.shape[1])).sum(axis=1).mean()


@functools.partial(jax.jit, donate_argnums=0)
def _epoch(state, x, y, batches):
    def step(state, rows):
        layers, means, squares, count = state
        loss, gradients = jax.value_and_grad(_loss)(layers, x[rows], y[rows])
        means = jax.tree.map(lambda m, g: 0.9 * m + 0.1 * g, means, gradients)
        squares = jax.tree.map(lambda v, g: 0.999 * v + 0.001 * g * g, squares, gradients)
        rate = 0.001 * jnp.sqrt(1 - 0.999**count) / (1 - 0.9**count)
        layers = jax.tree.map(lambda w, m, v: w - rate * m / (jnp.sqrt(v) + 1e-8), layers, means, squares)
        return (layers, means, squares, count + 1), loss

    return jax.lax.scan(step, state, batches)


def fitter(case):
    def fit(x, y):
        generator, sizes = np.random.default_rng(0), [*case.example, *case.widths, case.classes]
        layers = [
            ((generator.random((a, b), np.float32) - 0.5) * (24 / a) ** 0.5, np.zeros(b, np.float32))
            for a, b in itertools.pairwise(sizes)
        ]
        moments = (jax.tree.map(jnp.zeros_like, layers) for _ in range(2))
        state, x, y = jax.device_put(((layers, *moments, np.float32(1)), x, y.astype(np.int32)))
        for _ in range(case.epochs):
            state, losses = _epoch(state, x, y, generator.permutation(len(x)).astype(np.int32).reshape(-1, case.batch))
        return {"loss": float(np.mean(losses))}

    return fit
