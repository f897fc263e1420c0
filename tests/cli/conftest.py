import os

import numpy as np
import pandas as pd
import pytest

from slopewise.families.network import table_recipes


@pytest.fixture(autouse=True)
def small_networks_under_qemu(monkeypatch):
    """QEMU multiplies hundreds of times slower, so one default fit would take hours. The assertions stay the same."""
    if os.environ.get("SLOPEWISE_EMULATOR") == "qemu":
        sizes = [(rows, min(members, 2), folds, 32, batch) for rows, members, folds, _, batch in table_recipes.SIZES]
        monkeypatch.setattr(table_recipes, "SIZES", sizes)


@pytest.fixture
def table(tmp_path):
    generator = np.random.default_rng(0)
    size, plan = generator.uniform(0, 10, 300).round(2), generator.choice(["basic", "plus", "None"], 300)
    frame = pd.DataFrame(
        {"id": [f"{n:05}" for n in range(300)], "size": size, "plan": plan, "cost": 3 * size + 5 * (plan == "plus")}
    )
    frame["left"] = np.where(frame.cost > 17, "Yes", "No")
    frame.loc[::50, "size"], frame.loc[7, "left"] = None, None
    frame.to_csv(tmp_path / "data.csv", index=False)
    return frame
