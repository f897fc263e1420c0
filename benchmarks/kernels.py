"""Where a fit's time goes, and how near each kind of kernel comes to what the core can do."""

import statistics
import warnings
from collections import Counter

from benchmarks.cases import CONVNETS, MLPS
from benchmarks.report import table
from benchmarks.worker import slopewise_model
from slopewise.engine.backends.cpu import profile

SHOWN = 4


def _describe(kind, seconds, operations, peak):
    text = f"{kind} {seconds[kind] / seconds.total():.0%}"
    if operations[kind]:
        text += f" ({operations[kind] / seconds[kind] / peak:.0%})"
    return text


def kernels(options):
    warnings.simplefilter("ignore")
    rows = []
    for name, case in (dict(list(MLPS.items())[2:]) | CONVNETS).items():
        if options.only not in name:
            continue
        model = slopewise_model(case, "cpu")
        x, y = case.data()
        model.fit(x, y)
        peaks = []
        with profile.profiling() as found:
            for _ in range(options.rounds):
                peaks.append(profile.measure_peak())
                model.fit(x, y)
        peak = statistics.median(peaks)
        seconds = Counter()
        operations = Counter()
        for entry, spent in found.seconds.items():
            seconds[entry.operation] += spent
            operations[entry.operation] += found.operations[entry]
        longest = "; ".join(_describe(kind, seconds, operations, peak) for kind, _ in seconds.most_common(SHOWN))
        rows.append([name, f"{peak / 1e9:.0f}", f"{operations.total() / seconds.total() / peak:.0%}", longest])
    return table(["Network, input, batch", "Peak, GFLOP/s", "Whole fit", "Longest kernels"], rows)
