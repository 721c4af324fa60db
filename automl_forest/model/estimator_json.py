"""An unfitted estimator as plain JSON, for recipes. Reading one builds estimators, and runs no other code."""

import inspect
import sys
from collections.abc import Set
from pkgutil import resolve_name
from typing import Any

import numpy as np

from automl_forest.contract.errors import AutoForestError
from automl_forest.model.foreign import TRUSTED_LIBRARIES, is_harmless_function


def write(value: Any) -> Any:
    """Scalars and lists stand for themselves; all else is an object whose first key says what it is."""
    if isinstance(value, np.generic):
        return value.item()
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, list):
        return [write(item) for item in value]
    if isinstance(value, tuple):
        return {"tuple": write(list(value))}
    if isinstance(value, dict):
        return {"items": [write([key, item]) for key, item in value.items()]}
    if isinstance(value, np.ndarray):
        return {"array": write(value.tolist())}
    if hasattr(value, "get_params") and not isinstance(value, type):
        return {"estimator": _public_name(type(value)), "params": _changed_params(value)}
    if isinstance(value, np.ufunc):
        home = "numpy" if getattr(np, value.__name__, None) is value else "scipy.special"
        return {"function": f"{home}:{value.__name__}"}
    if inspect.isfunction(value):
        return {"function": _public_name(value)}
    return {"other": type(value).__name__}


def read(written: Any, plugin_packages: Set[str]) -> Any:
    match written:
        case list():
            return [read(item, plugin_packages) for item in written]
        case {"tuple": items}:
            return tuple(read(items, plugin_packages))
        case {"items": pairs}:
            return dict(read(pairs, plugin_packages))
        case {"array": items}:
            return np.array(read(items, plugin_packages))
        case {"estimator": name, "params": params}:
            estimator = _find(name, plugin_packages)
            if isinstance(estimator, type) and hasattr(estimator, "get_params"):
                return estimator(**{key: read(value, plugin_packages) for key, value in params.items()})
        case {"function": name}:
            if is_harmless_function(function := _find(name, plugin_packages)):
                return function
        case {"other": name}:
            pass
        case _:
            return written
    raise AutoForestError(f"needs {name}, which cannot be made from a recipe")


def _changed_params(estimator: Any) -> dict[str, Any]:
    """Defaults are left out, since a later version of its library may have dropped those parameters."""
    parameters = inspect.signature(type(estimator).__init__).parameters
    return {
        name: write(value)
        for name, value in estimator.get_params(deep=False).items()
        if name not in parameters or repr(value) != repr(parameters[name].default)
    }


def _public_name(definition: Any) -> str:
    """Under the highest package that offers it, which outlasts the private module that defines it."""
    parts, name = definition.__module__.split("."), definition.__qualname__
    homes = [".".join(parts[:length]) for length in range(1, len(parts))]
    offering = (home for home in homes if getattr(sys.modules.get(home), name, None) is definition)
    return f"{next(offering, definition.__module__)}:{name}"


def _find(name: str, plugin_packages: Set[str]) -> Any:
    """Only in the known libraries, in plugins, and in what the program has imported itself."""
    module = name.partition(":")[0]
    if module in sys.modules or module.partition(".")[0] in {*TRUSTED_LIBRARIES, *plugin_packages}:
        try:
            return resolve_name(name)
        except (AttributeError, ImportError, ValueError):
            pass
    return None
