"""The arguments and fitted attributes of the boosted trees."""

from slopewise.docstrings.composing import shared
from slopewise.docstrings.estimators import ENSEMBLE

TREES = shared(
    """
    Giving `n_trees` gets the textbook algorithm: one sequence of that many trees, grown on every row and column.
    Otherwise the recipe stops early, and below 100,000 rows it averages five sequences that each hold out a fifth, and
    stop together. The results do not depend on the number of threads.

    Args:
        n_trees: ... A round has a tree for each of a row's scores. "auto" stops where held-out rows do best.
        learning_rate: The factor on each tree's values. "auto" is 0.05. It is 0.1 with `n_trees`, from 100,000 rows
            on, and for more than two classes or targets.
        max_leaves: ... "auto" is from 4 to 255, by the rows; or 31 with `n_trees`.
        max_depth: ... None is no limit.
        max_bins: The most ranges that a column of numbers is cut into, up to 255.
        min_leaf_rows: The fewest rows in a leaf. "auto" is 5, or 20 with `n_trees`; and fewer on little data.
        subsample: ... "auto" is 0.8, or 1 with `n_trees`.
        column_subsample: ... "auto" is 0.5, or 1 with `n_trees`.
        monotonic: ... It is a dict by column, or a list with 1, -1 or 0 for each. It is for a number to predict, or
            two classes.
        n_members: ... "auto" is 5; or 1 with `n_trees`, and from 100,000 rows on.
        loss: ... A leaf takes a Newton step, or a line search where the loss has no curvature.
        penalty: ... Here the weights are the leaves' values.
        alpha: ... "auto" is 1 over the number of rows; or 0 for a loss without curvature.
        validation_fraction: ... "auto" is a fifth, or a tenth for one member on 2,000 rows or more, and at most
            100,000 rows. With `n_trees` it is none.
        patience: ... "auto" is 3 / `learning_rate`, and at least 20. With `n_trees` it is off.
        scoring: ... It chooses the best round.
        derive: ... "auto" adds them unless `n_trees` is given.
        scaling: Trees need none, so it can only be "auto" or None.

    Attributes:
        n_trees_: How many rounds of trees were kept.
        n_iter_: How many were grown.
        feature_importances_: ...
        history_: A dict of lists, with an entry for each round or each ten: "trees", "loss" and "seconds", and with
            held-out rows "validation_loss" and "validation_score".
    """,
    ENSEMBLE,
)
