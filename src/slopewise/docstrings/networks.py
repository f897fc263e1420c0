"""The arguments and fitted attributes of `NetworkClassifier` and `NetworkRegressor`."""

from slopewise.docstrings.composing import shared
from slopewise.docstrings.estimators import ENSEMBLE

NETWORK = shared(
    """
    You give phi as `network`, and the estimator adds the output layer. With held-out rows, the best epoch's weights
    return however training ends, also after Ctrl-C. Training that diverges raises `DivergenceError`. With weights, a
    minibatch's loss is divided by its size times the whole set's mean weight.

    Callbacks follow scikit-learn's protocol (`set_callbacks`, from its 1.9), with one task for each epoch. The
    estimator passes `check_estimator`, but for its two checks that a weight equals a repeated row, which no stochastic
    fit meets.

    Args:
        network: phi: a layer from `nn`, or an entry of the `zoo`. It is trained as given: no layer, member or
            augmentation is added. "auto" suits the data: a few MLPs that embed a table's columns, or a small
            convolutional network for images.
        loss: ...
        penalty: ... Biases and the parameters of batch and layer norm are not penalised.
        alpha: ... "auto" is 0, unless the output layer is solved for, as under `freeze`.
        optimizer: ... It may be a part from `optim`, such as `optim.SGD(momentum=0.9)`. "auto" is AdamW; or Muon for
            the default network of images, and Adam for a network of your own on a table.
        learning_rate: ... "auto" suits the network, or the optimiser if you name one. "find" runs the range test first.
        schedule: ... It may be a part from `schedules`. With your own network and rate, "auto" is constant.
        epochs: ... "auto" gives few rows more of them than many.
        batch_size: ... "auto" grows with the rows, from 16 to 1,024.
        seconds: ... If it runs out before the epochs do, the schedule follows the clock.
        validation_fraction: ... "auto" is a tenth to a fifth; less of very many rows, and none of few. `fit` may get
            `X_val` and `y_val` instead.
        scoring: ... It chooses the best epoch.
        patience: ... "auto" stops early only where the recipe chooses the epochs, and mostly under a constant rate.
        n_members: ... Each holds out different rows, they train side by side, and their scores are averaged. "auto" is
            up to 8 for the default network of a table, and otherwise 1.
        scaling: ... "auto" is "robust" for the default network, and "standard" for yours.
        derive: ... "auto" gives them to the default network alone, unless `scaling` or `warm_start` is given.
        augment: ... It may be a list of those names, or an `Augmentation`. True is "shift". "auto" changes the images
            only for the default network of a classifier, and never flips them.
        image_size: ... It may be (height, width). With "auto", an array and small pictures of one size keep their
            size, photos become 224, and pretrained weights get their own.
        freeze: ... True is all, and -2 all but the last two. "auto" freezes a pretrained transformer, and another
            pretrained network below 2,000 images. If all are frozen, and nothing is said of descent, the output layer
            is solved for exactly, with alpha chosen by validation.
        warm_start: `fit` goes on from the current weights, and runs its own `epochs`. It holds out the rows that it
            did before, if it gets them again.
        on_epoch: A function that is called with the model after each epoch. If it returns True, the fit stops.
        device: ... "reference" is plain NumPy.
        precision: ... Weights, sums and predictions stay in float32.
        distributed: ...
        random_state: ... One seed gives the same bits on one machine's CPU with any `n_threads`, unless `seconds`
            cuts in.

    Attributes:
        history_: A dict of lists by epoch: "epoch", "loss", "learning_rate" and "seconds", and with held-out rows
            "validation_loss" and "validation_score". They are means over the members.
        n_iter_: How many epochs the last fit ran.
        best_epoch_: The epoch that was kept, counted from 1, as a mean over the members; or None if no rows were held
            out.
        range_test_: The `RangeTest`, if `learning_rate` was "find".
    """,
    ENSEMBLE,
)
