"""The arguments and fitted attributes of `AutoClassifier` and `AutoRegressor`."""

from slopewise.docstrings.composing import shared

BLEND = shared(
    """
    The families are tried on the same folds, and their weights are fitted on the held-out predictions. `comparison()`
    shows how each did. If `fit` gets `X_val` and `y_val`, those take the place of the folds.

    Args:
        families: Which to try, of "linear", "kernel", "trees" and "network": a list, or one name. "auto" is all.
        folds: How many; 1 is a single holdout. "auto" is 8, or 1 above 50,000 rows. With `times`, `seconds` or images
            it is 5, or 4 from 2,000 rows on.
        derive: ... It is passed on to the trees and the network.
        seconds: ...
        scoring: What the families are ranked by: one of our scores, such as "f1" or "mae". "auto" is the main score
            that `train` would report.

    Attributes:
        weights_: Each family's share of the blend, by name.
        models_: The fitted estimators of the families that have a share, by name.
        comparison_: The rows of `comparison()`, as a list of dicts.
    """
)
