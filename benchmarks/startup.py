"""What a new process waits for: with an empty cache, as after installing, and with a filled one."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.cases import BRIEF, CONVNETS, MLPS
from benchmarks.races import Contender, take_turns
from benchmarks.report import duration, table, timed, times

FITS = [*list(MLPS)[2:], next(iter(CONVNETS)), *BRIEF]
SAMPLE_ROWS = 600
TOUCHED_BYTES = 500_000_000
FAMILIES = "network", "trees", "linear", "kernel", "crf"


def _spread(values, show):
    return f"{show(statistics.median(values))} ({show(min(values))} to {show(max(values))})"


def _new_process(case, cache):
    with Contender("Slopewise", cache) as contender:
        return take_turns(case, [contender], 1)["Slopewise"]


def _touch():
    np.ones(TOUCHED_BYTES, np.uint8)


def _fresh_memory():
    """A virtual machine may give unused memory back to its host, and then wait for each page that it uses again."""
    time.sleep(10)
    first, again = (duration(timed(_touch)[0]) for _ in range(2))
    return (
        f"Filling {TOUCHED_BYTES / 1e6:.0f} MB of memory took {first} after a pause, and {again} straight afterwards."
    )


def first_fit(options):
    """One process fills a cache. Each round is then a new process, whose first fit is set beside its warm ones."""
    rows = []
    for name in [name for name in FITS if options.only in name]:
        with tempfile.TemporaryDirectory() as cache:
            empty, *filled = (_new_process(name, cache) for _ in range(1 + options.rounds))
        first = statistics.median(each.cold for each in filled)
        warm = statistics.median(each.warm for each in filled)
        ratios = [each.cold / each.warm for each in filled]
        rows.append([name, *map(duration, (empty.cold, first, warm)), _spread(ratios, times)])
        print(rows[-1], file=sys.stderr)
    fits = table(["Network, input, batch", "Empty cache", "Filled cache", "Warm", "Filled over warm"], rows)
    return f"{fits}\n\n{_fresh_memory()}"


def _write_samples(folder):
    lines = ["size,weight,colour,kind"]
    for number in range(SAMPLE_ROWS):
        size, weight = number * 37 % 101, number * 53 % 89
        kind = "large" if size + weight + number * 29 % 60 > 125 else "small"
        lines.append(f"{size},{weight},{'rgb'[number % 3]},{kind}")
    (folder / "table.csv").write_text("\n".join(lines))
    sentences = ["\n".join(f"w{(n * step) % 23} {'AB'[(n * step) % 23 < 9]}" for step in (1, 2, 3)) for n in range(200)]
    (folder / "words.conll").write_text("\n\n".join(sentences))


def first_command(options):
    """`slopewise train` on a small table, from start to end."""
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        _write_samples(Path(folder))
        for family in [family for family in FAMILIES if options.only in family]:
            data = "words.conll" if family == "crf" else "table.csv"
            command = [sys.executable, "-m", "slopewise", "train", data, "--model", family]
            first, second = [], []
            for _ in range(options.rounds):
                environment = os.environ | {"SLOPEWISE_CACHE": tempfile.mkdtemp(dir=folder)}

                def run(command=command, environment=environment):
                    subprocess.run(command, cwd=folder, env=environment, capture_output=True, check=True)

                first.append(timed(run)[0])
                second.append(timed(run)[0])
            rows.append([family, _spread(first, duration), _spread(second, duration)])
            print(rows[-1], file=sys.stderr)
    return table(["`--model`", "First after installing", "Second"], rows)
