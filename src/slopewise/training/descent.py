"""Minibatch descent: the gradients and the update are one program, and many steps run in one call."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from slopewise.formulas.optim import UpdateRule
from slopewise.formulas.parts import Part
from slopewise.formulas.schedules import Schedule
from slopewise.nn.scope import Tape
from slopewise.program import Program, Value, record
from slopewise.program import namespace as xp
from slopewise.program.operations import CHANNELS, ROWS
from slopewise.training.network import in_batches
from slopewise.training.objective import Objective


@dataclass
class Clock(Part):
    """How far a model's training has come. With the seed, it decides every random choice that follows."""

    seed: int
    epochs: int = 0
    steps: int = 0


class NetworkSolver:
    """What the solvers of networks share."""

    def __init__(self, objective: Objective, clock: Clock) -> None:
        self.objective, self.network, self.clock = objective, objective.network, clock
        self.order = objective.examples.rows
        self.first_loss = 0.0
        self.rate = float("nan")
        self.changing = list(self.network.parameters)

    def settle(self) -> None:
        self.objective.refresh_statistics(self.order)

    def snapshot(self) -> dict[str, np.ndarray]:
        return self.network.read(self.changing)

    def restore(self, snapshot: dict[str, np.ndarray]) -> None:
        self.network.write(snapshot)

    def is_finite(self) -> bool:
        return all(np.isfinite(self.network.backend.read(name)).all() for name in self.changing)


class Descent(NetworkSolver):
    def __init__(
        self,
        objective: Objective,
        clock: Clock,
        rule: UpdateRule,
        learning_rate: float,
        schedule: Schedule,
        epochs: int,
        shuffle: bool = True,
    ) -> None:
        super().__init__(objective, clock)
        self.rule, self.learning_rate, self.schedule, self.epochs, self.shuffle = (
            rule,
            learning_rate,
            schedule,
            epochs,
            shuffle,
        )
        self.advice = f"Lower the learning rate (now {learning_rate:g})."
        tape, total = objective.record()
        self.changing = [*tape.gradients, *tape.updates]
        self._run = self.network.prepare(tape, Program({"loss": total}, self._record_update(tape) | tape.updates))

    def _record_update(self, tape: Tape) -> dict[str, Value]:
        rule, penalty, gradients = self.rule, self.objective.penalty, dict(tape.gradients)
        for name, parameter in tape.parameters.items():
            if name in gradients and parameter.role == "weight" and penalty and self.objective.alpha:
                gradients[name] += tape.setting("alpha", self.objective.alpha) * penalty.gradient(xp, parameter.value)
        if rule.clip_value:
            limit = tape.setting("clip_value", rule.clip_value)
            gradients = {name: xp.clip(gradient, -limit, limit) for name, gradient in gradients.items()}
        if rule.clip_norm:
            squares = [record.total(gradient * gradient, ROWS, CHANNELS) for gradient in gradients.values()]
            while len(squares) > 1:  # by pairs, as a chain of hundreds of sums would nest too deeply
                squares = [sum(squares[at + 1 : at + 2], squares[at]) for at in range(0, len(squares), 2)]
            shrink = xp.minimum(tape.setting("clip_norm", rule.clip_norm) / xp.sqrt(squares[0]), 1.0)
            gradients = {name: gradient * shrink for name, gradient in gradients.items()}
        given = {name: record.feed(f"optimizer.{name}") for name in rule.coefficients(np.ones(1), np.ones(1))}
        updates = {}
        for name, gradient in gradients.items():
            parameter, names = tape.parameters[name], [f"{name}:{moment}" for moment in rule.moments]
            self.network.moments |= dict.fromkeys(names, name)
            moments = tuple(record.state(moment, gradient.shape) for moment in names)
            updates[name], moments = rule.update(
                xp, parameter.value, gradient, moments, given, parameter.role == "weight"
            )
            updates |= dict(zip(names, moments, strict=True))
        return updates

    def advance(self, epoch: int, losses: Sequence[float], report: Callable[[float, float], None]) -> float:
        clock, examples, size = self.clock, self.objective.examples, self.objective.batch_size
        generator = np.random.default_rng([clock.seed, clock.epochs])
        if self.shuffle and size < len(examples):
            self.order = examples.rows[generator.permutation(len(examples))]
        feeds = in_batches(self.order, size)
        steps = len(feeds["rows"])
        numbers = clock.steps + np.arange(1.0, steps + 1)
        rates = self.learning_rate * self.schedule.factors(epoch, steps, self.epochs, losses)
        feeds |= {f"optimizer.{name}": each for name, each in self.rule.coefficients(rates, numbers).items()}
        feeds |= {"key": generator.integers(2**31, size=steps, dtype=np.int32), "share": 1 / numbers}
        self.rate, total = float(rates[-1]), 0.0
        totals = np.zeros(steps)
        for part in self.network.backend.pace(steps, ("train", size)):
            results = self._run(
                self.objective.tables, {name: feed[part] for name, feed in feeds.items()}, part.stop - part.start
            )
            totals[part] = results["loss"].ravel()
            clock.steps += part.stop - part.start
            with np.errstate(all="ignore"):
                total = float(totals.sum())
            if not np.isfinite(total):
                break
            report(part.stop / steps, total / min(part.stop * size, len(examples)))
        self.first_loss = self.first_loss or totals[0] / size
        clock.epochs += 1
        return total / len(examples)
