"""Writes a fitted model as one ONNX file, from raw named columns to probabilities and labels, or to values."""

import os
from importlib.util import find_spec
from typing import Any

from automl_forest.contract.errors import AutoForestError
from automl_forest.contract.registry import Registry
from automl_forest.model.export.cascade import convert
from automl_forest.model.export.inputs import Inputs
from automl_forest.model.files import File, check_writable, replacing
from automl_forest.model.result import Result


def export(result: Result, path: File, threshold: float | None, X: Any, registry: Registry) -> None:
    """The file is left in place only if onnxruntime predicts as the model does, on made-up rows and on ``X``."""
    if missing := [name for name in ("onnx", "onnxruntime") if not find_spec(name)]:
        raise AutoForestError(f"Export needs {' and '.join(missing)}: pip install 'automl-forest[onnx]'.")
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # Once imported, onnxruntime would report to its makers.
    from automl_forest.model.export.checking import check
    from automl_forest.model.export.file import serialise

    check_writable(path)
    inputs = Inputs(result.schema, X)
    outputs = convert(result, inputs.table(), threshold, registry)
    content = serialise(list(inputs.tensors.values()), outputs, inputs.description(), result.target)
    check(content, result, threshold, inputs)
    with replacing(path) as partial:
        partial.write_bytes(content)
