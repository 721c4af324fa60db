"""Names all that shapes a trained member, so that a resumed search reuses only work that is truly the same.

A digest may differ where nothing has changed, which costs a fit. It must not agree where something has.
"""

import hashlib
import sys
import types
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial
from importlib.metadata import PackageNotFoundError, version
from importlib.util import find_spec
from pathlib import Path
from typing import Any
from uuid import uuid4

import joblib
import numpy as np
import pandas as pd

from automl_forest.contract.recipe import Member, digest
from automl_forest.contract.specs import Builder
from automl_forest.data.dataset import Dataset
from automl_forest.data.fingerprint import fingerprint
from automl_forest.data.scoring import Scorer
from automl_forest.data.table import Table
from automl_forest.training.trainer import Trainer


class Identities:
    """Of the members of one search.

    Each covers the table as it was read, the folds, the seed, the refits, the metric, the member's own recipe, and the
    code and parameters behind the names in it.
    """

    def __init__(self, trainer: Trainer, scorer: Scorer) -> None:
        self._registry, data = trainer.registry, trainer.data
        self._task, self._frame = data.task, data.table.frame
        self.reading = array_digest(*_arrays(data.table), data.table.categorical)
        """Of the table's features."""
        rest = array_digest(data.y, data.training_weight, data.plan.groups, *_arrays(data.unlabeled), *fold_rows(data))
        self._context = [self.reading, rest, data.plan.seed, trainer.refits, code_digest(scorer)]
        self._context.append(array_digest(data.monotone))
        self._definitions: dict[tuple[str, str], str] = {}

    def of(self, member: Member, depth: int, sources: Sequence[str] = ()) -> str:
        """``sources`` are the identities of the members that its layer reads."""
        definitions = [self._definition("learner", member.learner)]
        definitions += [self._definition("stage", name) for name in member.stages]
        return digest([self._context, member.key_at(depth), list(member.stages), definitions, list(sources)])

    def _definition(self, kind: str, name: str) -> str:
        if (kind, name) not in self._definitions:
            if kind == "learner":
                learner = self._registry.learner(name)
                parts = [_with_source(learner.builder(self._task)), learner.defaults, learner.form]
            else:
                stage = self._registry.stage(name)
                parts = [_with_source(stage.transformer), stage.form, stage.supervised, stage.replaces_input]
                if stage.form == "frame" and self._frame is not None:
                    parts.append(fingerprint(self._frame))  # It holds cells that the features do not show.
            self._definitions[kind, name] = code_digest(parts)
        return self._definitions[kind, name]


def array_digest(*arrays: Any) -> str:
    hashed = hashlib.sha256()
    for array in arrays:
        hashed.update(b"none" if array is None else np.ascontiguousarray(array).data)
    return hashed.hexdigest()


def fold_rows(data: Dataset) -> list[np.ndarray]:
    return [rows for fold in data.plan.folds for rows in fold]


def code_digest(value: object) -> str:
    """The same in any process for the same code and data. What cannot be described matches nothing."""
    try:
        return digest(_Describer().describe(value))
    except Exception:
        return uuid4().hex


class _Describer:
    """Turns objects into plain data. Imported code stands for its source files, and other code for all that it uses."""

    def __init__(self) -> None:
        self._open: list[object] = []

    def describe(self, value: Any) -> Any:
        if value is None or isinstance(value, bool | int | float | str):
            return value
        if any(value is each for each in self._open):
            return "itself"
        self._open.append(value)
        parts = [self.describe(part) for part in self._parts(value)]
        self._open.pop()
        return sorted(parts, key=repr) if isinstance(value, set | frozenset) else parts

    def _parts(self, value: Any) -> Sequence[Any]:
        if isinstance(value, list | tuple | set | frozenset):
            return list(value)
        if isinstance(value, Mapping):
            return list(value.items())
        if isinstance(value, np.ndarray | pd.DataFrame | pd.Series | np.random.RandomState):
            return [joblib.hash(value)]
        if isinstance(value, types.ModuleType):
            return [value.__name__, _source_digest(value.__name__)]
        if isinstance(value, types.CodeType):
            return [value.co_code.hex(), value.co_names, value.co_consts]
        if isinstance(value, type | types.FunctionType) and _is_imported(value):
            homes = [each.__module__ for each in getattr(value, "__mro__", [value])]
            # The files may have been edited since they were imported.
            loaded = [method.__code__ for method in _methods(value)]
            return [value.__qualname__, *map(_source_digest, dict.fromkeys(homes)), *loaded]
        if isinstance(value, type):
            methods = {name: each for name, each in vars(value).items() if _is_written(name, each)}
            return [value.__name__, value.__bases__, methods]
        if isinstance(value, types.FunctionType):
            used = {name: value.__globals__[name] for name in _names(value.__code__) if name in value.__globals__}
            closure = [cell.cell_contents for cell in value.__closure__ or ()]
            return [value.__code__, value.__defaults__, value.__kwdefaults__, closure, used]
        if isinstance(value, types.MethodType):
            return [value.__func__, value.__self__]
        if isinstance(value, staticmethod | classmethod):
            return [value.__func__]
        if isinstance(value, property):
            return [value.fget]
        if isinstance(value, partial):
            return [value.func, value.args, value.keywords]
        if hasattr(value, "get_params"):
            return [type(value), value.get_params(deep=False)]
        return [type(value), getattr(value, "__dict__", None) or repr(value)]


def _arrays(table: Table | None) -> list[np.ndarray]:
    if table is None:
        return []
    return [table.values] if table.sparse is None else [table.values, table.sparse.indices, table.sparse.data]


def _with_source(builder: Builder | None) -> object:
    """A builder that is only named is not imported for this."""
    if isinstance(builder, str):
        return builder, _source_digest(builder.partition(":")[0])
    return builder


def _is_imported(definition: Any) -> bool:
    """Whether its source file says all about it, unlike one from a script, a notebook or a function's body."""
    has_file = hasattr(sys.modules.get(definition.__module__), "__file__") or definition.__module__ == "builtins"
    return has_file and definition.__module__ != "__main__" and "<" not in definition.__qualname__


def _is_written(name: str, attribute: object) -> bool:
    """Whether a class has it from its author, and not from Python or a base class's machinery."""
    if name.startswith("__") or name == "_abc_impl":
        return isinstance(attribute, types.FunctionType)
    return not (name.startswith("set_") and name.endswith("_request"))


def _names(code: types.CodeType) -> list[str]:
    inner = [name for constant in code.co_consts if isinstance(constant, types.CodeType) for name in _names(constant)]
    return [*code.co_names, *inner]


def _methods(definition: Any) -> list[types.FunctionType]:
    """A function itself, or those of a class and its bases."""
    if not isinstance(definition, type):
        return [definition]
    return [each for base in definition.__mro__ for each in vars(base).values() if isinstance(each, types.FunctionType)]


def _source_digest(module: str) -> str:
    """Of the module's file and, in a package, of those beside it, with the version of its library."""
    hashed = hashlib.sha256(module.encode())
    with suppress(PackageNotFoundError):
        hashed.update(version(module.partition(".")[0]).encode())
    with suppress(ImportError, ValueError):
        spec = find_spec(module)
        if spec and spec.has_location and spec.origin:
            own = Path(spec.origin)
            for file in sorted({own, *own.parent.glob("*.py")}) if spec.parent else [own]:
                hashed.update(file.read_bytes())
    return hashed.hexdigest()
