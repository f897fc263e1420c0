"""Contenders that stay alive and take turns, so that a slow spell of the machine falls on all alike."""

import contextlib
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass, field

AVX2 = {
    "SLOPEWISE_ISA": "avx2",
    "ATEN_CPU_CAPABILITY": "avx2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "XLA_FLAGS": "--xla_cpu_max_isa=AVX2",
}
PAUSE = 0.2  # seconds, in which the last contender's threads stop spinning


class Contender:
    def __init__(self, name, cache, device="cpu"):
        self.name = name
        environment = os.environ | {"SLOPEWISE_CACHE": cache, "TORCHINDUCTOR_CACHE_DIR": cache}
        if name.endswith("AVX2"):
            environment |= AVX2
        command = [sys.executable, "-m", "benchmarks.worker", name, device]
        self.process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=environment
        )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.communicate()

    def start(self, case):
        print(case, file=self.process.stdin, flush=True)

    def finish(self):
        line = self.process.stdout.readline()
        if not line:
            raise SystemExit(f"{self.name} failed.")
        return json.loads(line)

    def turn(self, case):
        time.sleep(PAUSE)
        self.start(case)
        figures = self.finish()
        print(case, self.name, figures, file=sys.stderr)
        return figures


@dataclass
class Times:
    """A contender's first fit, its best in each round, and its process's peak memory."""

    cold: float
    peak: int
    rounds: list[float] = field(default_factory=list)
    steps: list[float] = field(default_factory=list)  # the part of each round's fit that the steps took

    @property
    def warm(self):
        return statistics.median(self.rounds)


@contextlib.contextmanager
def started(names, device="cpu"):
    """Each has an empty cache, so that a cold fit compiles."""
    with contextlib.ExitStack() as stack:
        caches = [stack.enter_context(tempfile.TemporaryDirectory()) for _ in names]
        yield [stack.enter_context(Contender(*each, device)) for each in zip(names, caches, strict=True)]


def take_turns(case, contenders, rounds):
    results = {}
    for contender in contenders:
        figures = contender.turn(case)
        results[contender.name] = Times(figures["best"], figures["peak"])
    for _ in range(rounds):
        for contender in contenders:
            figures = contender.turn(case)
            results[contender.name].rounds.append(figures["best"])
            results[contender.name].steps.append(figures.get("steps", figures["best"]))
    return results


def race(case, names, rounds):
    with started(names) as contenders:
        return take_turns(case, contenders, rounds)
