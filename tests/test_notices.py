"""The page of notices quotes what the source says, and leaves no notice out. The source is read, and never run."""

import ast
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PACKAGE = ROOT / "src" / "slopewise"
PAGE = ROOT / "docs" / "reference" / "notices.md"
# Each of these files has one call whose words are put together elsewhere. The page must have these stretches for it.
# They are listed here, so a new wording that goes through such a call is not found by itself.
BUILT_ELSEWHERE = {
    "data/surprises.py": [
        "never seen in training",
        "far outside the … to … of training",
        "with no time zone, where training's had one",
        "with a time zone, unlike training's",
    ],
    "engine/backends/__init__.py": ["Slopewise cannot generate machine code here"],
    "families/crf/estimator.py": ["L-BFGS stopped after … iterations, short of the optimum"],
    "families/linear/convex.py": ["above its minimum, relatively"],
    "families/network/estimator.py": ["The network did not learn"],
}


def wording(node):
    """The text of a string, with … for each part that varies."""
    if isinstance(node, ast.JoinedStr):
        return "".join(wording(part) for part in node.values)
    if isinstance(node, ast.Constant) and isinstance(node.value, str):
        return node.value
    return "…"


def gives_a_warning(node):
    return isinstance(node, ast.Call) and ast.unparse(node.func) in ("notify", "warnings.warn")


@pytest.fixture(scope="module")
def sources():
    """The nodes of each file."""
    found = {}
    for path in sorted(PACKAGE.rglob("*.py")):
        tree = ast.parse(path.read_text("utf-8"))
        found[path.relative_to(PACKAGE).as_posix()] = list(ast.walk(tree))
    return found


@pytest.fixture(scope="module")
def stretches():
    """What stands between backticks in the column "It says"."""
    cells = re.findall(r"^\| (`.*?) \|", PAGE.read_text("utf-8"), re.MULTILINE)
    return re.findall(r"`(.+?)`", " ".join(cells))


def test_each_stretch_on_the_page_is_in_the_source(sources, stretches):
    strings = []
    for nodes in sources.values():
        docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
        strings += [wording(node) for node in nodes if node not in docstrings]
    text = "\n".join(strings)
    assert [stretch for stretch in stretches if stretch not in text] == []


def test_each_notice_has_a_stretch_on_the_page(sources, stretches):
    unquoted = []
    for name, nodes in sources.items():
        if name == "errors.py":  # it defines `notify`
            continue
        for call in filter(gives_a_warning, nodes):
            message = wording(call.args[0])
            if not any(stretch in message for stretch in stretches):
                unquoted.append((name, message))
    assert [name for name, _ in unquoted] == list(BUILT_ELSEWHERE), unquoted


@pytest.mark.parametrize("name", BUILT_ELSEWHERE)
def test_a_message_that_is_built_elsewhere_is_on_the_page(name, stretches):
    assert set(BUILT_ELSEWHERE[name]) <= set(stretches)
