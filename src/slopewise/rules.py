"""The textbook's linear rules, R(w) + C mean loss(f(x), y), as linear estimators that do not scale their inputs."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeVar

from slopewise.docstrings.composing import documented
from slopewise.docstrings.parts import RULE
from slopewise.engine.formulas.losses import Loss, Perceptron
from slopewise.errors import check_number
from slopewise.families.linear.estimator import LinearClassifier, LinearRegressor

__all__ = ["lasso", "least_squares", "logistic", "perceptron", "ridge", "svm"]
Linear = TypeVar("Linear", LinearClassifier, LinearRegressor)


def _rule(
    kind: type[Linear], loss: Loss | str, penalty: str | None, alpha: float, arguments: dict[str, object]
) -> Linear:
    create: Callable[..., Linear] = kind  # the estimator checks the user's arguments itself
    return create(**{"loss": loss, "penalty": penalty, "alpha": alpha, "scaling": None} | arguments)


def _over(C: float) -> float:
    check_number("C", C, ends="()")
    return 1 / C


@documented(RULE)
def svm(*, C: float, **arguments: object) -> LinearClassifier:
    """The soft-margin support vector machine: w.w / 2 + C mean max(0, 1 - y f).

    Examples:
        >>> from slopewise import rules
        >>> model = rules.svm(C=100).fit([[0], [1], [3], [4]], ["low", "low", "high", "high"])
        >>> model.predict([[1.5], [2.5]]).tolist()
        ['low', 'high']
    """
    return _rule(LinearClassifier, "hinge", "l2", _over(C), arguments)


@documented(RULE)
def logistic(*, C: float, **arguments: object) -> LinearClassifier:
    """Logistic regression: w.w / 2 + C mean log(1 + exp(-y f)).

    Examples:
        >>> from slopewise import rules
        >>> model = rules.logistic(C=100).fit([[0], [1], [3], [4]], [0, 0, 1, 1])
        >>> model.predict_proba([[2]]).round(2).tolist()
        [[0.5, 0.5]]
    """
    return _rule(LinearClassifier, "logistic", "l2", _over(C), arguments)


@documented(RULE)
def ridge(*, C: float, **arguments: object) -> LinearRegressor:
    """Ridge regression: w.w / 2 + C mean (y - f)^2.

    Examples:
        >>> from slopewise import rules
        >>> rules.ridge(C=0.75).fit([[0], [1], [2]], [1, 3, 5]).coef_.round(2).tolist()  # half of the true slope
        [1.0]
    """
    return _rule(LinearRegressor, "squared", "l2", _over(C) / 2, arguments)


@documented(RULE)
def lasso(*, C: float, **arguments: object) -> LinearRegressor:
    """The lasso: sum |w| / 2 + C mean (y - f)^2.

    Examples:
        >>> from slopewise import rules
        >>> model = rules.lasso(C=1).fit([[0, 0], [1, 0.1], [2, 0]], [1, 3, 5])
        >>> (model.coef_ != 0).tolist()
        [True, False]
    """
    return _rule(LinearRegressor, "squared", "l1", _over(C) / 4, arguments)


@documented(RULE)
def least_squares(**arguments: object) -> LinearRegressor:
    """mean (y - f)^2, with no penalty.

    Examples:
        >>> from slopewise import rules
        >>> rules.least_squares().fit([[0], [1], [2]], [1, 3, 5]).predict([[10]]).round(2).tolist()
        [21.0]
    """
    return _rule(LinearRegressor, "squared", None, 0.0, arguments)


@documented(RULE)
def perceptron(*, margin: float = 1.0, **arguments: object) -> LinearClassifier:
    """mean max(0, margin - y f), by SGD on one row at a time.

    Examples:
        >>> from slopewise import rules
        >>> X = [[0, 0], [0, 1], [1, 0], [1, 1]]
        >>> rules.perceptron(margin=0, random_state=0).fit(X, [0, 0, 0, 1]).predict(X).tolist()
        [0, 0, 0, 1]
    """
    return _rule(LinearClassifier, Perceptron(margin), None, 0.0, {"solver": "sgd"} | arguments)
