"""The arguments that several layers, optimisers, schedules, losses, architectures or rules share."""

from slopewise.docstrings.composing import shared

LAYER = shared(
    """
    Args:
        bias: Whether a learned number, which starts at 0, is added to each output channel.
        init: How the weights start: a part from `nn.init`, its name, or a function of (generator, shape). "auto" is
            uniform, with the variance gain^2 / fan-in, where the gain suits the next activation.
        epsilon: What is added to the variance, so that nothing is divided by 0.
        input_shape: That of one example: a number of features, (height, width[, channels]), or for a network of
            sequences (steps[, channels]).
    """
)

BRANCHING = shared(
    """
    Args:
        *layers: Those of f, in turn.
        shortcut: A layer that x goes through, beside f.
    """
)

WINDOW = shared(
    """
    Args:
        filters: How many filters there are, and so how many channels the output has.
        size: The window's side in pixels: a number, or (vertical, horizontal).
        stride: How many pixels the window moves by: a number, or such a pair.
        padding: How many pixels are added at each edge: a number, or such a pair. "valid" is 0, and "same" is enough
            for an output of side / stride pixels, rounded up.
    """,
    LAYER,
)

POOL = shared(
    """
    On a sequence, the window runs along the steps.

    Args:
        stride: ... None is the `size`.
    """,
    WINDOW,
)

OPTIMIZER = shared(
    """
    Args:
        momentum: The share of the running direction that each step keeps, from 0 to below 1.
        nesterov: Whether the step looks ahead, as Nesterov's does.
        beta1: The share of the gradient's running mean that each step keeps.
        beta2: The same, for the gradient's square.
        epsilon: What is added to the divisor, so that it is never 0.
        weight_decay: The share by which weights shrink in a step, for each unit of the learning rate.
        clip_value: A limit on the size of each entry of the gradient.
        clip_norm: A limit on the length of the gradient, over all weights together. It acts after `clip_value`.
    """
)

SCHEDULE = shared(
    """
    Args:
        final: The factor at the end, from 0 to 1.
        warmup: How many epochs, or what part of one, the factor first takes to rise linearly.
    """
)

LOSS = shared(
    """
    Args:
        label_smoothing: The share of each label's weight that is moved evenly onto all classes.
        margin: The least y f that costs nothing. 0 is Rosenblatt's rule, which updates on a score of exactly 0 too.
    """
)

RULE = shared(
    """
    Args:
        C: The factor on the mean loss. It is the number of rows times the C of LIBLINEAR and scikit-learn.
        **arguments: Any others of the linear estimator, such as `solver`.
    """,
    LOSS,
)

ZOO = shared(
    """
    Args:
        activation: One from `nn`, or its name, such as "tanh".
        batch_norm: Whether batch norm follows each convolution.
        width: A factor on every layer's number of channels.
        small_images: Swap in a start that does not shrink images of about 28 or 32 pixels away.
        weights: Pretrained weights in timm's or torchvision's layout: a safetensors file, a folder that holds one, or
            a Hugging Face name. They do not go with `width` or `small_images`.

    Examples:
        >>> from slopewise import zoo
    """
)

TRANSFORMER = shared(
    """
    Args:
        depth: How many blocks of attention and dense layers there are.
        width: How many channels each token has.
        heads: How many heads the attention has. They must divide the `width`.
        dropout: The probability that training zeroes a value at the end of a block's branch.
    """,
    ZOO,
)
