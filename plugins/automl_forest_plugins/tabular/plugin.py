"""Describes the tabular feature stages, and the learner that follows a trend."""

from automl_forest.contract.hooks import hookimpl
from automl_forest.contract.specs import Learner, Params, Problem, Stage, Start

TYPES = {
    f"tabular.{name}": f"automl_forest_plugins.tabular.{name}:{cls}"
    for name, cls in {
        "target_encoding": "TargetEncoding",
        "arithmetic": "Arithmetic",
        "projections": "Projections",
        "text": "TextFeatures",
        "log_target": "LogTarget",
        "trend": "TrendRegressor",
        "series": "SeriesLevels",
        "trend_terms": "TrendTerms",
    }.items()
}


def _nothing_to_encode(problem: Problem) -> str | None:
    if problem.n_outputs > 8:
        return "it adds a column per class for every key"
    return None if problem.levels or problem.n_repeating else "no column has repeated values"


def _no_use_for_logs(problem: Problem) -> str | None:
    if problem.power is not None:
        return "a deviance asks for the mean, which the logarithm underrates"
    return None if problem.skewed else "the target has no long right tail"


def _nothing_to_project(problem: Problem) -> str | None:
    if problem.dense_width > 2_000:
        return "its time grows with the cube of the number of columns"
    return None if problem.n_features >= 2 else "it needs two columns"


def _projections_cost(problem: Problem, params: Params) -> float:
    width, n_rows = problem.dense_width, problem.n_rows
    screening = min(n_rows, 10_000) * (5e-6 + 1e-7 * width) * (1 if problem.task != "multiclass" else 2)
    solving = 1.5e-10 * width**2 * min(n_rows, 20_000) + 6e-10 * width**3
    return 0.02 + solving + 4e-8 * n_rows * width + (screening if params.get("n_random", 24) else 0)


def _no_trend(problem: Problem) -> str | None:
    if problem.n_features > 300:
        return "its time grows with the cube of the number of columns"
    return None if problem.in_time_order else "the rows are not in time order"


def _trend_portfolio(problem: Problem) -> list[Start]:
    if max(problem.levels, default=0) <= 2:
        return [Start({"num_leaves": 0}, promise=1.0), Start({"num_leaves": 8}, promise=0.6)]
    # Many series share the accidents of a day, which then look like a certain change in the trend.
    return [
        Start({"straight": True, "num_leaves": 0}, promise=1.0),
        Start({"straight": True, "num_leaves": 32, "learning_rate": 0.2}, promise=1.0),
        Start({"num_leaves": 0}, promise=0.1 if problem.n_rows > 20_000 else 0.6),
    ]


def _trend_cost(problem: Problem, params: Params) -> float:
    width = 100 + problem.n_features + 2 * min(sum(problem.levels), 250)
    linear = 0.02 + 1e-9 * width**3 + 5e-11 * min(problem.n_rows, 20_000) * width**2 + 3e-6 * problem.n_rows
    trees = 0.02 + 1e-6 * problem.n_rows * (1 + problem.n_features / 12) / params.get("learning_rate", 0.08)
    return problem.n_outputs * (linear + trees if params.get("num_leaves", 8) else linear)


@hookimpl
def learners() -> list[Learner]:
    return [
        Learner(
            "trend",
            regressor=TYPES["tabular.trend"],
            form="codes",
            space=lambda trial: {
                "straight": trial.suggest_categorical("straight", [False, True]),
                "num_leaves": trial.suggest_categorical("num_leaves", [0, 4, 8, 32]),
                "learning_rate": trial.suggest_float("learning_rate", 0.03, 0.25, log=True),
            },
            portfolio=_trend_portfolio,
            cost=_trend_cost,
            unsuitable=_no_trend,
        )
    ]


@hookimpl
def stages() -> list[Stage]:
    return [
        Stage(
            "target_encoding",
            transformer=TYPES["tabular.target_encoding"],
            keeps_monotone=True,
            form="codes",
            supervised=True,
            space=lambda trial: {"smoothing": trial.suggest_categorical("smoothing", [2.0, 30.0])},
            cost=lambda problem, _: 0.03 + 1.5e-6 * problem.n_rows * min(len(problem.levels) + problem.n_repeating, 12),
            unsuitable=_nothing_to_encode,
        ),
        Stage(
            "arithmetic",
            transformer=TYPES["tabular.arithmetic"],
            keeps_monotone=True,
            form="codes",
            supervised=True,
            cost=lambda problem, _: 0.03 + 1.5e-5 * min(problem.n_rows, 10_000) + 2e-7 * problem.n_rows,
            unsuitable=lambda problem: (
                None if problem.n_features - len(problem.levels) >= 2 else "it needs two numeric columns"
            ),
        ),
        Stage(
            "projections",
            transformer=TYPES["tabular.projections"],
            supervised=True,
            space=lambda trial: {"n_random": trial.suggest_categorical("n_random", [0, 24])},
            cost=_projections_cost,
            unsuitable=_nothing_to_project,
        ),
        Stage(
            "text",
            transformer=TYPES["tabular.text"],
            keeps_monotone=True,
            form="sparse",
            supervised=True,
            automatic=True,
            cost=lambda problem, _: 0.05 + 4e-5 * problem.n_rows,
            unsuitable=lambda problem: None if problem.has_sparse else "there is no text and no wide sparse input",
        ),
        Stage(
            "log_target",
            transformer=TYPES["tabular.log_target"],
            keeps_monotone=True,
            form="target",
            unsuitable=_no_use_for_logs,
        ),
    ]


@hookimpl
def stored_types() -> dict[str, str]:
    return TYPES


@hookimpl
def onnx_converters() -> dict[str, str]:
    names = ("target_encoding", "arithmetic", "projections", "log_target")
    return {TYPES[f"tabular.{name}"]: f"automl_forest_plugins.tabular.onnx:{name}" for name in names}
