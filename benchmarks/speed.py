"""The suites that time training on generated data."""

import time
import warnings
from dataclasses import replace

import numpy as np

import slopewise as sw
from benchmarks.cases import CASES, CONVNETS, HALVED, MLPS, ON_GPU, SHAPES
from benchmarks.races import race, started, take_turns
from benchmarks.report import duration, lead, spread, table, times
from benchmarks.worker import slopewise_model

TORCHES = "PyTorch", "torch.compile"


def _chosen(cases, options):
    return [name for name in cases if options.only in name]


def _row(name, ours, *peers):
    """Our step and first fit; then, for each group of contenders, our lead over its fastest, and that one's first."""
    cells = []
    for group in peers:
        fastest = min(group, key=lambda each: each.warm)
        cells.append(f"{lead(fastest.rounds, ours.rounds)}, {duration(fastest.cold)} cold")
    return [name.partition(" (")[0], duration(ours.warm / CASES[name].steps), duration(ours.cold), *cells]


def _perceptrons(cases, options):
    rows = []
    for name in _chosen(cases, options):
        ours, plain, eager, compiled, jax = race(
            name, ["Slopewise", "scikit-learn", *TORCHES, "JAX"], options.rounds
        ).values()
        rows.append(_row(name, ours, [plain], [eager, compiled], [jax]))
    return table(["Network, batch", "Our step", "Our cold fit", "scikit-learn", "PyTorch", "JAX"], rows)


def mlp(options):
    return _perceptrons(MLPS, options)


def shapes(options):
    return _perceptrons(SHAPES, options)


def gpu(options):
    """Each contender takes all its cases in one process, since starting CUDA takes longer than most of them."""
    rows = []
    other_layouts = [f"{torch}, channels first" for torch in TORCHES]
    with started(["Slopewise", *TORCHES, *other_layouts], "cuda") as contenders:
        for name in _chosen(ON_GPU, options):
            entrants = contenders[:3] if CASES[name].is_table else contenders
            ours, *peers = take_turns(name, entrants, options.rounds).values()
            rows.append(_row(name, ours, peers[::2], peers[1::2]))
    return table(["Network, input, batch", "Our step", "Our cold fit", "Eager PyTorch", "torch.compile"], rows)


def convnets(options):
    rows = []
    for name in _chosen(CONVNETS, options):
        ours, *peers = race(name, ["Slopewise", *TORCHES], options.rounds).values()
        fastest = min(peers, key=lambda each: each.warm)
        kind = "eager" if fastest is peers[0] else "compiled"
        rows.append([*_row(name, ours, peers), kind, f"{ours.peak / 1e6:,.0f} / {fastest.peak / 1e6:,.0f}"])
    return table(["Network, input, batch", "Our step", "Our cold fit", "PyTorch", "Its faster", "Peak, MB"], rows)


def bfloat16(options):
    rows = []
    names = ["Slopewise, bfloat16", "Slopewise", *(f"{torch}, bfloat16" for torch in TORCHES)]
    for name in _chosen(["54-256-256-256-7, 256", *HALVED], options):
        ours, whole, *peers = race(name, names, options.rounds).values()
        rows.append([*_row(name, ours, peers), lead(whole.rounds, ours.rounds)])
    return table(["Network, input, batch", "Our step", "Our cold fit", "PyTorch's autocast", "Our float32"], rows)


def avx2(options):
    rows = []
    names = [f"{library}, AVX2" for library in ("Slopewise", *TORCHES)]
    for name in _chosen(HALVED, options):
        ours, *peers = race(name, names, options.rounds).values()
        rows.append(_row(name, ours, peers))
    return table(["Network, input, batch", "Our step", "Our cold fit", "PyTorch"], rows)


def _best_times(fits, rounds):
    """The first and the best time of each."""
    seconds = np.zeros((rounds + 1, len(fits)))
    for turn, number in np.ndindex(seconds.shape):
        start = time.perf_counter()
        fits[number]()
        seconds[turn, number] = time.perf_counter() - start
    return seconds[0], seconds[1:].min(axis=0)


def _at_once(name, contenders):
    for contender in contenders:
        contender.start(name)
    return max(contender.finish()["usual"] for contender in contenders)


def together(options):
    """Four processes at once, each on all the cores."""
    rows = []
    with started(["Slopewise"] * 4) as contenders:
        for name in _chosen(MLPS, options):
            _at_once(name, contenders)
            alone = []
            slowest = []
            for _ in range(options.rounds):
                alone.append(_at_once(name, contenders[:1]))
                slowest.append(_at_once(name, contenders))
            rows.append([name, spread(alone), spread(slowest), lead(slowest, alone)])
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
