"""Reads the user's options, which may go by any of the names that a library has for them."""

from collections.abc import Collection, Mapping
from difflib import get_close_matches
from typing import Any, NamedTuple

from automl_forest.contract.errors import AutoForestError


class Names(NamedTuple):
    """A library's main names for the settings that all three have."""

    rounds: str
    patience: str
    seed: str
    threads: str
    objective: str


def under_main_names(options: Mapping[str, Any], aliases: Mapping[str, Collection[str]]) -> dict[str, Any]:
    """The options under the library's main names, where they can replace our defaults. None means not set."""
    main_names = {alias: main for main, others in aliases.items() for alias in others}
    given_as: dict[str, str] = {}
    for name, value in options.items():
        if value is None:
            continue
        first = given_as.setdefault(main_names.get(name, name), name)
        if first != name and options[first] != value:
            raise AutoForestError(f"{first!r} and {name!r} are one parameter, and were given different values.")
    return {main: options[name] for main, name in given_as.items()}


def refuse_unknown(names: Collection[str], known: Collection[str], library: str) -> None:
    """LightGBM and XGBoost would train without a misspelt parameter, and say so only in their logs."""
    for name in names:
        if name not in known:
            hint = "".join(f" Did you mean {close!r}?" for close in get_close_matches(name, known, n=1))
            raise AutoForestError(f"{library} has no parameter {name!r}.{hint}")
