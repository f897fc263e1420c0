"""The suites that time training on generated data."""

import json
import sys
import time
import warnings
from dataclasses import replace

import numpy as np

import slopewise as sw
from benchmarks.cases import CASES, CONVNETS, HALVED, MLPS, ON_GPU, SHAPES
from benchmarks.report import duration, in_process, race, result_of, table, times
from benchmarks.worker import slopewise_model


def _against(cases, peers, results):
    rows = []
    for name, case in cases.items():
        ours, *others = (results[name][each] for each in ("Slopewise", *peers))
        cells = [f"{times(each['warm'] / ours['warm'])} ({duration(each['cold'])} cold)" for each in others]
        figures = map(duration, (ours["warm"] / case.steps, ours["warm"], ours["cold"]))
        rows.append([name.removesuffix(" (GPU)"), *figures, *cells])
    return table(["Network, batch", "Our step", "Warm fit", "Cold fit", *peers], rows)


def _on_cpu(cases, options):
    cases = {name: case for name, case in cases.items() if options.only in name}
    peers = ["scikit-learn", "PyTorch", "JAX"]
    return _against(cases, peers, {name: race(name, ["Slopewise", *peers], options.rounds) for name in cases})


def mlp(options):
    return _on_cpu(MLPS, options)


def shapes(options):
    return _on_cpu(SHAPES, options)


def gpu(options):
    """Each contender takes all its cases in one process, since starting CUDA takes longer than most of them."""
    cases = {name: case for name, case in ON_GPU.items() if options.only in name}
    tables = {name: case for name, case in cases.items() if case.is_table}
    images = {name: case for name, case in cases.items() if not case.is_table}
    results = {name: {} for name in cases}
    entries = {
        "Slopewise": cases, "PyTorch": cases, "PyTorch, channels first": images, "torch.compile": tables,
        "torch.compile, channels first": images,
    }  # fmt: skip
    for contender, names in entries.items():
        lines = in_process("benchmarks.worker", contender, "cuda", 1, *names).stdout
        for name, line in zip(names, lines, strict=True):
            results[name][contender] = json.loads(line)
            print(name, contender, line, end="", file=sys.stderr)
    peers = ["PyTorch", "PyTorch, channels first", "torch.compile, channels first"]
    return f"{_against(tables, ['PyTorch', 'torch.compile'], results)}\n\n{_against(images, peers, results)}"


def convnets(options):
    rows = []
    for name, case in CONVNETS.items():
        if options.only in name:
            ours, peer = race(name, ["Slopewise", "PyTorch"], options.rounds).values()
            steps = [duration(each["warm"] / case.steps) for each in (ours, peer)]
            colds, peaks = (
                " / ".join(map(show, (ours, peer)))
                for show in (lambda x: f"{x['cold']:.1f}", lambda x: f"{x['peak'] / 1e6:,.0f}")
            )
            rows.append([name, *steps, times(peer["warm"] / ours["warm"]), duration(ours["compile"]), colds, peaks])
    header = [
        "Network, input, batch",
        "Our step",
        "PyTorch",
        "Faster",
        "We compile in",
        "Cold epoch, s",
        "Peak memory, MB",
    ]
    return table(header, rows)


def _raced(cases, contenders, options):
    rows = []
    for name in [name for name in cases if options.only in name]:
        ours, *others = (each["warm"] / CASES[name].steps for each in race(name, contenders, options.rounds).values())
        cells = (f"{times(each / ours)} ({duration(each)})" for each in others)
        rows.append([name.removesuffix(" (half)"), duration(ours), *cells])
    return table(["Network, input, batch", "Our step", *contenders[1:]], rows)


def bfloat16(options):
    ours, peer = "Slopewise, bfloat16", "PyTorch, bfloat16"
    dense = _raced(["54-256-256-256-7, 256"], [ours, "Slopewise, float32", peer], options)
    return f"{dense}\n\n{_raced(HALVED, [ours, peer], options)}"


def avx2(options):
    return _raced(HALVED, ["Slopewise, AVX2", "PyTorch, AVX2"], options)


def _best_times(fits, rounds):
    """The first and the best time of each."""
    seconds = np.zeros((rounds + 1, len(fits)))
    for turn, number in np.ndindex(seconds.shape):
        start = time.perf_counter()
        fits[number]()
        seconds[turn, number] = time.perf_counter() - start
    return seconds[0], seconds[1:].min(axis=0)


def together(options):
    """Four processes at once, each on all the cores."""
    rows = []
    for name in MLPS:
        arguments = "benchmarks.worker", "Slopewise", "cpu", 5, name
        alone, four = result_of(in_process(*arguments))["usual"], [in_process(*arguments) for _ in range(4)]
        slowest = max(result_of(process)["usual"] for process in four)
        rows.append([name, duration(alone), duration(slowest), times(slowest / alone)])
    return table(["Network, batch", "One fit", "Slowest of four at once", "As long"], rows)


def augmentation(options):
    rows = []
    for name in list(CONVNETS)[:2]:
        case = replace(CASES[name], rows=CASES[name].rows // 4)
        x, y = case.data()
        x = (x * 40 + 128).clip(0, 255).astype(np.uint8)
        models = [slopewise_model(case, "cpu").set_params(augment=each) for each in (None, "shift,crop,flip,erase")]
        plain, changed = _best_times(
            [lambda model=model, x=x, y=y: model.fit(x, y) for model in models], 15 * options.rounds
        )[1]
        rows.append([name, duration(plain / case.steps), duration(changed / case.steps), f"{changed / plain - 1:.1%}"])
    return table(["Network, input, batch", "Step", "With all four changes", "Cost"], rows)


def drop_in(options):
    """scikit-learn's defaults and float64 input. One seed gives both sides the same epochs."""
    from sklearn import datasets, neural_network

    warnings.simplefilter("ignore")
    digits, labels = datasets.load_digits(return_X_y=True)
    table_of_numbers = datasets.make_classification(20_000, 40, n_informative=20, random_state=0)
    jobs = [
        ("Digits, 1,797 x 64, Adam", "MLPClassifier", {}, (digits / 16, labels)),
        ("Digits, SGD", "MLPClassifier", {"solver": "sgd"}, (digits / 16, labels)),
        ("20,000 x 40, Adam", "MLPClassifier", {}, table_of_numbers),
        ("20,000 x 40, L-BFGS", "MLPClassifier", {"solver": "lbfgs"}, table_of_numbers),
        ("Regression, 5,000 x 10, Adam", "MLPRegressor", {}, datasets.make_friedman1(5_000, noise=1, random_state=0)),
    ]
    rows = []
    for name, kind, arguments, data in jobs:
        models = [getattr(module, kind)(random_state=0, **arguments) for module in (sw, neural_network)]
        cold, warm = _best_times([lambda model=model, data=data: model.fit(*data) for model in models], options.rounds)
        epochs = " / ".join(str(model.n_iter_) for model in models)
        rows.append([name, epochs, duration(cold[0]), *map(duration, warm), times(warm[1] / warm[0])])
    return table(["Data, solver", "Epochs", "Our first fit", "Warm", "scikit-learn", "Faster"], rows)
