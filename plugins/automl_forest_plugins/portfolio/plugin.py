"""Offers the learned starts. ``benchmarks/portfolio/learn.py`` writes them."""

import json
from importlib.resources import files

from automl_forest.contract.hooks import hookimpl
from automl_forest.contract.specs import Problem, Start

SMALL_TABLE = 3_500
"""In the rows of one fit."""
SHORT_BUDGET = 2.5
"""In the seconds of one fit."""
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
    return [*(Start(**start) for start in portfolio[f"{size} table, {budget} budget"]), RESIDUAL]
