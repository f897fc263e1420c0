"""The arguments and fitted attributes of the linear rules, the kernel machines and the CRF."""

from slopewise.docstrings.composing import shared

CONVEX = shared(
    """
    It computes in float64, and the bias is never penalised.

    Args:
        loss: ...
        penalty: ...
        alpha: ...
        scaling: ... Sparse columns are only divided by their largest size.
        fit_intercept: Whether there is a bias. Without one, "auto" neither centres nor scales the inputs.
        solver: ... "auto" picks a method that solves to the optimum, which `recipe_.solver` names; or "sgd" for the
            perceptron without a penalty.
        tolerance: The relative distance from the optimum at which to stop. "auto" is 5e-5, and less for a small
            problem. "sgd" and "gd" do not use it.
        epochs: The most iterations; or for "sgd" and "gd", passes over the rows. "auto" suits the method. Stopping
            short of `tolerance` is a `ConvergenceWarning`.
        learning_rate: ... It is for "sgd" and "gd". "auto" follows from the size of the inputs, and is 1 for the
            perceptron.
        schedule: ... It is for "sgd" and "gd", and may be a part from `schedules`. "auto" is constant for a rate that
            you give, for the perceptron and for a smooth loss on all rows at once; and otherwise a cosine.
        batch_size: ... "auto" is up to 64 for "sgd", 1 for the perceptron, and all for "gd".
        validation_fraction: ... "auto" chooses alpha on five folds, or above 5,000 rows on a fifth of at most 50,000
            rows. "sgd" and "gd" hold rows out for stopping only if it is given.
        patience: ... It is for "sgd" and "gd". "auto" is off.

    Attributes:
        objective_: The value of the objective that was reached.
        duality_gap_: A bound on its distance from the minimum, where there is a penalty; or None if the solver has
            no such bound.
        n_iter_: How many iterations, or epochs, the solver took.
        history_: A dict of lists by iteration: "epoch", "loss" and "seconds".
    """
)

LINEAR = shared(
    """
    Sparse input stays sparse, and each level of a category has a weight of its own.

    Args:
        loss: ...
        penalty: ...
        alpha: ... "auto" walks a warm-started path from large to small, and keeps the best on held-out rows. Several
            targets are first brought to one scale.
        scaling: ... "auto" is "standard", so that the penalty treats all columns alike.

    Attributes:
        coef_: ... scikit-learn's `RFE` and `SelectFromModel` get it with one column for each input column.
        intercept_: ...
        feature_names_: ...
        path_: If alpha was chosen, a dict of arrays: each "alpha" that was tried, its "validation_loss" and
            "validation_score", and how many "features" had weight. `plot.alpha_path` draws it.
    """,
    CONVEX,
)

KERNEL = shared(
    """
    The model keeps some training rows as its centres, and so does its file.

    Args:
        kernel: ... With d the Euclidean distance and b the bandwidth, the first three are exp(-d^2 / (2 b^2)),
            exp(-d / b) and (1 + x.z / b^2)^degree. It may be a function of two matrices of rows. "auto" picks one of
            the first two.
        bandwidth: ... "auto" chooses it together with the kernel and alpha, on up to 800 rows.
        degree: That of the polynomial kernel.
        n_centers: ... With "auto" and up to 3,000 distinct rows, all are centres, and the solution is exact. Above
            that, 40 sqrt(rows) of them, at most 10,000, are Nyström centres. It is at most 3,000 for a loss with a
            kink or of your own, for a `solver` that you name, and for other kernels than "rbf" and "laplacian".
        loss: ...
        penalty: "l2", which is half the squared norm of f, or None.
        alpha: ... "auto" chooses it on the rows that choose the bandwidth.
        scaling: ... "auto" is "standard"; or "minmax", if that does better in the search for the bandwidth.
    """,
    CONVEX,
)

CRF = shared(
    """
    Args:
        template: "words" makes each token's features from its word and its other columns: the neighbours within two
            places, affixes and shapes. With None, the tokens are their own features.
        penalty: ...
        alpha: ... The mean is over the sequences. "auto" is 1 over their number, or over their total weight.
        solver: "lbfgs" or "sgd". "auto" is L-BFGS, which on a large problem starts from a few epochs of SGD.
        tolerance: L-BFGS stops once ten iterations gain less than this, relatively. "auto" is 1e-7, or 1e-3 if all the
            tokens together have over 100,000 features.
        epochs: The most iterations of L-BFGS, or passes of SGD. "auto" is 1,000 of the first, or 15 to 200 of the
            second. L-BFGS stopping short is a `ConvergenceWarning`.
        learning_rate: ... It is for "sgd". "auto" follows from the size of the features.
        schedule: ... It is for "sgd", and may be a part from `schedules`. "auto" is constant for a rate that you give,
            and otherwise a cosine.
        validation_fraction: The share of the sequences that is held out, to choose the best epoch. "auto" is none.
        patience: ... "auto" is off.

    Attributes:
        classes_: The labels.
        coef_: ...
        intercept_: ...
        transitions_: ...
        feature_names_: ...
        objective_: The value of the objective that was reached.
        n_iter_: How many iterations, or epochs, the solver took.
        history_: A dict of lists by iteration, such as "loss" and "seconds".
    """
)
