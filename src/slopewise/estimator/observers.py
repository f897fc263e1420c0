"""Tell scikit-learn's callbacks, and the progress display, about each epoch."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import TYPE_CHECKING

from slopewise.data.views import FramePart
from slopewise.estimator.callbacks import HAS_CALLBACKS, has_any
from slopewise.estimator.lessons import Call
from slopewise.estimator.model import Model
from slopewise.training.loop import History, Observer

if TYPE_CHECKING:
    from sklearn.callback import CallbackContext


class _Callbacks(Observer):
    def __init__(self, context: CallbackContext, data: dict[str, object], display: Observer) -> None:
        self.context = context
        self.data = data
        self.display = display

    def begin_epoch(self, epoch: int) -> None:
        self.display.begin_epoch(epoch)
        self.task = self.context.subcontext(task_name="epoch")
        self.task.call_on_fit_task_begin(**self.data)

    def progress(self, share_done: float, loss: float) -> None:
        self.display.progress(share_done, loss)

    def end_epoch(self, history: History) -> bool:
        self.display.end_epoch(history)
        return bool(self.task.call_on_fit_task_end(**self.data))


def _data_for_callbacks(model: Model, call: Call) -> dict[str, object]:
    X = call.X
    if isinstance(X, FramePart) and has_any(model):
        X = X.whole()
    return {
        "estimator": model,
        "X": X,
        "y": call.y,
        "metadata": {} if call.sample_weight is None else {"sample_weight": call.sample_weight},
        # Copies, so that a callback may keep the model of an epoch.
        "reconstruction_attributes": lambda: copy.deepcopy(model.__slopewise_fields__()[1]),
    }


@contextmanager
def observing(model: Model, call: Call, epochs: int, score_name: str, shows_progress: bool) -> Iterator[Observer]:
    """The observer of one fit."""
    display: AbstractContextManager[Observer] = nullcontext(Observer())
    if shows_progress:
        from slopewise.training.progress import ProgressDisplay

        display = ProgressDisplay(epochs, score_name)
    with display as shown:
        if not HAS_CALLBACKS:
            yield shown
            return
        context = model._init_callback_context(max_subtasks=epochs)  # noqa: SLF001 - scikit-learn's name for it
        data = _data_for_callbacks(model, call)
        context.call_on_fit_task_begin(**data)
        yield _Callbacks(context, data, shown)
        context.call_on_fit_task_end(**data)


class AfterEachEpoch(Observer):
    """Also calls a function, which stops the fit by returning True."""

    def __init__(self, observer: Observer, function: Callable[[], object]) -> None:
        self.observer = observer
        self.function = function

    def begin_epoch(self, epoch: int) -> None:
        self.observer.begin_epoch(epoch)

    def progress(self, share_done: float, loss: float) -> None:
        self.observer.progress(share_done, loss)

    def end_epoch(self, history: History) -> bool:
        stops = self.observer.end_epoch(history)
        return bool(self.function()) or stops
