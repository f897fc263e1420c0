"""The estimators that compare the families on the same folds, and blend them."""

from __future__ import annotations

import copy
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, ClassVar, Self, cast

import numpy as np
import pandas as pd
from sklearn.utils import Bunch

from slopewise.blend.comparison import Tried, in_turn, share_of_time, standings_of, try_families
from slopewise.blend.unencoded import Unencoded
from slopewise.blend.weights import Blend, fit_blend
from slopewise.data.encoding.contract import Encoding, Settings
from slopewise.data.encoding.pixels import ImageEncoding
from slopewise.data.encoding.quantities import Quantities
from slopewise.data.encoding.targets import GivenTargets
from slopewise.data.forms import Encoded, UserData
from slopewise.docstrings.blend import BLEND
from slopewise.docstrings.composing import documented
from slopewise.docstrings.estimators import CLASSIFIER, FOR_WORKFLOWS, REGRESSOR
from slopewise.engine.formulas.losses import Loss
from slopewise.engine.formulas.penalties import Penalty
from slopewise.errors import check_choice, check_whole, given_or, is_auto, notify, quietly
from slopewise.estimator.base import Estimator
from slopewise.estimator.classification import Classifier
from slopewise.estimator.ensemble import DERIVE_CHOICES
from slopewise.estimator.lessons import Call, Lesson
from slopewise.estimator.regression import Regressor
from slopewise.families import registry
from slopewise.text import listed
from slopewise.training.examples import Examples
from slopewise.training.stopping import Stop
from slopewise.validation.answers import Answers
from slopewise.validation.intervals import plain_columns
from slopewise.validation.measures import measure_name
from slopewise.validation.predictor import Curve, HasMembers, LearningCurve, Traits
from slopewise.validation.rows import Fold, Rows, make_folds
from slopewise.validation.trials import Attempt, Contest, ContestInterrupted, Effort, Trial

if TYPE_CHECKING:
    from slopewise.onnx.graph import Graph, Tensor

FEW_ROWS = 2_000  # with more, the folds use each family's lighter arguments
FOLDED_ROWS = 50_000
MEMBER_FOLDS = 8  # so that each member still learns from most rows
PARTS = 4  # of a single holdout; each is scored by a blend that was fitted on the others
SHARED_ARGUMENTS = "class_weight", "positive", "costs", "loss", "log_target", "text_model", "picture_model", "n_threads"


@dataclass(kw_only=True, eq=False, repr=False)
class _AutoEstimator(Estimator):
    families: Sequence[str] | str = "auto"
    folds: int | str = "auto"
    derive: bool | str | None = "auto"
    # Each family chooses these for itself.
    loss: Loss | str = field(default="auto", init=False)
    scaling: str | None = field(default="auto", init=False)
    penalty: Penalty | str | None = field(default="l2", init=False)
    alpha: float | str | None = field(default="auto", init=False)
    validation_fraction: float | str | None = field(default="auto", init=False)
    patience: int | str | None = field(default="auto", init=False)

    _dtype: ClassVar[type] = np.float64
    _saved: ClassVar[tuple[str, ...]] = ("_factors",)
    _traits: ClassVar[Traits] = Traits("a blend", scores_itself=True)

    @documented(FOR_WORKFLOWS)
    def fit_rows(self, rows: Rows, validation: Rows | None = None) -> Contest | None:
        """`fit`, for rows that carry their weights and their split. It returns how each family did."""
        return self._fit_guarded(Call.of(rows, validation))

    def _check_arguments(self) -> None:
        super()._check_arguments()
        self._check_given(check_whole, "folds")
        check_choice("derive", self.derive, DERIVE_CHOICES)

    def _standardizes_targets(self) -> bool:
        return True

    def _fit_encoding(self, inputs: UserData, examples: Examples, call: Call) -> tuple[Encoding, Encoded]:
        return Unencoded.fit(
            inputs, Settings(kinds=self.kinds, encoders=self._encoders, weights=examples.weights_of_all())
        )

    def _given_validation(self, call: Call) -> None:
        """Those rows are not encoded here. They become the only fold."""

    def _learn(self, lesson: Lesson) -> Contest:
        self._loss = lesson.loss
        data = self._counted(lesson.given_rows(), lesson.examples)
        if self._labels and not self._labels.several:
            data = data.with_classes(self._labels.classes)
        folds = self._folds(data, lesson)
        scoring = measure_name(self.scoring, self._labels, self._link_under(lesson.loss))
        whole = data if self._keeps_folds(data) and len(folds) > 2 else None
        models = {name: self._contestant(name, lesson.seed, data, whole) for name in self._family_names()}
        stop = Stop()
        tried = try_families(models, folds, whole, lesson.budget, stop, bool(self.verbose))
        trials = tried.trials
        efforts = tried.efforts
        efforts["blend"] = Effort(sum(effort.seconds for effort in efforts.values()))
        folds = folds[: len(next(iter(trials.values())).attempts)]
        blend, weighed = stop.after(lambda: self._weigh(trials))
        weighed = stop.after(lambda: self._decide(weighed))
        self.weights_ = dict(zip(trials, blend.shares.tolist(), strict=True))
        factors = zip(trials, blend.factors.tolist(), strict=True)
        self._factors = {name: factor for name, factor in factors if self.weights_[name]}
        self.comparison_ = stop.after(lambda: standings_of(weighed, efforts, scoring))
        self.recipe_ = Bunch(families=tuple(models), folds=len(folds), scoring=scoring)
        fitted_rows = self._keep_members(self._fit_members(data, lesson, stop, tried), trials, folds)
        stop.after(lambda: self._calibrate_intervals(weighed["blend"]))
        contest = Contest(folds, weighed, efforts, self.weights_, weighed["blend"], stop.is_asked, fitted_rows)
        if stop.is_asked:
            raise ContestInterrupted(contest)
        return contest

    def _counted(self, data: Rows, examples: Examples) -> Rows:
        """Only the rows that have a target and some weight."""
        if len(examples) < len(data):
            data = data.view(examples.rows)
        return data.settled(self._encoding.schema)

    def _folds(self, data: Rows, lesson: Lesson) -> list[Fold]:
        call = lesson.call
        if call.X_val is not None:
            given = self._read_targets(call.y_val)
            held = Rows.of(call.X_val, given.values)
            examples = self._examples(held.X, given, call.sample_weight_val, call.exposure_val, "_val")
            held = Rows.of(held.X, held.y, call.sample_weight_val, exposure=call.exposure_val)
            return [Fold(data, self._counted(held, examples))]
        if len(data) < 3:
            raise ValueError(f"Comparing models needs at least 3 rows, but n_samples = {len(data)}.")
        return make_folds(data, given_or(self.folds, self._usual_folds(data)), lesson.seed, self._is_classification)

    def _usual_folds(self, data: Rows) -> int:
        if len(data) > FOLDED_ROWS:
            return 1
        if self._keeps_folds(data):
            return MEMBER_FOLDS
        return 5 if len(data) < FEW_ROWS else 4

    def _family_names(self) -> list[str]:
        if is_auto(self.families):
            return [name for name, family in registry.FAMILIES.items() if family.estimator(self._is_classification)]
        names = np.atleast_1d(np.array(self.families, object)).tolist()
        for name in names or [self.families]:
            check_choice("A family", name, registry.FAMILIES)
        return list(dict.fromkeys(names))

    def _keeps_folds(self, data: Rows) -> bool:
        """Whether the folds' models can be a family's members. By time, each would lack the newest rows."""
        return data.split.times is None and not (self.seconds or data.is_images)

    def _contestant(self, name: str, seed: int, data: Rows, whole: Rows | None) -> Estimator:
        model = self._member(name, seed)
        if len(data) >= FEW_ROWS and (whole is None or not isinstance(model, HasMembers)):
            model.set_params(**model.traits.lighter)
        return model

    def _member(self, name: str, seed: int) -> Estimator:
        model = registry.create(name, self._is_classification)
        schema = self._encoding.schema
        arguments = {key: value for key, value in self.get_params(deep=False).items() if key in SHARED_ARGUMENTS}
        arguments |= {"kinds": schema.kinds if schema else None, "random_state": seed}
        if not self._is_classification:
            arguments["intervals"] = False
        if "derive" in model.get_params(deep=False):
            arguments["derive"] = self.derive
        return model.set_params(**arguments)

    def _on_our_scale(self, answers: Answers) -> np.ndarray:
        """A member's scores. Regressors each standardise their targets in their own way, or not at all."""
        if isinstance(self._targets, Quantities):
            return self._targets.scores_for(answers.predictions, self._loss)
        return answers.scores

    def _weigh(self, trials: dict[str, Trial]) -> tuple[Blend, dict[str, Trial]]:
        """The blend from all held-out rows; and each family's trial and the blend's, weighed on other rows."""
        first = next(iter(trials.values()))
        scores = {name: self._on_our_scale(trial.answers) for name, trial in trials.items()}
        given = GivenTargets(first.y, np.ones(len(first), bool))
        held = self._examples(first.y, given, first.weights, first.predictions.exposure)
        weights = np.ones(len(first)) if held.weights is None else held.weights
        folds = first.predictions.folds
        is_single = len(first.attempts) == 1
        parts = folds
        if is_single:  # a single holdout is cut up, so that each part can be weighed on the others
            parts = first.buckets * PARTS // (first.buckets.max() + 1)

        def weighed_on_others(names: list[str]) -> Trial:
            stacked = np.array([scores[name] for name in names])
            attempts = []
            for part in np.unique(parts):
                own = parts == part
                others = _usable_for(part, parts, first)
                factors = fit_blend(stacked[:, others], held.targets[others], weights[others], self._loss).factors
                fold = folds[own][0]
                members = {name: cast(Estimator, trials[name].attempts[fold].model) for name in names}
                source = first.attempts[fold]
                rows = source.held.take(np.flatnonzero(own)) if is_single else source.held
                blended = np.einsum("m,mij->ij", factors, stacked[:, own])  # the families' scores, weighed
                answers = Answers.of(self._targets, self._loss, blended)
                attempts.append(Attempt(self._with_members(members, factors), source.training, rows, answers))
            return Trial(attempts)

        weighed = {name: weighed_on_others([name]) for name in trials}
        weighed["blend"] = weighed_on_others(list(trials))
        return fit_blend(np.array(list(scores.values())), held.targets, weights, self._loss), weighed

    def _with_members(self, members: Mapping[str, Estimator], factors: np.ndarray) -> Self:
        model: Self = copy.copy(self)
        model.models_ = dict(members)
        model._factors = dict(zip(members, factors.tolist(), strict=True))
        return model

    def _fit_members(self, data: Rows, lesson: Lesson, stop: Stop, tried: Tried) -> dict[str, Estimator]:
        """On all rows. After Ctrl-C, it returns those that had finished."""
        finished = {name: cast(Estimator, model) for name, model in tried.finished.items()}
        if stop.is_asked:
            return finished
        try:
            names = in_turn([name for name in self._factors if name not in finished])
            waiting = [self._member(name, lesson.seed) for name in names]
            for at, model in enumerate(waiting):
                model.set_params(verbose=self.verbose)
                if self.seconds:
                    left = max(self.seconds - (time.perf_counter() - lesson.budget.start), 0.1 * self.seconds)
                    if tried.trials[names[at]].attempts[0].seconds > left + 0.5:
                        continue  # its least possible fit is too long
                    model.set_params(seconds=share_of_time(left, waiting[at:]))
                with quietly():
                    model.fit_rows(data)
                finished[names[at]] = model.set_params(verbose=False)
        except KeyboardInterrupt:
            stop.is_asked = True
        return finished

    def _keep_members(
        self, finished: Mapping[str, Estimator], trials: Mapping[str, Trial], folds: Sequence[Fold]
    ) -> int | None:
        """The largest fold's model stands in for a member that is not finished. If one does, it returns its rows."""
        largest = max(range(len(folds)), key=lambda at: len(folds[at].training))
        names = in_turn(list(self._factors))
        unfinished = [name for name in names if name not in finished]
        members = {name: cast(Estimator, trials[name].attempts[largest].model) for name in unfinished} | dict(finished)
        self.models_: dict[str, Estimator] = {name: members[name] for name in names}
        if not unfinished:
            return None
        rows = len(folds[largest].training)
        notify(
            f"The run was cut short, so the blend keeps {listed(unfinished)} as fitted on one fold's {rows:,} rows. "
            "With more time, they learn from all rows."
        )
        return rows

    def has_learned(self) -> bool:
        """Whether a fit that Ctrl-C cut short left a model that is worth keeping."""
        return self.__sklearn_is_fitted__()

    def _calibrate_intervals(self, trial: Trial) -> None:
        """Only a regressor has any."""

    def _decide(self, trials: dict[str, Trial]) -> dict[str, Trial]:
        """Only a classifier has a threshold to choose."""
        return trials

    def terms(self) -> list[tuple[float, Estimator]]:
        """The models whose scores, each times its factor, add up to the blend's but for a constant."""
        self._check_fitted()
        return [(factor, self.models_[name]) for name, factor in self._factors.items() if factor]

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "models_")

    @property
    def _first_member(self) -> Estimator:
        return next(iter(self.models_.values()))

    def _evaluate(self, inputs: Encoded) -> np.ndarray:
        return np.sum([factor * self._on_our_scale(model.answer(inputs)) for factor, model in self.terms()], axis=0)

    @property
    def images_(self) -> ImageEncoding | None:
        """How pictures are sized, or None for a model of a table."""
        self._check_fitted()
        return self._first_member.images_

    def describe(self) -> str:
        """The model in a few words."""
        words = listed([model.describe() for model in self.models_.values()])
        return f"a blend of {words}" if len(self.models_) > 1 else words

    def curves(self) -> list[Curve]:
        """Those of its members."""
        curves: list[Curve] = []
        for name, model in self.models_.items():
            for curve in model.curves():
                curves.append(curve._replace(member=name) if isinstance(curve, LearningCurve) else curve)
        return curves

    def comparison(self) -> pd.DataFrame:
        """`comparison_` as a frame: a row for each family, the blend and the baseline, best first.

        Each has its `score`, with the `low` and `high` ends of a 95% interval, its `difference` from the best, whether
        it is `tied` with that, and its `seconds`.
        """
        self._check_fitted()
        return pd.DataFrame(self.comparison_).set_index("model")

    def _check_loaded(self) -> None:
        if not isinstance(self._encoding, Unencoded):
            raise ValueError("it does not say how its inputs are read")
        members = [self.models_[name] for name, factor in self._factors.items() if float(factor)]
        if {member.n_outputs_ for member in members} != {self._targets.outputs}:
            raise ValueError("its models do not fit its targets")

    def __slopewise_prepare__(self, device: str, warm: bool) -> None:
        for model in self.models_.values():
            model.__slopewise_prepare__(device, warm)

    def _graph_scores(self, graph: Graph) -> Tensor:
        from slopewise.estimator.onnx import rescaled

        parts = []
        for name, model in self.models_.items():
            scores = model.__slopewise_onnx__(graph)
            if isinstance(self._targets, Quantities):
                scores = rescaled(scores, self._targets, self._loss)
            parts.append(scores * self._factors[name])
        return sum(parts[1:], parts[0])


def _usable_for(part: int, parts: np.ndarray, trial: Trial) -> np.ndarray:
    """The held-out rows that may tune the model which is scored on this part: the others, or the earlier ones."""
    return parts != part if trial.split.times is None else parts < part


@documented(BLEND, CLASSIFIER)
@dataclass(kw_only=True, eq=False, repr=False)
class AutoClassifier(Classifier, _AutoEstimator):
    """A blend of a linear rule, a kernel machine, boosted trees and a network: sum_m w_m f_m(x), as log-odds.

    Examples:
        >>> import slopewise as sw
        >>> from sklearn.datasets import load_wine
        >>> X, y = load_wine(return_X_y=True, as_frame=True)
        >>> model = sw.AutoClassifier(families=["linear", "kernel"], folds=3, random_state=0).fit(X, y)
        >>> sorted(model.comparison().index)
        ['baseline', 'blend', 'kernel', 'linear']
    """

    def _decide(self, trials: dict[str, Trial]) -> dict[str, Trial]:
        if is_auto(self.threshold):
            self._choose_cut(trials["blend"].predictions)
        return {name: self._with_honest_cuts(trial) for name, trial in trials.items()}


@documented(BLEND, REGRESSOR)
@dataclass(kw_only=True, eq=False, repr=False)
class AutoRegressor(Regressor, _AutoEstimator):
    """A blend of a linear rule, a kernel machine, boosted trees and a network: sum_m w_m f_m(x).

    A `loss` or `log_target` holds for every family. The loss must be one of ours.

    Examples:
        >>> import slopewise as sw
        >>> from sklearn.datasets import load_diabetes
        >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
        >>> model = sw.AutoRegressor(families=["linear", "kernel"], folds=3, random_state=0).fit(X[:200], y[:200])
        >>> sorted(model.weights_)
        ['kernel', 'linear']
        >>> model.score(X[200:], y[200:]) > 0.3
        True
    """

    loss: Loss | str = "auto"

    def _check_arguments(self) -> None:
        super()._check_arguments()
        if isinstance(self.loss, Loss) and not self.loss.is_built_in():
            raise ValueError("A blend takes only Slopewise's own losses, whose links it knows.")

    def _plain_columns(self, inputs: Encoded) -> np.ndarray:
        member = self._first_member
        return plain_columns(member.encoding_.transform(inputs, type(member).__name__))

    def _calibrate_intervals(self, trial: Trial) -> None:
        """For this model from all held-out rows, and for each of the trial's from the rows of the others."""
        self._intervals = None
        if not self.intervals:
            return
        folds = trial.predictions.folds
        self._intervals = self._intervals_of_trial(trial, np.arange(len(trial)))
        for part, attempt in enumerate(trial.attempts):
            model: Self = cast(Self, attempt.model)
            model._intervals = model._intervals_of_trial(trial, np.flatnonzero(_usable_for(part, folds, trial)))
