"""The arguments, fitted attributes and methods that the families share."""

from slopewise.docstrings.composing import shared
from slopewise.docstrings.meanings import MEANINGS

MODEL = shared(
    """
    All arguments are keyword-only. "auto" lets the recipe choose, None means off, and `recipe_` shows what was used.
    An argument that takes a part takes its name too, and `set_params` reaches into it, as `loss__delta` does.

    Args:
        penalty: ... It may be a part from `penalties`, or None.
        seconds: ... The fit keeps to it, reading included, within a fifth plus a second, or a notice says why not.
        n_threads: ...
        random_state: The seed: a whole number, a NumPy generator, or None.
        verbose: Show progress on standard error.

    Attributes:
        recipe_: The value that each setting had, whether it was given or chosen.
        provenance_: ...
    """,
    MEANINGS,
)

ESTIMATOR = shared(
    """
    Args:
        scoring: What held-out rows are judged by: "loss", which "auto" is too; one of our scores, such as "auc" or
            "mae"; or a scikit-learn scorer or its name.
        scaling: ...
        kinds: ... It is a dict, such as `{"zip": "category"}`. The cells decide for any column that it leaves out.
        text_model: ...
        picture_model: ...

    Attributes:
        schema_: ...
        encoding_: ...
        n_features_in_: How many columns X had, or how many values one image has.
        feature_names_in_: The names of those columns, if they had any.
        n_outputs_: ...
    """,
    MODEL,
)

CLASSIFIER = shared(
    """
    y holds one of two or more classes for each row, or is a 0/1 matrix of several labels a row.

    Args:
        loss: ... It is a part from `losses`, or a name such as "logistic", "hinge" or "exponential".
        class_weight: ... A dict gives a factor for each label.
        positive: ... Unless given, the second of `classes_`.
        threshold: ... Unless given, 0.5. "auto" chooses it on held-out rows: for the `costs`, or else for `scoring`,
            and for F1 if that score ignores the cut.
        costs: ... It is a dict, such as `{"false_negative": 20}`.

    Attributes:
        classes_: The labels, in the order of the columns of `predict_proba`.
        threshold_: ...
    """,
    ESTIMATOR,
)

REGRESSOR = shared(
    """
    y holds one target, or a column for each of several.

    Args:
        loss: ... It is a part from `losses`, or a name such as "absolute", "huber", "gamma", "quantile:0.9" or
            "tweedie:1.5". "auto" is "squared", or "poisson" if `fit` gets an exposure.
        log_target: ... They are then geometric means, which add up to too little.
        intervals: Whether `fit` prepares `predict_interval`. "auto" does where rows are held out anyway, or where it
            costs little. True fits again on folds if too few were held out, and False skips the work.
    """,
    ESTIMATOR,
)

ENSEMBLE = shared(
    """
    Args:
        checkpoint: ... It is written at the end of an epoch, and `load` opens it.
        resume: ... It needs the same data and arguments, and gives the same bits as a run that never stopped.
    """
)

METHODS = shared(
    """
    Args:
        X: The rows, in the form that `fit` took. A frame's columns are matched by name.
        y: Their targets.
        sample_weight: How much each row counts.
        exposure: For a model of rates, each row's time at risk, or one number for all, in the units of training.
        path: The file to write.
        dtype: That of the inputs that are numbers: "float64" or "float32".
    """
)

FIT = shared(
    """
    Whatever is chosen by validation uses `X_val` and `y_val` if they are given. Otherwise rows are held out: the
    latest by `times`, whole `groups`, or at random, and then within each class.

    A fit that fails leaves the earlier model as it was. After Ctrl-C, networks, trees and the CRF keep their best stage
    so far. Remarks about the data are warnings of the category `Notice`.

    Args:
        X: A frame of any library, an array, a sparse matrix, or images. Those are an array of shape (rows, height,
            width, channels), in which grey ones need no channels; or a list of paths, bytes or Pillow images.
        y: The targets. Rows that have none are left out.
        sample_weight: How much each row counts, from 0 up. The mean loss is then sum(weight loss) / sum(weight).
        X_val: Rows to validate on, in the form of `X`.
        y_val: Their targets.
        sample_weight_val: Their weights.
        groups: Each row's group, such as a patient. A group is held out whole.
        times: Each row's time: numbers, dates, or dates as text. For networks and trees, the latest rows only choose
            the length of training, which then starts again on all rows. `history_` and the intervals are those of the
            first pass.
    """
)

SEQUENCES = shared(
    """
    Args:
        X: A list of sequences, whose tokens have the form that `fit` took.
        y: For each sequence, a list with a label for each token.
    """
)

FOR_WORKFLOWS = shared(
    """
    Args:
        rows: The inputs with their targets, their weights and their split, as a workflow holds them.
        validation: Rows of that kind to validate on.
        folds: The parts of those rows, each with its training and its held-out rows.
        **changes: The arguments that are to differ.
        has_exposure: Whether that fit will get an exposure.
        provenance: What is known of the training.
        target_columns: How to find and read the targets in a table.
        background: Rows that the values are measured against.
        output: Which of a row's scores, counted from 0.
    """,
    METHODS,
    MEANINGS,
)
