"""From `model=` and its companions to an unfitted estimator, and from a file or a fitted one to a `Predictor`."""

from __future__ import annotations

import inspect
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, TypeAlias, TypeVar

import numpy as np
from sklearn.base import BaseEstimator, clone, is_classifier, is_regressor
from sklearn.exceptions import NotFittedError
from sklearn.utils import get_tags
from sklearn.utils.validation import check_is_fitted

from slopewise import nn, zoo
from slopewise.blend.estimator import AutoClassifier, AutoRegressor
from slopewise.data.encoding.targets import Costs
from slopewise.data.forms import UserData
from slopewise.data.readers.tables import find_column, typed_table
from slopewise.data.schema.target_columns import NO, YES
from slopewise.data.spelling import fold
from slopewise.engine.formulas.losses import Loss, Squared
from slopewise.errors import check_choice, is_auto, notify
from slopewise.estimator.base import Estimator
from slopewise.estimator.model import Model
from slopewise.estimator.saving import Saveable, load
from slopewise.families import registry
from slopewise.families.crf.estimator import ChainCRF
from slopewise.host.writing import PathLike
from slopewise.validation.predictor import ONLY_CLASSIFIERS, GivesIntervals, Predictor
from slopewise.workflows.datasets import Dataset
from slopewise.workflows.foreign import Foreign
from slopewise.workflows.job import Job
from slopewise.workflows.outputs import file_of
from slopewise.workflows.side_columns import is_name
from slopewise.workflows.sources import Reading, Source
from slopewise.zoo.naming import architecture_of, pretrained
from slopewise.zoo.pretrained import Preparation, Pretrained

FittedModel: TypeAlias = PathLike | BaseEstimator
Configurable = TypeVar("Configurable", Model, Predictor)
SMALL_SIDE = 64
PATCHES = 8  # along a side, for a vision transformer that is not pretrained
TRANSFORMERS = "transformer", "vit"
CLASSIFICATION_ONLY = "class_weight", "positive", "threshold", "costs"


class Rule(NamedTuple):
    """Unlike those of `slopewise.rules`, these scale their inputs and choose alpha."""

    task: str
    arguments: Mapping[str, object]


RULES = {
    "svm": Rule("classification", {"loss": "hinge"}),
    "logistic": Rule("classification", {"loss": "logistic"}),
    "perceptron": Rule("classification", {"loss": "perceptron", "penalty": None}),
    "ridge": Rule("regression", {}),
    "lasso": Rule("regression", {"penalty": "l1"}),
    "least_squares": Rule("regression", {"penalty": None}),
}


def plain_name(typed: str) -> str:
    """However it was typed: ResNet-18, least-squares."""
    names = ["auto", *registry.FAMILIES, *RULES, "crf", *zoo.__all__]
    by_letters = {name.lower().replace("_", ""): name for name in names}
    name = by_letters.get(typed.lower().replace("-", "").replace("_", ""), typed)
    check_choice("--model", name, names)
    return name


@dataclass(frozen=True, kw_only=True)
class ModelChoice:
    """What the user asked to have trained. It becomes an estimator once the data has shown its task and its form."""

    model: str | BaseEstimator  # a plain name, or an estimator, which is copied
    arguments: Mapping[str, object] = field(default_factory=dict)  # the estimator's, as far as they were given
    kinds: Mapping[str, str] = field(default_factory=dict)
    layers: str | Sequence[int] | None = None
    width: float | None = None
    weights: str | None = None
    image_size: int | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.model, str):
            _check_trainable(self.model)

    @property
    def name(self) -> str:
        return self.model if isinstance(self.model, str) else type(self.model).__name__

    @property
    def task(self) -> str | None:
        """The only one that it can do, if it cannot do both."""
        if isinstance(self.model, str):
            return RULES[self.model].task if self.model in RULES else None
        if is_classifier(self.model):
            return "classification"
        return "regression" if is_regressor(self.model) else None

    @property
    def implied_task(self) -> str | None:
        """Its own, or else the one that its arguments are for."""
        loss = self.arguments.get("loss", "auto")
        is_for_numbers = (
            not is_auto(loss) and not self.reads_sequences and Loss.resolve(loss, "loss").task == "regression"
        )
        if self.task is None and (is_for_numbers or self.arguments.get("log_target")):
            return "regression"
        return self.task

    @property
    def joins_pictures(self) -> bool:
        """Whether it has an encoder for a table's pictures, and no argument that only a network of images takes."""
        if not isinstance(self.model, str):
            return bool(
                self.weights or self.arguments.get("picture_model") or getattr(self.model, "picture_model", None)
            )
        is_of_images = self.model in zoo.__all__ or self.image_size or {"freeze", "augment"} & self.arguments.keys()
        return bool(self.arguments.get("picture_model") or (self.weights and not is_of_images))

    def _encodes_pictures(self, dataset: Dataset) -> bool:
        """Whether the weights are a fixed encoder before the model, and not the network itself."""
        is_network = self.model in ("auto", "network") and "families" not in self.arguments
        return bool(self.weights) and self.joins_pictures and not (dataset.is_images and is_network)

    @property
    def reads_streams(self) -> bool:
        if isinstance(self.model, str):
            return self.model in ("network", *zoo.__all__)
        return isinstance(self.model, Estimator) and self.model.traits.reads_streams

    @property
    def is_distributed(self) -> bool:
        return bool(self.arguments.get("distributed") or getattr(self.model, "distributed", False))

    @property
    def reads_sequences(self) -> bool:
        return self.model == "crf" or isinstance(self.model, ChainCRF)

    def preparation(self) -> Preparation | None:
        """How its pretrained network wants its pictures, if it has one."""
        network = getattr(self.model, "network", None)
        encoder = self.weights or self.arguments.get("picture_model") or getattr(self.model, "picture_model", None)
        if encoder and self.model in zoo.__all__ and self.model != "vit":
            return Preparation()
        if encoder:
            network = zoo.vit(weights=str(encoder)) if self.model == "vit" else pretrained(str(encoder))
        return network.preparation if isinstance(network, Pretrained) else None

    def create_tagger(self, job: Job) -> ChainCRF:
        model: ChainCRF = ChainCRF(template="words") if isinstance(self.model, str) else clone(self.model)
        self._configure(model, self.name, self.arguments, job)
        return model

    def create(self, dataset: Dataset, job: Job) -> Predictor:
        self._refuse_other_task(dataset.task)
        is_classification = dataset.task == "classification"
        arguments = dict(self.arguments)
        if self._encodes_pictures(dataset):
            return replace(self, weights=None, arguments=arguments | {"picture_model": self.weights}).create(
                dataset, job
            )
        network = self._network(dataset)
        if network is not None:
            arguments["network"] = network
        if dataset.is_images and self.image_size and dataset.inputs.shape[1:3] != (self.image_size,) * 2:
            arguments["image_size"] = self.image_size
        name = self.name
        model: Predictor
        if isinstance(self.model, Estimator):
            model = clone(self.model)
        elif not isinstance(self.model, str):
            model = self._wrapped(self.model, dataset, job)
        else:
            if network is not None or (name == "auto" and dataset.is_images and "families" not in arguments):
                name = "network"
            model = _named(name, is_classification)
        own_kinds = model.get_params(deep=False)["kinds"]
        kinds = {**dataset.kinds, **(own_kinds if isinstance(own_kinds, Mapping) else {}), **self.kinds}
        self._configure(model, name, arguments | {"kinds": kinds or None}, job)
        return model

    def _wrapped(self, given: BaseEstimator, dataset: Dataset, job: Job) -> Foreign:
        estimator = clone(given)
        if isinstance(estimator, Saveable) and estimator.get_params()["random_state"] is None:
            estimator.set_params(random_state=job.seed)
        for name in dataset.kinds.keys() - self.kinds.keys() - dataset.amount_names:
            notify(
                f"{self.name} does not get the column {name!r}, since a held-out group's name is new to it. Later "
                f"columns move up by one. To pass it on, give kinds={{{name!r}: 'category'}}."
            )
        return Foreign(estimator, dataset.task == "classification", takes_texts=dataset.source.is_texts)

    def _refuse_other_task(self, task: str) -> None:
        if self.task not in (None, task):
            advice = f" For {task}, use --model linear." if isinstance(self.model, str) else ""
            raise ValueError(f"--model {self.name} is for {self.task}.{advice}")
        for option in CLASSIFICATION_ONLY:
            if task == "regression" and option in self.arguments:
                raise ValueError(f"{_flag(option)} is for classification.")
        if task == "classification" and self.arguments.get("log_target"):
            raise ValueError("--log-target is for regression.")

    def _configure(self, model: Configurable, name: str, arguments: Mapping[str, object], job: Job) -> None:
        accepted = model.get_params(deep=False)
        arguments = dict(arguments)
        if job.scoring is not None:
            arguments["scoring"] = None if job.scoring.lower() == "none" else job.scoring
        if accepted["random_state"] is None:  # an estimator's own seed wins
            arguments["random_state"] = job.seed
        if job.verbose:
            arguments["verbose"] = True
        refused = sorted(arguments.keys() - accepted.keys())
        if refused:
            raise ValueError(f"--model {name} takes no {_flag(refused[0])}.")
        model.set_params(**arguments)

    def _network(self, dataset: Dataset) -> nn.Layer | None:
        """The architecture that was named, if one was."""
        name = self._architecture()
        options = {"weights": self.weights, "width": self.width}
        given = {option: value for option, value in options.items() if value is not None}
        accepted = inspect.signature(getattr(zoo, name)).parameters if name in zoo.__all__ else {}
        refused = [option for option in given if option not in accepted]
        if self.layers and name != "mlp":
            refused.append("layers")
        if refused:
            raise ValueError(f"--model {name} takes no --{refused[0]}.")
        if name == "mlp":
            return zoo.mlp(*_widths(self.layers or "256,256"))
        if name not in zoo.__all__:
            return None
        if name in TRANSFORMERS and isinstance(self.width, float) and self.width.is_integer():
            given["width"] = int(self.width)
        if name == "transformer":
            return zoo.transformer(**given)  # type: ignore[arg-type]
        if not dataset.is_images:
            raise ValueError(f"--model {name} is for images, but the data is a table.")
        side = self.image_size or min(dataset.inputs.shape[1:3])
        if "small_images" in accepted and side < SMALL_SIDE and not self.weights:
            given["small_images"] = True
        if name == "vit" and not self.weights:
            given["patch"] = max(side // PATCHES, 1)
        network: nn.Layer = getattr(zoo, name)(**given)
        return network

    def _architecture(self) -> str:
        if self.model not in ("auto", "network"):
            return self.name
        if not self.weights:
            return "mlp" if self.layers else self.name
        return architecture_of(self.weights)


def _check_trainable(model: BaseEstimator) -> None:
    if isinstance(model, type) or not hasattr(model, "fit") or not hasattr(model, "get_params"):
        raise ValueError(f"A model must be a name or an estimator, such as Ridge(), not {model!r}.")
    if isinstance(model, Saveable):
        return
    name = type(model).__name__
    tags = get_tags(model)
    if not hasattr(model, "predict") or tags.estimator_type in ("clusterer", "outlier_detector"):
        raise ValueError(f"{name} does not predict a target. Give a classifier or a regressor.")
    if tags.requires_fit and _is_fitted(clone(model)):
        raise ValueError(f"A copy of this {name} is still fitted, so no row can be held out from it. Use evaluate.")


def _is_fitted(model: BaseEstimator) -> bool:
    try:
        check_is_fitted(model)
    except NotFittedError:
        return False
    return True


def _named(name: str, is_classification: bool) -> Estimator:
    if name == "auto":
        return AutoClassifier() if is_classification else AutoRegressor()
    if name in RULES:
        return registry.create("linear", is_classification).set_params(**RULES[name].arguments)
    return registry.create(name, is_classification)


def _flag(argument: str) -> str:
    if argument == "costs":
        return "--cost"
    return f"--{argument.removeprefix('n_').replace('_', '-')}"


def _widths(layers: str | Sequence[int]) -> list[int]:
    if isinstance(layers, int):
        return [layers]
    if not isinstance(layers, str):
        return list(layers)
    sizes = layers.split(",")
    if not all(size.strip().isdecimal() for size in sizes):
        raise ValueError(f"--layers takes widths with commas between, such as 256,128, not {layers!r}.")
    return list(map(int, sizes))


def usual_positive(y: np.ndarray) -> object:
    """Of two classes, the one that says yes, or else the rarer."""
    labels, counts = np.unique(y, return_counts=True)

    def leaning(at: int) -> tuple[bool, bool, int, int]:
        word = fold(labels[at])
        return word in YES, word not in NO, -counts[at], at

    return labels.tolist()[max((0, 1), key=leaning)]


def loaded(given: FittedModel, device: str) -> BaseEstimator:
    """The estimator itself, or the one in its file."""
    path = file_of(given)
    if path is not None:
        return load(path, device=device)
    if not hasattr(given, "predict"):
        advice = " Give result.model." if hasattr(given, "model") else ""
        raise ValueError(f"The model must be a fitted estimator or its file, not a {type(given).__name__}.{advice}")
    return given


def source_for(estimator: BaseEstimator, data: UserData, reading: Reading) -> Source:
    if isinstance(estimator, ChainCRF):
        return Source.of_sequences(data, reading)
    return Source.of(data, reading)


def suited_to(
    job: Job,
    estimator: BaseEstimator,
    positive: object = None,
    threshold: float | str | None = None,
    costs: Costs | None = None,
) -> Predictor | ChainCRF:
    """The fitted estimator as the workflows use it. The user's own object is never changed."""
    model: Predictor | ChainCRF
    if isinstance(estimator, Estimator | ChainCRF):
        model = estimator
    else:
        model = Foreign.around(estimator, None if Foreign.knows(estimator) else _sample_of(job), job.source.is_texts)
        if job.exposure is not None and not Foreign.knows(estimator):
            model = model.of_rates()
    if job.interval is not None and not isinstance(model, GivesIntervals):
        raise ValueError(why_no_intervals(model))
    if positive is None and threshold is None and costs is None:
        return model
    if isinstance(model, ChainCRF):
        raise ValueError(ONLY_CLASSIFIERS)
    return model.steered(positive, threshold, costs)


def fits_plain_squares(model: Predictor) -> bool:
    """Whether it is a regressor of ours that fits the squared errors of the targets as they are."""
    if not isinstance(model, Estimator) or model.labels_ or model.link_.is_logarithmic:
        return False
    return is_auto(model.loss) or isinstance(Loss.resolve(model.loss, "loss"), Squared)


def why_no_intervals(model: Predictor | ChainCRF) -> str:
    if isinstance(model, Foreign) and not model.is_classification:
        return f"Intervals are measured while one of Slopewise's own models is fitted, so {model.describe()} has none."
    return "--interval is for regression. A classifier gives probabilities."


def _sample_of(job: Job) -> UserData:
    """Some inputs, without the targets."""
    source = job.source
    if source.arrays is not None:
        return source.arrays
    if source.holds_image_files:
        raise ValueError("Another library's model does not say how its pictures were sized. Give them as an array.")
    frame = next(source.chunks())
    names = [*(source.own_targets or job.targets), *filter(is_name, job.amounts.values())]
    frame = frame.drop(columns=[find_column(frame, name, source.name) for name in names])
    return typed_table(frame) if source.path else frame


def as_given(model: Predictor) -> BaseEstimator:
    """The estimator that a user gets back."""
    return model.fitted if isinstance(model, Foreign) else model
