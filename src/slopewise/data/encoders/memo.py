"""Remember the features of a frozen network, so that folds, members and rivals compute each row's only once."""

from __future__ import annotations

import functools
import hashlib
from collections.abc import Callable, Hashable, Iterable, Sequence

import numpy as np

from slopewise.host.memory import memory_limit

MOST_BYTES = 2**30
KEPT_NETWORKS = 4


def digest_of_arrays(arrays: Iterable[np.ndarray], about: object = "") -> str:
    digest = hashlib.sha256(repr(about).encode())
    for array in arrays:
        digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()


class Memo:
    """Once it is full, it starts afresh."""

    def __init__(self) -> None:
        self._rows: dict[Hashable, np.ndarray] = {}

    def features(self, keys: Sequence[Hashable], compute: Callable[[list[int]], np.ndarray]) -> np.ndarray:
        """`compute` gets the positions of the keys that are new. A row of NaN, for a failure, is not kept."""
        kept = self._rows
        new = {key: at for at, key in enumerate(keys) if key not in kept}
        found = dict(zip(new, compute(list(new.values())), strict=True)) if new else {}
        features = np.array([found[key] if key in found else kept[key] for key in keys])
        if (len(kept) + len(found)) * features[0].nbytes > min(MOST_BYTES, memory_limit() / 16):
            self._rows = {}
        self._rows.update({key: row for key, row in found.items() if not np.isnan(row.flat[0])})
        return features


@functools.lru_cache(KEPT_NETWORKS)
def memo_of(digest: str) -> Memo:
    """That of the network with this digest."""
    return Memo()
