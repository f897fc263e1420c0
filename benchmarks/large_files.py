"""A CSV file of 5 GB: read whole, and left on disk. Each measurement has a process of its own."""

import json
import os
import resource
import statistics
import sys
import tempfile
import time
from pathlib import Path

import slopewise as sw
from benchmarks.report import duration, in_process, result_of, table, timed, times
from slopewise.host.memory import peak_memory

CAP = 10**9
COLUMNS = 100
READERS = "Slopewise", "DuckDB", "Arrow"


def _write_table(path):
    """Of five times the cap."""
    import duckdb

    columns = ", ".join(f"round(2 * random() - 1, 7) AS x{number}" for number in range(COLUMNS))
    label = "x0 * x1 + sin(3 * x2) + 0.5 * (x3 + x4) + random() > 0.5 AS y"
    duckdb.execute("SET enable_progress_bar = false")
    duckdb.execute(f"COPY (SELECT *, {label} FROM (SELECT {columns} FROM range({CAP // 205}))) TO '{path}'")


def _trained(path, option):
    os.environ["ARROW_DEFAULT_MEMORY_POOL"] = "system"  # where pandas finds pyarrow, it would reserve a gigabyte
    from slopewise.cli import main

    if option == "--out-of-core":
        resource.setrlimit(resource.RLIMIT_DATA, (CAP, CAP))
    start = time.perf_counter()
    out = f"{path}.slopewise"
    try:
        main(["train", path, "--model", "mlp", "--epochs", "4", "--no-refit", "--out", out, "--json", option])
    except SystemExit as ending:
        if ending.code:
            raise
    model = sw.load(out)
    found = {"epoch": min(model.history_["seconds"][1:]), "whole": time.perf_counter() - start, "peak": peak_memory()}
    Path(f"{path}.json").write_text(json.dumps(found))


def _reader(name):
    """From a path to a pandas frame."""
    if name == "DuckDB":
        import duckdb

        duckdb.execute("SET enable_progress_bar = false")
        return lambda path: duckdb.read_csv(path).df()
    if name == "Arrow":
        from pyarrow import csv

        return lambda path: csv.read_csv(path).to_pandas(split_blocks=True, self_destruct=True)
    return sw.read_table


def _read(name, path):
    import pandas  # noqa: F401 - so that its import is not timed

    seconds, frame = timed(_reader(name), path)
    return {"seconds": seconds, "peak": peak_memory(), "shape": frame.shape}


def _reading(path, rounds):
    runs = {name: [] for name in READERS}
    for name in READERS * rounds:
        runs[name].append(result_of(in_process("benchmarks.large_files", "_read", name, path)))
    assert len({tuple(run["shape"]) for each in runs.values() for run in each}) == 1
    medians = {name: statistics.median(run["seconds"] for run in each) for name, each in runs.items()}
    rows = []
    for name, each in runs.items():
        seconds = [run["seconds"] for run in each]
        spread = f"{duration(medians[name])} ({min(seconds):.1f} to {max(seconds):.1f})"
        ratio = times(medians["Slopewise"] / medians[name])
        rows.append([name, duration(seconds[0]), spread, ratio, _peak(max(run["peak"] for run in each), path)])
    return table(["Reading it into a frame", "First round", "Median", "Our time over theirs", "Peak memory"], rows)


def _peak(size, path):
    return f"{size / 1e6:,.0f} MB, {times(size / path.stat().st_size)} the file"


def _training(path, rounds):
    ways = {"In memory": "--no-out-of-core", f"On disk, capped at {CAP / 1e9:g} GB": "--out-of-core"}
    runs = {name: [] for name in ways}
    for name in [*ways] * rounds:
        result = result_of(in_process("benchmarks.large_files", "_trained", path, ways[name]))
        runs[name].append(result | json.loads(Path(f"{path}.json").read_text()))
    rows = []
    for name, each in runs.items():
        score = f"{each[0]['scores']['auc']:.4f} ± {each[0]['margin']['auc']:.4f}"
        medians = [duration(statistics.median(run[key] for run in each)) for key in ("epoch", "whole")]
        rows.append([name, score, *medians, _peak(max(run["peak"] for run in each), path)])
    first = f"{result['rows']:,} rows, {path.stat().st_size / 1e9:.1f} GB"
    return table([first, "AUC", "An epoch", "Whole command", "Peak memory"], rows)


def out_of_core(options):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "table.csv")
        in_process("benchmarks.large_files", "_write_table", path).wait()
        reading = _reading(path, options.rounds)
        print(reading, file=sys.stderr)
        return f"{_training(path, options.rounds)}\n\n{reading}"


if __name__ == "__main__":
    if figures := globals()[sys.argv[1]](*sys.argv[2:]):
        print(json.dumps(figures))
