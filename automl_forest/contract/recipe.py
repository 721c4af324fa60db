"""Recipes: what a cascade is made of, as plain JSON."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields
from functools import cached_property
from typing import Any

from automl_forest.contract.errors import AutoForestError, cause, listing
from automl_forest.contract.specs import Start
from automl_forest.contract.storable import Storable

FORMAT = 2


@dataclass(frozen=True)
class Member(Storable):
    """One learner with its parameters and its stages."""

    learner: str
    params: dict[str, Any] = field(default_factory=dict)
    stages: dict[str, dict[str, Any]] = field(default_factory=dict)
    """Parameters by stage name."""
    max_rows: int | None = None
    """Train on a sample of at most this many rows."""
    seed: int = 0
    """Tells apart members that are otherwise the same."""

    def __post_init__(self) -> None:
        for name in ("params", "stages", "max_rows", "seed"):
            object.__setattr__(self, name, _plain(getattr(self, name)))

    def key_at(self, depth: int) -> str:
        """A name for this member in one layer."""
        return f"{self.learner}-{depth + 1}-{self._digest[:8]}"

    @cached_property
    def _digest(self) -> str:
        return digest(asdict(self))

    def __str__(self) -> str:
        return " + ".join([self.learner, *self.stages])


def _plain(value: Any) -> Any:
    """With Python's numbers and lists in place of numpy's, which JSON cannot hold."""
    if isinstance(value, dict):
        return {name: _plain(item) for name, item in value.items()}
    if type(value) in (list, tuple):
        return type(value)(map(_plain, value))
    is_from_numpy = hasattr(value, "tolist") and not isinstance(value, type)  # np.float32 itself is a dtype.
    return value.tolist() if is_from_numpy else value


def digest(data: object) -> str:
    """A short, stable name for JSON-like data."""
    return hashlib.sha256(json.dumps(data, sort_keys=True, default=repr).encode()).hexdigest()[:12]


def write_recipe(
    layers: Sequence[Sequence[Member]], correction: bool = False, residual: bool = False
) -> dict[str, Any]:
    members = [[asdict(member) for member in layer] for layer in layers]
    return {"format": FORMAT, "layers": members, "correction": correction, "residual": residual}


def read_starts(starts: Sequence[Mapping[str, Any] | Start]) -> list[Member]:
    """Members as a recipe has them, or as a plugin does. Stages with no parameters may be given by name alone."""
    example = '{"learner": NAME, "params": {...}}'
    if isinstance(starts, str) or not isinstance(starts, Sequence):
        raise AutoForestError(f"starts must be a list of members such as {example}, not a {type(starts).__name__}.")
    members = []
    for start in starts:
        if isinstance(start, Start):
            start = {"learner": start.learner, "params": start.params, "stages": start.stages}
        if not isinstance(start, Mapping) or not isinstance(start.get("learner"), str):
            raise AutoForestError(f"Each of the starts must be a member such as {example}, not {start!r}.")
        known = [each.name for each in fields(Member)]
        if unknown := [key for key in start if key not in known]:
            raise AutoForestError(f"A start has {listing(unknown)}, but can have only {listing(known)}.")
        params, stages = start.get("params") or {}, start.get("stages") or {}
        if not isinstance(params, Mapping):
            raise AutoForestError(f"A start's params must be values by name, not {params!r}.")
        if not isinstance(stages, Mapping):
            stages = {name: {} for name in ([stages] if isinstance(stages, str) else stages)}
        members.append(Member(**{**start, "params": dict(params), "stages": dict(stages)}))
    return members


def read_recipe(recipe: Mapping[str, Any]) -> list[list[Member]]:
    try:
        if recipe.get("format", FORMAT) > FORMAT:
            raise AutoForestError("it was written by a newer automl-forest")
        layers = [[Member(**member) for member in layer] for layer in recipe["layers"]]
        if not layers or not all(layers):
            raise AutoForestError("it needs at least one layer, and a member in each")
    except (AttributeError, KeyError, TypeError, AutoForestError) as error:
        raise AutoForestError(f"The recipe cannot be read: {cause(error)}.") from error
    return layers
