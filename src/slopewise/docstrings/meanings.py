"""What a name means wherever it stands: as a command's option, a workflow's keyword or an estimator's argument.

The commands' help shows these texts, so they are short, and hold nothing that is true only of Python.
"""

from slopewise.docstrings.composing import shared

READING = shared(
    """
    Args:
        sheet: A workbook's sheet, by name or by number from 1. Unless given, the fullest.
        header: Whether the first row names the columns. Unless given, it is guessed.
        skip_rows: How many lines lie above the table. Unless given, they are found.
        encoding: Such as "cp1250" or "shift_jis". Unless given, UTF-8 or UTF-16, or else Windows-1252.
        decimal: The decimal mark, a point (".") or a comma (",").
        date_format: How dates are written, such as "%d/%m/%Y".
        missing: A value that stands for a gap.
        not_missing: A word, such as "NA", that only looks like a gap.
        skip_bad: Leave out pictures that cannot be read, and do not refuse them.
    """
)

MEANINGS = shared(
    """
    Args:
        loss: What training minimises.
        penalty: The penalty on the weights: "l2", "l1" or "elastic_net".
        alpha: The penalty's weight, beside the mean loss.
        kinds: What a column is: "number", "category", "date", "text", "picture" or "ignored".
        scaling: How a table's numbers are scaled: "standard", "robust", "minmax" or "pca".
        derive: Whether a table gains ratios, crosses and means by level.
        text_model: A pretrained encoder for the columns of text: a Hugging Face name or a folder.
        picture_model: A pretrained encoder for pictures: a Hugging Face name or a folder.
        positive: Of two classes, the one that is looked for.
        threshold: The probability from which the positive class is predicted.
        costs: What a "false_positive" and a "false_negative" cost. Each is 1 unless given.
        class_weight: "balanced" gives each class the same total weight.
        log_target: Fit the target's logarithm. Predictions stay in its units.
        seconds: A time budget for all the training, in seconds.
        epochs: The most passes over the rows.
        patience: Stop after so many epochs, or rounds of trees, without a new best on held-out rows.
        validation_fraction: The share of the rows that is held out, to choose when to stop or how much to penalise.
        batch_size: The rows in each step, or "full" for all.
        learning_rate: The step size.
        schedule: How the step size changes, such as "constant", "cosine" or "one_cycle".
        n_members: How many networks, or sequences of trees, are averaged.
        checkpoint: A file that keeps the state of training, for networks and trees.
        resume: Go on from the checkpoint, if there is one.
        optimizer: "sgd", "nesterov", "gd", "adam", "adamw", "muon" or "lbfgs".
        freeze: How many of the network's leading layers are held fixed.
        augment: Random changes to training images: any of "shift,crop,flip,erase".
        image_size: Resize images to this side, in pixels.
        n_trees: Grow exactly so many rounds of trees, with no early stopping.
        max_leaves: The most leaves of a tree, up to 1,024.
        max_depth: The most splits from a tree's root to a leaf.
        subsample: The share of the rows that each tree is grown on.
        column_subsample: The share of the columns that each split chooses from.
        monotonic: The prediction may only rise with a column of numbers (1), or only fall (-1).
        solver: "lbfgs", or the textbook loops "sgd" and "gd".
        kernel: "rbf", "laplacian", "polynomial" or "linear".
        bandwidth: The kernel's width, in the units of the scaled inputs.
        n_centers: How many training rows a kernel machine keeps, as its centres.
        device: Where a network runs: "cpu", "cuda" or "xla".
        precision: "float32", or "bfloat16" for faster products while a network trains.
        n_threads: How many threads to use. Unless given, one for each physical core that the process may use.
        distributed: Train one network on all MPI ranks.
    """
)

OPTIONS = shared(
    """
    Args:
        target: The column to predict. Unless given, the last.
        model: "network", "trees", "kernel", "linear", or "auto" for their blend; "svm", "logistic", "ridge", "lasso",
            "perceptron" or "least-squares"; "crf"; "mlp", or any architecture of the zoo, such as "lenet5" or
            "resnet18".
        families: Try only these, of "linear", "kernel", "trees" and "network".
        random_state: The seed of the folds and of the model.
        report: Write a page with the scores, charts and mistakes to this file.
        out_of_fold: Write each row's held-out prediction to this CSV file.
        keep: A column of the data to copy beside the predictions.
        test: Score on this data, instead of on held-out rows.
        time: A column of dates or numbers. Later rows are held out.
        group: A column. Rows with the same value in it are held out together. Unless it holds numbers or is the only
            input, the model does not learn from it.
        folds: How many folds to score on; 1 is a single holdout.
        refit: Whether the model learns from all rows. Otherwise it is that of one holdout, and is trained only once.
        quick_rivals: Whether a quick linear rule and quick trees are scored on the same rows.
        task: "classification" or "regression". Unless given, the target's values decide.
        scoring: What models are judged by, such as "auc", "f1", "log_loss", "rmse" or "mae".
        positive: ... Unless given, training takes the one that says yes, or else the rarer.
        threshold: ... "auto" chooses it, from rows with targets.
        sample_weight: A column that says how much each row counts. It is no input.
        exposure: A column with each row's time at risk, for a model of rates. It is no input.
        by: A column for whose segments the scores are also given.
        interval: For regression, intervals that hold this share of the rows, such as 0.9.
        ignore: A column to leave out.
        loss: ... Such as "logistic", "hinge", "huber", "poisson", "gamma" or "tweedie:1.5".
        learning_rate: ... For a network, "find" runs the range test.
        layers: The widths of an MLP's layers, such as "256,128".
        width: A factor on a convolutional network's channels; or a transformer's number of channels.
        weights: A pretrained network for pictures: a Hugging Face name, a folder or a safetensors file.
        out_of_core: Whether the data stays on disk while a network trains. Unless given, it does if it is large.
        profile: Measure where a network's time goes.
        background: Rows that the contributions are measured against. Unless given, up to 100 of the data's own.
        label: The class, or one of several targets, to explain.
        column: The table's column of texts or of paths, if it has several.
    """,
    MEANINGS,
    READING,
)

OPTIONS_OF_FITTED = shared(
    """
    Args:
        target: The column of true values, if it is not the one that the model was trained for.
        time: A column of dates or numbers, which says what rows go together for the scores' intervals.
        group: A column that says what rows go together, for the scores' intervals.
    """,
    OPTIONS,
)

OPTIONS_OF_INSPECT = shared(
    """
    Args:
        target: A column to set apart as the one to predict.
    """,
    OPTIONS,
)

OPTIONS_OF_EMBED = shared(
    """
    Args:
        weights: A pretrained network for pictures or for text: a Hugging Face name or a folder.
        skip_bad: Give NaN for a picture that cannot be read, and do not refuse it.
    """,
    OPTIONS,
)
