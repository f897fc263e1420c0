"""Linear rules beside their peers: the time to come close to the optimum."""

import functools
import gzip
import math
import statistics
import sys
import time
import warnings

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn import datasets, linear_model, svm
from sklearn.feature_extraction.text import TfidfVectorizer

import slopewise as sw
from benchmarks.races import PAUSE
from benchmarks.report import duration, lead, table, timed, times
from benchmarks.worker import TURN_SECONDS
from slopewise import losses, penalties

TOLERANCES = 10.0 ** -np.arange(0, 9, 0.5)
RULES = {
    "logistic": (losses.Logistic(), penalties.L2()),
    "SVM": (losses.Hinge(), penalties.L2()),
    "logistic, l1": (losses.Logistic(), penalties.L1()),
    "ridge": (losses.Squared(), penalties.L2()),
    "lasso": (losses.Squared(), penalties.L1()),
}


def _a9a(folder):
    with gzip.open(folder / "sparse" / "a9a.gz") as file:
        x, y = datasets.load_svmlight_file(file)
    return sparse.csr_matrix((x.data, x.indices.astype(np.int32), x.indptr.astype(np.int32))), y


def _messages(folder):
    frame = pd.read_csv(folder / "sparse" / "sms_spam.tsv.gz", sep="\t", header=None, quoting=3)
    x = TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 5)).fit_transform(frame[1])
    return x.sorted_indices(), np.where(frame[0] == "spam", 1.0, -1.0)


def _dense(folder):
    generator = np.random.default_rng(0)
    x = generator.standard_normal((200_000, 200))
    x[:, 1:] += 0.7 * x[:, :-1]  # neighbours correlate
    scores = x @ (generator.standard_normal(200) * (generator.random(200) < 0.3))
    return x, np.sign(scores + 0.5 * scores.std() * generator.standard_normal(len(x)))


def _contenders(rule, x, y, alpha):
    """Functions from a tolerance to weights and a bias. Each is handed the layout that it likes best."""
    import skglm
    from liblinear import liblinearutil

    (loss, penalty), C, bias = RULES[rule], 1 / (alpha * len(y)), rule in ("ridge", "lasso")
    columns, common = x.tocsc() if sparse.issparse(x) else np.asfortranarray(x), {"fit_intercept": bias}

    def fits(kind, data=x, word="tol", **arguments):
        def fit(tolerance):
            model = kind(**arguments, **common, **{word: tolerance}).fit(data, y)
            return np.ravel(model.coef_), np.ravel(model.intercept_)

        return fit

    def liblinear(solver):
        problem = liblinearutil.problem(y, sparse.csr_matrix(x))
        sign = lambda model: np.ctypeslib.as_array(model.w, x.shape[1:]) * model.get_labels()[0]  # noqa: E731
        return lambda tolerance: (sign(liblinearutil.train(problem, f"-q -s {solver} -c {C} -e {tolerance}")), 0)

    kind, many = sw.LinearRegressor if bias else sw.LinearClassifier, {"max_iter": 100_000}
    yield "Slopewise", fits(kind, word="tolerance", loss=loss, penalty=penalty, alpha=alpha, scaling=None)
    if rule == "logistic":
        for solver in ["lbfgs", "newton-cg", *["newton-cholesky"] * (x.shape[1] < 2000)]:
            yield f"scikit-learn, {solver}", fits(linear_model.LogisticRegression, C=C, solver=solver, **many)
        yield "LIBLINEAR, primal", liblinear(0)
        yield "LIBLINEAR, dual", liblinear(7)
    elif rule == "SVM":
        yield "LIBLINEAR", liblinear(3)
        yield "scikit-learn", fits(svm.LinearSVC, C=C, loss="hinge", **many)
    elif rule == "logistic, l1":
        yield "LIBLINEAR", liblinear(6)
        yield "skglm", fits(skglm.SparseLogisticRegression, columns, alpha=alpha)
    elif rule == "ridge":
        for solver in ["sparse_cg", "lsqr"] if sparse.issparse(x) else ["cholesky", "lsqr"]:
            yield f"scikit-learn, {solver}", fits(linear_model.Ridge, alpha=1 / C, solver=solver)
    else:
        yield "scikit-learn", fits(linear_model.Lasso, columns, alpha=alpha, precompute=not sparse.issparse(x), **many)
        yield "skglm", fits(skglm.Lasso, columns, alpha=alpha)


def _settle(fit, has_arrived, patience):
    """The fit at the loosest tolerance that arrives, or None if that takes too long; and its last time."""
    deadline = time.perf_counter() + 30
    for tolerance in TOLERANCES:
        taken, result = timed(fit, tolerance)
        if has_arrived(*result):
            return functools.partial(fit, tolerance), taken
        if time.perf_counter() > deadline or taken > patience:
            break
    return None, taken


def _race(rule, x, y, rounds):
    loss, penalty = RULES[rule]
    alpha = 1 / len(y)
    if isinstance(penalty, penalties.L1):
        steepest = np.abs(x.T @ (y - y.mean() if rule == "lasso" else y / 2)).max() / len(y)
        alpha = steepest / 100

    def objective(w, b):
        return loss.value(np, x @ w + b, y).mean() + alpha * penalty.value(np, w).sum()

    def has_arrived(w, b):
        return objective(w, b) <= best * (1 + 1e-4)

    contenders = _contenders(rule, x, y, alpha)
    _, own_fit = next(contenders)
    best = objective(*own_fit(1e-8))
    ours, our_time = _settle(own_fit, has_arrived, math.inf)
    peers = {}
    seconds = {}
    given_up = []
    for name, fit in contenders:
        if name == "skglm":
            fit(1.0)  # it compiles
        settled, taken = _settle(fit, has_arrived, 2 * min([10 * our_time, *seconds.values()]))
        if settled:
            peers[name] = settled
            seconds[name] = taken
        else:
            given_up.append(taken)
    # A peer that took three times another's time cannot be the fastest.
    close = {name: fit for name, fit in peers.items() if seconds[name] < 3 * min(seconds.values())}
    times_of = {name: [] for name in ("Slopewise", *close)}
    for _ in range(rounds):
        for name, fit in ({"Slopewise": ours} | close).items():
            times_of[name].append(_best_of_a_turn(fit))
    print(rule, times_of, file=sys.stderr)
    own = times_of.pop("Slopewise")
    our_time = statistics.median(own)
    if not close:
        least = min(given_up)
        return [duration(our_time), "none arrived", f"over {duration(least)}", f"over {times(least / our_time)}"]
    peer = min(close, key=lambda name: statistics.median(times_of[name]))
    return [duration(our_time), peer, duration(statistics.median(times_of[peer])), lead(times_of[peer], own)]


def _best_of_a_turn(fit):
    time.sleep(PAUSE)
    seconds = []
    while sum(seconds) < TURN_SECONDS:
        seconds.append(timed(fit)[0])
    return min(seconds)


def linear(options):
    """Each contender gets the loosest tolerance that brings it within 1e-4 of the optimum."""
    warnings.simplefilter("ignore")
    rows = []
    for name, read in (("a9a", _a9a), ("SMS n-grams", _messages), ("Dense, 200,000 x 200", _dense)):
        x, y = read(options.data)
        for rule in RULES:
            if options.only in f"{name} {rule}":
                rows.append([name, rule, *_race(rule, x, y, options.rounds)])
    return table(["Data", "Rule", "Ours", "Fastest peer", "Its time", "Faster"], rows)
