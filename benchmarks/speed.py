"""The suites that time training on generated data."""

import functools
import statistics
import warnings
from dataclasses import replace

import numpy as np

import slopewise as sw
from benchmarks.cases import CASES, CONVNETS, HALVED, MLPS, ON_GPU, SHAPES
from benchmarks.races import race, started, take_turns
from benchmarks.report import duration, in_turns, lead, spread, table
from benchmarks.worker import slopewise_model

TORCHES = "PyTorch", "torch.compile"


def _chosen(cases, options):
    return [name for name in cases if options.only in name]


def _races(cases, names, options):
    for name in _chosen(cases, options):
        yield name, race(name, names, options.rounds).values()


def _row(name, ours, *peers):
    """Our step and first fit; then, for each group of contenders, our lead over its fastest, and that one's first."""
    cells = []
    for group in peers:
        fastest = min(group, key=lambda each: each.warm)
        cells.append(f"{lead(fastest.rounds, ours.rounds)}, {duration(fastest.cold)} cold")
    return [name.partition(" (")[0], duration(ours.warm / CASES[name].steps), duration(ours.cold), *cells]


def _perceptrons(cases, options):
    rows = []
    names = ["Slopewise", "scikit-learn", *TORCHES, "JAX"]
    for name, (ours, plain, eager, compiled, jax) in _races(cases, names, options):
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


STEP_COLUMNS = ["Network, input, batch", "Our step", "Steps", "Whole fit", "Faster peer", "Cold fits, s", "Peaks, MB"]


def _step_row(name, ours, eager, compiled):
    """A short fit of ours ends by measuring batch norm anew, which PyTorch's does not, so the steps stand apart."""
    peer = min(eager, compiled, key=lambda each: statistics.median(each.steps))
    return [
        name.partition(" (")[0],
        duration(statistics.median(ours.steps) / CASES[name].steps),
        lead(peer.steps, ours.steps),
        lead(min(eager, compiled, key=lambda each: each.warm).rounds, ours.rounds),
        "eager" if peer is eager else "compiled",
        f"{ours.cold:.1f} / {peer.cold:.1f}",
        f"{ours.peak / 1e6:,.0f} / {peer.peak / 1e6:,.0f}",
    ]


def _steps(cases, names, options):
    rows = [_step_row(name, *results) for name, results in _races(cases, names, options)]
    return table(STEP_COLUMNS, rows)


def convnets(options):
    return _steps(CONVNETS, ["Slopewise", *TORCHES], options)


def avx2(options):
    names = [f"{library}, AVX2" for library in ("Slopewise", *TORCHES, "JAX")]
    rows = []
    for name, (ours, eager, compiled, jax) in _races(MLPS, names, options):
        rows.append(_row(name, ours, [eager, compiled], [jax]))
    perceptrons = table(["Network, batch", "Our step", "Our cold fit", "PyTorch", "JAX"], rows)
    return f"{_steps(HALVED, names[:3], options)}\n\n{perceptrons}"


def bfloat16(options):
    rows = []
    names = ["Slopewise, bfloat16", "Slopewise", *(f"{torch}, bfloat16" for torch in TORCHES)]
    for name, (ours, whole, *peers) in _races(["54-256-256-256-7, 256", *HALVED], names, options):
        rows.append([*_step_row(name, ours, *peers), lead(whole.steps, ours.steps)])
    return table([*STEP_COLUMNS, "Over our float32"], rows)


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
        fits = {
            changes: functools.partial(slopewise_model(case, "cpu").set_params(augment=changes).fit, x, y)
            for changes in (None, "shift,crop,flip,erase")
        }
        # The difference is smaller than a machine's drift, so it takes many short rounds.
        plain, changed = in_turns(fits, 10 * options.rounds)[1].values()
        low, middle, high = statistics.quantiles([b / a - 1 for a, b in zip(plain, changed, strict=True)])
        step = duration(statistics.median(plain) / case.steps)
        rows.append([name, step, f"{middle:.1%}", f"{low:.1%} to {high:.1%}"])
    return table(["Network, input, batch", "Step", "Cost of all four changes", "Its quartiles"], rows)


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
        fits = {model: functools.partial(model.fit, *data) for model in models}
        cold, warm = in_turns(fits, options.rounds)
        ours, theirs = warm.values()
        epochs = " / ".join(str(model.n_iter_) for model in models)
        medians = (duration(statistics.median(each)) for each in (ours, theirs))
        rows.append([name, epochs, duration(cold[models[0]]), *medians, lead(theirs, ours)])
    return table(["Data, solver", "Epochs", "Our first fit", "Warm", "scikit-learn", "Faster"], rows)
