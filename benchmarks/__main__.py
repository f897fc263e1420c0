"""Run Slopewise beside its peers, and print the tables of docs/performance.md. Use idle cores."""

import argparse
import re
from pathlib import Path

from benchmarks import (
    accuracy,
    attention,
    budgets,
    chart,
    convex,
    kernels,
    large_files,
    linear,
    reasons,
    scale,
    serving,
    speed,
    startup,
    trees,
)

SUITES = {
    suite.__name__: suite
    for suite in (
        speed.mlp,
        speed.shapes,
        speed.together,
        speed.convnets,
        speed.augmentation,
        speed.drop_in,
        speed.bfloat16,
        speed.avx2,
        speed.gpu,
        kernels.kernels,
        startup.first_fit,
        startup.first_command,
        accuracy.images,
        budgets.time_to_accuracy,
        accuracy.tables,
        accuracy.arena,
        attention.embedding,
        attention.vit_step,
        attention.pretrained,
        linear.linear,
        convex.kernel,
        convex.crf,
        trees.trees,
        reasons.reasons,
        serving.serving,
        scale.growth,
        scale.ranks,
        large_files.out_of_core,
    )
}
USUAL = "mlp", "shapes", "together", "convnets", "augmentation", "drop_in"
NEED_DATA = {"images", "time_to_accuracy", "tables", "arena", "embedding", "pretrained", "linear", "kernel", "crf"}
PAGE = Path(__file__).parents[1] / "docs" / "performance.md"

parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
parser.add_argument("suites", nargs="*", default=USUAL, help=f"any of {', '.join(SUITES)}; by default the first six")
parser.add_argument("--rounds", type=int, default=3, help="how many turns each contender takes")
parser.add_argument("--only", default="", help="run only the cases whose name holds this text")
parser.add_argument("--data", type=Path, help="the folder of real data")
parser.add_argument("--write", action="store_true", help="put the tables into docs/performance.md")
options = parser.parse_args()
if unknown := set(options.suites) - set(SUITES):
    parser.error(f"there is no suite {unknown.pop()}")
if options.data is None and (wanting := NEED_DATA & set(options.suites)):
    parser.error(f"{wanting.pop()} needs --data")
for name in options.suites:
    text = SUITES[name](options)
    print(f"\n{name}\n\n{text}", flush=True)
    if options.write and not options.only:
        block = rf"(?s)(?<=<!-- {name} -->\n).*?(?=<!-- end -->)"
        PAGE.write_text(re.sub(block, lambda _, text=text: f"{text}\n", PAGE.read_text("utf-8"), count=1), "utf-8")
if options.write and {"mlp", "convnets"} <= set(options.suites):
    chart.draw()
