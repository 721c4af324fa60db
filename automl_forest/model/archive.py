"""The container: a zip of a readable manifest, a JSON tree of states, and the arrays that it points to."""

import json
import zipfile
import zlib
from collections.abc import Callable, Mapping
from os import PathLike
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import numpy as np
import pandas as pd

from automl_forest.contract.errors import AutoForestError, cause
from automl_forest.contract.registry import Registry
from automl_forest.contract.storable import Storable
from automl_forest.model import foreign
from automl_forest.model.files import replacing

FORMAT = 2

# The names on the left are part of the format. Classes may move; names may not change.
CORE_TYPES = {
    name: f"automl_forest.{home}"
    for name, home in {
        "auto_classifier": "estimators.auto:AutoForestClassifier",
        "auto_regressor": "estimators.auto:AutoForestRegressor",
        "bridge": "ensemble.predictor:MetaEncoder",
        "calibration": "ensemble.calibration:Calibration",
        "correction": "ensemble.correction:Correction",
        "candidate": "ensemble.candidate:Candidate",
        "cascade_classifier": "estimators.cascade:CascadeClassifier",
        "cascade_regressor": "estimators.cascade:CascadeRegressor",
        "column.category": "data.kinds.category:Category",
        "column.date": "data.kinds.date:Date",
        "column.duration": "data.kinds.duration:Duration",
        "column.left_out": "contract.column:Column",
        "column.number": "data.kinds.number:Number",
        "column.text": "data.kinds.text:Text",
        "constant": "training.adapters:Constant",
        "decision": "data.scoring:Decision",
        "dense_encoder": "training.forms:DenseEncoder",
        "feature_maker": "data.features:FeatureMaker",
        "fitted_fold": "training.fitted:FittedFold",
        "fitted_learner": "training.fitted:FittedLearner",
        "fitted_member": "ensemble.predictor:FittedMember",
        "fitted_stage": "training.stages:FittedStage",
        "floor": "ensemble.calibration:Floor",
        "frame_reader": "data.frames:FrameReader",
        "layer": "ensemble.predictor:Layer",
        "member": "contract.recipe:Member",
        "model": "ensemble.predictor:Model",
        "per_target": "training.adapters:PerTarget",
        "result": "model.result:Result",
        "schema": "data.schema:Schema",
        "target": "data.target:Target",
    }.items()
}
_HOMES = {home.partition(":")[2]: home for home in CORE_TYPES.values()} | {"Bridge": CORE_TYPES["bridge"]}
"""By class name, which is how a pickle of format 1 knows them."""
DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError)


def write(
    path: str | PathLike[str],
    value: Any,
    registry: Registry,
    manifest: Callable[[list[str]], dict[str, Any]] = lambda _: {},
) -> None:
    """``manifest`` is told the classes that had to be stored without the `Storable` contract."""
    with replacing(path) as partial, zipfile.ZipFile(partial, "w") as archive:
        writer = _Writer(archive, registry.stored_types | CORE_TYPES)
        archive.writestr("state.json", json.dumps(writer.encode(value)), zipfile.ZIP_DEFLATED, 1)
        described = {"format": FORMAT, **manifest(sorted(writer.foreign))}
        archive.writestr("manifest.json", json.dumps(described, indent=2, ensure_ascii=False, default=repr))


def read_manifest(path: str | PathLike[str]) -> dict[str, Any]:
    try:
        with zipfile.ZipFile(path) as archive:
            manifest = json.loads(archive.read("manifest.json"))
        if manifest["format"] > FORMAT:
            raise AutoForestError(f"{path} has format {manifest['format']}; it needs a newer automl-forest.")
    except (*DAMAGE, KeyError, json.JSONDecodeError) as error:
        raise AutoForestError(f"{path} is not a model file, or is truncated or damaged ({cause(error)}).") from error
    return manifest


def read(path: str | PathLike[str], registry: Registry, trust: bool) -> Any:
    try:
        with zipfile.ZipFile(path) as archive:
            return _Reader(archive, registry, trust).decode(json.loads(archive.read("state.json")))
    except DAMAGE as error:
        raise AutoForestError(f"{Path(path)} is damaged ({cause(error)}).") from error


class _Writer:
    def __init__(self, archive: zipfile.ZipFile, types: Mapping[str, type | str]) -> None:
        self.foreign: set[str] = set()
        self._archive = archive
        self._names = {home if isinstance(home, str) else _home(home): name for name, home in types.items()}
        self._seen: dict[int, tuple[int, object]] = {}

    def encode(self, value: Any) -> Any:
        """Scalars and lists stand for themselves; all else is an object whose one key says what it is."""
        if isinstance(value, np.generic):
            return value.item()
        if value is None or isinstance(value, bool | int | float | str):
            return value
        if type(value) is list:
            return [self.encode(item) for item in value]
        if type(value) is tuple:
            return {"tuple": self.encode(list(value))}
        if type(value) is dict and all(isinstance(key, str) for key in value):
            return {"dict": {key: self.encode(item) for key, item in value.items()}}
        if isinstance(value, pd.Interval):  # The classes that pd.cut makes
            return {"interval": self.encode([value.left, value.right, value.closed])}
        if id(value) in self._seen:
            return {"same": self._seen[id(value)][0]}
        encoded = self._encode_object(value)
        self._seen[id(value)] = len(self._seen), value  # Holding the value keeps its id from being reused.
        return encoded

    def _encode_object(self, value: Any) -> dict[str, Any]:
        if isinstance(value, np.ndarray) and value.dtype == object:
            return {"objects": self.encode(value.tolist())}
        if isinstance(value, Storable) and _home(type(value)) in self._names:
            return {"stored": [self._names[_home(type(value))], self.encode(value.export_state())]}
        entry = f"data/{len(self._archive.filelist)}"
        with self._archive.open(entry, "w", force_zip64=True) as file:
            if isinstance(value, np.ndarray):
                np.save(file, value, allow_pickle=False)
                return {"array": entry}
            kind, content = ("bytes", value) if isinstance(value, bytes) else foreign.dumps(value)
            file.write(content)
        if kind != "bytes":
            self.foreign.add(_home(type(value)))
        return {kind: entry}


class _Reader:
    def __init__(self, archive: zipfile.ZipFile, registry: Registry, trust: bool) -> None:
        self._archive, self._registry, self._trust = archive, registry, trust
        self._types = registry.stored_types | CORE_TYPES
        self._seen: list[Any] = []

    def decode(self, node: Any) -> Any:
        if isinstance(node, list):
            return [self.decode(item) for item in node]
        if not isinstance(node, dict):
            return node
        [(kind, content)] = node.items()
        if kind == "tuple":
            return tuple(self.decode(content))
        if kind == "dict":
            return {key: self.decode(item) for key, item in content.items()}
        if kind == "interval":
            return pd.Interval(*self.decode(content))
        if kind == "same":
            return self._seen[content]
        self._seen.append(self._decode_object(kind, content))
        return self._seen[-1]

    def _decode_object(self, kind: str, content: Any) -> Any:
        if kind == "objects":
            return np.array(self.decode(content), object)
        if kind == "stored":
            name, state = content
            if name not in self._types:
                raise AutoForestError(f"The model holds a {name!r}, which no installed plugin provides.")
            home: Any = self._types[name]
            return (resolve_name(home) if isinstance(home, str) else home).from_state(self.decode(state))
        if kind == "array":
            with self._archive.open(content) as file:
                return np.lib.format.read_array(file, allow_pickle=False)
        data = self._archive.read(content)
        return data if kind == "bytes" else foreign.loads(kind, data, self._registry.packages, self._trust, _HOMES)


def _home(cls: type) -> str:
    return f"{cls.__module__}:{cls.__qualname__}"
