"""Checks the estimators' own parameters before any work starts."""

import math
import os
from collections.abc import Callable, Mapping
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np

from automl_forest.contract.errors import AutoForestError
from automl_forest.contract.specs import Metric


class Rule(NamedTuple):
    """What a parameter must be, in words and as a test."""

    wanted: str
    holds: Callable[[Any], bool]

    def or_none(self) -> "Rule":
        return Rule(f"{self.wanted}, or None", lambda value: value is None or self.holds(value))


def _is_whole(value: Any) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool)


def _is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)


def _is_split(value: Any) -> bool:
    if isinstance(value, str):
        return value == "time"
    return _is_whole(value) or hasattr(value, "split") or hasattr(value, "__iter__")


def _is_seed(value: Any) -> bool:
    return (_is_whole(value) and value >= 0) or isinstance(value, np.random.RandomState | np.random.Generator)


POSITIVE = Rule("a positive number", lambda value: _is_number(value) and value > 0)
COUNT = Rule("a positive whole number", lambda value: _is_whole(value) and value > 0)
SHARE = Rule("a share from 0 to 1", lambda value: _is_number(value) and 0 <= value <= 1)
FLAG = Rule("True or False", lambda value: isinstance(value, bool | np.bool_))
RULES = {
    "cv": Rule("a number of folds, 'time', a splitter or index pairs", _is_split).or_none(),
    "max_layers": COUNT.or_none(),
    "max_predict_ms": POSITIVE.or_none(),
    "memory_limit": POSITIVE.or_none(),
    "metric": Rule(
        "a name, a Metric or a function", lambda value: isinstance(value, str | Metric) or callable(value)
    ).or_none(),
    "min_gain": SHARE,
    "n_jobs": Rule("a whole number other than 0", lambda value: _is_whole(value) and value != 0).or_none(),
    "n_trials": COUNT.or_none(),
    "plugins": Rule("a list", lambda value: isinstance(value, list | tuple)).or_none(),
    "random_state": Rule("a whole number from 0, or a numpy generator", _is_seed).or_none(),
    "refits": Rule("a whole number from 0", lambda value: _is_whole(value) and value >= 0),
    "run_dir": Rule("a path", lambda value: isinstance(value, str | os.PathLike)).or_none(),
    "screening": FLAG,
    "thinning": SHARE,
    "time_limit": POSITIVE.or_none(),
    "trust_run_dir": FLAG,
    "verbose": Rule("a whole number", lambda value: isinstance(value, Integral)),
}
"""The other parameters are checked where they are read."""


def validate(params: Mapping[str, Any]) -> None:
    for name, value in params.items():
        if name in RULES and not RULES[name].holds(value):
            raise AutoForestError(f"{name} must be {RULES[name].wanted}, not {value!r}.")
