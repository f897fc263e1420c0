"""What Python adds to the commands' options: the keywords of the readers and of the workflows."""

from slopewise.docstrings.composing import shared
from slopewise.docstrings.meanings import OPTIONS, OPTIONS_OF_FITTED, READING

BY_COLUMN = shared(
    """
    Args:
        decimal: ... A dict gives it by column.
        date_format: ... The codes are those of `strptime`. A dict gives it by column.
        missing: ... It may be a list of them, or a dict by column.
        not_missing: ... It may be a list of them, or a dict by column.
    """
)

READER = shared("", BY_COLUMN, READING)

KEYWORDS = shared(
    """
    Args:
        data: A table's file, a folder of images, a frame of any library, or `(X, y)`. `X` may be a frame, an array, a
            sparse matrix, texts, pictures or a CRF's sequences.
        target: ... It is a name or a number from 1, or a list of several. `(X, y)` needs none.
        time: ... It may be a level of the index.
        group: ... It may be a level of the index.
        keep: ... It may be a list of them.
        by: ... It may be a list of them.
        ignore: ... It may be a list of them.
        kinds: ... It is a dict, such as `{"zip": "category"}`.
        costs: ... It is a dict, such as `{"false_negative": 20}`.
        class_weight: ... A dict gives a factor for each label.
        sample_weight: ... It may also be a number for each row.
        exposure: ... It may also be a number for each row.
        verbose: Show progress on standard error.
    """,
    BY_COLUMN,
)

TRAINING = shared(
    """
    Ctrl-C raises a `KeyboardInterrupt` whose `model` is the best so far.

    Args:
        out: Save the model to this file.
        scoring: ... Unless given, it is the cost if there are `costs`, or else AUC for two classes and accuracy for
            more. For numbers it is RMSE; or the deviance under a log link, and RMSLE with `log_target`.
        threshold: ... It is chosen for the `costs`, or else for `scoring`.
        loss: ... It may be a part from `losses`.
    """,
    KEYWORDS,
    OPTIONS,
)

TRAIN = shared(
    """
    Args:
        model: ... Or an unfitted estimator, ours or any that follows scikit-learn's rules, which is copied.
        test: ... It takes what `data` takes.
        folds: ... Unless given, the members of a network, or of trees, answer the rows that each held out. Other
            models get 5 folds on a table of up to 5,000 rows, and otherwise 1.
        random_state: ... An estimator that has a seed of its own keeps it.
        optimizer: ... It may be a part from `optim`.
        schedule: ... It may be a part from `schedules`.
        penalty: ... It may be a part from `penalties`.
        monotonic: ... It is a dict by column.
        freeze: ... True is all.
        augment: ... It may be an `Augmentation`.
        layers: ... It may be a list of numbers.
        profile: ... The result's `profile` holds the tables.
    """,
    TRAINING,
)

OF_FITTED = shared(
    """
    Args:
        model: A fitted estimator, ours or another library's, or a model's file.
        sample_weight: ... Unless given, it is the column that the model was trained with.
        exposure: ... Unless given, it is the column that the model was trained with.
        device: ... It is for a model that is given by its file.
    """,
    KEYWORDS,
    OPTIONS_OF_FITTED,
)

FINDINGS = shared(
    """
    It prints as the command does, and a notebook shows its charts.

    Attributes:
        notices: A list of what the user should know. Each was also given as a warning of the category `Notice`.
    """
)

TO_HTML = shared(
    """
    Args:
        path: A file to write the page to. It is returned as text either way.
    """
)
