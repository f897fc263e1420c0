"""Input past a limit is refused, and nothing leaks, in processes whose memory and time are capped."""

import gc
import struct
import subprocess
import sys
import threading
import weakref
import zlib
from pathlib import Path

import numpy as np
import pytest

import slopewise as sw
from slopewise import zoo

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="memory is capped and measured as Linux does it")
CAPPED = """
import resource, sys
resource.setrlimit(resource.RLIMIT_DATA, (2**31, 2**31))
resource.setrlimit(resource.RLIMIT_CPU, (60, 60))
from slopewise.cli import main
for line in sys.argv[1:]:
    try:
        main(line.split())
    except SystemExit as exit:
        print(exit.code)
"""


def png(side):
    def chunk(body):
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    header = chunk(b"IHDR" + struct.pack(">IIBBBBB", side, side, 8, 0, 0, 0, 0))
    return b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT" + zlib.compress(bytes(72))) + chunk(b"IEND")


def test_input_past_a_limit_is_refused_with_its_cause(tmp_path):
    (tmp_path / "wide.csv").write_text(("1," * 100_001 + "1\n") * 2)
    (tmp_path / "classes.csv").write_text("x,y\n" + "".join(f"{n % 7},c{n // 2}\n" for n in range(100_010)))
    (tmp_path / "ids.csv").write_text("x,y\n" + "".join(f"{n % 7},c{n}\n" for n in range(300)))
    (tmp_path / "small.csv").write_text("x,y\n" + "".join(f"{n % 7},c{n % 2}\n" for n in range(30_000)))
    for name, side in (("huge", 12_000), ("tiny", 8)):
        for number in range(8):
            (folder := tmp_path / name / "ab"[number % 2]).mkdir(parents=True, exist_ok=True)
            (folder / f"{number}.png").write_bytes(png(side))
    cases = {
        "train wide.csv": "limit is 100,000",
        "train classes.csv": "limit is 50,000",
        "train ids.csv --target y": "different value in each row",
        "train huge": "limit is 120,000,000",
        "train tiny --image-size 100000": "smaller --image-size",
        "train small.csv --layers 100000,100000": "smaller network",
        "train small.csv --layers 100000 --batch-size full": "smaller batch size",
    }
    result = subprocess.run([sys.executable, "-c", CAPPED, *cases], cwd=tmp_path, capture_output=True, text=True)
    errors = [line for line in result.stderr.splitlines() if line.startswith("Error: ")]
    assert result.stdout.split() == ["1"] * len(cases), result.stderr
    assert [cause for cause, error in zip(cases.values(), errors, strict=True) if cause not in error] == [], errors


def test_200_fits_leak_neither_memory_nor_threads():
    X = np.random.default_rng(0).normal(size=(2000, 30))
    makers = [
        lambda seed: sw.NetworkRegressor(network=zoo.mlp(256), epochs=1, n_members=1 + seed % 2, alpha=seed + 1e-3),
        lambda seed: sw.NetworkRegressor(network=zoo.mlp(256), epochs=1, learning_rate=1e-3 / (seed + 1)),
        lambda seed: sw.BoostedTreesRegressor(n_trees=2),
        lambda seed: sw.LinearRegressor(alpha=seed + 1.0),
        lambda seed: sw.KernelRegressor(kernel="rbf", bandwidth=5, alpha=0.1, n_centers=20),
    ]

    def after(seeds):
        for seed in seeds:
            makers[seed % 5](seed).set_params(random_state=seed, n_threads=2).fit(X, X[:, 0]).predict(X)
        gc.collect()
        return 4096 * int(Path("/proc/self/statm").read_text().split()[1]), threading.active_count()

    (memory, threads), (later_memory, later_threads) = after(range(20)), after(range(20, 220))
    assert later_memory - memory < 20e6  # a fit that kept its data or its arena would take 50 MB or more
    assert later_threads <= threads


def test_a_dropped_model_frees_its_weights_at_once():
    model = sw.NetworkRegressor(network=zoo.mlp(4), epochs=1)
    gc.disable()
    try:
        backend = weakref.ref(model.fit(np.eye(200), np.arange(200))._networks[0].backend)
        del model
        assert backend() is None
    finally:
        gc.enable()
