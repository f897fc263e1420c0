"""Draw the README's chart from the tables of docs/performance.md."""

import re
from pathlib import Path

import matplotlib as mpl
from matplotlib.figure import Figure

DOCS = Path(__file__).parents[1] / "docs"


def _ratios(suite, column):
    block = re.search(rf"(?s)<!-- {suite} -->\n(.*?)<!-- end", (DOCS / "performance.md").read_text("utf-8"))[1]
    header, _, *rows = (line.strip("| ").split(" | ") for line in block.splitlines())
    return {row[0].rpartition(",")[0]: float(row[header.index(column)].partition("x")[0]) for row in rows}


def draw():
    ratios = {f"MLP {name}": x for name, x in _ratios("mlp", "PyTorch").items()} | _ratios("convnets", "Steps")
    with mpl.rc_context({"svg.fonttype": "none", "svg.hashsalt": "", "font.size": 9}):
        ax = Figure((7, 3.4), layout="constrained").subplots()
        ax.bar_label(ax.barh(list(ratios), list(ratios.values()), 0.7, color="#2563a8"), fmt="%.1fx", padding=3)
        ax.axvline(1, color="#8a919c", linestyle="--", linewidth=1)
        ax.set(xlabel="times faster than PyTorch at training, on two cores, in float32", xscale="log")
        ax.set_xticks(ticks := [1, 2, 5, 10, 20, 50], map(str, ticks))
        ax.set_xlim(0.8, 1.3 * max(ratios.values()))
        ax.minorticks_off()
        ax.invert_yaxis()
        ax.spines[["top", "right"]].set_visible(False)
        no_metadata = dict.fromkeys(("Date", "Creator", "Format", "Type"))
        ax.figure.savefig(DOCS / "pictures" / "speed.svg", metadata=no_metadata)
