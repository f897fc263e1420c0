"""Transformers, for pictures and for sequences."""

from __future__ import annotations

from slopewise import nn
from slopewise.docstrings.composing import documented
from slopewise.docstrings.parts import TRANSFORMER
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


@documented(TRANSFORMER)
def vit(
    *, depth: int = 6, width: int = 192, heads: int = 3, patch: int = 4, dropout: float = 0.0, weights: Weights = None
) -> nn.Sequential:
    """A vision transformer. Each square of pixels is a token, and their mean is phi.

    Its layers are the stem, each block, and the last norm.

    Args:
        patch: A square's side, in pixels.
        weights: A pretrained ViT or DINOv2: a Hugging Face name such as "facebook/dinov2-small", or a folder. The
            architecture follows from it, so it goes with no other argument, and phi is then the class token.

    Examples:
        >>> zoo.vit(depth=2, width=48).count_outputs((32, 32, 3))
        48
    """
    if weights is None:
        stem = nn.Sequential(nn.Conv2d(width, patch, patch), nn.Positions())
        return nn.Sequential(stem, *_blocks(depth, width, heads, dropout))
    given = {"depth": depth, "width": width, "heads": heads, "patch": patch, "dropout": dropout, "weights": None}
    if given != vit.__kwdefaults__:
        raise ValueError("The architecture follows from pretrained weights. Leave out the other arguments.")
    return pretrained_vit(str(weights))


@documented(TRANSFORMER)
def transformer(
    *, tokens: int | None = None, depth: int = 2, width: int = 64, heads: int = 4, patch: int = 1, dropout: float = 0.0
) -> nn.Sequential:
    """A transformer for sequences of shape (rows, steps, channels). The mean of its tokens is phi.

    Args:
        tokens: The size of a vocabulary. X is then (rows, steps) of whole numbers below that, where 0 is padding.
        patch: How many steps make one token. It does not go with `tokens`.

    Examples:
        >>> zoo.transformer(patch=5).count_outputs((50, 3))
        64
    """
    if tokens is not None and patch != 1:
        raise ValueError("patch is for series of numbers. Leave it out with tokens.")
    first = nn.Conv1d(width, patch, patch) if tokens is None else nn.Embedding(tokens, width, padding=0)
    return nn.Sequential(nn.Sequential(first, nn.Positions()), *_blocks(depth, width, heads, dropout))
