"""More rows, and more processes. Each measurement has a process of its own."""

import json
import subprocess
import sys
from pathlib import Path

import slopewise as sw
from benchmarks import trees
from benchmarks.cases import CASES
from benchmarks.report import duration, in_process, result_of, table, timed, times
from benchmarks.worker import slopewise_model
from slopewise import zoo
from slopewise.host.memory import peak_memory

FAMILIES = {
    "Network, 5 epochs": lambda: sw.NetworkClassifier(network=zoo.mlp(128, 128), epochs=5, batch_size=256),
    "Trees, 100": lambda: sw.BoostedTreesClassifier(n_trees=100),
    "Linear": lambda: sw.LinearClassifier(alpha=1e-4),
    "Kernel, 500 centres": lambda: sw.KernelClassifier(n_centers=500),
}
SHARED_CASES = "ResNet-20, 32x32x3, 64", "LeNet-5, 28x28x1, 64", "54-256-256-256-7, 256", "54-256-256-7, 2048"


def _grown(family, rows):
    model = FAMILIES[family]()
    model.fit(*trees.data(3_000)).predict(trees.data(300)[0])  # imports and compilation
    before, (x, y) = peak_memory(), trees.data(int(rows))
    return {"fit": timed(model.fit, x, y)[0], "memory": peak_memory() - before}


def growth(options):
    rows = []
    for family in FAMILIES:
        found = [result_of(in_process("benchmarks.scale", "_grown", family, n)) for n in (100_000, 300_000, 1_000_000)]
        rows.append([family, *(f"{duration(each['fit'])}, {each['memory'] / 1e6:,.0f} MB" for each in found)])
    return table(["Model", "100,000 rows", "300,000", "1,000,000"], rows)


def _stepped(name, count):
    from slopewise.training.ranks import Ranks, world

    case, add, calls = CASES[name], Ranks.add, []
    Ranks.add = lambda self, array: calls.append(array.nbytes) or add(self, array)
    model, data = slopewise_model(case, "cpu").set_params(n_threads=1, distributed=count != "1"), case.data()
    model.fit(*data)
    exchanges, size = len(calls) / case.steps, sum(calls) / case.steps
    step = min(timed(model.fit, *data)[0] for _ in range(3)) / case.steps
    return None if world().rank else {"step": step, "exchanges": exchanges, "bytes": size}


def ranks(options):
    rows, launcher = [], Path(sys.executable).with_name("mpiexec")
    for name in SHARED_CASES:
        found = {1: [], 2: []}
        for count in [*found] * options.rounds:
            command = map(
                str, (launcher, "-n", count, sys.executable, "-m", "benchmarks.scale", "_stepped", name, count)
            )
            found[count].append(result_of(subprocess.Popen(list(command), stdout=subprocess.PIPE)))
        one, two = (min(runs, key=lambda run: run["step"]) for runs in found.values())
        figures = duration(one["step"]), duration(two["step"]), times(one["step"] / two["step"])
        rows.append([name, *figures, f"{two['exchanges']:.0f}", f"{two['bytes'] / 1e6:.2f}"])
    return table(
        ["Network, input, batch", "One rank's step", "Two ranks'", "Faster", "Exchanges a step", "MB a step"], rows
    )


if __name__ == "__main__":
    if figures := globals()[sys.argv[1]](*sys.argv[2:]):
        print(json.dumps(figures))
