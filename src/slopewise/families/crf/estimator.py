"""The estimator that labels each token of a sequence."""

from __future__ import annotations

import itertools
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

import numpy as np
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Bunch

from slopewise.data.encoding.sequences import SequenceEncoding, Tokens
from slopewise.data.encoding.targets import Labels
from slopewise.data.forms import UserData
from slopewise.docstrings.composing import documented
from slopewise.docstrings.convex import CRF
from slopewise.docstrings.estimators import MODEL, SEQUENCES
from slopewise.engine.formulas.penalties import Penalty
from slopewise.engine.formulas.schedules import Schedule
from slopewise.errors import check_choice, check_number, check_whole, given_or, notify
from slopewise.estimator.lessons import Call
from slopewise.estimator.model import Model
from slopewise.estimator.observers import observing
from slopewise.families.crf.chain import MOST_LABELS, Chain, Sequences
from slopewise.files.parts import Part
from slopewise.host.forks import import_late
from slopewise.training.loop import Budget, Run, Solver, train

if TYPE_CHECKING:
    from slopewise.families.crf.fitting import Objective

SMALL_PROBLEM = 100_000  # features, over all tokens; here more digits cost little


@documented(CRF, MODEL)
@dataclass(kw_only=True, eq=False, repr=False)
class ChainCRF(Model):
    """A linear-chain conditional random field. It minimises mean(-log P(labels | sequence)) + alpha R(w).

    X is a list of sequences, and y a list of their labels. A token is a dict of features, in which text is an
    indicator and a number is a weight; or a row of numbers; or with `template="words"`, a word or a tuple of columns.
    Weights, groups and times have one value for each sequence.

    Examples:
        >>> import slopewise as sw
        >>> model = sw.ChainCRF(template="words").fit([["the", "cat", "sat"]], [["B-NP", "I-NP", "O"]])
        >>> model.predict([["the", "dog", "sat"]])
        [['B-NP', 'I-NP', 'O']]
    """

    template: str | None = None
    solver: str = "auto"
    tolerance: float | str = "auto"
    epochs: int | str = "auto"
    learning_rate: float | str = "auto"
    schedule: Schedule | str | None = "auto"

    _saved: ClassVar[tuple[str, ...]] = "_encoding", "_chain"
    _part_kinds: ClassVar[dict[str, type[Part]]] = {"penalty": Penalty, "schedule": Schedule}

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_chain")

    def _check_arguments(self) -> None:
        super()._check_arguments()
        check_choice("template", self.template, ("words", None))
        check_choice("solver", self.solver, ("auto", "lbfgs", "sgd"))
        self._check_given(check_number, "tolerance", "learning_rate", ends="()")
        self._check_given(check_whole, "epochs")
        if self.penalty is not None and not Penalty.resolve(self.penalty, "penalty").is_built_in():
            raise ValueError("A CRF takes the penalties l2, l1 and elastic_net.")

    def _fit_checked(self, call: Call, budget: Budget) -> None:
        seed = self._seed()
        self._forget()
        self._encoding, tokens = SequenceEncoding.fit(call.X, self.template)
        self.classes_ = Labels.fit(_joined(call.y, tokens.starts)).classes
        if len(self.classes_) > MOST_LABELS:
            raise ValueError(f"y has {len(self.classes_):,} different labels, and the limit is {MOST_LABELS:,}.")
        data, rows = self._labelled(tokens, call.y, call.sample_weight)
        rows, held = self._hold_out(call, data, rows, seed)
        self._train(tokens.matrix, data, rows, held, seed, budget, call)

    def _labelled(self, tokens: Tokens, y: UserData, sample_weight: UserData) -> tuple[Sequences, np.ndarray]:
        """The sequences, and the numbers of those that count."""
        lengths = np.diff(tokens.starts)
        shares = np.ones(len(lengths)) if sample_weight is None else np.asarray(sample_weight, np.float64)
        if shares.shape != lengths.shape or not np.isfinite(shares).all() or (shares < 0).any() or not shares @ lengths:
            raise ValueError(f"sample_weight must be {len(lengths):,} finite numbers, none negative and not all zero.")
        truth = Labels(self.classes_).numbers_of(_joined(y, tokens.starts))
        return Sequences.of(*tokens)._replace(truth=truth, shares=shares), np.flatnonzero(shares * lengths)

    def _hold_out(
        self, call: Call, data: Sequences, rows: np.ndarray, seed: int
    ) -> tuple[np.ndarray, Sequences | None]:
        """The numbers of the sequences to learn from, and the sequences to validate on."""
        if call.X_val is not None:
            given, counted = self._labelled(self._encoding.transform(call.X_val), call.y_val, call.sample_weight_val)
            held = given.take(counted)
            if (held.truth < 0).any():
                raise ValueError("y_val has a label that y does not have.")
            return rows, held
        fraction = given_or(self.validation_fraction, None)
        if not fraction:
            return rows, None
        pair = call.split(len(data.bounds)).hold_out(rows, fraction, seed)
        if pair is None:
            notify(f"No sequences are held out: {len(rows):,} are too few to split so.")
            return rows, None
        return pair.kept, data.take(pair.held)

    def _train(
        self,
        matrix: sparse.csr_array,
        everything: Sequences,
        rows: np.ndarray,
        held: Sequences | None,
        seed: int,
        budget: Budget,
        call: Call,
    ) -> None:
        import_late("slopewise.families.crf.fitting")
        from slopewise.families.crf import fitting

        penalty = self._resolved_penalty()
        usual_alpha = 1 / float(everything.shares[rows].sum())
        alpha = (given_or(self.alpha, usual_alpha) or 0.0) if penalty else 0.0
        l1 = float(alpha * getattr(penalty, "l1_ratio", 0))
        data = everything.take(rows)
        threads = self.count_threads()
        is_dense = self._encoding.width is not None and not self.template
        squares = fitting.pair_squares(matrix, data, len(self.classes_), every_label=is_dense)
        chain = Chain.untrained(squares)
        objective = fitting.Objective(chain, data, l1, alpha - l1, threads)
        is_exact = self.solver != "sgd"
        epochs = given_or(self.epochs, 1000 if is_exact else int(np.clip(50_000 / len(rows), 15, 200)))
        self.recipe_ = Bunch(penalty=penalty, alpha=alpha, solver="lbfgs" if is_exact else "sgd", epochs=epochs)
        solver = self._solver(objective, squares, matrix.nnz > SMALL_PROBLEM, seed)
        validate = fitting.validator(chain, held, threads) if held else None
        run = Run(solver, solver.first_loss, validate, given_or(self.patience, None))
        self._chain = chain
        self.history_ = {}
        with observing(self, call, epochs, "accuracy", bool(self.verbose)) as observer:
            train([run], epochs, self.history_, observer, budget)
        self.objective_ = objective.value()
        self.n_iter_ = len(run.losses)
        if isinstance(solver, fitting.QuasiNewton) and not solver.has_converged and not run.is_done:
            advice = "Allow more seconds." if budget.used() >= 1 else "Raise epochs or alpha."
            message = f"L-BFGS stopped after {self.n_iter_} iterations, short of the optimum. {advice}"
            notify(message, ConvergenceWarning)

    def _solver(self, objective: Objective, squares: sparse.csr_array, is_large: bool, seed: int) -> Solver:
        from slopewise.families.crf import fitting

        if self.solver != "sgd":
            if self.solver == "auto" and is_large:
                fitting.warm_up(objective, squares)
            return fitting.QuasiNewton(objective, squares, given_or(self.tolerance, 1e-3 if is_large else 1e-7))
        rate = given_or(self.learning_rate, fitting.usual_rate(objective.data, squares))
        named = given_or(self.schedule, "cosine" if self.learning_rate == "auto" else "constant")
        schedule = Schedule.resolve(named or "constant", "schedule")
        self.recipe_.update(learning_rate=rate, schedule=schedule)
        return fitting.StochasticDescent(objective, rate, schedule, self.recipe_.epochs, seed)

    def _check_loaded(self) -> None:
        self.predict(self._encoding.blank_rows(1))

    def _read(self, X: UserData) -> Sequences:
        self._check_fitted()
        return Sequences.of(*self._encoding.transform(X))

    @documented(SEQUENCES)
    def predict(self, X: UserData) -> list[list[object]]:
        """Each sequence's most probable labels, as a whole."""
        data = self._read(X)
        labels = self.classes_[self._chain.best_paths(data, self.count_threads())].tolist()
        return [labels[start:stop] for start, stop in data.bounds.tolist()]

    @documented(SEQUENCES)
    def predict_proba(self, X: UserData) -> list[np.ndarray]:
        """The marginals: for each sequence (tokens, labels), in the order of `classes_`."""
        data = self._read(X)
        shares, _ = self._chain.marginals(data, self.count_threads())
        return [shares[start:stop] for start, stop in data.bounds.tolist()]

    @documented(SEQUENCES)
    def log_partition(self, X: UserData) -> np.ndarray:
        """For each sequence, the logarithm of the sum of exp(score) over all its possible labellings."""
        data = self._read(X)
        return self._chain.marginals(data, self.count_threads())[1]

    @documented(SEQUENCES)
    def score(self, X: UserData, y: UserData) -> float:
        """The share of tokens that are labelled rightly."""
        self._check_fitted()
        data, _ = self._labelled(self._encoding.transform(X), y, None)
        return float(np.mean(self._chain.best_paths(data, self.count_threads()) == data.truth))

    @property
    def coef_(self) -> sparse.csc_array:
        """The features' weights: a sparse (labels, features) matrix."""
        self._check_fitted()
        return self._chain.states.T

    @property
    def intercept_(self) -> np.ndarray:
        """Each label's bias."""
        self._check_fitted()
        return self._chain.weights[: self._chain.labels].copy()

    @property
    def transitions_(self) -> np.ndarray:
        """(labels, labels): the score for the column's label right after the row's."""
        self._check_fitted()
        return self._chain.transitions.copy()

    @property
    def feature_names_(self) -> np.ndarray:
        """What each column of `coef_` multiplies: "key:value" for text, and "key" for a number."""
        self._check_fitted()
        return np.array(self._encoding.output_names(), object)


def _joined(y: UserData, starts: np.ndarray) -> np.ndarray:
    y = [] if y is None else list(y)
    lengths = np.diff(starts).tolist()
    if len(y) != len(lengths):
        raise ValueError(f"X has {len(lengths):,} sequences, but y has {len(y):,}.")
    for number, (labels, length) in enumerate(zip(y, lengths, strict=True)):
        if not hasattr(labels, "__len__") or len(labels) != length:
            raise ValueError(f"Sequence {number} has {length} tokens, so y[{number}] must be a list of as many labels.")
    labels = np.fromiter(itertools.chain.from_iterable(y), object)
    if any(label is None or label != label for label in set(labels)):
        raise ValueError("y has a gap. Every token needs a label.")
    return labels
