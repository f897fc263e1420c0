"""Nothing that surface.txt lists may go. After adding a name, record it: python tests/test_surface.py"""

import inspect
import types
from pathlib import Path

import typer

import slopewise
from slopewise.cli import app

RECORD = Path(__file__).with_name("surface.txt")
FORMULAS = {"value", "slope", "gradient"}  # their class's docstring gives them
# The workflows ask these of a model. They are in no manual, and are no promise.
CONTRACTS = {
    "answer", "choices", "copy_for_fold", "count_threads", "curves", "describe", "exact_contributions",
    "fit_members", "fit_rows", "has_learned", "images_", "labels_", "link_", "members_trial", "planned_link",
    "provenance_", "remember", "steered", "target_columns_", "terms", "traits",
}  # fmt: skip

# Only the workflows make these, so their constructors are no promise. What users read of them is.
SHOWN = "notices", "to_dict", "to_html"
FINDINGS = {
    "Result": (*SHOWN, "model", "scores", "predictions", "comparison", "importances", "cuts", "caught", "segments"),
    "Explanation": (
        *SHOWN,
        "importances",
        "effects",
        "reasons",
        "label",
        "result",
        "contributions",
        "base",
        "coefficients",
        "is_exact",
    ),
    "Inspection": (*SHOWN, "table"),
}


def arguments(name, function):
    """Each with its position if it has one, and its default."""
    for at, each in enumerate(inspect.signature(function).parameters.values()):
        place = "" if each.kind == each.KEYWORD_ONLY else f"{at}: "
        yield f"{name}({place}{each.name}{'' if each.default is each.empty else f'={each.default!r}'})"


def public(module):
    for short in module.__all__:
        name, value = f"{module.__name__.removeprefix('slopewise')}.{short}".lstrip("."), getattr(module, short)
        yield name, value
        if isinstance(value, types.ModuleType):
            yield from public(value)
        for member in dir(value) if isinstance(value, type) else ():
            home = next(each for each in value.__mro__ if member in vars(each))
            is_listed = member in {*FORMULAS, "count_parameters", "summary"} or (
                hasattr(value, "fit") and not member.endswith("_request") and member not in CONTRACTS
            )
            found = inspect.getattr_static(value, member)
            found = getattr(found, "fn", found)
            is_listed &= member != "set_callbacks"  # scikit-learn's own, and ours only where it has none
            if member[0] != "_" and is_listed and home.__module__.startswith("slopewise"):
                yield from [(f"{name}.{member}", found)] * isinstance(found, types.FunctionType | property)


def surface():
    for name, value in public(slopewise):
        yield name
        is_ours_to_make = name in FINDINGS or (isinstance(value, type) and issubclass(value, Exception))
        if callable(value) and not is_ours_to_make:
            yield from arguments(name, value)
    for name, members in FINDINGS.items():
        kind = getattr(slopewise, name)
        yield from (f"{name}.{each}" for each in members if hasattr(kind, each) or each in kind.__dataclass_fields__)
    for name, command in typer.main.get_command(app).commands.items():
        yield from (
            f"slopewise {name} {flag}" for each in command.params for flag in (*each.opts, *each.secondary_opts)
        )


def test_the_surface_is_as_recorded():
    recorded, found = set(RECORD.read_text("utf-8").splitlines()), set(surface())
    assert not recorded - found, "a promised name, argument or flag is gone or changed"
    assert not found - recorded, "record what is new"


def test_nothing_of_a_released_surface_is_gone():
    copies, found = sorted(RECORD.with_name("files").glob("surface*.txt")), set(surface())
    assert copies
    for copy in copies:
        assert not set(copy.read_text("utf-8").splitlines()) - found, copy.name


def test_every_public_name_has_a_docstring():
    assert [
        name for name, value in public(slopewise) if not value.__doc__ and name.split(".")[-1] not in FORMULAS
    ] == []


if __name__ == "__main__":
    earlier = RECORD.read_text("utf-8").splitlines() if RECORD.exists() else []
    RECORD.write_text("".join(f"{line}\n" for line in sorted({*earlier, *surface()})), "utf-8")
