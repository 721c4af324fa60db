"""Offers the learned starts. ``benchmarks/portfolio.py`` writes them."""

import json
from dataclasses import replace
from importlib.resources import files

from automl_forest.contract.hooks import hookimpl
from automl_forest.contract.specs import Problem, Start

SMALL_TABLE = 3_500
"""In the rows of one fit."""
SHORT_BUDGET = 2.5
"""In the seconds of one fit."""
BOOSTERS = ("lightgbm", "xgboost", "catboost")
FEW_CLASSES = 6
RESIDUAL = Start(
    {"learning_rate": 0.05, "num_leaves": 31, "min_data_in_leaf": 40, "extra_trees": True, "max_bin": 63},
    learner="lightgbm",
    residual=True,
)


@hookimpl
def starts(problem: Problem) -> list[Start]:
    size = "small" if problem.n_rows < SMALL_TABLE else "large"
    budget = "short" if problem.seconds is not None and problem.seconds < SHORT_BUDGET else "long"
    portfolio = json.loads(files(__package__).joinpath("portfolio.json").read_bytes())
    return [*(_for_classes(Start(**start), problem) for start in portfolio[f"{size} table, {budget} budget"]), RESIDUAL]


def _for_classes(start: Start, problem: Problem) -> Start:
    """With a tree for each class in each round, many classes make boosting seldom best. The record has few of those."""
    if start.learner not in BOOSTERS:
        return start
    return replace(start, promise=start.promise * min(1, FEW_CLASSES / problem.n_outputs))
