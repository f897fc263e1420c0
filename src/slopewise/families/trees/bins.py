"""Tables for trees: one byte for each cell. Bin 0 is a gap, or a level that training did not have."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np
import pandas as pd
from scipy import sparse

from slopewise.data.derived.columns import Derived, Origin, origins_of
from slopewise.data.derived.search import derive
from slopewise.data.encoding.contract import Settings, blank_table, numbered_names
from slopewise.data.encoding.features import as_csr
from slopewise.data.forms import Table, UserData, names_of
from slopewise.data.schema.kinds import TextColumn
from slopewise.data.schema.onnx import Categories, read_columns
from slopewise.data.schema.parts import Parts, as_table, blame, check_width, fit_parts, is_sparse, read_parts
from slopewise.data.schema.schema import Schema
from slopewise.data.views import column_of, first_columns, with_columns
from slopewise.errors import notify
from slopewise.files.parts import Part
from slopewise.host.forks import cached_property, import_late
from slopewise.solvers.parallel import in_parallel, spans

if TYPE_CHECKING:
    from slopewise.onnx.graph import Graph, Tensor

SAMPLE_ROWS = 200_000  # the edges are found from so many
MOST_BINS = 255
WORD_BINS = 8
MOST_SPARSE_COLUMNS = 5_000
BLOCK_CELLS = 2**19


class Cells(NamedTuple):
    """A table that has been read, and is yet to be binned."""

    parts: Parts

    @property
    def shape(self) -> tuple[int, ...]:
        return self.parts.numbers.shape


@dataclass(frozen=True, eq=False)
class BinEncoding(Part):
    """The features are the numbers, the words, and then each category's levels, 255 to a feature."""

    schema: Schema | None
    width: int
    edges: np.ndarray  # (numbers and words, 256), padded with infinity
    kept: np.ndarray | None = None  # the columns of a sparse table that are used
    names: tuple[str, ...] | None = None  # of a sparse frame's columns
    derived: Derived | None = None

    @classmethod
    def fit(cls, table: Table, settings: Settings) -> tuple[BinEncoding, Cells]:
        schema = None
        kept = None
        names = None
        derived = None
        if is_sparse(table):
            names = names_of(table)
            matrix = as_csr(table, names)
            kept = _commonest_columns(matrix)
            parts = Parts(np.empty((table.shape[0], 0)), texts=(matrix[:, kept],))
        else:
            schema, parts = fit_parts(table, settings.kinds, settings.counted, settings.encoders)
            derived = derive(schema, parts, settings.goal)
            if derived:
                parts = derived.apply(parts)
        word_bins = min(settings.bins, WORD_BINS) if schema else settings.bins
        return cls(schema, table.shape[1], _edges(parts, settings, word_bins), kept, names, derived), Cells(parts)

    def transform(self, X: UserData, owner: str) -> Cells:
        if self.kept is None:
            parts = read_parts(self.schema, self.width, X, owner)
            return Cells(self.derived.apply(parts) if self.derived else parts)
        matrix = as_csr(as_table(X), self.names)
        check_width(matrix, self.width, owner)
        return Cells(Parts(np.empty((matrix.shape[0], 0)), texts=(matrix[:, self.kept],)))

    def with_derived(self, derived: Derived) -> Self:
        return replace(self, derived=derived)

    def with_means(self, inputs: Cells, means: np.ndarray, in_place: bool) -> Cells:
        """Rows that have been read, with these for the last of their numbers."""
        numbers = inputs.parts.numbers
        others = first_columns(numbers, numbers.shape[1] - means.shape[1])
        return Cells(inputs.parts._replace(numbers=with_columns(others, list(means.T))))

    def output_names(self) -> list[str]:
        return [origin.name for origin in self.origins]

    def blank_rows(self, count: int) -> np.ndarray | pd.DataFrame:
        return blank_table(self.schema, self.width, count)

    def to_onnx(self, graph: Graph) -> Tensor:
        return self.onnx_from(graph, *read_columns(graph, self.schema, self.width))

    def onnx_from(self, graph: Graph, numbers: list[Tensor], categories: Categories) -> Tensor:
        """Only levels are binned. The graph's trees compare the numbers themselves."""
        if self.kept is not None:
            return numbers[0].columns(self.kept)
        if self.derived:
            numbers, categories = self.derived.to_onnx(graph, numbers, categories)
        features = list(numbers)
        for codes, column in categories:
            count = max(len(column.levels), 1)
            for part in spans(count, MOST_BINS):
                bins = np.zeros((count + 1, 1))
                bins[part, 0] = np.arange(1, part.stop - part.start + 1)
                features.append(codes.pick_from(bins))
        return graph.side_by_side(features)

    def _level_counts(self) -> list[tuple[Origin, int]]:
        """For each feature of levels: where it comes from, and how many it has."""
        layout = self.derived or Derived.nothing(self.schema, self.width)
        sizes = zip(layout.category_origins, (len(column.levels) for column in layout.categories), strict=True)
        return [(origin, part.stop - part.start) for origin, size in sizes for part in spans(max(size, 1), MOST_BINS)]

    @cached_property
    def bins(self) -> np.ndarray:
        """How many each feature has."""
        return np.array([*(np.isfinite(self.edges).sum(axis=1) + 2), *(count + 1 for _, count in self._level_counts())])

    @property
    def origins(self) -> list[Origin]:
        """Of each feature."""
        if self.kept is not None:
            names = self.names or numbered_names(self.width)
            return [Origin(names[at], (at,)) for at in self.kept.tolist()]
        numbers = (self.derived or Derived.nothing(self.schema, self.width)).number_origins
        return [*numbers, *origins_of(self.schema, TextColumn), *(origin for origin, _ in self._level_counts())]

    def binned(self, tables: list[Cells], threads: int) -> np.ndarray:
        """(features, rows) for some tables one after another, padded with gaps to a multiple of 64 rows."""
        total = sum(each.shape[0] for each in tables)
        columns = np.zeros((len(self.bins), total + -total % 64), np.uint8)
        first_row = 0
        for table in tables:
            self._bin_into(columns, first_row, table.parts, threads)
            first_row += table.shape[0]
        return columns

    def _bin_into(self, columns: np.ndarray, first_row: int, parts: Parts, threads: int) -> None:
        at = 0
        for block in (parts.numbers, *parts.texts):
            features = slice(at, at + block.shape[1])
            at = features.stop
            if not _write(block, self.edges[features], columns[features], first_row, threads):
                raise ValueError(
                    blame(parts, 0, block[:]) if block is parts.numbers else "X has an infinite value (inf)."
                )
        for codes, shares in parts.categories:
            for part in spans(max(len(shares), 1), MOST_BINS):
                is_here = (codes >= part.start) & (codes < part.stop)
                columns[at, first_row : first_row + len(codes)] = np.where(is_here, codes - part.start + 1, 0)
                at += 1


def _edges(parts: Parts, settings: Settings, word_bins: int) -> np.ndarray:
    """(numbers and words, 256), from a sample of the rows that count."""
    import_late("slopewise.solvers.binning")
    from slopewise.solvers.binning import edges_of

    rows = np.arange(len(parts.numbers)) if settings.weights is None else np.flatnonzero(settings.weights)
    if len(rows) > SAMPLE_ROWS:
        rows = rows[np.linspace(0, len(rows) - 1, SAMPLE_ROWS).astype(int)]
    places: list[tuple[sparse.csc_array | None, int]] = [(None, at) for at in range(parts.numbers.shape[1])]
    for text in parts.texts:
        words = sparse.csc_array(text[rows])
        places += [(words, at) for at in range(words.shape[1])]

    def padded_edges(place: tuple[sparse.csc_array | None, int]) -> np.ndarray:
        block, at = place
        if block is None:
            edges = edges_of(_floats(column_of(parts.numbers, at)[rows]), settings.bins)
        else:
            stored = block.data[block.indptr[at] : block.indptr[at + 1]]
            zeros = [0] if len(stored) < len(rows) else []
            edges = edges_of(np.append(stored, zeros), word_bins)
        return np.append(edges, np.full(256 - len(edges), np.inf))

    return np.array(in_parallel(padded_edges, places, settings.threads)).reshape(-1, 256)


def _floats(numbers: np.ndarray) -> np.ndarray:
    return numbers if numbers.dtype in (np.float32, np.float64) else numbers.astype(np.float64)


def _write(block: Table, edges: np.ndarray, columns: np.ndarray, first: int, threads: int) -> bool:
    import_late("slopewise.solvers.binning")
    from slopewise.solvers.binning import write_bins

    if edges.shape != (block.shape[1], 256):
        raise ValueError("The model is damaged: its bins do not fit its columns.")
    counts = np.isfinite(edges).sum(axis=1)

    def work(rows: slice) -> bool:
        numbers = np.ascontiguousarray(_floats(block[rows].toarray() if sparse.issparse(block) else block[rows])).view()
        numbers.flags.writeable = False  # Numba would compile once for each kind of array
        return bool(write_bins(numbers, edges, counts, columns, first + rows.start))

    return all(in_parallel(work, spans(block.shape[0], max(256, BLOCK_CELLS // (len(edges) + 1))), threads))


def _commonest_columns(matrix: sparse.csr_array) -> np.ndarray:
    counts = np.bincount(matrix.indices, minlength=matrix.shape[1])
    if np.count_nonzero(counts) > MOST_SPARSE_COLUMNS:
        notify(f"Trees use the {MOST_SPARSE_COLUMNS:,} commonest sparse columns. A linear model can use them all.")
    return np.sort(np.argsort(-counts, kind="stable")[: np.clip(np.count_nonzero(counts), 1, MOST_SPARSE_COLUMNS)])
