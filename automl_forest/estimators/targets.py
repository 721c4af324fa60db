"""Shares one time limit, run folder and recipe among targets that each get a model of their own."""

import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from automl_forest.contract.errors import AutoForestError, listing

DEFAULT_SECONDS = 60
SHORTEST_ON_PROCESSES = 5
"""Seconds. Worker processes start anew for each target, which would use up a shorter share."""


def settings_by_target(
    settings: Mapping[str, Any], names: Sequence[Any], started: float, overhead: float = 0.0
) -> Iterator[dict[str, Any]]:
    """The estimator's parameters for each target in turn. Take each when it is due: it gets a share of what is left.

    ``overhead`` is the work that follows each fit, as a share of the fit's time.
    """
    limit = settings.get("time_limit")
    if limit is None and "time_limit" in settings and not settings.get("n_trials"):
        limit = DEFAULT_SECONDS
    recipes = _recipes(settings.get("recipe"), names)
    for at, recipe in enumerate(recipes):
        own = dict(settings)
        if recipe is not None:
            own["recipe"] = recipe
        if limit is not None:
            share = (limit - (time.monotonic() - started)) / (len(names) - at)
            own["time_limit"] = max(0.01, share / (1 + overhead))
            if len(names) > 1 and limit / len(names) < SHORTEST_ON_PROCESSES and own.get("executor") is None:
                own["executor"] = "threads"
        if own.get("run_dir"):
            own["run_dir"] = subfolder(own["run_dir"], at, len(names))
        yield own


def subfolder(folder: Any, position: int, n_targets: int) -> Path:
    return Path(folder) / f"target-{position + 1}" if n_targets > 1 else Path(folder)


def numbered(path: Any, position: int, n_targets: int) -> Path:
    return Path(path).with_stem(f"{Path(path).stem}-{position + 1}") if n_targets > 1 else Path(path)


def _recipes(recipe: Any, names: Sequence[Any]) -> list[Any]:
    """A multi-label model's recipe holds one for each label. Any other serves every target."""
    if not isinstance(recipe, Mapping) or "labels" not in recipe:
        return [recipe] * len(names)
    if missing := [name for name in names if str(name) not in recipe["labels"]]:
        raise AutoForestError(f"The recipe is for the labels {listing(recipe['labels'])}, not for {listing(missing)}.")
    return [recipe["labels"][str(name)] for name in names]
