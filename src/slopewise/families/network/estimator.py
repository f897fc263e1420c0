"""The estimators whose f is a network: w . phi(x) + b."""

from __future__ import annotations

import copy
import functools
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np
from sklearn.utils import Bunch
from sklearn.utils.metaestimators import available_if

from slopewise import nn
from slopewise.data.forms import UserData
from slopewise.docstrings.composing import documented
from slopewise.docstrings.estimators import CLASSIFIER, FOR_WORKFLOWS, METHODS, REGRESSOR
from slopewise.docstrings.networks import NETWORK
from slopewise.engine.formulas import losses
from slopewise.engine.formulas.optim import LBFGS, Optimizer, UpdateRule
from slopewise.engine.formulas.penalties import Penalty
from slopewise.engine.formulas.schedules import Schedule
from slopewise.errors import counted, is_auto, is_quiet, notify
from slopewise.estimator.callbacks import with_callbacks
from slopewise.estimator.classification import Classifier
from slopewise.estimator.holdouts import Held
from slopewise.estimator.lessons import Call, Lesson
from slopewise.estimator.observers import AfterEachEpoch, observing
from slopewise.estimator.regression import Regressor
from slopewise.estimator.resuming import Resumable, open_checkpoints
from slopewise.families.network import recipes, unseen
from slopewise.families.network.augmentation import Augmentation
from slopewise.families.network.diagnosis import why_not_learned
from slopewise.families.network.members import Member
from slopewise.families.network.network import Network
from slopewise.families.network.stand_ins import StandIns
from slopewise.families.network.start import NetworkStart
from slopewise.files.parts import Part
from slopewise.training.checkpoints import Checkpoints, digest_of
from slopewise.training.examples import Examples, Portion
from slopewise.training.loop import Budget, Observer, Run, train
from slopewise.training.ranks import AgreedBudget, Agreeing
from slopewise.validation.calibration import calibrate
from slopewise.validation.judging import Judge
from slopewise.validation.predictor import Traits
from slopewise.validation.trials import Contest
from slopewise.zoo.pretrained import Pretrained

FEW_STEPS = 200


def _takes_steps(model: _NetworkEstimator) -> bool:
    if isinstance(model.optimizer, LBFGS) or str(model.optimizer).lower() in ("lbfgs", "l-bfgs"):
        raise AttributeError("L-BFGS needs every row at once, so it has no partial_fit.")
    return True


def _score_some(network: Network, sharpness: float, held: Examples, some: np.ndarray) -> np.ndarray:
    return sharpness * network.evaluate(held.inputs, held.rows[some])


class _FittedAttributes:
    """They stand apart, since a dataclass would take them for arguments."""

    _held_keys: tuple[np.ndarray, ...] = ()  # of the rows that each member has never learned from
    _averaged_keys: np.ndarray = np.empty(0, np.uint32)  # a sketch of the rows that the means by level are from
    _stand_ins: tuple[list[Network], float] = [], 1.0  # for a trial, with their sharpness


@dataclass(kw_only=True, eq=False, repr=False)
class _NetworkEstimator(_FittedAttributes, Resumable, NetworkStart):
    on_epoch: Callable[[Self], object] | None = None

    _saved: ClassVar[tuple[str, ...]] = "_networks", "_sharpness", "_held_keys", "_averaged_keys"
    _traits: ClassVar[Traits] = Traits("a network", cost=5, lighter={"n_members": 1}, reads_streams=True)
    _part_kinds: ClassVar[dict[str, type[Part]]] = {
        "loss": losses.Loss,
        "penalty": Penalty,
        "optimizer": Optimizer,
        "schedule": Schedule,
        "augment": Augmentation,
        "network": nn.Layer,
        "output_activation": nn.Activation,
    }

    @property
    def traits(self) -> Traits:
        """What this model can do."""
        return replace(self._traits, runs_alone=self.device != "cpu" or self.distributed)

    @documented(FOR_WORKFLOWS)
    def copy_for_fold(self, **changes: object) -> Self:
        """An unfitted copy that shows no progress and calls nothing back, with some arguments changed."""
        return super().copy_for_fold(**{"on_epoch": None} | changes)

    # From a call to a lesson.

    def _check_arguments(self) -> None:
        super()._check_arguments()
        if self.on_epoch is not None and not callable(self.on_epoch):
            raise ValueError(f"on_epoch must be a function that takes the model, not {self.on_epoch!r}.")

    @with_callbacks
    def _partial_fit(self, X: UserData, y: UserData, sample_weight: UserData, classes: UserData = None) -> Self:
        self._fit_guarded(Call(X, y, sample_weight, is_incremental=True, classes=classes))
        return self

    def _fit_guarded(self, call: Call) -> Contest | None:
        ranks = self._ranks()
        with ranks.together() if ranks else nullcontext():
            return super()._fit_guarded(call)

    def _start_budget(self) -> Budget:
        return AgreedBudget(self.seconds) if self._ranks() else Budget(self.seconds)

    def _open_checkpoints(self, call: Call) -> Checkpoints | None:
        if call.is_incremental or not call.trains:
            return None
        return open_checkpoints(self, self, writes=self._leads())

    def _goes_on(self, call: Call) -> bool:
        return (call.is_incremental or self.warm_start) and self.__sklearn_is_fitted__()

    def _earlier_seed(self, journal: Checkpoints | None) -> int:
        return self._networks[0].clock.seed

    # Learning.

    def _learn(self, lesson: Lesson) -> None:
        lesson = self._with_sound_means(lesson)
        recipe = self._recipe_for(lesson)
        if self._leaves_a_convex_problem(lesson, recipe):
            recipe.update(loss=self._resolved_loss(lesson.call.exposure is not None))
            lesson = replace(lesson, loss=self._targets.adapt(recipe.loss))
            self._networks = self._new_networks(lesson, recipe)
            self._sharpness = 1.0
            if self._can_solve(lesson, self._networks[0]):
                self._solve_head(lesson, recipe)
                return
        lesson = self._agreed(replace(lesson, loss=self._targets.adapt(recipe.loss)))
        fraction = None if lesson.call.is_incremental or lesson.validation else recipe.validation_fraction
        portions = self._unseen_portions(lesson, fraction, recipe)
        validates = portions[0].held is not None
        recipe.validation_fraction = fraction if validates else None
        can_calibrate = validates and type(lesson.loss) in (losses.Logistic, losses.Softmax)
        recipe.calibrate = bool(recipe.calibrate) and can_calibrate
        if not lesson.continues:
            self._networks = self._new_networks(lesson, recipe, portions)
            self._sharpness = 1.0
        self._find_rate(lesson, recipe, portions[0])
        if lesson.journal:
            tables = [each.inputs for each in Portion(lesson.examples, lesson.validation).sets]
            lesson.journal.begin(lesson.seed, tables, portions)
        if not self._learns_again(lesson, portions):
            self._learn_from(lesson, recipe, portions)
            return
        starts = [copy.deepcopy(each.state()) for each in self._networks] if lesson.is_warm else []
        earlier_epochs = self._epochs_done() if lesson.is_warm else 0
        self._learn_from(replace(lesson, budget=lesson.budget.part(0.5)), recipe, portions)
        networks = [Network.from_state(state) for state in starts] or self._new_networks(
            lesson, recipe, [Portion(lesson.examples)] * recipe.n_members
        )
        self._train_on_all_rows(lesson, networks, (self.best_epoch_ or self._epochs_done()) - earlier_epochs)

    def _leaves_a_convex_problem(self, lesson: Lesson, recipe: Bunch) -> bool:
        """Whether all of phi is frozen, and the user has said nothing of descent."""
        descent = self.optimizer, self.epochs, self.learning_rate, self.schedule, self.batch_size
        is_one_fit = not (lesson.continues or lesson.journal or lesson.call.is_incremental) and recipe.n_members == 1
        return (
            recipe.freeze == recipes.count_layers(recipe.network) > 0
            and is_one_fit
            and not (recipe.augment or self.on_epoch)
            and all(map(is_auto, descent))
        )

    def _with_sound_means(self, lesson: Lesson) -> Lesson:
        """To other rows than their own, the means by level are a column like any other, and stay as they are."""
        derived = self._derived_with_means()
        if derived is None or lesson.call.is_streamed:
            return lesson
        if lesson.is_warm:
            if not unseen.are_among(lesson.examples, self._averaged_keys):
                return lesson
            lesson = self._renew_means(lesson)
        is_blank = 2 * len(lesson.examples) < derived.rows
        self._averaged_keys = np.empty(0, np.uint32) if is_blank else unseen.sketch_of(lesson.examples)
        return replace(lesson, has_own_means=not is_blank)

    def _learn_from(self, lesson: Lesson, recipe: Bunch, portions: list[Portion]) -> None:
        portions = self._with_own_means(lesson, portions)
        first_weights = self._networks[0].read(["output.weight"])["output.weight"]
        self._train_or_restore(lesson, recipe, portions)
        self._notify_if_not_learned(lesson, portions[0].training, first_weights)
        steps = min(network.clock.steps for network in self._networks)
        is_little = not recipe.optimizer.full_batch and steps < FEW_STEPS and self._epochs_done() < recipe.epochs
        self._notify_if_barely_trained(lesson.budget, is_little, counted(steps, "step"))
        held = [
            Held(portion.held, functools.partial(_score_some, network, self._sharpness, portion.held))
            for network, portion in zip(self._networks, portions, strict=True)
            if portion.held
        ]
        self._fit_on_held_rows(lesson, held)

    def _notify_if_not_learned(self, lesson: Lesson, examples: Examples, first_weights: np.ndarray) -> None:
        """The recipes' own networks and rates have none of the faults that a trace shows."""
        is_usual = all(map(is_auto, (self.network, self.learning_rate, self.optimizer, self.scaling)))
        is_whole_fit = not (lesson.continues or lesson.call.is_incremental or self.distributed)
        if is_usual or is_quiet() or not is_whole_fit or not self.history_ or isinstance(self.network, Pretrained):
            return
        last_loss = self.history_["loss"][-1]
        rate = self.recipe_.learning_rate if isinstance(self.recipe_.optimizer, UpdateRule) else None
        cause = why_not_learned(self._networks[0], examples, lesson.loss, last_loss, rate, first_weights)
        if cause:
            notify(cause)

    def _train_on_all_rows(self, lesson: Lesson, networks: list[Network], epochs: int) -> None:
        """The same way, up to the best epoch. Until that is done, the model keeps the networks that chose it."""
        ranks = self._ranks()
        observer = Observer()
        if ranks and isinstance(lesson.budget, AgreedBudget):
            observer = Agreeing(ranks, observer, lesson.budget)
        recipe = self.recipe_
        if self._epochs_done() < recipe.epochs and self.seconds:  # its schedule followed the clock, and ended early
            recipe = Bunch(**recipe | {"epochs": self._epochs_done()})
        judge = Judge(self._targets, lesson.loss, recipe.scoring)
        portions = self._with_own_means(lesson, [Portion(lesson.examples)] * len(networks))
        runs = []
        for network, portion in zip(networks, portions, strict=True):
            network.move_to(*self._placement(len(networks)))
            runs.append(Member(network, recipe, lesson.loss, portion, ranks).run(judge, lesson.budget, []))
        train(runs, epochs, {}, observer, lesson.budget, self._workers(len(runs)))
        for network in networks:
            network.release()
        self._networks = networks
        self._held_keys = ()

    def _keep_members(self, chosen: slice) -> None:
        self.n_threads = self._placement(len(self._networks)).threads  # so that no network has to move
        networks, self._sharpness = self._stand_ins
        self._networks = networks[chosen]

    def _end_trial(self) -> None:
        super()._end_trial()
        self._stand_ins = [], 1.0

    def _unseen_portions(self, lesson: Lesson, fraction: float | None, recipe: Bunch) -> list[Portion]:
        """A model that is trained further has learned from all of its earlier rows but those that it held out."""
        portions = None
        if lesson.is_warm and fraction and lesson.split.times is None:
            portions = unseen.held_again(lesson.examples, lesson.split, list(self._held_keys))
        portions = portions or self._member_portions(lesson, fraction, recipe)
        if fraction and self.warm_start:
            self._held_keys = tuple(unseen.keys_of(portion.held) for portion in portions if portion.held)
        return portions

    def _agreed(self, lesson: Lesson) -> Lesson:
        """With the first rank's seed, once all ranks are known to have the same work."""
        ranks = self._ranks()
        if ranks is None:
            return lesson
        seed = ranks.of_each(lesson.seed)[0]
        digest = digest_of([lesson.examples.inputs, lesson.examples.targets])
        ranks.require_same(digest, "rows, of which it trains on its own part")
        ranks.require_same(lesson.journal and lesson.journal.epochs_done, "checkpoint, on a disk that all can read")
        return replace(lesson, seed=seed)

    def _train_or_restore(self, lesson: Lesson, recipe: Bunch, portions: list[Portion]) -> None:
        """Weights change in place, so those of a model that is trained further are put back if that fails."""
        networks = self._placed()
        before = [copy.deepcopy(each.state()) for each in networks] if self.history_ else []
        try:
            self._train(lesson, recipe, portions)
        except Exception:
            networks[: len(before)] = map(Network.from_state, before)
            raise
        finally:
            for network in networks:
                network.release(keeps_programs=lesson.call.is_incremental)

    def _train(self, lesson: Lesson, recipe: Bunch, portions: list[Portion]) -> None:
        judge = Judge(self._targets, lesson.loss, recipe.scoring, recipe.calibrate)
        epochs = 1 if lesson.call.is_incremental else recipe.epochs
        earlier_losses = self.history_.get("loss", []) if lesson.call.is_incremental else []
        ranks = self._ranks()
        with observing(self, lesson.call, epochs, judge.score_name, bool(self.verbose) and self._leads()) as observer:
            if self.on_epoch:
                observer = AfterEachEpoch(observer, functools.partial(self.on_epoch, self))
            if ranks and isinstance(lesson.budget, AgreedBudget):
                observer = Agreeing(ranks, observer, lesson.budget)
            members = [
                Member(network, recipe, lesson.loss, portion, ranks)
                for network, portion in zip(self._networks, portions, strict=True)
            ]
            runs = [member.run(judge, lesson.budget, earlier_losses) for member in members]
            self.recipe_ = recipe
            self._loss = lesson.loss
            self.history_ = {name: list(values) for name, values in self.history_.items()}
            earlier_epochs = self._epochs_done() - (lesson.journal.epochs_done if lesson.journal else 0)
            with self._keeping_stand_ins(members, runs, observer) as watcher:
                train(runs, epochs, self.history_, watcher, lesson.budget, self._workers(len(runs)), lesson.journal)
            self.n_iter_ = self._epochs_done() - earlier_epochs
            self.best_epoch_ = None
            if runs[0].best_epoch:
                self.best_epoch_ = earlier_epochs + round(np.mean([run.best_epoch or 0 for run in runs]))
            if recipe.calibrate:
                self._sharpness = self._calibrated(members)

    @contextmanager
    def _keeping_stand_ins(self, members: list[Member], runs: list[Run], observer: Observer) -> Iterator[Observer]:
        if not self._held_folds:
            yield observer
            return
        watcher = StandIns(self._networks, runs, observer)
        try:
            yield watcher
        finally:  # after Ctrl-C too
            networks = watcher.kept()
            if len(networks) == len(members):
                others = [member.with_network(network) for member, network in zip(members, networks, strict=True)]
                self._stand_ins = networks, self._calibrated(others) if self.recipe_.calibrate else 1.0
            else:
                self._end_trial()

    def _epochs_done(self) -> int:
        return len(self.history_.get("epoch", []))

    def _calibrated(self, members: list[Member]) -> float:
        sets = [member.validation for member in members if member.validation]
        scores = np.vstack([member.validation_scores() for member in members])
        targets = np.vstack([each.targets[each.rows] for each in sets])
        parts = [each.weights[each.rows] for each in sets if each.weights is not None]
        weights = np.hstack(parts) if parts else None
        return calibrate(scores, targets, weights, isinstance(self._loss, losses.Softmax))[0]


@documented(NETWORK, CLASSIFIER)
@dataclass(kw_only=True, eq=False, repr=False)
class NetworkClassifier(Classifier, _NetworkEstimator):
    """A network that predicts labels. It minimises mean loss(w . phi(x) + b, y) + alpha R(w).

    Args:
        network: ...
        loss: ... "auto" is "logistic", with smoothed labels where the recipe calibrates.
        calibrate: Whether one factor on the scores is fitted to the held-out rows. The most probable class stays the
            same, and the validation loss is then the calibrated log loss. It needs the logistic loss. "auto" does so
            for the default network; and for yours on images, unless you name a loss.

    Examples:
        >>> import slopewise as sw
        >>> from sklearn.datasets import load_wine
        >>> X, y = load_wine(return_X_y=True, as_frame=True)
        >>> model = sw.NetworkClassifier(random_state=0).fit(X[::2], y[::2])
        >>> model.score(X[1::2], y[1::2]) > 0.85
        True

        A network of your own:

        >>> from slopewise import nn, optim
        >>> phi = nn.Sequential(nn.Dense(16), nn.Tanh())
        >>> model = sw.NetworkClassifier(network=phi, optimizer=optim.SGD(momentum=0.9), learning_rate=0.05, epochs=10)
        >>> model.fit(X, y).predict_proba(X).shape
        (178, 3)
        >>> model.get_weights()["network.0.weight"].shape, len(model.history_["loss"])
        ((13, 16), 10)
    """

    calibrate: bool | str | None = "auto"

    @available_if(_takes_steps)
    @documented(METHODS)
    def partial_fit(self, X: UserData, y: UserData, classes: UserData = None, sample_weight: UserData = None) -> Self:
        """One more epoch, on these rows. A first call fixes the scaling and the classes.

        Args:
            classes: All the labels that there will be, if the first y lacks any.
        """
        return self._partial_fit(X, y, sample_weight, classes if np.ndim(np.asarray(y).squeeze()) < 2 else None)


@documented(NETWORK, REGRESSOR)
@dataclass(kw_only=True, eq=False, repr=False)
class NetworkRegressor(Regressor, _NetworkEstimator):
    """A network that predicts numbers. It minimises mean loss(output_activation(w . phi(x) + b), y) + alpha R(w).

    It standardises its targets for the squared, absolute, Huber and quantile losses, unless `scaling` is None or there
    is an `output_activation`. `alpha` and the losses in `history_` then refer to that scale; Huber's `delta` stays in
    the units of y. Under the last three, a wild target does not set the scale.

    Args:
        network: ...
        output_activation: An activation after the output layer: one from `nn`, or its name.

    Examples:
        >>> import slopewise as sw
        >>> from sklearn.datasets import load_diabetes
        >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
        >>> model = sw.NetworkRegressor(network=sw.zoo.mlp(16), epochs=20, random_state=0).fit(X[:300], y[:300])
        >>> model.score(X[300:], y[300:]) > 0.2
        True
        >>> model.embed(X).shape
        (442, 16)
    """

    output_activation: nn.Activation | str | None = None

    def _last_activation(self) -> nn.Activation | None:
        if self.output_activation is None:
            return None
        return nn.Activation.resolve(self.output_activation, "output_activation")

    @available_if(_takes_steps)
    @documented(METHODS)
    def partial_fit(self, X: UserData, y: UserData, sample_weight: UserData = None) -> Self:
        """One more epoch, on these rows. A first call fixes the scaling."""
        return self._partial_fit(X, y, sample_weight)
