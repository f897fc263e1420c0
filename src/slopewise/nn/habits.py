"""What to write here for the names that PyTorch and Keras have taught."""

INFERRED = "The input's size is inferred, so leave it out."
IN_THE_LOSS = "The estimator adds the output layer, and its loss holds the softmax, so leave it out."

ARGUMENTS = {
    "activation": "An activation is a layer of its own, such as nn.ReLU().",
    "in_channels": INFERRED,
    "in_features": INFERRED,
    "input_dim": INFERRED,
    "input_shape": INFERRED,
    "num_features": INFERRED,
    "embed_dim": INFERRED,
    "inplace": "The compiler decides what is done in place, so leave it out.",
    "kernel_regularizer": "Give the estimator a penalty and an alpha.",
    "eps": "Write epsilon.",
    "kernel_initializer": "Write init.",
    "kernel_size": "Write size.",
    "num_heads": "Write heads.",
    "out_channels": "Write filters.",
    "out_features": "Write units.",
    "p": "Write rate.",
    "padding_idx": "Write padding.",
    "pool_size": "Write size.",
    "strides": "Write stride.",
    "use_bias": "Write bias.",
}

LAYERS = {
    "Linear": "Write nn.Dense(units): the input's size is inferred.",
    "Conv1D": "Write nn.Conv1d(filters, size).",
    "Conv2D": "Write nn.Conv2d(filters, size).",
    "Input": INFERRED,
    "Module": "Join layers with nn.Sequential and nn.Residual, subclass nn.Layer, or use nn.from_torch.",
    "Rescaling": "The estimator scales its inputs, so leave it out.",
    "LayerNormalization": "Write nn.LayerNorm().",
    **dict.fromkeys(("Softmax", "LogSoftmax", "CrossEntropyLoss"), IN_THE_LOSS),
    **dict.fromkeys(("MaxPool1d", "MaxPool2d", "MaxPooling1D", "MaxPooling2D"), "Write nn.MaxPool(size)."),
    **dict.fromkeys(("AvgPool1d", "AvgPool2d", "AveragePooling2D"), "Write nn.AvgPool(size)."),
    **dict.fromkeys(("AdaptiveAvgPool2d", "GlobalAveragePooling2D"), "Write nn.GlobalAvgPool()."),
    **dict.fromkeys(("BatchNorm1d", "BatchNorm2d", "BatchNormalization"), "Write nn.BatchNorm()."),
    **dict.fromkeys(("MultiheadAttention", "MultiHeadAttention"), "Write nn.SelfAttention(heads)."),
}
