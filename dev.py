"""The project's commands, for every system: python dev.py COMMAND [more arguments for its program].

Each sets up what it needs in an environment of its own, beside this file.
"""

import argparse
import os
import subprocess
import sys
import tomllib
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
PROJECT = ROOT / "pyproject.toml"


def run(*command, **environment):
    status = subprocess.call([str(word) for word in command], cwd=ROOT, env=os.environ | environment)
    if status:
        sys.exit(status)


def prepare(*extras, name=".venv", pins=()):
    """The environment's folder of programs, once the project is installed there with these extras."""
    folder = ROOT / name
    programs = folder / ("Scripts" if os.name == "nt" else "bin")
    if not programs.exists():
        venv.create(folder, with_pip=True, symlinks=os.name != "nt")
    stamp = folder / "-".join(["has", *extras])
    if not stamp.exists() or stamp.stat().st_mtime < PROJECT.stat().st_mtime:
        project = f".[{','.join(extras)}]" if extras else "."
        pip = programs / "python", "-m", "pip", "--disable-pip-version-check"
        run(*pip, "install", "--quiet", "--editable", project, *pins)
        stamp.touch()
    return programs


def run_tests(programs, arguments):
    # The tests start many processes, and where Python is told to write no bytecode each would compile the source.
    run(programs / "python", "-m", "compileall", "-q", "src")
    # Each core has a worker, so the peers' idle threads would only spin on the others.
    idle = {"OPENBLAS_NUM_THREADS": "1", "OMP_WAIT_POLICY": "passive"}
    workers = "-n", "auto", "--maxprocesses", "8", "--dist", "worksteal"
    run(programs / "python", "-m", "pytest", *workers, *arguments, **idle)


def demo(arguments):
    """Train on a small sample, print a held-out score, and write demo.html."""
    run(prepare() / "slopewise", "demo", "--report", "demo.html", *arguments)


def test(arguments):
    """Run the tests."""
    run_tests(prepare("test"), arguments)


def test_long(arguments):
    """Run the checks that take too long for the tests."""
    run_tests(prepare("test"), ["benchmarks/checks", *arguments])


def test_lowest(arguments):
    """Run the tests on the lowest version of each dependency. It needs Python 3.11 or 3.12."""
    dependencies = tomllib.loads(PROJECT.read_text("utf-8"))["project"]["dependencies"]
    pins = [each.replace(">=", "==") for each in dependencies]
    pins.append("pyarrow==18.1")  # a hosted notebook has it, and pandas then offers its types
    run_tests(prepare("test", name=".venv-lowest", pins=pins), arguments)


def lint(arguments):
    """Check the style, the types and the direction of imports."""
    programs = prepare("test", "lint")
    run(programs / "ruff", "check", ".", *arguments)
    run(programs / "ruff", "format", "--check", ".")
    run(programs / "mypy")
    run(programs / "lint-imports")


def docs(arguments):
    """Write the manual to site/. A broken link, anchor or name fails it."""
    run(prepare("docs") / "mkdocs", "build", "--strict", *arguments)


def bench(arguments):
    """Run benchmarks."""
    run(prepare("bench") / "python", "-m", "benchmarks", *arguments)


if __name__ == "__main__":
    commands = {
        each.__name__.replace("_", "-"): each for each in (demo, test, test_long, test_lowest, lint, docs, bench)
    }
    parser = argparse.ArgumentParser(
        description=__doc__,
        epilog="\n".join(f"{name:13}{command.__doc__}" for name, command in commands.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("command", choices=commands)
    parser.add_argument("arguments", nargs=argparse.REMAINDER)
    options = parser.parse_args()
    commands[options.command](options.arguments)
