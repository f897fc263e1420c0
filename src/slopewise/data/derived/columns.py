"""`Derived`: all that is added to one table's parts, and the way to add it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from slopewise.data.derived.arithmetic import Combination, Ranking
from slopewise.data.derived.levels import Code, Commonest
from slopewise.data.derived.means import Evidence, Means, Signal, from_other_rows
from slopewise.data.derived.pieces import Pieces
from slopewise.data.schema.columns import Column, NumericColumn
from slopewise.data.schema.kinds import CategoryColumn
from slopewise.data.schema.onnx import Categories
from slopewise.data.schema.parts import Parts
from slopewise.data.schema.schema import Schema
from slopewise.data.views import column_of, with_columns
from slopewise.files.parts import Part
from slopewise.host.forks import cached_property

if TYPE_CHECKING:
    from slopewise.onnx.graph import Graph, Tensor


class Origin(NamedTuple):
    """What a feature is called, and the positions in the table of the columns that it comes from."""

    name: str
    columns: tuple[int, ...]

    @staticmethod
    def of(name: str, others: Sequence[Origin]) -> Origin:
        return Origin(name, tuple(sorted({at for other in others for at in other.columns})))


def origins_of(schema: Schema | None, kind: type[Column]) -> list[Origin]:
    """Of all that the columns of one kind yield."""
    columns = enumerate(schema.columns if schema else ())
    return [Origin(name, (at,)) for at, column in columns if isinstance(column, kind) for name in column.output_names()]


@dataclass(frozen=True, eq=False)
class Derived(Part):
    """After the table's own numbers come the combinations, the pieces, the rankings of its own, and last the means.

    A ranking of a combination takes that combination's place. The factors are the categories, and then the codes.
    """

    schema: Schema | None
    numbers: int  # that the table has of its own
    wholes: tuple[CategoryColumn, ...] = ()  # some categories again, with the levels that were seen only once
    pairs: tuple[Combination, ...] = ()
    pieces: tuple[Pieces, ...] = ()
    rankings: tuple[Ranking, ...] = ()
    codes: tuple[Code, ...] = ()
    means: tuple[Means, ...] = ()
    levels: tuple[Commonest, ...] = ()  # the categories that the family gets
    signal: Signal | None = None
    rows: int = 0  # that the means were taken over

    # What the family gets.

    @staticmethod
    def nothing(schema: Schema | None, numbers: int) -> Derived:
        """One that changes no part."""
        columns = schema.of_kind(CategoryColumn) if schema else []
        numbers_of_levels = (np.append(np.arange(len(column.levels)), -1) for column in columns)
        return Derived(schema, numbers, levels=tuple(map(Commonest, range(len(columns)), numbers_of_levels)))

    @cached_property
    def _operands(self) -> list[Origin]:
        """The table's own numbers, and the combinations."""
        origins = origins_of(self.schema, NumericColumn)
        if self.schema is None:
            origins = [Origin(f"x{at}", (at,)) for at in range(self.numbers)]
        for pair in self.pairs:
            both = origins[pair.left], origins[pair.right]
            origins.append(Origin.of(f"({both[0].name} {pair.sign} {both[1].name})", both))
        return origins

    @cached_property
    def _factors(self) -> list[tuple[CategoryColumn, Origin]]:
        wholes = {column.name: column for column in self.wholes}
        columns = enumerate([wholes.get(each.name, each) for each in self.schema.columns] if self.schema else ())
        factors = [(each, Origin(each.name, (at,))) for at, each in columns if isinstance(each, CategoryColumn)]
        for code in self.codes:
            number = self._operands[code.number]
            column = code.as_category(number.name)
            factors.append((column, Origin(column.name, number.columns)))
        return factors

    @property
    def factors(self) -> list[CategoryColumn]:
        return [column for column, _ in self._factors]

    @cached_property
    def number_origins(self) -> list[Origin]:
        origins = list(self._operands)
        names = [column.name for column in self.schema.columns] if self.schema else []
        for each in self.pieces:
            place = (names.index(each.column),)
            origins += [Origin(f"pieces {at + 1} of {each.column}", place) for at in range(each.directions.shape[1])]
        for ranking in self.rankings:
            ranked = Origin(f"rank of {origins[ranking.number].name}", origins[ranking.number].columns)
            if ranking.number < self.numbers:
                origins.append(ranked)
            else:
                origins[ranking.number] = ranked
        for means in self.means:
            factors = [self._factors[at][1] for at in means.cross.factors]
            by = " and ".join(factor.name for factor in factors)
            signals = means.table.shape[1] - 1
            words = ["mean"] if signals == 1 else [f"mean {at + 1}" for at in range(signals)]
            origins += [Origin.of(f"{word} by {by}", factors) for word in (*words, "count")]
        return origins

    @cached_property
    def categories(self) -> list[CategoryColumn]:
        return [each.of(self._factors[each.factor][0]) for each in self.levels]

    @property
    def category_origins(self) -> list[Origin]:
        return [self._factors[each.factor][1] for each in self.levels]

    # Rows.

    def factors_of(self, parts: Parts) -> list[np.ndarray]:
        factors = [codes for codes, _ in parts.categories]
        for at, column in self._placed_wholes():
            wording = parts.wording_of(column.name)
            factors[at] = wording.of_rows(column.read(wording.cells))
        return factors + [code.apply(column_of(parts.numbers, code.number)) for code in self.codes]

    def _placed_wholes(self) -> list[tuple[int, CategoryColumn]]:
        names = [column.name for column in self.factors]
        return [(names.index(column.name), column) for column in self.wholes]

    def operands_of(self, parts: Parts) -> dict[int, np.ndarray]:
        """By their places: the combinations, and those of the table's own numbers that anything is made from."""
        wanted = {at for pair in self.pairs for at in (pair.left, pair.right)}
        wanted |= {ranking.number for ranking in self.rankings}
        operands = {at: column_of(parts.numbers, at).astype(np.float64) for at in wanted if at < self.numbers}
        for at, pair in enumerate(self.pairs, self.numbers):
            operands[at] = pair.apply(operands[pair.left], operands[pair.right])
        return operands

    def apply(self, parts: Parts) -> Parts:
        operands = self.operands_of(parts)
        added = [operands[at] for at in range(self.numbers, self.numbers + len(self.pairs))]
        for each in self.pieces:
            texts, places = parts.wording_of(each.column).texts()
            added += list(each.of_texts(texts)[places].T)
        for ranking in self.rankings:
            ranked = ranking.apply(operands[ranking.number])
            if ranking.number < self.numbers:
                added.append(ranked)
            else:
                added[ranking.number - self.numbers] = ranked
        factors = self.factors_of(parts)
        for means in self.means:
            added += list(means.table[means.cross.apply(factors)].T)
        levels = zip(self.levels, self.categories, strict=True)
        categories = tuple((each.numbers[factors[each.factor]], column.shares) for each, column in levels)
        return Parts(with_columns(parts.numbers, added), parts.names, categories, parts.texts)

    def from_rows(self, crosses: Sequence[np.ndarray], rows: np.ndarray, evidence: Evidence) -> Derived:
        """With the means of only these rows, which `evidence` is of. `crosses` has every row's levels."""
        pairs = zip(self.means, crosses, strict=True)
        means = [Means.fit(each.cross, codes[rows], evidence, each.caution, self.rows) for each, codes in pairs]
        return replace(self, means=tuple(means))

    def with_blank_means(self) -> Derived:
        """Every level gets the same."""
        tables = (np.tile(each.table.mean(axis=0), (len(each.table), 1)) for each in self.means)
        means = [replace(each, table=table) for each, table in zip(self.means, tables, strict=True)]
        return replace(self, means=tuple(means))

    def means_for(self, crosses: Sequence[np.ndarray], rows: np.ndarray, evidence: Evidence, seed: int) -> np.ndarray:
        """The last numbers of every row, for a model that learns from `rows`."""
        blocks = []
        for means, codes in zip(self.from_rows(crosses, rows, evidence).means, crosses, strict=True):
            own = codes[rows]
            block = means.table.astype(np.float32)[codes]
            block[rows] = from_other_rows(own + 1, evidence, means.caution, self.rows, seed) * (own >= 0)[:, None]
            blocks.append(block)
        return np.hstack(blocks)

    def to_onnx(self, graph: Graph, numbers: list[Tensor], categories: Categories) -> tuple[list[Tensor], Categories]:
        """`apply`, for the results of `read_columns`."""
        own = [graph.side_by_side(numbers)] if numbers else []
        added: list[Tensor] = []

        def operand(at: int) -> Tensor:
            return own[0].columns([at]) if at < self.numbers else added[at - self.numbers]

        for pair in self.pairs:
            added.append(pair.to_onnx(operand(pair.left), operand(pair.right)))
        for each in self.pieces:
            added.append(_onnx_pieces(graph, each, categories))
        for ranking in self.rankings:
            ranked = ranking.to_onnx(operand(ranking.number))
            if ranking.number < self.numbers:
                added.append(ranked)
            else:
                added[ranking.number - self.numbers] = ranked
        factors = [codes for codes, _ in categories] + [code.to_onnx(operand(code.number)) for code in self.codes]
        for at, column in self._placed_wholes():
            factors[at] = column.to_onnx(graph)
        added += [means.cross.to_onnx(factors).pick_from(means.table) for means in self.means]
        levels = zip(self.levels, self.categories, strict=True)
        return own + added, [(factors[each.factor].pick_from(each.numbers), column) for each, column in levels]


def _onnx_pieces(graph: Graph, pieces: Pieces, categories: Categories) -> Tensor:
    """A known level's are looked up, since a pattern cannot fold every script's case as Python does."""
    codes, column = next(each for each in categories if each[1].name == pieces.column)
    known = codes.pick_from(pieces.of_texts([*column.levels, ""]))
    return (codes.reshape(-1, 1) < 0).choose(pieces.to_onnx(column.onnx_input(graph)), known)
