import csv
import io
import json
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from slopewise.cli import main


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(*arguments, status=0):
        with pytest.raises(SystemExit) as caught:
            main(list(map(str, arguments)))
        out, err = capsys.readouterr()
        assert caught.value.code == status, err
        result = json.loads(out) if "--json" in arguments and not status else None
        return SimpleNamespace(out=out, err=err, json=result, rows=list(csv.DictReader(io.StringIO(out))))

    return run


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
