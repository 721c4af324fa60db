"""Checks what ``compact`` is given, and makes the new estimator."""

import copy
from collections.abc import Sequence
from typing import Any

from automl_forest.contract.errors import AutoForestError, listing
from automl_forest.contract.registry import Registry
from automl_forest.estimators.validation import POSITIVE
from automl_forest.model.compacting import compact
from automl_forest.model.result import Result
from automl_forest.runtime.resources import cores


def compacted(estimator: Any, result: Result, X: Any, tolerance: float, without: Sequence[str] | str) -> Any:
    """A copy of the estimator whose result is compacted. The two share the fitted models that it keeps."""
    if not POSITIVE.holds(tolerance):
        raise AutoForestError(f"tolerance must be {POSITIVE.wanted}, such as 0.01 for 1%, not {tolerance!r}.")
    names = {without} if isinstance(without, str) else set(without)
    known = {name for kind, name in Registry(estimator.plugins).owners if kind in ("learner", "stage")}
    known |= {name for row in result.leaderboard for name in (row["learner"], *row["stages"])}
    if unknown := names - known:
        raise AutoForestError(
            f"There is no learner or stage {listing(unknown)}; this model has {listing(result.plugins, most=20)}."
        )
    new = copy.copy(estimator)
    new.result_ = compact(result, result.table(X), tolerance, names, cores(estimator.n_jobs))
    if hasattr(estimator, "member_oof_"):
        new.member_oof_ = {key: estimator.member_oof_[key] for key in new.result_.keys[0]}
    return new
