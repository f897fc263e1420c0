"""What MkDocs cannot read from docs/: the examples, the commands' help, and docstrings as they are once imported."""

import inspect
import io
import pkgutil
import re
from contextlib import redirect_stdout, suppress
from pathlib import Path

import griffe
import typer
from mkdocs.structure.files import File

from slopewise.cli import app

EXAMPLES = Path(__file__).resolve().parents[1] / "examples"
COMMANDS = "<!-- commands -->"
HELP_WIDTH = 100


def on_files(files, config):
    """Each example becomes a page."""
    for path in sorted(EXAMPLES.glob("*.py")):
        content = f"# {path.name}\n\n````python\n{path.read_text('utf-8')}````\n"
        files.append(File.generated(config, f"examples/{path.stem}.md", content=content))
    return files


def on_page_markdown(markdown, **_):
    # In the repository the examples lie beside docs/, and in the site one level further in.
    markdown = re.sub(r"\]\(\.\./((?:\.\./)*examples/\w+)\.py\)", r"](\1.md)", markdown)
    if COMMANDS not in markdown:
        return markdown
    sections = [f"## {name}\n\n```text\n{help_of(name)}```" for name in typer.main.get_command(app).commands]
    return markdown.replace(COMMANDS, "\n\n".join(sections))


def help_of(command):
    printed = io.StringIO()
    with redirect_stdout(printed), suppress(SystemExit):
        app([command, "--help"], prog_name="slopewise", terminal_width=HELP_WIDTH)
    return printed.getvalue()


class RunTimeDocstrings(griffe.Extension):
    """mkdocstrings reads the source, where a docstring lacks its shared texts, and a dataclass its signature."""

    def on_class(self, *, cls, **_):
        if is_composed(cls):
            found = pkgutil.resolve_name(cls.path)
            cls.docstring.value = inspect.getdoc(found)
            parameters = griffe.Parameters(griffe.Parameter("self"), *parameters_of(found))
            cls.set_member("__init__", griffe.Function("__init__", parameters=parameters))

    def on_function(self, *, func, **_):
        if is_composed(func):
            found = pkgutil.resolve_name(func.path)
            func.docstring.value = inspect.getdoc(found)
            func.parameters = griffe.Parameters(*parameters_of(found))


def is_composed(definition):
    return any(decorator.callable_path.endswith(".documented") for decorator in definition.decorators)


def parameters_of(thing):
    """Without their types, whose names are our own. The docstring says what each takes."""
    kinds = dict(zip(type(inspect.Parameter.KEYWORD_ONLY), griffe.ParameterKind, strict=True))
    for each in inspect.signature(thing).parameters.values():
        default = None if each.default is each.empty else repr(each.default)
        yield griffe.Parameter(each.name, kind=kinds[each.kind], default=default)
