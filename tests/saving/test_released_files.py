import copy
import json
import os
import pickle
import subprocess
import sys
import warnings

import numpy as np
import pandas as pd
import pytest
from released import FOLDER, answers, data_for, models, resumed, through_read_table

import slopewise as sw
from slopewise.cli import main
from slopewise.engine.jit.target import runnable_targets
from slopewise.files import container


def each_of(paths):
    paths = sorted(paths)
    assert paths
    return pytest.mark.parametrize("path", paths, ids=[f"{path.parent.name}-{path.stem}" for path in paths])


def recorded(path, suffix=".json"):
    return json.loads(path.with_suffix(suffix).read_text())


PATHS = sorted(path for path in FOLDER.glob("format*/*") if path.suffix != ".json")
EACH_FILE = each_of(PATHS)
# This model scales its encoder's rounding by 1e7, so it repeats its answers only in the arithmetic that gave them.
RECORDED_WITH = {FOLDER / "format4" / "linear-album.slopewise": "avx2"}


def answers_with(instruction_set, path):
    """In a new process, since this one keeps the encoders that it has compiled."""
    if instruction_set not in runnable_targets():
        pytest.skip(f"its answers were recorded with {instruction_set}, which this CPU lacks")
    code = (
        "import sys, slopewise as sw; from released import answers, data_for\n"
        "print(answers(sw.load(sys.argv[1], warm=True), data_for(sys.argv[2])[0]))"
    )
    environment = os.environ | {"SLOPEWISE_ISA": instruction_set}
    command = [sys.executable, "-c", code, path, path.stem]
    return json.loads(subprocess.check_output(command, cwd=FOLDER.parent, env=environment))


@EACH_FILE
def test_a_released_file_predicts_what_it_did(path, tmp_path):
    model, (X, _) = sw.load(path, warm=True), data_for(path.stem)
    found = answers_with(RECORDED_WITH[path], path) if path in RECORDED_WITH else answers(model, X)
    assert found == pytest.approx(recorded(path), abs=1e-5)
    model.save(tmp_path / "again")
    for other in (sw.load(tmp_path / "again"), pickle.loads(pickle.dumps(model))):
        assert np.array_equal(
            getattr(other, "predict_proba", other.predict)(X), getattr(model, "predict_proba", model.predict)(X)
        )


@each_of(FOLDER.glob("format*/*.checkpoint"))
def test_a_released_checkpoint_resumes_as_it_did(path, tmp_path):
    model, expected = resumed(path, tmp_path), recorded(path, ".resumed.json")
    assert model.history_["loss"][:-2] == sw.load(path).history_["loss"]
    assert model.history_["loss"] == pytest.approx(expected["loss"], abs=1e-4)
    assert answers(model, data_for(path.stem)[0]) == pytest.approx(expected["answers"], abs=1e-4)


@each_of(FOLDER.glob("pickles*/*.pickle"))
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
def test_a_released_pickle_predicts_what_it_did_and_can_be_saved(path, tmp_path):
    model, (X, _) = pickle.loads(path.read_bytes()), data_for(path.stem)
    assert answers(model, X) == pytest.approx(recorded(path), abs=1e-5)
    model.save(tmp_path / "again")
    assert answers(sw.load(tmp_path / "again"), X) == answers(model, X)


@each_of(FOLDER.glob("commands*/*.slopewise"))
def test_a_model_of_the_command_line_predicts_a_typed_table_as_it_did(path, tmp_path):
    interval = ["--interval", "0.8"] if "numbers" in path.stem else []
    with pytest.raises(SystemExit) as ending:
        main(["predict", str(path), str(path.with_name("new.csv")), "--out", str(tmp_path / "out.csv"), *interval])
    assert not ending.value.code
    found, expected = pd.read_csv(tmp_path / "out.csv"), pd.read_csv(path.with_suffix(".csv"))
    pd.testing.assert_frame_equal(found, expected, rtol=1e-6, atol=1e-5)


@each_of(FOLDER.glob("commands*/*.slopewise"))
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
def test_a_model_of_the_command_line_gets_from_read_table_what_it_did(path):
    for model in (sw.load(path), pickle.loads(path.with_suffix(".pickle").read_bytes())):
        found = through_read_table(model, path.with_name("new.csv"))
        np.testing.assert_allclose(found, recorded(path), rtol=1e-6, atol=1e-5)


@pytest.mark.skipif(sys.platform == "win32", reason="each file is opened in a forked process")
def test_each_file_opens_in_a_process_that_has_imported_no_family():
    code = (
        "import os, sys, numba, pandas, sklearn.metrics, slopewise.estimator.saving as files\n"
        "for path in sys.argv[1:]:\n"
        "    if not os.fork(): print(type(files.load(path)).__name__, flush=True); os._exit(0)\n"
        "    assert os.wait()[1] == 0"
    )
    result = subprocess.run([sys.executable, "-c", code, *PATHS], capture_output=True, text=True)
    assert len(result.stdout.split()) == len(PATHS) >= len(models()), result.stderr


def places(node):
    for key, child in node.items() if isinstance(node, dict) else enumerate(node) if isinstance(node, list) else ():
        yield node, key
        yield from places(child)


def mutated(description, arrays, generator):
    description, arrays = copy.deepcopy(description), dict(arrays)
    if generator.random() < 0.5:
        name = generator.choice(sorted(arrays))
        array, wild = arrays[name], arrays[name].copy()
        wild.reshape(-1)[:: generator.integers(1, 5)] = np.array(generator.choice([-1, 3, 255, 2**31 - 1])).astype(
            wild.dtype
        )
        choices = array[:-1], array[..., :-1], array.T, array.ravel(), array.astype(np.int16), wild, wild, wild
        arrays[name] = choices[generator.integers(len(choices))]
    else:
        node, key = (found := list(places(description["fitted"])))[generator.integers(len(found))]
        choices = None, -1, 0, 7, 10**12, "x", [], {"float": "nan"}
        if generator.random() < 0.2:
            del node[key]
        else:
            node[key] = choices[generator.integers(len(choices))]
    return description, arrays


@EACH_FILE
def test_a_file_that_lies_under_a_true_checksum_gives_a_result_or_a_clear_error(path, tmp_path):
    contents, (X, y), refused = container.read_file(path), data_for(path.stem), 0
    for seed in range(40):
        with warnings.catch_warnings(action="ignore"):
            container.write_file(tmp_path / "file", *mutated(*contents, np.random.default_rng(seed)))
            try:
                assert len(sw.load(tmp_path / "file").predict(X)) == len(y)
            except ValueError:
                refused += 1
    assert refused


def test_deep_nesting_and_a_huge_header_are_refused(tmp_path):
    description, arrays = container.read_file(PATHS[0])
    description["fitted"]["history_"] = json.loads("[" * 300 + "]" * 300)
    container.write_file(tmp_path / "deep", description, arrays)
    (tmp_path / "huge").write_bytes((2**40).to_bytes(8, "little") + PATHS[0].read_bytes()[8:])
    for name in ("deep", "huge"):
        with pytest.raises(ValueError, match="past the limit"):
            sw.load(tmp_path / name)
