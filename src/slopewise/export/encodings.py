"""From the graph's inputs to the matrix, or the images, that each family reads."""

from __future__ import annotations

from typing import Any

import numpy as np

from slopewise.data.bins import MOST_BINS, BinEncoding
from slopewise.data.features import FEW_LEVELS, SparseEncoding, TableEncoding
from slopewise.data.flat import FlatEncoding
from slopewise.data.pixels import ImageEncoding
from slopewise.export.columns import Categories, read_columns
from slopewise.export.graph import Graph, Tensor
from slopewise.solvers.parallel import spans


def encode(graph: Graph, encoding: Any) -> Tensor:
    """What `encoding.transform` gives. For trees, numbers are left as they are and only levels are binned."""
    if isinstance(encoding, ImageEncoding):
        about = f"(rows, height, width, channels), with white as {encoding.white:g}"
        return graph.input("input", np.float32, *encoding.example, about=about)
    if hasattr(encoding, "images"):
        pixels = encode(graph, encoding.images).apply("Flatten").cast(np.float64)
        numbers, categories, encoding = [pixels], list[Any](), encoding.table
    else:
        width = encoding.width if isinstance(encoding, BinEncoding) else encoding.numbers or encoding.example[2]
        numbers, categories = read_columns(graph, encoding.schema, width)
    if isinstance(encoding, SparseEncoding):
        return numbers[0] * encoding.factor
    if isinstance(encoding, BinEncoding):
        return (
            graph.side_by_side(numbers + _bins(categories))
            if encoding.kept is None
            else numbers[0].columns(encoding.kept)
        )
    scaled = _scaled(graph.side_by_side(numbers), encoding) if numbers else []
    return graph.side_by_side(scaled + _levels(categories, isinstance(encoding, FlatEncoding)))


def _scaled(numbers: Tensor, encoding: TableEncoding) -> list[Tensor]:
    scaler, gaps = encoding.scaler, numbers.apply("IsNaN")
    scaled = gaps.choose(scaler.fill, numbers)
    scaled = scaled if scaler.is_identity else (scaled - scaler.centre) * scaler.factor
    scaled = scaled if scaler.rotation is None else scaled @ scaler.rotation
    return [scaled, gaps.columns(encoding.marked).cast(np.float64)] if len(encoding.marked) else [scaled]


def _levels(categories: Categories, is_flat: bool) -> list[Tensor]:
    indicators, numbered = [], []
    for codes, column in categories:
        if (count := len(column.levels)) <= FEW_LEVELS:
            indicators += [codes.pick_from(np.vstack([np.eye(count), column.shares]))] if count else []
        elif is_flat:
            indicators.append(codes.reshape(-1, 1).apply("Equal", np.arange(count)).cast(np.float64))
        else:
            numbered.append(codes.reshape(-1, 1).cast(np.float64))
    return indicators + numbered


def _bins(categories: Categories) -> list[Tensor]:
    features = []
    for codes, column in categories:
        for part in spans(max(len(column.levels), 1), MOST_BINS):
            bins = np.zeros((max(len(column.levels), 1) + 1, 1))
            bins[part, 0] = np.arange(1, part.stop - part.start + 1)
            features.append(codes.pick_from(bins))
    return features
