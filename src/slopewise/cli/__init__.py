"""The command line. Each command parses, calls one workflow and prints. Numeric libraries load only once one runs."""

from __future__ import annotations

import shlex
import sys
import warnings
from typing import Annotated

import typer

import slopewise
from slopewise.cli import compare, demo, embed, evaluate, explain, export, inspect, output, predict, train
from slopewise.cli.endings import ending_well
from slopewise.cli.headings import CommandWithHeadings
from slopewise.host import signals, terminal
from slopewise.workflows.invocation import invoked_as

COMMANDS = (
    demo.demo,
    inspect.inspect,
    train.train,
    predict.predict,
    evaluate.evaluate,
    explain.explain,
    compare.compare,
    embed.embed,
    export.export,
)
app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
for command in COMMANDS:
    app.command(cls=CommandWithHeadings)(ending_well(command))


def _print_version(wanted: bool) -> None:
    if wanted:
        print(slopewise.__version__)
        raise typer.Exit


@app.callback()
def _about(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Show the version.")] = False,
) -> None:
    """Train neural networks on your own tables and images, fast, on an ordinary CPU."""


def main(arguments: list[str] | None = None) -> None:
    """Results go to standard output; notices, and a user's mistake as one message, to standard error."""
    terminal.prepare_streams()
    output.notices.clear()
    typed = shlex.join(["slopewise", *(sys.argv[1:] if arguments is None else arguments)])
    listener = signals.Listener()
    try:
        with signals.interrupting(listener), terminal.surviving_closed_streams(), invoked_as(typed):
            _run(arguments)
    except KeyboardInterrupt:
        sys.exit(listener.status)
    except (SystemExit, RuntimeError, SystemError):  # DuckDB and Numba pass an interruption on as these errors
        if listener.heard is None:
            raise
        sys.exit(listener.status)


def _run(arguments: list[str] | None) -> None:
    with warnings.catch_warnings():
        warnings.simplefilter("always", slopewise.Notice)
        warnings.filterwarnings("ignore", module="PIL.Image", message="Image size")  # we have a limit of our own
        warnings.showwarning = output.show_notice
        try:
            app(arguments, prog_name="slopewise")
        except (ValueError, OSError, ImportError, MemoryError) as error:
            if terminal.is_closed_pipe(error):
                return
            output.say(_in_words(error), "Error: ", sys.stderr)
            sys.exit(1)


def _in_words(error: Exception) -> str:
    if isinstance(error, OSError) and error.strerror and error.filename:
        return f"{error.filename}: {error.strerror}."
    return str(error) or "There is not enough memory."
