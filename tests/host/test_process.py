"""The library shares its process: it ends nothing, hangs nothing, and leaves every setting as it was."""

import os
import sys
import threading
import traceback
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from helpers import run_python
from released import FOLDER, data_for, pickled_models

import slopewise as sw
from slopewise.engine.jit import threads
from slopewise.errors import notify, quietly
from slopewise.host.filters import filters_lock

TESTS = Path(__file__).parents[1]
needs_fork = pytest.mark.skipif(not hasattr(os, "fork"), reason="this system does not fork")


def test_code_is_linked_whatever_lies_between_its_parts():
    """Single pages are free on one side of a large array, so constants would fit there and code only on the other."""
    code = """
import mmap, numpy as np
from slopewise.engine.backends.cpu import CpuBackend
from slopewise.engine.program import Program, namespace, record
from slopewise.engine.program.operations import matrix

backend, y = CpuBackend(), record.feed("x", matrix(2, 3))
for _ in range(60):
    y = namespace.tanh(y)
pages = [mmap.mmap(-1, mmap.PAGESIZE) for _ in range(4000)]
large = np.zeros(2**31 + 2**28, np.uint8)  # untouched, so it takes addresses and no memory
del pages[::2]
print(backend.prepare(Program({"y": y}))({}, {"x": np.ones((1, 2, 3), np.float32)}, 1)["y"].mean())
"""
    expected = 1.0
    for _ in range(60):
        expected = np.tanh(expected)
    assert float(run_python(code)) == pytest.approx(expected, rel=1e-4)


@pytest.mark.skipif(sys.platform != "linux", reason="memory is capped as Linux does it")
def test_compiling_with_little_memory_left_raises_and_does_not_abort(tmp_path):
    code = """
import resource, psutil, numpy as np
from slopewise.engine.backends.cpu import CpuBackend
from slopewise.engine.program import Program, namespace, record
from slopewise.engine.program.operations import matrix
from slopewise.solvers.linear.loops import row_squares

backend, _, ceiling = CpuBackend(), *resource.getrlimit(resource.RLIMIT_AS)
y = record.feed("x", matrix(2, 5))
for _ in range(40):
    y = namespace.tanh(y)
for work in (lambda: backend.prepare(Program({"y": y})), lambda: row_squares(np.ones(3), np.arange(4))):
    resource.setrlimit(resource.RLIMIT_AS, (psutil.Process().memory_info().vms + 2**22, ceiling))
    try:
        work()
    except MemoryError:
        print("refused")
    resource.setrlimit(resource.RLIMIT_AS, (ceiling, ceiling))
    work()
"""
    if "qemu" in os.environ.get("SLOPEWISE_EMULATOR", ""):
        pytest.skip("QEMU ignores a cap on addresses")
    assert run_python(code, SLOPEWISE_CACHE=tmp_path).split() == ["refused"] * 2


def test_a_fit_goes_on_where_no_thread_can_be_started(monkeypatch):
    def refuse(thread):
        raise RuntimeError("can't start new thread")

    X = np.random.default_rng(0).normal(size=(600, 200))
    model = sw.NetworkRegressor(network=sw.zoo.mlp(300), epochs=1, batch_size=200, n_threads=2, random_state=0)
    expected = model.fit(X, X[:, 0]).predict(X)
    monkeypatch.setattr("slopewise.engine.jit.dispatch.pool", threads._Pool())
    monkeypatch.setattr(threading.Thread, "start", refuse)
    assert np.array_equal(model.fit(X, X[:, 0]).predict(X), expected)


@needs_fork
def test_a_child_that_is_forked_while_another_thread_works_can_work_too():
    """The other thread is in its first calls, so forks land in imports, compilation and moves between back ends."""
    code = """
import os, signal, sys, threading, time
sys.path.insert(0, sys.argv[1])
import slopewise as sw
from released import FOLDER, data_for

for name in ("linear-table", "network-table-numbers", "trees-table", "crf-sentences", "kernel-images-numbers"):
    model, (X, _), stop = sw.load(FOLDER / "format1" / f"{name}.slopewise"), data_for(name), threading.Event()
    def serve():
        while not stop.is_set():
            model.predict(X)
    thread = threading.Thread(target=serve)
    thread.start()
    for _ in range(8):
        time.sleep(0.02)
        if not (child := os.fork()):
            signal.alarm(300)
            model.predict(X)
            os._exit(0)
        print(os.waitpid(child, 0)[1])
    stop.set()
    thread.join()
"""
    assert run_python(code, TESTS).split() == ["0"] * 40


def test_importing_fitting_and_reporting_leave_the_process_as_it_was(tmp_path):
    code = """
import csv, os, signal, sys, warnings
sys.path.insert(0, sys.argv[1])
# What these do on import is their own affair.
import matplotlib, matplotlib.figure, numba, numpy as np, pandas as pd, PIL.Image, scipy.optimize, threadpoolctl
import sklearn.metrics, sklearn.model_selection
from concurrent.futures import ThreadPoolExecutor

def state():
    return {
        "filters": (id(warnings.filters), list(warnings.filters), warnings.showwarning, warnings._showwarnmsg_impl),
        "threads": sorted((each["filepath"], each["num_threads"]) for each in threadpoolctl.threadpool_info()),
        "signals": [signal.getsignal(each) for each in (signal.SIGINT, signal.SIGTERM)],
        "environment": dict(os.environ),
        "matplotlib": dict(dict.items(matplotlib.rcParams)),
        "streams": (sys.stdout, sys.stderr, sys.stdout.encoding),
        "limits": (csv.field_size_limit(), PIL.Image.MAX_IMAGE_PIXELS, sys.getrecursionlimit()),
        "numbers": (np.geterr(), float(np.float32(1e-30) * np.float32(1e-10))),
    }

before = state()
import slopewise as sw
from slopewise.assessment.drawings import Drawing
from slopewise.assessment.pages import address_of

def work(number):
    X = sw.read_table(sys.argv[2])
    y = X.pop("Outcome")
    model = sw.AutoClassifier(families=["linear"], folds=2, n_threads=1 + number % 2)
    [model, sw.NetworkClassifier(network=sw.zoo.mlp(4), epochs=2)][number // 3].fit(X, y).predict(X)
    address_of(Drawing("", "", lambda axes: axes.set_title("東京"), ()))

sys.setswitchinterval(1e-4)
with ThreadPoolExecutor(4) as pool:
    list(pool.map(work, range(4)))
print([(before[name], value) for name, value in state().items() if value != before[name]])
"""
    printed = run_python(code, TESTS, FOLDER / "commands1" / "train.csv", OPENBLAS_NUM_THREADS=2)
    assert printed.strip() == "[]"


def test_whatever_swaps_the_warning_filters_is_called_by_one_thread_at_a_time(monkeypatch):
    enter, unguarded = warnings.catch_warnings.__enter__, set()

    def watched(context):
        # A file's splitters work for a thread that holds the lock, and that puts the filters back after them.
        is_splitter = threading.current_thread().name.startswith("slopewise-splitter")
        if not (filters_lock._is_owned() or (is_splitter and repr(filters_lock).startswith("<locked"))):
            stack = [(frame.f_code.co_filename, line) for frame, line in traceback.walk_stack(None)]
            ours = [place for place in stack if place[0].startswith(str(Path(sw.__file__).parent))]
            if ours and not any("importlib" in file for file, _ in stack):
                unguarded.add(ours[0])
        return enter(context)

    monkeypatch.setattr(warnings.catch_warnings, "__enter__", watched)
    models = pickled_models() | {
        "mlp-array-stopping": sw.MLPClassifier((4,), early_stopping=True, max_iter=2),
        "mlp-array-lbfgs": sw.MLPClassifier((4,), solver="lbfgs", max_iter=2),
        "trees-table-scored": sw.BoostedTreesClassifier(n_trees=2, scoring="neg_log_loss", validation_fraction=0.3),
    }
    with quietly():
        for name, model in models.items():
            X, y = data_for(name)
            model.fit(X, y).predict(X)
        X = sw.read_table(FOLDER / "commands1" / "train.csv")
        sw.LinearRegressor().fit(X, X["Amount"], groups=X["Shop"], times=X["Joined"]).predict_interval(X, 0.5)
    assert not unguarded


def test_one_threads_quiet_silences_no_other():
    with quietly(), pytest.warns(sw.Notice) as heard, ThreadPoolExecutor(1) as pool:
        notify("not this")
        pool.submit(notify, "this").result()
    assert [str(each.message) for each in heard] == ["this"]


def test_blas_gets_its_threads_back_in_whatever_order_solvers_end():
    code = """
import os, scipy.linalg, threadpoolctl
from concurrent.futures import ThreadPoolExecutor
from slopewise.host.blas import blas_threads

def show():
    print(max((x["num_threads"] for x in threadpoolctl.threadpool_info() if x["user_api"] == "blas"), default=0))

threads, solvers = [ThreadPoolExecutor(1) for _ in range(2)], [blas_threads(1) for _ in range(2)]
show()
for thread, solver in zip(threads, solvers):
    thread.submit(solver.__enter__).result()
threads[0].submit(show).result()
if not hasattr(os, "fork") or not os.fork():
    print("child", end=" ")
    show()
    hasattr(os, "fork") and os._exit(0)
hasattr(os, "fork") and os.wait()
for thread, solver in zip(threads, solvers):
    thread.submit(solver.__exit__, None, None, None).result()
show()
with blas_threads(64):
    show()
"""
    before, during, child, after, asked = run_python(code, OPENBLAS_NUM_THREADS=2, PYTHONUNBUFFERED=1).splitlines()
    if int(before) < 2:
        pytest.skip("BLAS has no threads here that could be limited")
    assert (during, after, asked) == ("1", before, before)
    assert child == f"child {before if hasattr(os, 'fork') else during}"
