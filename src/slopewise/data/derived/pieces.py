"""Short, dirty text, such as job titles, by the pieces of its words. So a cell that is new is still like known ones."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from scipy import sparse

from slopewise.data import spelling
from slopewise.data.schema.kinds.category import SPACE, literal
from slopewise.files.parts import Part
from slopewise.host.forks import cached_property

if TYPE_CHECKING:
    from slopewise.onnx.graph import Tensor

LENGTH = 3
MOST_PIECES = 600
DIRECTIONS = 16
MOST_TEXTS = 4_000  # that the pieces are chosen from
LETTERS = 6, 80  # in a mean cell; fewer make a code, and more a text that its words describe


def pieces_in(cell: object) -> set[str]:
    """A space marks either end of a word."""
    padded = [f" {word} " for word in spelling.fold(cell).split()]
    return {word[at : at + LENGTH] for word in padded for at in range(len(word) - LENGTH + 1)}


@dataclass(frozen=True, eq=False)
class Pieces(Part):
    """Which pieces a cell has, weighed by their rarity and scaled to length 1, along their main directions."""

    column: str
    pieces: tuple[str, ...]
    rarities: np.ndarray
    directions: np.ndarray  # (pieces, outputs)

    def __post_init__(self) -> None:
        if not len(set(self.pieces)) == len(self.rarities) == len(self.directions):
            raise ValueError("a text's pieces and their directions do not fit together")

    @staticmethod
    def fit(column: str, texts: Sequence[str]) -> Pieces | None:
        """From different cells, if they are short texts that share pieces."""
        texts = texts[:: -(-len(texts) // MOST_TEXTS)]
        if not LETTERS[0] <= np.mean([sum(map(str.isalpha, text)) for text in texts]) <= LETTERS[1]:
            return None
        counts = Counter(piece for text in texts for piece in pieces_in(text))
        shared = [piece for piece, count in counts.items() if 2 < count < len(texts)]
        pieces = tuple(sorted(shared, key=lambda piece: (-counts[piece], piece))[:MOST_PIECES])
        if len(pieces) < 2 * DIRECTIONS:
            return None
        rarities = 1 + np.log(len(texts) / np.array([counts[piece] for piece in pieces]))
        present = _present(texts, {piece: at for at, piece in enumerate(pieces)})
        lengths = np.sqrt(np.maximum(present @ rarities**2, 1))
        weighed = sparse.diags_array(1 / lengths) @ present @ sparse.diags_array(rarities)
        _, vectors = np.linalg.eigh((weighed.T @ weighed).toarray())
        directions = vectors[:, ::-1][:, :DIRECTIONS]
        directions = directions * np.sign(directions[np.abs(directions).argmax(axis=0), np.arange(DIRECTIONS)])
        return Pieces(column, pieces, rarities, _on_a_grid(directions))

    @cached_property
    def _places(self) -> dict[str, int]:
        return {piece: at for at, piece in enumerate(self.pieces)}

    @cached_property
    def _terms(self) -> np.ndarray:
        """What each piece adds to the outputs, and last to the square of the length."""
        return _on_a_grid(np.column_stack([self.directions * self.rarities[:, None], self.rarities**2]))

    def of_texts(self, texts: Sequence[str]) -> np.ndarray:
        sums = _present(texts, self._places) @ self._terms
        outputs: np.ndarray = sums[:, :-1] / np.sqrt(np.maximum(sums[:, -1:], 1))
        return outputs

    def to_onnx(self, cells: Tensor) -> Tensor:
        matches = [cells.apply("RegexFullMatch", pattern=_pattern(piece)) for piece in self.pieces]
        sums = cells.graph.side_by_side(matches).cast(np.float64) @ self._terms
        outputs = self.directions.shape[1]
        return sums.columns(np.arange(outputs)) / sums.columns([outputs]).apply("Max", 1.0).apply("Sqrt")


def _present(texts: Sequence[str], places: dict[str, int]) -> sparse.csr_array:
    """(texts, pieces)."""
    found = [sorted(places[piece] for piece in pieces_in(text) if piece in places) for text in texts]
    columns = np.array([at for each in found for at in each], np.int64)
    starts = np.cumsum([0, *map(len, found)])
    return sparse.csr_array((np.ones(len(columns)), columns, starts), (len(texts), len(places)))


def _on_a_grid(values: np.ndarray) -> np.ndarray:
    """Their sums are then exact in any order, so a tree sends a cell the same way wherever it runs."""
    return np.round(values * 2**20) / 2**20


def _pattern(piece: str) -> str:
    before = f"(?:.*{SPACE})?" if piece.startswith(" ") else ".*"
    after = f"(?:{SPACE}.*)?" if piece.endswith(" ") else ".*"
    return f"(?is){before}{literal(piece.strip())}{after}"
