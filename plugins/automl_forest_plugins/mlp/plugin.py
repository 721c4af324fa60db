"""Describes the ``mlp`` learner."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

from automl_forest.contract.hooks import hookimpl
from automl_forest.contract.specs import Learner, Params, Problem, Start

from .sizing import cost, epoch_seconds

if TYPE_CHECKING:
    from optuna import Trial

HOME = "automl_forest_plugins.mlp"
WIDTHS = (32, 48, 64, 96, 128, 192, 256, 384)
MAX_PERIODIC_FEATURES = 200
STAGED_WIDTH = 40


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


def sized(problem: Problem, widest: int, epochs: int, **params: float) -> Params:
    """The widest network that gets enough steps in the time, with as many of the epochs as then fit."""
    params = {"depth": 3, "learning_rate": 0.15, "weight_decay": 0.02, "dropout": 0.2, "frequency": 1.5} | params
    if problem.task == "multiclass":
        params["label_smoothing"] = 0.03
    if problem.n_features - len(problem.levels) > MAX_PERIODIC_FEATURES:
        params["frequency"] = 0.0

    def affordable_epochs(width: int) -> float:
        return (problem.seconds or 10) / epoch_seconds(problem, {**params, "width": width})

    enough = min(0.5 * epochs, 15 * (12_000 / problem.n_rows) ** 0.5)
    width = max((w for w in WIDTHS if w <= widest and affordable_epochs(w) >= enough), default=48)
    # The margin lets a quick machine use its time; on a slow one the clock shortens the schedule.
    return {**params, "width": width, "epochs": max(2, min(epochs, round(1.3 * affordable_epochs(width))))}


def resize(problem: Problem, params: Params, factor: float) -> Params:
    """More epochs or fewer. Where too few would be left, the network gets narrower."""
    width, epochs = params.get("width", 128), params.get("epochs", 40)
    seconds = factor * epochs * epoch_seconds(problem, params)

    def affordable_epochs(width: int) -> float:
        return seconds / epoch_seconds(problem, {**params, "width": width})

    enough = min(0.5 * epochs, 15 * (12_000 / problem.n_rows) ** 0.5)
    widths = [each for each in (*WIDTHS, width) if each <= width and affordable_epochs(each) >= enough]
    width = max(widths, default=min(width, 48))
    return {**params, "width": width, "epochs": max(2, round(affordable_epochs(width)))}


def portfolio(problem: Problem) -> list[Start]:
    """A brief run on encoded columns, a network for any table, a longer run for sharp detail, and a restrained one."""
    many_classes = problem.task == "multiclass" and problem.n_outputs >= 8
    short = problem.n_rows < 3000
    widest = 64 if short else 256 if many_classes else 128 if problem.n_rows < 30_000 else 192
    sharp = Start(
        sized(problem, widest * 3 // 2, 100, frequency=5.0, weight_decay=0.01), promise=0.7 if many_classes else 0.3
    )
    if problem.n_rows < 6000:
        restrained = sized(problem, 128, 50, depth=1, weight_decay=0.05, dropout=0.4)
        # With few rows, a deep network learns noise along with the detail.
        shallow = sized(problem, 384, 150, depth=1, frequency=7.0, dropout=0.35)
        sharp = Start(shallow, ["arithmetic", "log_target"], promise=0.6 if problem.task == "regression" else 0.3)
    else:
        restrained = sized(problem, widest * 3 // 2, 60, frequency=0.0, dropout=0.4)
    # Encoded columns hand it the sharp detail that it would need many epochs to draw.
    widened = replace(problem, n_features=problem.n_features + STAGED_WIDTH)
    brief = sized(widened, min(widest, 96), 20 if short else 12, frequency=0.0)
    return [
        Start(brief, ["target_encoding", "arithmetic"], promise=0.1 if many_classes else 0.8),
        Start(sized(problem, widest, 40 if short else 50), promise=1.0 if many_classes else 0.7),
        sharp,
        Start(restrained, promise=0.6 if short or many_classes else 0.3),
    ]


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
            portfolio=portfolio,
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
        "mlp.values": f"{HOME}.objectives:Values",
        "mlp.histogram": f"{HOME}.objectives:Histogram",
    }
