"""The arguments of the functions of `plot`, and the fitted models that their examples draw."""

from slopewise.docstrings.composing import shared

PLOT = shared(
    """
    Args:
        model: A fitted estimator of ours.
        X: Rows, in the form that the model was fitted on.
        y: Their targets.
        why: What `slopewise.explain` returned for a table.
        trace: What a network's `trace` returned.
        ax: The Matplotlib axes to draw on. Unless given, those of a new figure.

    Examples:
        >>> import slopewise as sw
    """
)

OF_CLASSIFIER = shared(
    """
    Examples:
        >>> from sklearn.datasets import load_iris
        >>> X, y = load_iris(return_X_y=True)
        >>> model = sw.LinearClassifier(alpha=0.01).fit(X[::2], y[::2])
    """,
    PLOT,
)

OF_REGRESSOR = shared(
    """
    Examples:
        >>> from sklearn.datasets import load_diabetes
        >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
        >>> model = sw.LinearRegressor().fit(X[:300], y[:300])
    """,
    PLOT,
)

OF_NETWORK = shared(
    """
    Examples:
        >>> from sklearn.datasets import load_iris
        >>> X, y = load_iris(return_X_y=True)
        >>> model = sw.NetworkClassifier(network=sw.zoo.mlp(16, 16), epochs=20, random_state=0).fit(X, y)
    """,
    PLOT,
)

OF_IMAGES = shared(
    """
    Examples:
        >>> from sklearn.datasets import load_digits
        >>> digits = load_digits()
        >>> X, y = digits.images, digits.target
        >>> phi = sw.nn.Sequential(sw.nn.Conv2d(4, 3), sw.nn.ReLU())
        >>> model = sw.NetworkClassifier(network=phi, epochs=5, random_state=0).fit(X[:400], y[:400])
    """,
    PLOT,
)
