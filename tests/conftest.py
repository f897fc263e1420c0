import csv
import gc
import io
import json
import os
import signal
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import HealthCheck, settings

from slopewise.cli import main

# The tests, and the processes that they start, leave the user's own cache alone.
os.environ.setdefault("SLOPEWISE_CACHE", str(Path(__file__).parents[1] / ".slopewise_cache"))

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

# A shell starts its background jobs with Ctrl-C ignored, and the tests of Ctrl-C would then never end.
signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_collection_finish():
    gc.freeze()  # or each full collection would walk through all that the tests have imported


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    """Runs a command in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, status=0):
        with pytest.raises(SystemExit) as caught:
            main(list(map(str, arguments)))
        out, err = capsys.readouterr()
        assert caught.value.code == status, err
        result = json.loads(out) if "--json" in arguments and not status else None
        return SimpleNamespace(out=out, err=err, json=result, rows=list(csv.DictReader(io.StringIO(out))))

    return run
