"""A blend's encoding, which leaves the rows to its members."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from slopewise.data.encoding.contract import Settings, blank_table
from slopewise.data.forms import Table, UserData
from slopewise.data.inputs import are_images
from slopewise.data.readers.pictures import choose_size
from slopewise.data.schema.parts import fit_parts, is_sparse
from slopewise.data.schema.schema import Schema
from slopewise.files.parts import Part

if TYPE_CHECKING:
    from slopewise.onnx.graph import Graph, Tensor


@dataclass(frozen=True, eq=False)
class Unencoded(Part):
    """Each member encodes the rows in its own way, but all take each column for the same kind."""

    schema: Schema | None

    @classmethod
    def fit(cls, table: Table, settings: Settings) -> tuple[Unencoded, UserData]:
        if isinstance(table, list):
            choose_size(table)  # for its notice of a crop, since the members are fitted quietly
        if are_images(table) or is_sparse(table):
            return cls(None), table
        schema, _ = fit_parts(table, settings.kinds, settings.counted, settings.encoders)
        return cls(schema), table

    def transform(self, X: UserData, owner: str) -> UserData:
        return X

    def output_names(self) -> list[str]:
        return list(self.schema.kinds) if self.schema else []

    def blank_rows(self, count: int) -> np.ndarray | pd.DataFrame:
        return blank_table(self.schema, 0, count)

    def to_onnx(self, graph: Graph) -> Tensor:
        raise TypeError("Each member of a blend gives the graph its own inputs.")
