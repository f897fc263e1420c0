"""The one loop of training, validation and stopping."""

from __future__ import annotations

import math
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple, Protocol

from slopewise.errors import DivergenceError, notify

EXPLOSION = 20  # a loss this many times that of an untrained model is no accident of sampling
History = dict[str, list[float]]
Report = Callable[[float, float], None]


class Solver(Protocol):
    """Anything that improves a model one epoch at a time."""

    first_loss: float  # before any update
    rate: float  # the latest step size
    advice: str  # what to change if training diverges

    def advance(self, epoch: int, losses: Sequence[float], report: Report) -> float | None:
        """Run an epoch, reporting (share done, loss). Returns its mean loss, or None if there is nothing to gain."""

    def settle(self) -> None:
        """Make the model ready to predict."""

    def snapshot(self) -> Any: ...

    def restore(self, snapshot: Any) -> None: ...

    def is_finite(self) -> bool: ...


class Validation(NamedTuple):
    loss: float
    score: float
    merit: float  # what stopping maximises


class Observer:
    """Watches training. This one does nothing."""

    def begin_epoch(self, epoch: int) -> None: ...

    def progress(self, share_done: float, loss: float) -> None: ...

    def end_epoch(self, history: History) -> bool:
        """Whether to stop."""
        return False


@dataclass
class Budget:
    """The time that a fit may take."""

    seconds: float | None = None
    start: float = field(default_factory=time.perf_counter)

    def used(self) -> float:
        return (time.perf_counter() - self.start) / self.seconds if self.seconds else 0.0


class Journal:
    """Keeps training's state where it outlives the process. This one keeps nothing."""

    def resume(self, runs: Sequence[Run], budget: Budget) -> int:
        """Put the runs where an earlier process left them, and return how many epochs they have been through."""
        return 0

    def note(self, runs: Sequence[Run], epochs: int, budget: Budget, is_last: bool) -> None: ...


@dataclass
class Run:
    """One model's way through the epochs. However it ends, `finish` leaves the model with its best weights."""

    solver: Solver
    untrained_loss: float
    validate: Callable[[], Validation] | None = None
    patience: int | None = None
    earlier: Sequence[float] = ()  # the losses of the epochs that the schedule has already been through

    _kept: ClassVar[tuple[str, ...]] = "best_epoch", "losses", "watched", "entry", "is_done", "_is_settled"

    def __post_init__(self) -> None:
        self.best: tuple[Validation, Any] | None = None
        self.best_epoch: int | None = None  # counted from 1
        self.losses: list[float] = []
        self.watched = list(self.earlier)
        self.entry: dict[str, float] = {}
        self.is_done, self._is_settled = False, True

    def advance(self, report: Report) -> bool:
        """Run an epoch, and return whether it has a result to record."""
        self._is_settled = False
        loss = self.solver.advance(len(self.watched), self.watched, report)
        self.losses += [] if loss is None else [loss]
        if loss is None or not math.isfinite(loss):
            self.is_done = True
            return False
        self.entry = {"loss": loss, "learning_rate": self.solver.rate}
        if self.validate:
            self.solver.settle()
            self._is_settled = True
            result = self.validate()
            self.entry |= {"validation_loss": result.loss, "validation_score": result.score}
            # Of equal scores, which are common among few rows, the lower loss is better.
            if math.isfinite(result.loss) and (
                self.best is None or (result.merit, -result.loss) > (self.best[0].merit, -self.best[0].loss)
            ):
                self.best, self.best_epoch = (result, self.solver.snapshot()), len(self.losses)
            self.is_done = bool(self.patience and len(self.losses) - (self.best_epoch or 0) >= self.patience)
        self.watched.append(self.entry.get("validation_loss", loss))
        return True

    def state(self: Any) -> dict[str, Any]:
        """Between epochs, for a solver that has `state` and `continue_from` too."""
        return {name: vars(self)[name] for name in self._kept} | {"best": self.best, "solver": self.solver.state()}

    def continue_from(self: Any, state: dict[str, Any]) -> None:
        vars(self).update({name: state[name] for name in self._kept})
        self.best = state["best"] and (Validation(*state["best"][0]), state["best"][1])
        self.solver.continue_from(state["solver"])

    def finish(self) -> None:
        if self.best and (self.best_epoch != len(self.losses) or not self._is_settled):
            self.solver.restore(self.best[1])
        elif not self._is_settled:
            self.solver.settle()

    def check(self) -> None:
        """Raise if training blew up and left nothing better than an untrained model."""
        first = self.solver.first_loss
        untrained = max(self.untrained_loss, first if math.isfinite(first) else 0)
        limit = untrained + EXPLOSION * max(abs(untrained), 0.1 if self.untrained_loss else 1.0)
        exploded = next((epoch for epoch, loss in enumerate(self.losses, 1) if not loss < limit), None)
        finite = self.solver.is_finite()
        if exploded is None and finite:
            return
        if finite and math.isfinite(self.losses[-1]):
            message = f"Training diverged in epoch {exploded}: the loss rose to {max(self.losses):.3g}."
        else:
            message = f"Training diverged in epoch {len(self.losses)}: the loss is not finite."
        final = self.best[0].loss if self.best else self.losses[-1]
        to_beat = self.untrained_loss or untrained  # a constant target leaves a zero, which nothing beats
        if not finite or not final < to_beat - 0.1 * abs(to_beat):
            raise DivergenceError(f"{message} {self.solver.advice}")
        if not self.losses[-1] < limit:
            notify(f"{message} {self.solver.advice} The model keeps the weights of epoch {self.best_epoch}.")


class _Abandoned(Exception):
    """Unwinds a worker when the thread that waits for it is interrupted."""


def train(
    runs: Sequence[Run],
    epochs: int,
    history: History,
    observer: Observer,
    budget: Budget,
    workers: int = 1,
    journal: Journal | None = None,
) -> None:
    """Take the runs through up to `epochs` epochs side by side, adding their mean results to `history`."""
    abandoned, shares = threading.Event(), [0.0] * len(runs)
    first = journal.resume(runs, budget) if journal else 0

    def advance(number: int) -> bool:
        def report(share: float, loss: float) -> None:
            if abandoned.is_set():
                raise _Abandoned
            shares[number] = epoch + share
            observer.progress(max(sum(shares) / len(runs) / epochs, budget.used()), loss)

        return runs[number].advance(report)

    pool = ThreadPoolExecutor(workers, "slopewise-member") if workers > 1 else None
    try:
        for epoch in range(first, 0 if first and budget.used() >= 1 else epochs):
            observer.begin_epoch(epoch)
            start, active = time.perf_counter(), [number for number, run in enumerate(runs) if not run.is_done]
            if not any(list((pool.map if pool else map)(advance, active))):
                break
            entries = [run.entry for run in runs if run.entry]
            entry = {name: sum(each[name] for each in entries) / len(entries) for name in entries[0]}
            record(history, entry | {"seconds": time.perf_counter() - start})
            is_last = observer.end_epoch(history) or budget.used() >= 1 or all(run.is_done for run in runs)
            if journal:
                journal.note(runs, epoch + 1, budget, is_last or epoch + 1 == epochs)
            if is_last:
                break
    finally:
        abandoned.set()
        if pool:
            pool.shutdown(cancel_futures=True)
        for run in runs:
            run.finish()
    for run in runs:
        run.check()


def record(history: History, entry: dict[str, float]) -> None:
    """Keep every list equally long, though an earlier fit may have had no validation, or a later one."""
    done = len(history.get("epoch", []))
    entry = {"epoch": done + 1} | entry
    for name in {**entry, **history}:
        if name not in history:
            history[name] = [math.nan] * done
        history[name].append(entry.get(name, math.nan))
