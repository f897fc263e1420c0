"""One contender, in a process of its own. For each case that its input names, it fits and prints figures as JSON."""

import json
import statistics
import sys
import time
import warnings

from benchmarks.cases import CASES
from slopewise.host.memory import peak_memory

TURN_SECONDS = 1  # a short fit is repeated for so long, since one hiccup of the machine would be most of its time


def slopewise_model(case, device):
    from slopewise import NetworkClassifier, optim

    return NetworkClassifier(
        network=case.network, optimizer=optim.Adam() if case.is_table else optim.SGD(momentum=0.9), loss="logistic",
        learning_rate=0.001, schedule=None, epochs=case.epochs, batch_size=case.batch, scaling=None,
        validation_fraction=None, device=device, random_state=0,
    )  # fmt: skip


def slopewise_fitter(case, device, precision):
    slopewise_model(case, device)  # imports are not timed, on any side

    def fit(x, y):
        history = slopewise_model(case, device).set_params(precision=precision).fit(x, y).history_
        return {"loss": history["loss"][-1], "steps": sum(history["seconds"])}

    return fit


def mlp_fitter(case, kind):
    model = kind(case.widths, alpha=0, batch_size=case.batch, max_iter=case.epochs, n_iter_no_change=case.epochs)
    return lambda x, y: {"loss": float(model.fit(x, y).loss_)}


def fitter(contender, case, device):
    """A contender is a library's name, then its settings: "torch.compile, bfloat16".

    Its fit returns the last loss and, if it can tell, the seconds of the steps alone.
    """
    library, *settings = contender.split(", ")
    if library == "Slopewise":
        return slopewise_fitter(case, device, "bfloat16" if "bfloat16" in settings else "float32")
    if library == "scikit-learn":
        from sklearn.neural_network import MLPClassifier

        return mlp_fitter(case, MLPClassifier)
    if library == "JAX":
        from benchmarks import jax_peer

        return jax_peer.fitter(case)
    from benchmarks import torch_peer

    channels_last = "channels first" not in settings
    return torch_peer.fitter(case, device, library == "torch.compile", channels_last, "bfloat16" in settings)


def serve(contender, device):
    """The first turn at a case is one cold fit."""
    warnings.simplefilter("ignore")
    current = None
    for line in sys.stdin:
        name = line.strip()
        is_cold = name != current
        if is_cold:
            current = name
            fit = fitter(contender, CASES[name], device)
            x, y = CASES[name].data()
        seconds = []
        results = []
        while not seconds or (not is_cold and sum(seconds) < TURN_SECONDS):
            start = time.perf_counter()
            results.append(fit(x, y))
            seconds.append(time.perf_counter() - start)
        figures = {"best": min(seconds), "usual": statistics.median(seconds), "peak": peak_memory()}
        print(json.dumps(figures | results[seconds.index(min(seconds))]), flush=True)


if __name__ == "__main__":
    serve(*sys.argv[1:])
