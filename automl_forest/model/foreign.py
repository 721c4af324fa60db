"""Stores estimators that do not follow the `Storable` contract: with skops, or as a pickle if they must."""

import pickle
from contextlib import suppress
from pkgutil import resolve_name
from typing import Any

import cloudpickle

from automl_forest.contract.errors import AutoForestError, cause, listing

LIBRARIES = frozenset({"catboost", "lightgbm", "sklearn", "xgboost"})
HARMLESS = frozenset({"collections.OrderedDict", "collections.defaultdict", "numpy.dtype"})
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


def loads(kind: str, data: bytes, plugin_packages: set[str], trust: bool) -> Any:
    if kind == "pickle" and not trust:
        raise AutoForestError(
            f"The model holds code, such as a learner defined in a script or notebook; {HOW_TO_TRUST}."
        )
    import skops.io

    try:
        if kind == "pickle":
            return pickle.loads(data)
        names = skops.io.get_untrusted_types(data=data)
        unknown = [name for name in names if not _is_class_of(name, LIBRARIES | plugin_packages)]
        if unknown and not trust:
            raise AutoForestError(
                f"it uses {listing(unknown)}, which no installed plugin provides; install that or, {HOW_TO_TRUST}"
            )
        return skops.io.loads(data, trusted=names)
    except Exception as error:
        raise AutoForestError(f"A member of the model cannot be loaded: {cause(error)}.") from error


def _is_class_of(name: str, packages: frozenset[str]) -> bool:
    if name.partition(".")[0] not in packages:
        return name in HARMLESS
    found = resolve_name(name)
    return isinstance(found, type) and found.__module__.partition(".")[0] in packages
