"""When sparse rows reach a network by their entries, and in what form."""

from __future__ import annotations

import numpy as np
from scipy import sparse

from slopewise.data.forms import Encoded
from slopewise.engine.backends.base import Arrays, gathered
from slopewise.nn import Dense, Layer, Sequential
from slopewise.nn.tabular import TableEmbedding
from slopewise.nn.tokens import MOST_TOKENS

COLUMNS_PER_ENTRY = 8  # an entry that is looked up costs about as much as so many columns of a dense product


def _begins_densely(layer: Layer) -> bool:
    if isinstance(layer, Sequential) and layer.is_built_in():
        layers = layer.layers
        if layers and type(layers[0]) is TableEmbedding and layers[0].only_scales:
            layers = layers[1:]
        return bool(layers) and _begins_densely(layers[0])
    return type(layer) is Dense


def count_entries(phi: Layer, inputs: Encoded) -> int:
    """How many entries to give each row; or 0, where the rows are better made dense."""
    if not isinstance(inputs, sparse.csr_array | sparse.csr_matrix) or not _begins_densely(phi):
        return 0
    longest = max(int(np.diff(inputs.indptr).max(initial=0)), 8)
    unit = 1 << (longest.bit_length() - 2)  # two sizes to an octave, so that few programs are compiled
    count = -(-longest // unit) * unit
    return count if COLUMNS_PER_ENTRY * count <= inputs.shape[1] <= MOST_TOKENS else 0


def gathered_entries(tables: Arrays, feeds: Arrays, count: int) -> tuple[Arrays, Arrays]:
    """Like `gathered`, with the inputs in the table "entries", as `Entries` takes them."""
    chosen: Encoded = tables["inputs"][feeds["rows"].ravel()]
    is_entry = np.arange(count) < np.diff(chosen.indptr)[:, None]
    packed = np.zeros((len(is_entry), 2 * count), np.float32)
    packed[:, :count][is_entry] = chosen.indices
    packed[:, count:][is_entry] = chosen.data
    others, feeds = gathered({name: table for name, table in tables.items() if name != "inputs"}, feeds)
    return {**others, "entries": packed}, feeds
