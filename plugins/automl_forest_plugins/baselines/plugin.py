"""Describes the linear, naive Bayes, nearest-neighbour and SVM learners."""

from automl_forest.contract.hooks import hookimpl
from automl_forest.contract.specs import Learner, Params, Problem, Start

TYPES = {
    f"baselines.{name}": f"automl_forest_plugins.baselines.{home}"
    for name, home in {
        "logistic": "linear:LogisticClassifier",
        "ridge": "linear:RidgeRegressor",
        "naive_bayes": "naive_bayes:NaiveBayesClassifier",
        "knn_classifier": "knn:KNNClassifier",
        "knn_regressor": "knn:KNNRegressor",
        "svm_classifier": "svm:SVMClassifier",
        "svm_regressor": "svm:SVMRegressor",
    }.items()
}


def _plain(problem: Problem) -> list[Start]:
    """For where the learned portfolio has no better start."""
    return [Start(promise=0.02)]


def _svm_cost(problem: Problem, params: Params) -> float:
    landmarks = min(problem.n_rows, params.get("n_landmarks", 1000))
    per_cell = 2e-8 + 2e-11 * landmarks + 4e-11 * problem.dense_width + 1e-9 * problem.n_outputs
    return 0.01 + min(problem.n_rows * landmarks, 6e7) * per_cell + 4e-11 * landmarks**3


@hookimpl
def learners() -> list[Learner]:
    return [
        Learner(
            "linear",
            classifier=TYPES["baselines.logistic"],
            regressor=TYPES["baselines.ridge"],
            keeps_monotone=True,
            space=lambda trial: {"alpha": trial.suggest_float("alpha", 0.01, 300, log=True)},
            portfolio=_plain,
            cost=lambda problem, _: 0.01 + 2e-8 * problem.n_rows * problem.dense_width * (2 + problem.n_outputs / 3),
        ),
        Learner(
            "naive_bayes",
            classifier=TYPES["baselines.naive_bayes"],
            space=lambda trial: {"smoothing": trial.suggest_float("smoothing", 1e-3, 1, log=True)},
            portfolio=_plain,
            cost=lambda problem, _: 0.01 + 2e-8 * problem.n_rows * problem.dense_width,
        ),
        Learner(
            "knn",
            classifier=TYPES["baselines.knn_classifier"],
            regressor=TYPES["baselines.knn_regressor"],
            space=lambda trial: {"n_neighbors": trial.suggest_int("n_neighbors", 3, 60, log=True)},
            portfolio=_plain,
            cost=lambda problem, _: (
                0.01 + problem.n_rows * min(problem.n_rows, 20_000) * (4e-10 + 1e-11 * problem.dense_width)
            ),
        ),
        Learner(
            "svm",
            classifier=TYPES["baselines.svm_classifier"],
            regressor=TYPES["baselines.svm_regressor"],
            space=lambda trial: {
                "C": trial.suggest_float("C", 0.1, 100, log=True),
                "gamma": trial.suggest_float("gamma", 0.05, 8, log=True),
            },
            portfolio=_plain,
            cost=_svm_cost,
        ),
    ]


@hookimpl
def stored_types() -> dict[str, str]:
    return TYPES


@hookimpl
def onnx_converters() -> dict[str, str]:
    return {cls: f"automl_forest_plugins.baselines.onnx:{name.partition('.')[2]}" for name, cls in TYPES.items()}
