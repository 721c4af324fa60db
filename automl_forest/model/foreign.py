"""Stores estimators that do not follow the `Storable` contract: with skops, or as a pickle if they must."""

import inspect
import io
import pickle
from collections.abc import Mapping
from contextlib import suppress
from pkgutil import resolve_name
from typing import Any

import cloudpickle
import numpy as np

from automl_forest.contract.errors import AutoForestError, cause, listing

TRUSTED_LIBRARIES = frozenset({"catboost", "lightgbm", "sklearn", "xgboost"})
HARMLESS = frozenset({"collections.OrderedDict", "collections.defaultdict", "numpy.dtype"})
SCORING_MODULES = ("sklearn.feature_selection.", "sklearn.metrics.")
HOW_TO_TRUST = "if you trust the file, load it with trust=True (--trust)"


def dumps(value: Any) -> tuple[str, bytes]:
    import skops.io

    with suppress(Exception):  # Whatever skops cannot write, or could not find again, is pickled.
        data = skops.io.dumps(value)
        names = skops.io.get_untrusted_types(data=data)
        if all(resolve_name(name) and not name.startswith("__main__") for name in names):
            skops.io.loads(data, trusted=names)
            return "skops", data
    return "pickle", cloudpickle.dumps(value)


def loads(kind: str, data: bytes, plugin_packages: set[str], trust: bool, homes: Mapping[str, str]) -> Any:
    """``homes`` says where each of our own classes is now."""
    if kind == "pickle" and not trust:
        raise AutoForestError(
            f"The model holds code, such as features or a learner defined in a script or notebook; {HOW_TO_TRUST}."
        )
    import skops.io

    try:
        if kind == "pickle":
            return _Unpickler(data, homes).load()
        names = skops.io.get_untrusted_types(data=data)
        unknown = [name for name in names if not _is_known(name, TRUSTED_LIBRARIES | plugin_packages)]
        if unknown and not trust:
            raise AutoForestError(
                f"it uses {listing(unknown)}, which no installed plugin provides; install that or, {HOW_TO_TRUST}"
            )
        return skops.io.loads(data, trusted=names)
    except Exception as error:
        raise AutoForestError(f"A part of the model cannot be loaded: {cause(error)}.") from error


def is_harmless_function(function: object) -> bool:
    """Whether it only computes, as the scores that a feature selector is given do."""
    return isinstance(function, np.ufunc) or (
        inspect.isfunction(function) and function.__module__.startswith(SCORING_MODULES)
    )


def _is_known(name: str, packages: frozenset[str]) -> bool:
    """Whether it is a class of one of these packages, or harmless."""
    if name.partition(".")[0] not in packages:
        return name in HARMLESS
    found = resolve_name(name)
    return is_harmless_function(found) or (isinstance(found, type) and found.__module__.partition(".")[0] in packages)


class _Unpickler(pickle.Unpickler):
    """Finds our own classes by name, since their modules may have moved."""

    def __init__(self, data: bytes, homes: Mapping[str, str]) -> None:
        super().__init__(io.BytesIO(data))
        self._homes = homes

    def find_class(self, module: str, name: str) -> Any:
        try:
            return super().find_class(module, name)
        except ModuleNotFoundError:
            if not module.startswith("automl_forest."):
                raise
            return resolve_name(self._homes.get(name, f"automl_forest:{name}"))
