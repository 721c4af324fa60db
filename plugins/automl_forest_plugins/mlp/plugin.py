"""Describes the ``mlp`` learner."""

from __future__ import annotations

from typing import TYPE_CHECKING

from automl_forest.contract.hooks import hookimpl
from automl_forest.contract.specs import Learner, Params, Problem, Start

from .sizing import cost, epoch_seconds

if TYPE_CHECKING:
    from optuna import Trial

HOME = "automl_forest_plugins.mlp"
WIDTHS = (32, 48, 64, 96, 128, 192, 256, 384)
MAX_PERIODIC_FEATURES = 200


def space(trial: Trial) -> Params:
    """Parameters that suit the classifier and the regressor alike."""
    return {
        "width": trial.suggest_int("width", 32, 384, step=16),
        "depth": trial.suggest_int("depth", 1, 4),
        "epochs": trial.suggest_int("epochs", 10, 300, log=True),
        "learning_rate": trial.suggest_float("learning_rate", 0.05, 0.3, log=True),
        "weight_decay": trial.suggest_float("weight_decay", 0.004, 0.08, log=True),
        "dropout": trial.suggest_float("dropout", 0.0, 0.5),
        "frequency": trial.suggest_float("frequency", 0.0, 8.0, step=0.5),
        "scaling": trial.suggest_categorical("scaling", ["robust", "quantile"]),
        "optimiser": trial.suggest_categorical("optimiser", ["soap", "muon"]),
    }


def resize(problem: Problem, params: Params, factor: float) -> Params:
    """More epochs or fewer. Where too few would be left, the network gets simpler."""
    width, epochs = params.get("width", 128), params.get("epochs", 40)
    seconds = factor * epochs * epoch_seconds(problem, params)
    if factor < 1 and problem.n_features - len(problem.levels) > MAX_PERIODIC_FEATURES:
        params = {**params, "frequency": 0.0}

    def affordable_epochs(width: int) -> float:
        return seconds / epoch_seconds(problem, {**params, "width": width})

    enough = min(0.5 * epochs, 15 * (12_000 / problem.n_rows) ** 0.5)
    widths = [each for each in (*WIDTHS, width) if each <= width and affordable_epochs(each) >= enough]
    width = max(widths, default=min(width, 48))
    return {**params, "width": width, "epochs": max(2, round(affordable_epochs(width)))}


@hookimpl
def learners() -> list[Learner]:
    return [
        Learner(
            "mlp",
            classifier=f"{HOME}.estimators:MLPClassifier",
            regressor=f"{HOME}.estimators:MLPRegressor",
            form="codes",
            space=space,
            cost=cost,
            portfolio=lambda _: [Start(promise=0.02)],
            resize=resize,
        )
    ]


@hookimpl
def stored_types() -> dict[str, str]:
    return {
        "mlp.classifier": f"{HOME}.estimators:MLPClassifier",
        "mlp.regressor": f"{HOME}.estimators:MLPRegressor",
        "mlp.columns": f"{HOME}.columns:Columns",
        "mlp.classes": f"{HOME}.objectives:Classes",
        "mlp.deviance": f"{HOME}.objectives:Deviance",
        "mlp.values": f"{HOME}.objectives:Values",
        "mlp.histogram": f"{HOME}.objectives:Histogram",
    }


@hookimpl
def onnx_converters() -> dict[str, str]:
    return {f"{HOME}.estimators:MLP": f"{HOME}.onnx:mlp"}
