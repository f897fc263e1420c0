"""Shapley values, beside the shap package's on a LightGBM model of the same size."""

import warnings

import numpy as np
from sklearn.datasets import make_friedman1

import slopewise as sw
from benchmarks.report import duration, spread, table, timed, times

ROWS = 1_000
COLUMNS = 30


def _ours(model, rows, background):
    """All of `explain`, with its importances and effects."""
    return sw.explain(model, rows, background=background).contributions


def reasons(options):
    import lightgbm
    import shap

    warnings.simplefilter("ignore")
    X, y = make_friedman1(20_000, COLUMNS, noise=1, random_state=0)
    rows = make_friedman1(ROWS, COLUMNS, random_state=1)[0]
    background = X[:100]
    lines = []
    for trees, leaves in ((100, 31), (500, 31), (100, 255)):
        model = sw.BoostedTreesRegressor(n_trees=trees, max_leaves=leaves, n_members=1, derive=False, n_threads=1)
        model.fit(X, y)
        peer = lightgbm.LGBMRegressor(n_estimators=trees, num_leaves=leaves, verbose=-1).fit(X, y)
        explainer = shap.TreeExplainer(peer, background, feature_perturbation="interventional")
        first = timed(_ours, model, rows, background)[0]
        ours = []
        theirs = []
        for _ in range(options.rounds):
            ours.append(timed(_ours, model, rows, background)[0])
            theirs.append(timed(lambda each=explainer: each.shap_values(rows, check_additivity=False))[0])
        ratio = times(np.median(theirs) / np.median(ours))
        name = f"{trees} trees of {leaves} leaves, one thread"
        lines.append([name, duration(first), spread(ours), f"{ratio} ({duration(np.median(theirs))})"])
    network = sw.NetworkRegressor(random_state=0).fit(X, y)
    first, *ours = (timed(_ours, network, rows, background)[0] for _ in range(options.rounds + 1))
    lines.append(["The default network, sampled", duration(first), spread(ours), ""])
    return table([f"{ROWS:,} rows of {COLUMNS} columns", "Our first call", "Later calls", "shap"], lines)
