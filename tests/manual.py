"""Run a page of the manual. `python tests/manual.py [PAGE]...` also rewrites the pages' output and pictures.

A `python` block is run, and what it prints belongs in a `text` block just after it. In a `console` block, each line
that starts with `$` is a command, and its output follows it.
"""

import contextlib
import gzip
import io
import re
import runpy
import shlex
import shutil
import sys
import tempfile
import warnings
from pathlib import Path

import matplotlib.pyplot as plt
from helpers import mixed_table, picture_folder, real_data
from pretrained import real_model

from slopewise.cli import main

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/**/*.md"))]
BLOCK = re.compile(
    r"```python\n(?P<code>.*?)```\n(?P<shown>\n```text\n.*?```\n)?|```console\n(?P<lines>.*?)```\n", re.S
)
WEIGHTS = "timm/resnet18.a1_in1k", "sentence-transformers/all-MiniLM-L6-v2"


def _download(name):
    """From the data folder, in the place of the address."""
    if name == "hymenoptera_data.zip":
        shutil.copytree(real_data("hymenoptera"), "hymenoptera_data")
    elif name == "sms.tsv":
        Path(name).write_bytes(gzip.decompress(real_data("sparse/sms_spam.tsv.gz").read_bytes()))
    else:
        shutil.copy(real_data(f"asfound/{name}"), name)


def _run_command(line):
    program, *arguments = shlex.split(line, comments=True)
    if program == "curl":
        _download(arguments[-1].rpartition("/")[2])
    if program != "slopewise":
        return ""
    printed = io.StringIO()
    with contextlib.redirect_stdout(printed), contextlib.redirect_stderr(printed):
        try:
            main(arguments)
        except SystemExit as ending:
            assert not ending.code, printed.getvalue()
    return re.sub(r"^epoch \d.*\n", "", printed.getvalue(), flags=re.M)  # a terminal overwrites these


def _write_stand_ins():
    """For the reader's own files, which some pages name."""
    X, y = mixed_table(60)
    for name in ("churn.csv", "new_customers.csv"):
        X.assign(Churn=y > 4).to_csv(name, index=False)
    Path("new").mkdir()
    for path, name in zip(picture_folder(Path("photos"), count=5), ("1.jpg", "2.png"), strict=False):
        path.rename(Path("new", name))


def run_page(page):
    """In the current folder. Returns the page's text, with the output of this run."""
    names = {}

    def run_block(match):
        for name in WEIGHTS:
            if name in match[0]:
                real_model(name)
        if match["lines"]:
            commands = re.findall(r"^\$ (.*)", match["lines"], re.M)
            return "```console\n" + "".join(f"$ {each}\n{_run_command(each)}" for each in commands) + "```\n"
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            exec(match["code"], names)
        shown = f"\n```text\n{printed.getvalue()}```\n" if match["shown"] else ""
        return f"```python\n{match['code']}```\n{shown}"

    _write_stand_ins()
    return BLOCK.sub(run_block, page.read_text("utf-8"))


def _rewrite(page):
    text = run_page(page)
    page.write_text(re.sub(r" +$", "", text, flags=re.M), "utf-8")
    for name in re.findall(r"pictures/(\w+\.png)", text):
        example = ROOT / "examples" / Path(name).with_suffix(".py")
        if example.exists():
            runpy.run_path(str(example))
        if Path(name).exists():
            shutil.copy(name, ROOT / "docs" / "pictures")
    plt.close("all")


if __name__ == "__main__":
    plt.switch_backend("agg")
    warnings.simplefilter("ignore")
    for each in [Path(name).resolve() for name in sys.argv[1:]] or PAGES:
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            _rewrite(each)
