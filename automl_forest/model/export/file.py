"""Turns a graph into the bytes of an ONNX file."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from automl_forest.contract.errors import AutoForestError
from automl_forest.contract.graph import Body, Node
from automl_forest.contract.tensor import Tensor
from automl_forest.data.target import Target

OPSETS = {"": 21, "ai.onnx.ml": 5}
IR_VERSION = 10
MOST_BYTES = 2**31 - 2**20
"""Protocol buffers end at 2 GB."""


def serialise(inputs: Sequence[Tensor], outputs: Mapping[str, Tensor], described: Any, target: Target) -> bytes:
    """Only what the outputs need is written."""
    graph = inputs[0].graph
    ends = [Node("Identity", [tensor.name], [name], {}) for name, tensor in outputs.items()]
    nodes, needed = _pruned([*graph.nodes, *ends], set(outputs))
    opsets = [helper.make_opsetid(*each) for each in OPSETS.items()]
    model = onnx.ModelProto(ir_version=IR_VERSION, opset_import=opsets, producer_name="automl-forest")
    model.graph.name = "model"
    model.graph.input.extend(_declared(each.name, each.dtype, ["rows"]) for each in inputs)
    model.graph.output.extend(_declared(name, each.dtype, ["rows", *each.shape[1:]]) for name, each in outputs.items())
    size = 0
    for name in filter(needed.__contains__, graph.constants):
        model.graph.initializer.append(_tensor(graph.constants[name], name))
        size += graph.constants[name].nbytes
    for node in nodes:
        model.graph.node.append(written := _node(node))
        if (size := size + written.ByteSize()) > MOST_BYTES:
            raise AutoForestError("The model is too large for an ONNX file, which holds 2 GB; compact it first.")
    metadata = {"inputs": described} | ({} if target.classes is None else {"classes": target.classes.tolist()})
    helper.set_model_props(model, {name: json.dumps(value, default=str) for name, value in metadata.items()})
    return model.SerializeToString()


def _pruned(nodes: Sequence[Node], wanted: set[str]) -> tuple[list[Node], set[str]]:
    """The nodes that lead to the wanted values, and every value that they read."""
    kept, needed = [], set(wanted)
    for node in reversed(nodes):
        if needed.intersection(node.outputs):
            kept.append(node)
            needed.update(node.inputs)
            if body := node.attributes.get("body"):
                needed |= _pruned(body.nodes, set(body.outputs))[1]
    return kept[::-1], needed


def _node(node: Node) -> onnx.NodeProto:
    domain, _, operator = node.operator.rpartition(".")
    written = helper.make_node(operator, node.inputs, node.outputs, domain=domain or None)
    for name, value in node.attributes.items():
        if isinstance(value, list) and value and type(value[0]) is int:  # The helper would inspect each of millions.
            written.attribute.add(name=name, type=onnx.AttributeProto.INTS, ints=value)
        else:
            written.attribute.append(helper.make_attribute(name, _attribute(value)))
    return written


def _attribute(value: Any) -> Any:
    if isinstance(value, Body):
        inputs = [_declared(*each, [] if at < 2 else None) for at, each in enumerate(value.inputs.items())]
        outputs = [_declared(*each, None) for each in value.outputs.items()]
        nodes, _ = _pruned(value.nodes, set(value.outputs))
        return helper.make_graph([_node(node) for node in nodes], "step", inputs, outputs)
    if isinstance(value, np.dtype):
        return helper.np_dtype_to_tensor_dtype(value)
    return _tensor(value) if isinstance(value, np.ndarray) else value


def _tensor(array: np.ndarray, name: str | None = None) -> onnx.TensorProto:
    return numpy_helper.from_array(array.astype(object) if array.dtype.kind == "U" else array, name)


def _declared(name: str, dtype: np.dtype, shape: list[Any] | None) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(dtype), shape)
