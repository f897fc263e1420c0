"""Transformers, for pictures and for sequences."""

from __future__ import annotations

from slopewise import nn
from slopewise.errors import check_whole
from slopewise.zoo.architectures import Weights
from slopewise.zoo.vision import pretrained_vit

EXPANSION = 4  # of the channels, inside a block's dense layers


def _blocks(depth: int, width: int, heads: int, dropout: float) -> list[nn.Layer]:
    """Each branch reads a normalised copy, so the sum itself passes from end to end untouched."""
    for name, number in {"depth": depth, "width": width, "heads": heads}.items():
        check_whole(name, number)
    if width % heads:
        raise ValueError(f"A transformer's width is its number of channels, which {heads} heads divide, not {width}.")
    noise = [nn.Dropout(dropout)] if dropout else []
    block = nn.Sequential(
        nn.Residual(nn.LayerNorm(), nn.SelfAttention(heads), *noise),
        nn.Residual(nn.LayerNorm(), nn.Conv1d(EXPANSION * width, 1), nn.GELU(), nn.Conv1d(width, 1), *noise),
    )
    return [*[block] * depth, nn.Sequential(nn.LayerNorm(), nn.GlobalAvgPool())]


def vit(
    *, depth: int = 6, width: int = 192, heads: int = 3, patch: int = 4, dropout: float = 0.0, weights: Weights = None
) -> nn.Sequential:
    """A vision transformer. Each square of `patch` pixels is a token of `width` channels, and their mean is phi.

    With `weights`, such as "facebook/dinov2-small", the architecture follows from those, and phi is the class token.
    Its layers are the stem, each block, and the last norm.
    """
    if weights is None:
        stem = nn.Sequential(nn.Conv2d(width, patch, patch), nn.Positions())
        return nn.Sequential(stem, *_blocks(depth, width, heads, dropout))
    given = {"depth": depth, "width": width, "heads": heads, "patch": patch, "dropout": dropout, "weights": None}
    if given != vit.__kwdefaults__:
        raise ValueError("The architecture follows from pretrained weights. Leave out the other arguments.")
    return pretrained_vit(str(weights))


def transformer(
    *, tokens: int | None = None, depth: int = 2, width: int = 64, heads: int = 4, patch: int = 1, dropout: float = 0.0
) -> nn.Sequential:
    """A transformer for (rows, steps, channels), of which each `patch` steps are a token. Their mean is phi.

    With `tokens`, X is (rows, steps) of whole numbers below that, where 0 is padding.
    """
    if tokens is not None and patch != 1:
        raise ValueError("patch is for series of numbers. Leave it out with tokens.")
    first = nn.Conv1d(width, patch, patch) if tokens is None else nn.Embedding(tokens, width, padding=0)
    return nn.Sequential(nn.Sequential(first, nn.Positions()), *_blocks(depth, width, heads, dropout))
