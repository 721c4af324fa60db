"""Recipes: what a cascade is made of, as plain JSON."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any

from automl_forest.contract.errors import AutoForestError, cause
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

    def key_at(self, depth: int) -> str:
        """A name for this member in one layer."""
        return f"{self.learner}-{depth + 1}-{self._digest[:8]}"

    @cached_property
    def _digest(self) -> str:
        return digest(asdict(self))

    def __str__(self) -> str:
        return " + ".join([self.learner, *self.stages])


def digest(data: object) -> str:
    """A short, stable name for JSON-like data."""
    return hashlib.sha256(json.dumps(data, sort_keys=True, default=repr).encode()).hexdigest()[:12]


def write_recipe(
    layers: Sequence[Sequence[Member]], correction: bool = False, residual: bool = False
) -> dict[str, Any]:
    members = [[asdict(member) for member in layer] for layer in layers]
    return {"format": FORMAT, "layers": members, "correction": correction, "residual": residual}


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
