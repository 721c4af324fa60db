"""Describes the tabular feature stages."""

from automl_forest.contract.hooks import hookimpl
from automl_forest.contract.specs import Params, Problem, Stage

TYPES = {
    f"tabular.{name}": f"automl_forest_plugins.tabular.{name}:{cls}"
    for name, cls in {
        "target_encoding": "TargetEncoding",
        "arithmetic": "Arithmetic",
        "projections": "Projections",
        "text": "TextFeatures",
        "log_target": "LogTarget",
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


def _dense_width(problem: Problem) -> int:
    one_hot = min(sum(min(count, 100) for count in problem.levels), 1_000)
    return problem.n_features - len(problem.levels) + one_hot


def _nothing_to_project(problem: Problem) -> str | None:
    if _dense_width(problem) > 2_000:
        return "its time grows with the cube of the number of columns"
    return None if problem.n_features >= 2 else "it needs two columns"


def _projections_cost(problem: Problem, params: Params) -> float:
    width, n_rows = _dense_width(problem), problem.n_rows
    screening = min(n_rows, 10_000) * (5e-6 + 1e-7 * width) * (1 if problem.task != "multiclass" else 2)
    solving = 1.5e-10 * width**2 * min(n_rows, 20_000) + 6e-10 * width**3
    return 0.02 + solving + 4e-8 * n_rows * width + (screening if params.get("n_random", 24) else 0)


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
