"""Run workers, and lay their figures out as Markdown."""

import json
import statistics
import subprocess
import sys
import time


def timed(function, *arguments):
    start = time.perf_counter()
    result = function(*arguments)
    return time.perf_counter() - start, result


def in_process(*arguments):
    command = [sys.executable, "-m", *map(str, arguments)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, text=True)


def result_of(process):
    output = process.communicate()[0]
    if process.returncode:
        raise SystemExit(f"{' '.join(process.args)} failed.")
    return json.loads(output)


def duration(seconds):
    value, unit = (
        (seconds, "s") if seconds >= 1 else (seconds * 1e3, "ms") if seconds >= 1e-3 else (seconds * 1e6, "µs")
    )
    return f"{value:.{0 if value >= 100 else 1 if value >= 10 else 2}f} {unit}"


def spread(seconds):
    return f"{duration(statistics.median(seconds))} ({duration(min(seconds))} to {duration(max(seconds))})"


def in_turns(functions, rounds):
    """Each one's first time, and its times in the later rounds. A pause lets the last one's threads stop spinning."""
    seconds = {name: [] for name in functions}
    for _ in range(rounds + 1):
        for name, function in functions.items():
            time.sleep(0.2)
            seconds[name].append(timed(function)[0])
    return {name: each[0] for name, each in seconds.items()}, {name: each[1:] for name, each in seconds.items()}


def lead(theirs, ours):
    """The median of the rounds' ratios, with their range."""
    ratios = [other / own for other, own in zip(theirs, ours, strict=True)]
    return f"{times(statistics.median(ratios))} ({min(ratios):.2f} to {max(ratios):.2f})"


def times(ratio):
    return f"{ratio:.{0 if ratio >= 20 else 1 if ratio >= 3 else 2}f}x"


def table(header, rows):
    lines = [header, ["---"] + ["---:"] * (len(header) - 1), *rows]
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)
