"""Classes and fields may be renamed, and formats may follow each other, with no harm to a file."""

import dataclasses
import importlib
import json
import pickle
import pkgutil

import numpy as np
import pytest
from released import FOLDER

import slopewise as sw
from slopewise.files import container, migrations, names, old_pickles
from slopewise.files.parts import Part

X = np.sin(np.arange(120.0)).reshape(40, 3)


@dataclasses.dataclass(frozen=True)
class Robust(sw.losses.Loss):
    """The Huber loss, as a later release might call it and its field."""

    width: float = 1.0
    task = "regression"

    def value(self, xp, f, y):
        return sw.losses.Huber(self.width).value(xp, f, y)

    def gradient(self, xp, f, y):
        return sw.losses.Huber(self.width).gradient(xp, f, y)


def test_every_released_part_is_still_saved_under_its_names():
    for path in FOLDER.glob("parts*.json"):
        for name, fields in json.loads(path.read_text()).items():
            kind = names.class_named(name)
            assert names.saved_name(kind) == name
            assert set(fields) <= set(names.to_saved(kind, {each.name: None for each in kind.declared()})), name


def test_every_part_of_ours_has_a_saved_name():
    for module in pkgutil.walk_packages(sw.__path__, "slopewise."):
        if not any(word in module.name for word in ("__main__", "xla", "pytorch")):
            importlib.import_module(module.name)
    waiting, unnamed = [Part], []
    while waiting:
        kind = waiting.pop()
        waiting += kind.__subclasses__()
        is_ours = kind.__module__.startswith("slopewise.") and not kind.__name__.startswith("_")
        if is_ours and not kind.__subclasses__() and not kind.is_built_in():
            unnamed.append(kind)
    assert not unnamed


@pytest.mark.parametrize("module", old_pickles.OLD_HOMES)
def test_every_class_is_found_where_an_old_pickle_looks(module):
    for name in old_pickles.OLD_HOMES[module].split():
        reference = f"c{module}\n{old_pickles.OLD_CLASS_NAMES.get(name, name)}\n."
        assert pickle.loads(reference.encode()) is names.class_named(name)


def test_no_other_missing_module_is_made_up():
    with pytest.raises(ModuleNotFoundError):
        importlib.import_module("slopewise.estimators.nothing")


def test_a_renamed_class_and_field_read_and_write_the_same_file(tmp_path, monkeypatch):
    sw.LinearRegressor(loss=sw.losses.Huber(2.5), alpha=0.1).fit(X, X[:, 0]).save(tmp_path / "before")
    state = sw.losses.Huber(2.5).__getstate__()
    monkeypatch.setattr(
        names, "class_named", lambda name, find=names.class_named: {"Huber": Robust}.get(name) or find(name)
    )
    monkeypatch.setattr(names, "_names", names._names | {f"{Robust.__module__}:Robust": "Huber"})
    monkeypatch.setitem(names.RENAMED, "Huber", {"delta": "width"})
    model = sw.load(tmp_path / "before")
    assert model.loss == Robust(width=2.5)
    model.save(tmp_path / "after")
    assert container.read_file(tmp_path / "after").description == container.read_file(tmp_path / "before").description
    unpickled = Robust.__new__(Robust)
    unpickled.__setstate__(state)
    assert unpickled == Robust(width=2.5)


def test_a_file_takes_each_step_from_its_format_to_todays(tmp_path, monkeypatch):
    def step(number):
        return lambda contents: contents._replace(description={"steps": [*contents.description["steps"], number]})

    monkeypatch.setattr(migrations, "STEPS", {1: step(1), 2: step(2)})
    for version in (1, 2, 3):
        monkeypatch.setattr(migrations, "FORMAT_VERSION", version)
        container.write_file(tmp_path / str(version), {"steps": []}, {})
    assert [container.read_file(tmp_path / name).description["steps"] for name in "123"] == [[1, 2], [2], []]


def test_each_format_has_its_step_and_its_samples():
    assert set(migrations.STEPS) == set(range(1, migrations.FORMAT_VERSION))
    assert all((FOLDER / f"format{number + 1}").is_dir() for number in range(migrations.FORMAT_VERSION))
