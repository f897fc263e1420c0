"""Minibatch descent: the gradients and the update are one program, and many steps run in one call."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from slopewise.engine.backends.base import Arrays
from slopewise.engine.formulas.optim import Muon, UpdateRule
from slopewise.engine.formulas.schedules import Schedule
from slopewise.engine.program import Program, Value, record
from slopewise.engine.program import namespace as xp
from slopewise.engine.program.operations import CHANNELS, ROWS
from slopewise.families.network.feeding import read_ahead, shuffled
from slopewise.families.network.muon import muon_step, takes_muon
from slopewise.families.network.objective import NetworkSolver, Objective
from slopewise.nn.scope import Tape
from slopewise.training.loop import Budget, Report, State

# A rate that blows up a run's last step shows before: in so many steps, the loss rises by more than this share.
STEADY_STEPS = 4
STEADY_RISE = 0.5
FLIP_STREAM = 2**31 + 2  # no epoch has this number


def _total(values: list[Value]) -> Value:
    """The sum of all their elements; by pairs, as a chain of hundreds of sums would nest too deeply."""
    totals = [record.total(value, ROWS, CHANNELS) for value in values]
    while len(totals) > 1:
        totals = [sum(totals[at + 1 : at + 2], totals[at]) for at in range(0, len(totals), 2)]
    return totals[0]


class Stepper:
    """Runs steps of an update rule. With `measures_penalty`, each step also returns R(w) from before it."""

    def __init__(self, objective: Objective, rule: UpdateRule, measures_penalty: bool = False) -> None:
        self.objective = objective
        self.network = objective.network
        self.rule = rule
        # Recording takes longer than a small chunk's steps, so `partial_fit` reuses the last program.
        key = objective.signature(), rule, measures_penalty
        if self.network.prepared.get("step", (None,))[0] != key:
            penalty = self._record_penalty() if measures_penalty else {}
            tape, total = objective.record()
            updates = self._record_update(tape)
            run = self.network.prepare(tape, Program({"loss": total, **penalty}, updates | tape.updates))
            self.network.prepared["step"] = key, run, [*tape.gradients, *tape.updates]
        _, self._run, self.changing = self.network.prepared["step"]

    def _record_penalty(self) -> dict[str, Value]:
        assert self.objective.penalty
        parameters = self.network.architecture.parameters().values()
        return {
            "penalty": _total([self.objective.penalty.value(xp, x.value) for x in parameters if x.role == "weight"])
        }

    def _record_update(self, tape: Tape) -> dict[str, Value]:
        rule = self.rule
        penalty = self.objective.penalty
        gradients = dict(tape.gradients)
        for name, parameter in tape.parameters.items():
            if name in gradients and parameter.role == "weight" and penalty and self.objective.alpha:
                gradients[name] += record.feed("alpha") * penalty.gradient(xp, parameter.value)
        if rule.clip_value:
            limit = tape.setting("clip_value", rule.clip_value)
            gradients = {name: xp.clip(gradient, -limit, limit) for name, gradient in gradients.items()}
        if rule.clip_norm:
            length = xp.sqrt(_total([gradient * gradient for gradient in gradients.values()]))
            shrink = xp.minimum(tape.setting("clip_norm", rule.clip_norm) / length, 1.0)
            gradients = {name: gradient * shrink for name, gradient in gradients.items()}
        given = {name: record.feed(f"optimizer.{name}") for name in rule.coefficients(np.ones(1), np.ones(1))}
        updates = {}
        kept = dict[str, str]()
        for name, gradient in gradients.items():
            parameter = tape.parameters[name]
            if isinstance(rule, Muon) and takes_muon(parameter, tape):
                moment = f"{name}:velocity"
                kept[moment] = name
                velocity = record.state(moment, gradient.shape)
                updates[name], updates[moment] = muon_step(
                    rule, parameter.value, gradient, velocity, given["whole_rate"]
                )
                continue
            names = [f"{name}:{moment}" for moment in rule.moments]
            kept |= dict.fromkeys(names, name)
            moments = tuple(record.state(moment, gradient.shape) for moment in names)
            decays = parameter.role == "weight"
            updates[name], moments = rule.update(xp, parameter.value, gradient, moments, given, decays)
            updates |= dict(zip(names, moments, strict=True))
        if kept.keys() != self.network.moments.keys():  # another optimiser takes over, and starts afresh
            stale = bool(self.network.moments)
            self.network.moments = kept
            self.network.clock.steps = 0
            if stale:
                self.network.write({moment: np.zeros(tape.parameters[name].shape) for moment, name in kept.items()})
        return updates

    def _parts(self, batches: np.ndarray) -> Iterator[tuple[slice, Arrays, np.ndarray]]:
        """The steps of each native call, with the tables that it reads and its row numbers in those."""
        done = 0
        everyone = self.objective.ranks.size if self.objective.ranks else 1
        for tables, rows in read_ahead(self.objective.tables, batches, everyone):
            for part in self.objective.pace(len(rows), "train"):
                yield slice(done + part.start, done + part.stop), tables, rows[part]
            done += len(rows)

    def sweep(
        self, feeds: dict[str, np.ndarray], rates: Callable[[slice], np.ndarray | None], report: Report | None = None
    ) -> dict[str, np.ndarray]:
        """Take one step per batch of `feeds`, and return each step's results.

        `rates` gives the learning rates of a span of steps. It ends early if that is None, or a loss is not finite.
        """
        clock = self.network.clock
        steps = len(feeds["rows"])
        results = []
        total = count = 0.0
        for part, tables, rows in self._parts(feeds["rows"]):
            if (rate := rates(part)) is None:
                break
            numbers = clock.steps + np.arange(1.0, len(rate) + 1)
            fed = {name: feed[part] for name, feed in feeds.items()} | {"rows": rows, "share": 1 / numbers}
            fed |= {f"optimizer.{name}": each for name, each in self.rule.coefficients(rate, numbers).items()}
            with np.errstate(all="ignore"):
                results.append(self._run(tables, fed, len(rate)))
                total = total + results[-1]["loss"].sum(dtype=np.float64)
                count = count + fed["count"].sum()
            clock.steps += len(rate)
            if not np.isfinite(total):
                break
            if report:
                report(part.stop / steps, total / count)
        return {name: np.concatenate([x[name].ravel() for x in results], dtype=np.float64) for name in results[0]}


class Descent(NetworkSolver):
    def __init__(
        self,
        objective: Objective,
        rule: UpdateRule,
        learning_rate: float,
        schedule: Schedule,
        epochs: int,
        budget: Budget,
        memory: float = 0.0,
    ) -> None:
        super().__init__(objective)
        self.learning_rate = learning_rate
        self.schedule = schedule
        self.epochs = epochs
        self.budget = budget
        # With a `memory`, the network holds an average of its weights between epochs, over about so many of them.
        self.memory = memory
        self.latest: dict[str, np.ndarray] = {}  # the weights that training then goes on from
        self.advice = f"Lower the learning rate (now {learning_rate:g})."
        self.stepper = Stepper(objective, rule)
        self.changing = self.stepper.changing

    def advance(self, epoch: int, losses: Sequence[float], report: Report) -> float:
        if not self.memory:
            return self._sweep(epoch, losses, report)
        average = self.network.read(self.latest)
        self.network.write(self.latest)
        loss = self._sweep(epoch, losses, report)
        self.latest = self.network.read(self.changing)
        share = max(1 / (1 + self.memory), 3 / (3 + epoch))  # the first epochs are soon forgotten
        with np.errstate(all="ignore"):
            self.network.write({name: old + share * (self.latest[name] - old) for name, old in average.items()})
        return loss

    def state(self) -> State:
        return super().state() | {"latest": self.latest}

    def continue_from(self, state: State) -> None:
        super().continue_from(state)
        self.latest = state.get("latest", {})

    def _sweep(self, epoch: int, losses: Sequence[float], report: Report) -> float:
        clock = self.network.clock
        examples = self.objective.examples
        size = self.objective.batch_size
        generator = np.random.default_rng([clock.seed, clock.epochs])
        if size < len(examples):
            self.order = shuffled(examples.inputs, examples.rows, generator)
        feeds = self.objective.batches(self.order)
        steps = len(feeds["rows"])
        feeds |= self.objective.other_feeds(steps, generator)
        if self.objective.augmentation and self.objective.augmentation.alternates:
            first = np.random.default_rng([clock.seed, FLIP_STREAM]).integers(2, size=len(examples.targets))
            feeds["mirrored"] = ((first[feeds["rows"]] + clock.epochs) % 2).astype(np.float32)

        def rates(part: slice) -> np.ndarray | None:
            # When time runs out faster than the epochs do, the schedule follows the clock and still reaches its end.
            used = self.budget.used()
            if used >= 1 and part.start:
                return None
            elapsed = np.maximum(epoch + np.arange(part.start, part.stop) / steps, min(used, 0.999) * self.epochs)
            result = self.learning_rate * self.schedule.factors(elapsed, steps, self.epochs, losses)
            self.rate = float(result[-1])
            return result

        totals = self.stepper.sweep(feeds, rates, report)["loss"]
        self.first_loss = self.first_loss or totals[0] / size
        clock.epochs += 1
        counts = feeds["count"][: len(totals)].ravel()
        with np.errstate(all="ignore"):
            means = totals / counts
            self.steady_loss = None
            if len(means) >= STEADY_STEPS and means.max() <= self.first_loss + STEADY_RISE * abs(self.first_loss):
                self.steady_loss = float(means[-1])
            return float(totals.sum() / counts.sum(dtype=np.float64))
