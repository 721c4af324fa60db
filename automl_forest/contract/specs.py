"""What plugins say about their learners, stages and metrics, and what they are told in return."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, Literal

from automl_forest.contract.errors import AutoForestError

if TYPE_CHECKING:
    import numpy as np
    from optuna import Trial

    from automl_forest.contract.column import Column

Task = Literal["binary", "multiclass", "regression"]
Params = Mapping[str, Any]
Builder = Callable[..., Any] | str
"""Makes an estimator from keyword parameters. A ``"module:name"`` string is imported on first use."""

Form = Literal["dense", "codes"]
"""``dense``: finite, scaled float32 with categories one-hot encoded.
``codes``: raw float32, with NaN for gaps and categories numbered from 0, the most frequent first."""


@dataclass(frozen=True)
class Problem:
    """The shape of one fit, for plugins to choose settings and predict costs from."""

    task: Task
    n_rows: int
    n_features: int
    n_outputs: int = 1
    """Classes, or regression targets."""
    levels: tuple[int, ...] = ()
    """The number of categories in each categorical feature."""
    n_repeating: int = 0
    """Numeric features whose values repeat so much that they may be codes."""
    has_sparse: bool = False
    """Whether there is free text, or sparse input too wide to hold densely."""
    skewed: bool = False
    """Whether a regression target is non-negative with a long right tail."""
    n_unlabeled: int = 0
    """Rows with no label, which a ``fit`` that takes ``X_unlabeled`` is given."""
    seconds: float | None = None
    """What one fit can afford on one core, or None without a time limit."""
    quantile: float | None = None
    """The quantile that the metric asks for, if it does."""
    power: float | None = None
    """The Tweedie power, if the metric is a deviance of counts or amounts."""
    is_monotone: bool = False
    """Whether there are monotone constraints."""
    in_time_order: bool = False
    """Whether the rows go from the oldest to the latest, and models are scored on later ones than they train on."""

    @property
    def dense_width(self) -> int:
        """About how many columns the form ``dense`` has."""
        one_hot = min(sum(min(count, 100) for count in self.levels), 1_000)
        return self.n_features - len(self.levels) + one_hot


@dataclass(frozen=True)
class Start:
    """A configuration that the search tries before it samples any."""

    params: Params = field(default_factory=dict)
    stages: Sequence[str] = ()
    """For a learner, the names of stages to use; those that are absent or do not apply are left out."""
    promise: float = 0.3
    """From 0 to 1, how much this is likely to add to an ensemble. Weighed against its cost."""
    learner: str | None = None
    """Whose start it is. Only those from the ``starts`` hook need to say."""
    residual: bool = False
    """Whether it is for an upper layer, where the learner's regressor learns what the blend below has left."""


@dataclass(frozen=True)
class Component:
    """What learners and stages have in common."""

    name: str
    _: KW_ONLY
    space: Callable[[Trial], Params] = lambda trial: {}
    """Draws the estimator's parameters from an Optuna trial."""
    portfolio: Callable[[Problem], Sequence[Start]] = lambda problem: [Start()]
    """A learner's starts are members. A stage's are its parameters, and each is tried under the best member."""
    cost: Callable[[Problem, Params], float] | None = None
    """Rough seconds for one fit on one core. The search corrects it by what it measures."""
    unsuitable: Callable[[Problem], str | None] = lambda problem: None
    """The reason why the search should not try this on a problem, if there is one."""
    keeps_monotone: bool | Callable[[Problem], bool] = False
    """Whether it may take part under monotone constraints, which a ``fit`` that takes ``monotone`` is given.
    A learner must then obey them. A stage must not read those columns or, if it transforms y, must keep its order."""

    def breaks_monotone(self, problem: Problem) -> bool:
        keeps = self.keeps_monotone(problem) if callable(self.keeps_monotone) else self.keeps_monotone
        return problem.is_monotone and not keeps

    def suits(self, problem: Problem) -> bool:
        """Whether a search tries it unasked."""
        return not self.unsuitable(problem) and not self.breaks_monotone(problem)


@dataclass(frozen=True, kw_only=True)
class Learner(Component):
    """A scikit-learn classifier, regressor or pair of them, under one name."""

    classifier: Builder | None = None
    regressor: Builder | None = None
    form: Form = "dense"
    defaults: Params = field(default_factory=dict)
    """Parameters for a member that does not set them."""
    out_of_bag: bool = False
    """Whether ``oob_score=True`` yields ``oob_decision_function_`` or ``oob_prediction_``,
    which can then stand in for folds."""
    resize: Callable[[Problem, Params, float], Params] | None = None
    """These parameters, changed so that a fit takes that many times as long: by its rate, its epochs or its trees.
    The search shortens a start that the time would not allow, and lengthens a member that has proved good."""
    default_copies: int = 0
    """How many of it a cascade's layer has if the user names no learners."""
    repeated: Callable[[Problem], Params] = lambda problem: {}
    """Parameters for the layers that a cascade adds by itself, where its member does not set them."""

    def builder(self, task: Task) -> Builder | None:
        return self.regressor if task == "regression" else self.classifier


@dataclass(frozen=True, kw_only=True)
class Stage(Component):
    """A scikit-learn transformer that makes features for a member."""

    transformer: Builder
    form: Form | Literal["sparse", "frame", "target"] = "dense"
    """``sparse`` takes the n-gram counts of text, or wide sparse input. ``frame`` takes and returns a data frame of
    named columns, strings too. ``target`` transforms y."""
    supervised: bool | Callable[[Params], bool] = False
    """Whether it reads y. It is then fitted inside each fold, and its training output is cross-fitted."""
    replaces_input: bool = False
    needs_every_column: bool = False
    """Whether a column's place has meaning, as a pixel's has, so that not even a constant one may be left out."""
    automatic: bool = False
    """Whether every member gets it, wherever it is suitable."""

    def breaks_monotone(self, problem: Problem) -> bool:
        return super().breaks_monotone(problem) or (problem.is_monotone and self.replaces_input)


@dataclass(frozen=True)
class Metric:
    """A score, ``function(y_true, y_pred, sample_weight=None)``, and how to do well on it."""

    name: str
    function: Callable[..., float]
    _: KW_ONLY
    takes: Literal["probabilities", "labels", "values"]
    """Classes come as their positions in ``classes_``, probabilities as one column per class."""
    greater_is_better: bool
    loss: Literal["log", "squared", "quantile", "tweedie"] | None = None
    """The smooth loss that serves this metric. With None, blending works on the metric itself."""
    quantile: float = 0.5
    power: float = 1.5
    """Of the Tweedie loss, from 1 (Poisson) to 2 (gamma)."""
    log_target: bool = False
    """Whether to train on log(1 + y)."""
    row_weight: Callable[[np.ndarray], np.ndarray] | None = None
    """Training weights from y, for a metric that cares more about some rows."""
    decision: Literal["likeliest", "tuned", "ordinal"] = "likeliest"
    """How probabilities become a label: the likeliest class, tuned class weights, or tuned cut points."""
    of_positive: bool = False
    """Whether, of two classes, it wants the positive one as class 1, wherever that stands in ``classes_``."""
    n_ranked: int | None = None
    """If it scores a row's likeliest classes in order, how many. A submission then lists those."""
    with_parameter: Callable[[float], Metric] | None = None
    """Makes the metric that ``name@number`` stands for, or raises a ValueError that says what the number must be."""

    @property
    def shapes_training(self) -> bool:
        """Whether members learn something else under it than under the default metric."""
        return self.loss in ("quantile", "tweedie") or self.log_target or self.row_weight is not None

    def at(self, parameter: str) -> Metric:
        """The metric ``name@parameter``."""
        name = f"{self.name}@{parameter}"
        if self.with_parameter is None:
            raise AutoForestError(f"There is no metric {name!r}: {self.name} takes no parameter.")
        try:
            return replace(self.with_parameter(float(parameter)), name=name)
        except ValueError as error:
            raise AutoForestError(f"There is no metric {name!r}: {error}.") from error


@dataclass(frozen=True)
class ColumnKind:
    """A subclass of `Column`, under the name that ``columns=`` and model files use."""

    name: str
    column: type[Column]


def resolve(builder: Builder) -> Callable[..., Any]:
    """Import what a builder names."""
    return resolve_name(builder) if isinstance(builder, str) else builder


def build(builder: Builder, params: Params) -> Any:
    """Make the estimator that a description names."""
    return resolve(builder)(**params)
