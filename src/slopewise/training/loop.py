"""The one loop of training, validation and stopping."""

from __future__ import annotations

import copy
import math
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple, Protocol, Self, runtime_checkable

from slopewise.errors import DivergenceError, notify
from slopewise.training.stopping import heeded_stop

EXPLOSION = 20  # a loss this many times that of an untrained model is no accident of sampling
FEW_EPOCHS = 2  # a longer run that diverges shows it in the losses of its epochs
Snapshot = Any  # a solver's weights, in a form that only it reads
State = dict[str, Any]  # as a checkpoint holds it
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

    def snapshot(self) -> Snapshot: ...

    def restore(self, snapshot: Snapshot) -> None: ...

    def is_finite(self) -> bool: ...


@runtime_checkable
class ResumableSolver(Protocol):
    def state(self) -> State: ...

    def continue_from(self, state: State) -> None: ...


class Validation(NamedTuple):
    loss: float
    score: float
    merit: float  # what stopping maximises

    def beats(self, other: Validation) -> bool:
        """Of equal scores, which are common among few rows, the lower loss is better."""
        return (self.merit, -self.loss) > (other.merit, -other.loss)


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

    def left(self) -> float:
        """In seconds."""
        return max(1 - self.used(), 0) * self.seconds if self.seconds else math.inf

    def part(self, share: float) -> Self:
        """A budget that starts now, with this share of what is left."""
        part = copy.copy(self)
        part.start = time.perf_counter()
        part.seconds = max(share * self.left(), 1e-3) if self.seconds else None
        return part


class Journal:
    """Keeps training's state where it outlives the process. This one keeps nothing."""

    def resume(self, runs: Sequence[Run], budget: Budget) -> int:
        """Put the runs where an earlier process left them, and return how many epochs they have been through."""
        return 0

    def note(self, runs: Sequence[Run], epochs: int, budget: Budget, is_last: bool) -> None: ...


def explosion_limit(untrained_loss: float, first_loss: float) -> float:
    """The loss from which training has diverged, by those of scores that are all zero and of the initial weights."""
    untrained = max(untrained_loss, first_loss if math.isfinite(first_loss) else 0)
    return untrained + EXPLOSION * max(abs(untrained), 0.1 if untrained_loss else 1.0)


@dataclass
class Run:
    """One model's way through the epochs. However it ends, `finish` leaves the model with its best weights."""

    solver: Solver
    untrained_loss: float
    validate: Callable[[], Validation] | None = None
    patience: int | None = None
    earlier: Sequence[float] = ()  # the losses of the epochs that the schedule has already been through
    # The training loss now, for a solver whose epochs report their losses from before each step.
    measure: Callable[[], float] | None = None
    # With the others that do, it keeps the epoch that is best for all. Its own rows then hardly flatter it.
    stops_together: bool = False

    _kept: ClassVar[tuple[str, ...]] = "best_epoch", "losses", "watched", "entry", "is_done", "_is_settled"

    def __post_init__(self) -> None:
        self.best: tuple[Validation, Snapshot] | None = None
        self.best_epoch: int | None = None  # counted from 1
        self.losses: list[float] = []
        self.watched = list(self.earlier)
        self.entry: dict[str, float] = {}
        self.latest = Validation(math.nan, math.nan, -math.inf)
        self.is_done = False
        self._is_settled = True

    def advance(self, report: Report) -> bool:
        """Run an epoch, and return whether it has a result to record."""
        self._is_settled = False
        loss = self.solver.advance(len(self.watched), self.watched, report)
        if loss is not None:
            self.losses.append(loss)
        if loss is None or not math.isfinite(loss):
            self.is_done = True
            return False
        self.entry = {"loss": loss, "learning_rate": self.solver.rate}
        if self.validate:
            self.solver.settle()
            self._is_settled = True
            self.latest = self.validate()
            if not self.stops_together:
                self.note(self.latest)
        self.watched.append(self.latest.loss if self.validate else loss)
        return True

    def note(self, result: Validation) -> None:
        self.entry["validation_loss"] = result.loss
        self.entry["validation_score"] = result.score
        if math.isfinite(result.loss) and (self.best is None or result.beats(self.best[0])):
            self.best = result, self.solver.snapshot()
            self.best_epoch = len(self.losses)
        epochs_without_gain = len(self.losses) - (self.best_epoch or 0)
        self.is_done = bool(self.patience and epochs_without_gain >= self.patience)

    def state(self) -> State:
        """Between epochs."""
        assert isinstance(self.solver, ResumableSolver)
        return {name: getattr(self, name) for name in self._kept} | {"best": self.best, "solver": self.solver.state()}

    def continue_from(self, state: State) -> None:
        assert isinstance(self.solver, ResumableSolver)
        for name in self._kept:
            setattr(self, name, state[name])
        self.best = None
        if state["best"]:
            result, snapshot = state["best"]
            self.best = Validation(*result), snapshot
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
        limit = explosion_limit(self.untrained_loss, first)
        if self.measure and len(self.watched) <= FEW_EPOCHS and not (kept := self.measure()) < limit:
            rise = f"rose to {kept:.3g}" if math.isfinite(kept) else "is not finite"
            raise DivergenceError(
                f"Training diverged in epoch {len(self.losses)}: the loss {rise}. {self.solver.advice}"
            )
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
    abandoned = threading.Event()
    stop = heeded_stop()
    shares = [0.0] * len(runs)
    first = journal.resume(runs, budget) if journal else 0

    def advance(number: int) -> bool:
        def report(share: float, loss: float) -> None:
            if abandoned.is_set() or stop.is_asked:
                raise _Abandoned
            shares[number] = epoch + share
            observer.progress(max(sum(shares) / len(runs) / epochs, budget.used()), loss)

        return runs[number].advance(report)

    pool = ThreadPoolExecutor(workers, "slopewise-member") if workers > 1 else None
    is_out_of_time = first > 0 and budget.used() >= 1  # a fresh fit always gets one epoch
    try:
        for epoch in range(first, 0 if is_out_of_time else epochs):
            observer.begin_epoch(epoch)
            start = time.perf_counter()
            active = [number for number, run in enumerate(runs) if not run.is_done]
            have_results = list(pool.map(advance, active) if pool else map(advance, active))
            if not any(have_results):
                break
            _note_together([runs[number] for number, has in zip(active, have_results, strict=True) if has])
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


def _note_together(runs: Sequence[Run]) -> None:
    together = [run for run in runs if run.validate and run.stops_together]
    if together:
        mean = Validation(*(sum(each) / len(together) for each in zip(*(run.latest for run in together), strict=True)))
        for run in together:
            run.note(mean)


def record(history: History, entry: dict[str, float]) -> None:
    """Keep every list equally long, though an earlier fit may have had no validation, or a later one."""
    done = len(history.get("epoch", []))
    entry = {"epoch": done + 1} | entry
    for name in {**entry, **history}:
        if name not in history:
            history[name] = [math.nan] * done
        history[name].append(entry.get(name, math.nan))
