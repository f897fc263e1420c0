"""The arguments and fitted attributes of `MLPClassifier` and `MLPRegressor`."""

from slopewise.docstrings.composing import shared
from slopewise.docstrings.estimators import METHODS

MLP = shared(
    """
    It trains in float32 whatever the type of X, and predicts in the type of `coefs_`, which is that of X. It does not
    scale its inputs.

    Args:
        hidden_layer_sizes: How many units each hidden layer has.
        activation: That of the hidden layers: "relu", "tanh", "logistic" or "identity".
        solver: "adam", "sgd" or "lbfgs".
        alpha: The weight of the l2 penalty. It is divided by the rows of a batch.
        batch_size: The rows in each step of "adam" and "sgd". "auto" is 200, or all if they are fewer.
        learning_rate: How the step size of "sgd" changes. It stays "constant"; or with "invscaling" it falls as a power
            of the rows seen; or with "adaptive" it is divided by 5 whenever training stalls.
        learning_rate_init: The first step size of "adam" and "sgd".
        power_t: The power for "invscaling".
        max_iter: The most epochs; or for "lbfgs", iterations.
        shuffle: Whether each epoch takes the rows in a new order.
        random_state: The seed of the first weights, the batches and the validation rows.
        tol: The least gain, in the loss or the validation score, that counts as progress. For "lbfgs", the size of the
            gradient at which to stop.
        n_iter_no_change: Training has stalled after more than so many epochs without progress.
        early_stopping: Whether some rows are held out, whose score says when to stop and which weights to keep.
        validation_fraction: The share of the rows that `early_stopping` holds out.
        momentum: That of "sgd", from 0 to 1.
        nesterovs_momentum: Whether that momentum is Nesterov's.
        beta_1: How much of its running mean of the gradient "adam" keeps in each step.
        beta_2: The same, for the gradient's square.
        epsilon: What "adam" adds to its divisor.
        max_fun: The most times that "lbfgs" evaluates the loss.
        warm_start: Whether `fit` goes on from the current weights.
        verbose: Print each epoch's loss.

    Attributes:
        coefs_: Each layer's weights, of shape (inputs, units). You may change them between calls.
        intercepts_: Each layer's biases.
        loss_: The last training loss.
        loss_curve_: That of each epoch, for "adam" and "sgd".
        best_loss_: The lowest of those; or None with `early_stopping`.
        validation_scores_: With `early_stopping`, each epoch's accuracy or R squared on the held-out rows.
        best_validation_score_: The highest of those.
        n_iter_: How many epochs, or iterations, were run.
        t_: How many rows the solver has seen.
        n_layers_: How many layers there are, with the inputs and the outputs.
        n_outputs_: How many units the last one has.
        out_activation_: The name of its activation.
        n_features_in_: How many columns X had.
        feature_names_in_: The names of those columns, if they had any.
    """
)

MLP_METHODS = shared(
    """
    Args:
        X: Numbers without gaps, of shape (rows, columns): an array, a frame or a sparse matrix.
    """,
    METHODS,
)
