"""Each public name says what its arguments mean, and has an example that runs."""

import doctest
import inspect
import re
import subprocess
import sys
from pathlib import Path

import matplotlib.pyplot as plt
import pytest
from pretrained import tiny_bert

import slopewise as sw
from slopewise import nn
from slopewise.docstrings.composing import documented, shared

PART_MODULES = nn, nn.init, sw.losses, sw.penalties, sw.optim, sw.schedules
FINDINGS = "Explanation", "Inspection", "RangeTest", "Result", "Trace"  # only we make them, so they list attributes
ERRORS = "DivergenceError", "Notice"


def callables_of(*modules):
    found = {}
    for module in modules:
        for name in module.__all__:
            if callable(getattr(module, name)):
                found[f"{module.__name__}.{name}".removeprefix("slopewise.")] = getattr(module, name)
    return found


def methods_of(estimators):
    """Our own, each once, however many estimators inherit it."""
    found = {}
    for estimator in estimators:
        for name in dir(estimator):
            member = inspect.getattr_static(estimator, name)
            member = getattr(member, "fn", member)  # of available_if
            is_public = not name.startswith("_") and name != "set_callbacks"  # scikit-learn's, where it has any
            if is_public and inspect.isfunction(member) and member.__module__.startswith("slopewise"):
                found[member.__qualname__] = member
    return found


MAIN = callables_of(sw, sw.zoo, sw.rules, sw.plot)
PARTS = callables_of(*PART_MODULES)
ESTIMATORS = {name: each for name, each in MAIN.items() if hasattr(each, "fit")}
WITH_EXAMPLES = {
    **MAIN,
    **{name: each for name, each in PARTS.items() if inspect.isfunction(each)},
    **{module.__name__.removeprefix("slopewise."): module for module in PART_MODULES},
}
WITH_ARGUMENTS = {
    **{name: each for name, each in MAIN.items() if name not in (*FINDINGS, *ERRORS)},
    **{name: each for name, each in PARTS.items() if not inspect.isabstract(each)},
    **methods_of(ESTIMATORS.values()),
}


def entries(thing, heading):
    section = re.search(rf"^{heading}:\n((?:    .*\n?)+)", inspect.getdoc(thing), re.MULTILINE)
    pairs = re.findall(r"^    \**(\w+): (.*(?:\n        .*)*)", section[1] if section else "", re.MULTILINE)
    return {name: " ".join(text.split()) for name, text in pairs}


@pytest.mark.parametrize("name", WITH_ARGUMENTS)
def test_each_argument_is_described_with_its_default(name):
    parameters = dict(inspect.signature(WITH_ARGUMENTS[name]).parameters)
    parameters.pop("self", None)
    described = entries(WITH_ARGUMENTS[name], "Args")
    assert described.keys() == parameters.keys()
    for argument, text in described.items():
        meaning, _, default = text.partition(" Default: ")
        assert meaning.endswith(".")
        assert not meaning.startswith("...")
        if parameters[argument].default is not inspect.Parameter.empty:
            assert eval(default.strip("`.")) == parameters[argument].default


@pytest.mark.parametrize("name", FINDINGS)
def test_the_attributes_of_a_finding_exist(name):
    described = entries(MAIN[name], "Attributes")
    assert described
    assert described.keys() <= {*dir(MAIN[name]), *MAIN[name].__dataclass_fields__}


@pytest.mark.filterwarnings("ignore::slopewise.Notice")
@pytest.mark.parametrize("name", WITH_EXAMPLES)
def test_the_example_runs(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    plt.switch_backend("agg")
    test = doctest.DocTestParser().get_doctest(inspect.getdoc(WITH_EXAMPLES[name]), {}, name, None, None)
    if "import torch" in test.docstring:
        pytest.importorskip("torch", reason="PyTorch is not installed")
    if name == "embed":  # a folder of the model's name takes the place of its download
        pytest.importorskip("tokenizers")
        tiny_bert(Path("sentence-transformers", "all-MiniLM-L6-v2"))
    outcome = doctest.DocTestRunner().run(test, clear_globs=False)
    plt.close("all")
    assert outcome.attempted > outcome.failed == 0
    if name in ESTIMATORS:
        check_fitted_attributes(test.globs["model"])


def check_fitted_attributes(model):
    described = entries(type(model), "Attributes").keys()
    # A blend has no epochs of its own, so its history is empty.
    found = {name for name in vars(model) if name.endswith("_") and not name.startswith("_")}
    assert found - described <= {"history_"}
    only_sometimes = {"feature_names_in_", "path_", "range_test_"}
    assert [name for name in described - only_sometimes if not hasattr(model, name)] == []


def test_a_text_replaces_or_continues_a_shared_one():
    base = shared("Args:\n    rows: How many.\n    seed: Any.\n    unused: Never shown.\nExamples:\n    >>> rows = 1")

    @documented(base)
    def draw(rows, *, seed="auto"):
        """Draw some.

        Args:
            seed: Its own.
            rows: ... At least 1.

        Examples:
            >>> draw(rows)
        """

    assert entries(draw, "Args") == {"rows": "How many. At least 1.", "seed": 'Its own. Default: `"auto"`.'}
    assert draw.__doc__.endswith("Examples:\n    >>> rows = 1\n    >>> draw(rows)")


def test_the_composing_works_without_docstrings():
    # Only what needs no other library, which Python would otherwise compile anew for -OO.
    code = (
        "from slopewise.docstrings import blend, convex, networks, parts, plots, sklearn_mlp, trees, workflows\n"
        "from slopewise.docstrings.composing import documented\n"
        "print(documented(workflows.FINDINGS, trees.TREES)(lambda n_trees: 7)(1))"
    )
    assert subprocess.run([sys.executable, "-OO", "-c", code], capture_output=True, text=True).stdout == "7\n"
