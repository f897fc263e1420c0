"""What a model says of some rows."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from slopewise.data.encoding.quantities import times_exposure
from slopewise.data.encoding.targets import Labels, Targets
from slopewise.engine.formulas.losses import Loss


class Answers(NamedTuple):
    scores: np.ndarray  # (rows, outputs); two classes share one output
    predictions: np.ndarray  # as `predict` gives them
    probabilities: np.ndarray | None = None  # (rows, classes)

    @staticmethod
    def of(targets: Targets, loss: Loss, scores: np.ndarray) -> Answers:
        predictions = targets.predict(scores, loss)
        if isinstance(targets, Labels) and hasattr(loss, "probability"):
            return Answers(scores, predictions, targets.probabilities(scores, loss))
        return Answers(scores, predictions)

    @staticmethod
    def joined(parts: Sequence[Answers]) -> Answers:
        probabilities = [part.probabilities for part in parts if part.probabilities is not None]
        return Answers(
            np.concatenate([part.scores for part in parts]),
            np.concatenate([part.predictions for part in parts]),
            np.concatenate(probabilities) if probabilities else None,
        )

    def take(self, rows: np.ndarray) -> Answers:
        probabilities = None if self.probabilities is None else self.probabilities[rows]
        return Answers(self.scores[rows], self.predictions[rows], probabilities)

    def over(self, exposure: np.ndarray | None) -> Answers:
        """With totals in the place of rates."""
        return self._replace(predictions=times_exposure(self.predictions, exposure))

    def outputs(self, labels: Labels | None) -> np.ndarray:
        """The scores as people think of them: probabilities where there are any, and numbers in their units."""
        if labels is None:
            return self.predictions.reshape(self.scores.shape)
        if self.probabilities is not None:
            return self.probabilities
        if labels.outputs == 1:
            return np.hstack([-self.scores, self.scores])
        return self.scores
