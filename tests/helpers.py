"""Shared by the tests: real data where it is present, and one training step on any back end."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from slopewise.data.encoding.contract import Settings
from slopewise.data.encoding.features import TableEncoding
from slopewise.engine.backends.cpu.loading import load_plan
from slopewise.engine.backends.cpu.planner import plan_program
from slopewise.engine.formulas import losses
from slopewise.engine.program import Program
from slopewise.families.network.architecture import Architecture
from slopewise.families.network.network import Network, in_batches
from slopewise.families.network.objective import Objective
from slopewise.nn.scope import Tape
from slopewise.training.examples import Examples

DATA = Path(os.environ.get("SLOPEWISE_DATA", Path(__file__).parents[2] / "shared" / "data"))


def real_data(name):
    if not (DATA / name).exists():
        pytest.skip(f"{name} is not in the data folder; set SLOPEWISE_DATA")
    return DATA / name


def start_python(code, *arguments, **environment):
    command = [sys.executable, "-c", code, *map(str, arguments)]
    environment = os.environ | {name: str(value) for name, value in environment.items()}
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, encoding="utf-8", env=environment)


def printed_by(process):
    """It must end well, and not by a signal."""
    printed, errors = process.communicate()
    assert process.returncode == 0, errors
    return printed


def run_python(code, *arguments, **environment):
    return printed_by(start_python(code, *arguments, **environment))


def make_objective(
    backend, phi, example, rows, batch, outputs=3, loss=None, augmentation=None, pixels=False, inputs=None, **options
):
    """An objective on seeded data, with seeded weights and no parameter left at zero."""
    generator = np.random.default_rng(0)
    shape = (rows, *example) if example[:2] != (1, 1) else (rows, example[2])
    if inputs is None:
        inputs = generator.integers(0, 256, shape, np.uint8) if pixels else generator.standard_normal(shape, np.float32)
    loss = loss or losses.Squared()
    targets = generator.standard_normal((rows, outputs), np.float32)
    if loss.task == "classification":
        targets = np.sign(targets) if outputs == 1 else targets.argmax(axis=1)[:, None].astype(np.float32)
    network = Network(Architecture(phi, example, outputs, normalizes=pixels), backend)
    network.initialize(generator)
    offsets = network.read(name for name, each in network.parameters.items() if each.role == "offset")
    network.write({name: array + generator.normal(0, 0.3, array.shape) for name, array in offsets.items()})
    if pixels:
        network.write({"input.mean": np.full(example[2], 128), "input.scale": np.full(example[2], 1 / 64)})
    examples = Examples(inputs, targets, generator.uniform(0.5, 2, rows), np.arange(rows, dtype=np.int32))
    options = {"penalty": None, "alpha": 0} | options
    return Objective(network, examples, loss, batch_size=batch, augmentation=augmentation, **options)


def planned_afresh(program, target, threads):
    """In the place of `load_program`, whose caches know nothing of a patched constant."""
    return load_plan(plan_program(program, target, threads), target)


def gradients_on(backend, *arguments, **options):
    """Each batch's loss and gradients, then the running statistics and the predictions."""
    objective = make_objective(backend, *arguments, **options)
    tape, total = objective.record()
    assert isinstance(tape, Tape)
    feeds = in_batches(objective.examples.rows[::-1].copy(), objective.batch_size)
    steps = len(feeds["count"])
    feeds |= {"key": np.arange(steps, dtype=np.int32) * 7919 + 5, "share": np.full(steps, 0.5)}
    run = objective.network.prepare(tape, Program({"loss": total, **tape.gradients}, tape.updates))
    results = run(objective.tables, feeds, steps)
    return (
        results
        | objective.network.read(tape.updates)
        | {"scores": objective.network.evaluate(objective.examples.inputs)}
    )


def assert_agree(found, expected, tolerance=2e-4):
    assert found.keys() == expected.keys()
    for name, array in expected.items():
        # Some gradients are truly zero, such as a bias's before batch norm, so there is a floor.
        assert np.abs(found[name] - array).max() <= tolerance * max(np.abs(array).max(), 0.1), name


def picture_folder(folder, colours=("blue", "red"), count=12):
    """A folder per colour, of noisy pictures in mixed sizes. Returns their paths, in order."""
    generator, paths = np.random.default_rng(0), []
    for colour in colours:
        (folder / colour).mkdir(parents=True)
        for number in range(count):
            pixels = np.asarray(Image.new("RGB", tuple(generator.integers(16, 24, 2).tolist()), colour))
            paths.append(folder / colour / f"{number:02}.png")
            Image.fromarray((0.7 * pixels + generator.uniform(0, 70, pixels.shape)).astype(np.uint8)).save(paths[-1])
    return paths


def mixed_table(rows, seed=0):
    """A frame with every kind of column but text, with gaps; and a number that depends on all of them."""
    generator = np.random.default_rng(seed)
    size, stamp = generator.normal(size=(2, rows))
    shops, colours, hours = (generator.integers(0, most, rows) for most in (14, 4, 40_000))
    frame = pd.DataFrame(
        {
            "size": np.where(generator.random(rows) < 0.1, np.nan, size.round(1)),
            "stamp": 1.7e9 + stamp,
            "colour": np.array(["Dark Red", "Grün (x+)", "Straße", None], object)[colours],
            "shop": [f"S{number}" for number in shops],
            "day": pd.Timestamp("1998-01-01") + pd.to_timedelta(hours, "h"),
        }
    )
    season = np.cos(frame.day.dt.day_of_year / 58) + frame.day.dt.day / 15 + (frame.day.dt.day_of_week > 4)
    return frame, size + stamp + colours % 2 + shops % 3 + season.to_numpy() + frame["size"].isna().to_numpy()


def encode(table, scaling):
    """A network's encoding of a table, and the table encoded."""
    return TableEncoding.fit(table, Settings(scaling=scaling))


def staff_table(rows, seed=0):
    """A frame that needs every kind of derived column, and the parts of a number that each of them explains."""
    generator, fixed = np.random.default_rng(seed), np.random.default_rng(1000)
    trades = ["mechanic", "nurse", "clerk", "planner", "driver", "analyst", "cook", "guard", "teacher", "auditor"]
    grades = ["junior", "senior", "chief", "deputy", "trainee"]
    trade, grade, site, team, shift = (generator.integers(0, most, rows) for most in (10, 5, 60, 12, 12))
    debt, assets = np.exp(generator.normal(0, 2, rows)) * np.exp(generator.normal(0, 0.2, (2, rows)))
    frame = pd.DataFrame(
        {
            "title": [f"{grades[one]} {trades[other]}" for one, other in zip(grade, trade, strict=True)],
            "site": 7 * site + 100,
            "team": [f"T{number}" for number in team],
            "shift": [f"S{number}" for number in shift],
            "debt": np.where(generator.random(rows) < 0.02, np.nan, debt),
            "assets": assets,
            "noise": generator.normal(size=rows),
        }
    )
    parts = {
        "title": fixed.normal(size=10)[trade] + 0.7 * grade,
        "site": fixed.normal(size=60)[site],
        "cross": fixed.normal(size=(12, 12))[team, shift],
        "ratio": 4 * np.log(debt / assets),
    }
    return frame, pd.DataFrame(parts)
