"""What linear rules and kernel machines share: weights on fixed features, found by one of the linear solvers."""

from __future__ import annotations

import math
import time
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Bunch

from slopewise.data.encoding.contract import Settings
from slopewise.engine.formulas.losses import Loss, Perceptron
from slopewise.engine.formulas.penalties import Penalty
from slopewise.engine.formulas.schedules import Schedule
from slopewise.errors import check_choice, check_number, check_whole, given_or, is_auto, notify
from slopewise.estimator import alpha_path
from slopewise.estimator.holdouts import Held
from slopewise.estimator.lessons import Lesson
from slopewise.estimator.tabular import TableEstimator
from slopewise.files.parts import Part
from slopewise.host.forks import import_late
from slopewise.solvers.linear.design import Design
from slopewise.solvers.linear.optimum import MOST_ITERATIONS, Optimum
from slopewise.solvers.linear.problem import Problem
from slopewise.splits.copies import alike
from slopewise.training.examples import Examples, Portion
from slopewise.training.loop import Observer, Run, Validation, record, train

FOLDED_ROWS = 5_000  # more rows choose alpha well enough with one holdout


@dataclass(kw_only=True, eq=False, repr=False)
class ConvexEstimator(TableEstimator):
    solver: str = "auto"
    tolerance: float | str = "auto"
    epochs: int | str = "auto"
    learning_rate: float | str = "auto"
    schedule: Schedule | str | None = "auto"
    batch_size: int | str = "auto"
    fit_intercept: bool = True

    _dtype: ClassVar[type] = np.float64
    _saved: ClassVar[tuple[str, ...]] = ("_weights",)
    _part_kinds: ClassVar[dict[str, type[Part]]] = {"loss": Loss, "penalty": Penalty, "schedule": Schedule}

    def _check_arguments(self) -> None:
        super()._check_arguments()
        check_choice("solver", self.solver, ("auto", "lbfgs", "sgd", "gd"))
        check_choice("fit_intercept", self.fit_intercept, (True, False))
        self._check_given(check_number, "tolerance", "learning_rate", ends="()")
        self._check_given(check_whole, "epochs")
        if self.batch_size != "full":
            self._check_given(check_whole, "batch_size")

    def _encoding_settings(self) -> Settings:
        # Centring would bring back the intercept that was turned off.
        return Settings(scaling=given_or(self.scaling, "standard" if self.fit_intercept else None))

    def _evens_targets(self) -> bool:
        # One alpha is chosen for all, and would suit only the largest. A given one is for the targets as they are.
        return is_auto(self.alpha) and self.penalty is not None

    def choices(self) -> dict[str, object]:
        """The arguments that would spare a fit on like rows the search that this one made."""
        # Several targets' alpha is chosen for other scales than a given one would be for.
        if self._targets.outputs > 1 and self._evens_targets():
            return {}
        return {"alpha": self.recipe_.alpha}

    def _held(self, examples: Examples | None) -> list[Held]:
        if examples is None:
            return []
        return [Held(examples, lambda some: self._evaluate(examples.inputs[examples.rows[some]]))]

    def _problem(self, lesson: Lesson, examples: Examples, alpha: float = 0.0) -> Problem:
        outputs = self._targets.outputs
        return replace(
            alpha_path.problem_of(examples, outputs, lesson.loss, lesson.penalty, self.fit_intercept), alpha=alpha
        )

    def _folds(self, lesson: Lesson) -> list[Portion]:
        """Those that choose alpha."""
        examples = lesson.examples
        if lesson.validation or not is_auto(self.validation_fraction) or len(examples) > FOLDED_ROWS:
            return self._portions(lesson, given_or(self.validation_fraction, min(0.2, 50_000 / len(examples))))
        split = lesson.split
        if split.groups is None:
            # Copies of a row would reward memorising it, unless there are only a few kinds of row.
            copies = alike(examples.inputs)
            if len(np.unique(copies[examples.rows])) * 4 > len(examples):
                split = replace(split, groups=copies)
        seed = 0 if self.random_state is None else lesson.seed  # so that an exact solver has one answer
        strata = self._targets.strata(examples.targets)
        pairs = [pair.keeping_every_class(strata) for pair in split.folds(examples.rows, 5, seed, strata)]
        return [Portion(examples.only(pair.kept), examples.only(pair.held)) for pair in pairs if pair]

    def _choose_alpha(self, lesson: Lesson, alphas: np.ndarray | None = None) -> float:
        if lesson.penalty is None:
            return 0.0
        if not is_auto(self.alpha):
            return float(self.alpha or 0)
        validation = lesson.validation.tamed_for(lesson.loss) if lesson.validation else None
        lesson = replace(lesson, examples=lesson.examples.tamed_for(lesson.loss), validation=validation)
        problems = [(self._problem(lesson, training), held) for training, held in self._folds(lesson) if held]
        if not problems:
            return 1 / lesson.examples.total_weight()
        if alphas is None:
            alphas = alpha_path.candidates(self._problem(lesson, lesson.examples))
        alpha, self.path_ = alpha_path.walk(alphas, problems, self._judge(lesson.loss), lesson.budget)
        return alpha

    def _solve(self, lesson: Lesson, alpha: float, usual_tolerance: float | None = None) -> np.ndarray:
        """The weights, with the biases last. It sets `recipe_`, and the attributes that describe the fit."""
        is_perceptron = isinstance(lesson.loss, Perceptron) and not alpha
        solver = "sgd" if is_perceptron and is_auto(self.solver) else self.solver
        scaling = self._encoding_settings().scaling
        self.recipe_ = Bunch(loss=lesson.loss, penalty=lesson.penalty, alpha=alpha, scaling=scaling, solver=solver)
        if solver in ("sgd", "gd"):
            return self._descend(lesson, alpha, is_perceptron)
        return self._find_optimum(lesson, alpha, given_or(self.tolerance, usual_tolerance))

    def _find_optimum(self, lesson: Lesson, alpha: float, tolerance: float | None) -> np.ndarray:
        optimum = Optimum(self._problem(lesson, lesson.examples, alpha), given_or(self.solver, None))
        self.recipe_.solver = optimum.method
        epochs = given_or(self.epochs, MOST_ITERATIONS[optimum.method])
        with self._observing(lesson, epochs) as observer:
            moments = [time.perf_counter()]

            def goes_on(objective: float) -> bool:
                observer.begin_epoch(len(moments) - 1)
                moments.append(time.perf_counter())
                record(self.history_, {"loss": objective, "seconds": moments[-1] - moments[-2]})
                observer.progress(max(len(moments) / (len(moments) + 10), lesson.budget.used()), objective)
                return not observer.end_epoch(self.history_) and lesson.budget.used() < 1

            found = optimum.solve(alpha, tolerance, epochs, goes_on)
        self.objective_ = found.objective
        self.duality_gap_ = found.gap
        self.n_iter_ = found.iterations
        if found.shortfall:
            advice = (
                "Allow more seconds." if lesson.budget.used() >= 1 else "Raise epochs or alpha, or scale the inputs."
            )
            message = (
                f"The solver stopped after {found.iterations} iterations, and the objective may be up to "
                f"{min(found.shortfall, 1):.1e} above its minimum, relatively. {advice}"
            )
            notify(message, ConvergenceWarning)
        return found.weights

    def _descend(self, lesson: Lesson, alpha: float, is_perceptron: bool) -> np.ndarray:
        import_late("slopewise.solvers.linear.stochastic")
        from slopewise.solvers.linear.stochastic import StochasticDescent, usual_rate

        recipe = self.recipe_
        if lesson.penalty and not lesson.penalty.is_built_in():
            raise ValueError(
                f"solver={recipe.solver!r} takes the penalties l2, l1 and elastic_net. Use solver='lbfgs'."
            )
        ((training, held),) = portions = self._portions(lesson, given_or(self.validation_fraction, None))
        learns_again = self._learns_again(lesson, portions)
        problem = self._problem(lesson, training, alpha)
        rows = len(training)
        size = self._batch_rows(rows, is_perceptron)
        steps = -(-rows // size)
        epochs = given_or(self.epochs, 1000 if recipe.solver == "gd" else int(np.clip(50_000 / steps, 20, 500)))
        rate = given_or(self.learning_rate, 1.0 if is_perceptron else None) or usual_rate(problem, size)
        is_exact = size == rows and hasattr(lesson.loss, "curvature")
        is_steady = is_perceptron or is_exact or not is_auto(self.learning_rate)
        named = given_or(self.schedule, "constant" if is_steady else "cosine")
        schedule = Schedule.resolve(named or "constant", "schedule")
        recipe.update(learning_rate=rate, schedule=schedule, batch_size=size, epochs=epochs)
        descent = StochasticDescent(problem, size, rate, schedule, epochs, lesson.seed)
        descent.keeps_best = is_perceptron and not held
        judge = self._judge(lesson.loss)

        def validate() -> Validation:
            assert held
            return judge(Design(held.inputs[held.rows]).times(descent.planes.T), held)

        # The perceptron never settles on classes that overlap, and a rate of 1 is no sign of divergence for it.
        untrained = math.inf if is_perceptron else descent.first_loss
        run = Run(descent, untrained, validate if held else None, given_or(self.patience, None))
        with self._observing(lesson, epochs, judge.score_name) as observer:
            train([run], epochs, self.history_, observer, lesson.budget.part(0.5) if learns_again else lesson.budget)
        if learns_again:
            whole = self._problem(lesson, lesson.examples, alpha)
            descent = StochasticDescent(
                whole, self._batch_rows(len(lesson.examples), is_perceptron), rate, schedule, epochs, lesson.seed
            )
            train([Run(descent, untrained)], run.best_epoch or epochs, {}, Observer(), lesson.budget)
        self.objective_ = descent.objective()
        self.duality_gap_ = None
        self.n_iter_ = len(run.losses)
        return descent.planes.T.copy()

    def _batch_rows(self, rows: int, is_perceptron: bool) -> int:
        if self.batch_size == "full":
            return rows
        if not is_auto(self.batch_size):
            return min(int(self.batch_size), rows)
        if self.recipe_.solver == "gd":
            return rows
        return 1 if is_perceptron else min(64, rows // 50 + 1)
