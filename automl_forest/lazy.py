"""Package attributes that are imported on first use, so that start-up stays quick."""

from collections.abc import Callable
from importlib import import_module
from typing import Any


def exports(package: str, **names_by_module: list[str]) -> Callable[[str], Any]:
    """A module ``__getattr__`` that finds each name in the given submodule of ``package``."""
    homes = {name: module for module, names in names_by_module.items() for name in names}

    def find(name: str) -> Any:
        if name not in homes:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        return getattr(import_module(f"{package}.{homes[name]}"), name)

    return find
