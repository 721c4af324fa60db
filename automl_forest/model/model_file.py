"""Model files: an archive whose manifest says what made the model, with a self-check for outside estimators."""

import json
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from importlib.metadata import PackageNotFoundError, packages_distributions, version
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils.validation import check_is_fitted

from automl_forest.contract.errors import AutoForestError, cause
from automl_forest.contract.registry import Registry
from automl_forest.contract.storable import Storable
from automl_forest.data.table import Table
from automl_forest.model import archive
from automl_forest.model.result import Result

RECORDED_LIBRARIES = ("automl-forest", "catboost", "lightgbm", "numpy", "scikit-learn", "scipy", "skops", "xgboost")


def save_model(path: str | PathLike[str], model: Storable, registry: Registry) -> None:
    check_is_fitted(model)
    results = list(results_of(model))

    def manifest(foreign: list[str]) -> dict[str, Any]:
        packages = packages_distributions() if foreign else {}
        extra = [name for home in foreign for name in packages.get(home.replace(":", ".").partition(".")[0], [])]
        described = {
            "estimator": type(model).__name__,
            "libraries": {name: _version(name) for name in (*RECORDED_LIBRARIES, *extra)},
            "plugins": {name: owner for result in results for name, owner in result.plugins.items()},
            "outside_estimators": foreign,
            "self_check": _answers(results) if foreign else None,
        }
        for result in results[:1]:
            schema = {column.name: str(column) for column in result.schema.columns}
            described |= {
                "task": result.target.task,
                "schema": schema,
                "recipe": getattr(model, "recipe_", result.recipe),
            }
        return described

    archive.write(path, model, registry, manifest)


def load(path: str | PathLike[str], *, plugins: Sequence[object] | None = None, trust: bool = False) -> Any:
    """Open a saved model.

    No code from the file runs unless ``trust`` is set, which only code that belongs to no plugin
    or known library needs, such as a function given as ``features`` or a learner that was defined in a notebook.
    """
    registry, manifest = Registry(plugins), archive.read_manifest(path)
    changed = [
        f"{name} was {then} and is {_version(name)}"
        for name, then in (manifest["libraries"] if manifest["outside_estimators"] else {}).items()
        if _version(name) != then
    ]
    try:
        model = archive.read(path, registry, trust)
        if changed and not np.allclose(
            _answers(results_of(model)), manifest["self_check"], rtol=1e-4, atol=1e-6, equal_nan=True
        ):
            raise AutoForestError(f"{', '.join(manifest['outside_estimators'])} no longer predicts as it did.")
    except Exception as error:
        installed = set(registry.owners.values())
        absent = [
            f"{name!r} came from {owner}" for name, owner in manifest["plugins"].items() if owner not in installed
        ]
        clues = f" ({'; '.join(changed + absent)})" if changed or absent else ""
        raise AutoForestError(f"{cause(error).rstrip('.')}{clues}.") from error
    if hasattr(model, "plugins"):
        model.plugins = plugins
    return model


def read_recipe_file(path: Path) -> dict[str, Any]:
    """The recipe in a JSON file or a model file."""
    if zipfile.is_zipfile(path):
        return archive.read_manifest(path).get("recipe", {})
    try:
        return json.loads(path.read_bytes())
    except ValueError as error:
        raise AutoForestError(f"{path} is neither a model nor a JSON recipe ({cause(error)}).") from error


def results_of(value: Any) -> Iterator[Result]:
    """Those of the cascades that a model is, or holds."""
    if isinstance(value, Result):
        yield value
    elif isinstance(value, Storable | list):
        for part in value if isinstance(value, list) else value.export_state().values():
            yield from results_of(part)


def _answers(results: Iterable[Result]) -> list[float]:
    return [answer for result in results for answer in _probe(result).ravel().tolist()]


def _probe(result: Result) -> np.ndarray:
    """Predictions for made-up rows, so that the file holds no training row."""
    schema = result.schema
    sizes = 10.0 ** np.arange(-2, 6).repeat(2)[:, None]
    values = sizes * np.abs(np.sin(np.arange(len(sizes) * len(schema.categorical)))).reshape(len(sizes), -1)
    values[:, schema.categorical] = 0
    empty = sparse.csr_matrix((len(values), schema.sparse_width), dtype=np.float32) if schema.sparse_width else None
    return result.model.predict(Table(values.astype(np.float32), schema.categorical, empty))


def _version(library: str) -> str:
    for name in (library, f"{library}-cpu"):
        try:
            return version(name)
        except PackageNotFoundError:
            continue
    return "absent"
