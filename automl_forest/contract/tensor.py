"""What an ONNX converter computes with: a stand-in for an array, which records what numpy is asked to do with it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NoReturn, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from automl_forest.contract.errors import AutoForestError
from automl_forest.contract.graph import Body, Graph

Array: TypeAlias = Any
"""The annotation for a `Tensor` that goes through numpy, whose own types say that it returns only ndarrays."""

END = 2**62
OPERATORS = {
    "add": "Add", "subtract": "Sub", "multiply": "Mul", "divide": "Div", "matmul": "MatMul", "power": "Pow",
    "negative": "Neg", "absolute": "Abs", "sign": "Sign", "sqrt": "Sqrt", "floor": "Floor", "rint": "Round",
    "exp": "Exp", "log": "Log", "sin": "Sin", "cos": "Cos", "tanh": "Tanh", "maximum": "Max", "minimum": "Min",
    "equal": "Equal", "less": "Less", "less_equal": "LessOrEqual", "greater": "Greater",
    "greater_equal": "GreaterOrEqual", "isnan": "IsNaN",
    "bitwise_and": "BitwiseAnd", "bitwise_or": "BitwiseOr", "bitwise_xor": "BitwiseXor", "invert": "BitwiseNot",
}  # fmt: skip
ON_BOOLEANS = {"bitwise_and": "And", "bitwise_or": "Or", "bitwise_xor": "Xor", "invert": "Not"}
APPROXIMATED = {"power", "exp", "log", "sin", "cos", "tanh"}
"""Runtimes differ in the last bits of these, so they are worked out in float64 and then rounded."""
FORMULAS: dict[str, Callable[..., Tensor]] = {
    "square": lambda x: x * x,
    "not_equal": lambda x, y: ~(x == y),
    "floor_divide": lambda x, y: np.floor(x / y).astype(np.result_type(_like(x), _like(y))),
    "remainder": lambda x, y: x - x // y * y,
    "expm1": lambda x: np.exp(x) - 1,
    "log1p": lambda x: np.log(x + 1),
    "expit": lambda x: 1 / (1 + np.exp(-x)),
}


class NotExportable(AutoForestError):
    """Raised by a converter, with the reason, for a fit that ONNX cannot reproduce."""


@dataclass(frozen=True, eq=False)
class Tensor(np.lib.mixins.NDArrayOperatorsMixin):
    """An array that the exported file will compute. It follows numpy's rules for types and broadcasting.

    It takes arithmetic, comparisons, ``@``, indexing by constants, the usual ufuncs, and ``np.where``, ``np.clip``,
    ``np.round``, ``np.concatenate``, ``np.column_stack`` and ``np.take_along_axis``. `apply` runs any other operator.
    """

    graph: Graph
    name: str
    like: np.ndarray
    """An array of its type and shape, as if there were one row."""

    @classmethod
    def constant(cls, graph: Graph, value: ArrayLike) -> Tensor:
        array = np.asarray(value)
        return cls(graph, graph.store(array), array)

    @property
    def dtype(self) -> np.dtype:
        return self.like.dtype

    @property
    def shape(self) -> tuple[int, ...]:
        """With 1 for the number of rows, which is not known."""
        return self.like.shape

    @property
    def ndim(self) -> int:
        return self.like.ndim

    @property
    def T(self) -> Tensor:
        return self.apply("Transpose", like=self.like.T)

    def apply(self, operator: str, *others: Any, like: np.ndarray | None = None, **attributes: Any) -> Tensor:
        """Any ONNX operator, with this as its first input. The result is ``like`` that array, or else like this."""
        [name] = self.graph.add(operator, [self._lift(each).name for each in (self, *others)], **attributes)
        return Tensor(self.graph, name, self.like if like is None else np.asarray(like))

    def astype(self, dtype: DTypeLike, order: str = "C") -> Tensor:
        """The order in memory is the runtime's business."""
        return self if self.dtype == dtype else self.apply("Cast", like=np.zeros(self.shape, dtype), to=np.dtype(dtype))

    def reshape(self, *shape: int) -> Tensor:
        """Give -1 for the rows."""
        return self.apply("Reshape", shape, like=self.like.reshape(shape))

    def sum(self, axis: int, keepdims: bool = False, dtype: DTypeLike | None = None) -> Tensor:
        like = self.like.sum(axis, dtype, keepdims=keepdims)
        return self.astype(like.dtype).apply("ReduceSum", [axis], like=like, keepdims=keepdims)

    def mean(self, axis: int, keepdims: bool = False) -> Tensor:
        return self.sum(axis, keepdims) / self.shape[axis]

    def max(self, axis: int, keepdims: bool = False) -> Tensor:
        return self.apply("ReduceMax", [axis], like=self.like.max(axis, keepdims=keepdims), keepdims=keepdims)

    def argmax(self, axis: int) -> Tensor:
        return self.apply("ArgMax", like=self.like.argmax(axis), axis=axis, keepdims=False)

    def softmax(self) -> Tensor:
        """Along the last axis."""
        return self.astype(np.float64).apply("Softmax", axis=-1).astype(self.dtype)

    def smallest(self, k: int) -> Tensor:
        """The places of each row's k least values, from the least. Of equal ones, the earlier comes first."""
        _, places = self.graph.add("TopK", [self.name, self._lift([k]).name], n_outputs=2, largest=False)
        return Tensor(self.graph, places, np.zeros((*self.shape[:-1], k), np.int64))

    def pick(self, table: ArrayLike | Tensor) -> Tensor:
        """``table[self]``."""
        rows = self._lift(table)
        return rows.apply("Gather", self.astype(np.int64), like=np.zeros(self.shape + rows.shape[1:], rows.dtype))

    def find(self, keys: ArrayLike, default: int) -> Tensor:
        """The place of each value among distinct ``keys``, or ``default`` if it is not there."""
        keys = np.asarray(keys, self.dtype)
        if self.dtype.kind in "iu" and self.dtype != np.int64:
            return self.astype(np.int64).find(keys.astype(np.int64), default)
        places = {"values_tensor": np.arange(len(keys)), "default_tensor": np.array([default])}
        return self.apply("ai.onnx.ml.LabelEncoder", like=np.zeros(self.shape, np.int64), keys_tensor=keys, **places)

    def __getitem__(self, index: Any) -> Tensor:
        taken, axis = self, 0
        for part in index if isinstance(index, tuple) else (index,):
            like = taken.like[(slice(None),) * axis + (part,)]
            if part is None:
                taken = taken.apply("Unsqueeze", [axis], like=like)
            elif not isinstance(part, slice):
                taken = taken.apply("Gather", np.arange(taken.shape[axis])[part], like=like, axis=axis)
            elif part != slice(None):
                step = part.step or 1
                start, stop = (0, END) if step > 0 else (END, -END)
                start, stop = start if part.start is None else part.start, stop if part.stop is None else part.stop
                taken = taken.apply("Slice", [start], [stop], [axis], [step], like=like)
            axis += 1 if part is None or isinstance(part, slice) else np.ndim(part)
        return taken

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Tensor:
        name = ufunc.__name__
        if method != "__call__" or options:
            raise NotExportable(f"a Tensor takes only plain calls of {name}, and cannot be changed in place")
        if name in FORMULAS:
            return FORMULAS[name](*inputs)
        if name not in OPERATORS:
            raise NotExportable(f"a Tensor does not take {name}")
        kinds = [type(each) if type(each) in (int, float) else np.asarray(_like(each)).dtype for each in inputs]
        *dtypes, result = ufunc.resolve_dtypes((*kinds, None))
        first, *others = (self._lift(each, dtype) for each, dtype in zip(inputs, dtypes))
        if name in APPROXIMATED:
            first, *others = (each.astype(np.float64) for each in (first, *others))
        with np.errstate(all="ignore"):
            like = ufunc(first.like, *(each.like for each in others))
        operator = ON_BOOLEANS[name] if name in ON_BOOLEANS and first.dtype == bool else OPERATORS[name]
        return first.apply(operator, *others, like=like).astype(result)

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Tensor:
        if (own := getattr(self, f"_np_{function.__name__}", None)) is None:
            raise NotExportable(f"a Tensor does not take np.{function.__name__}")
        return own(*args, **kwargs)

    def __array__(self, *_: Any, **__: Any) -> NoReturn:
        raise NotExportable("a Tensor has no values or length until the file runs")

    __bool__ = __len__ = __iter__ = __array__

    def _lift(self, value: Any, dtype: DTypeLike | None = None) -> Tensor:
        """A constant is stored in its own type and cast in the graph, since that is often the narrower."""
        if not isinstance(value, Tensor):
            value = Tensor.constant(self.graph, np.asarray(value, None if np.ndim(value) else dtype))
        return value if dtype is None else value.astype(dtype)

    def _np_where(self, condition: Any, yes: Any, no: Any) -> Tensor:
        like = np.where(_like(condition), _like(yes), _like(no))
        return self._lift(condition).apply("Where", self._lift(yes, like.dtype), self._lift(no, like.dtype), like=like)

    def _np_clip(self, values: Any, low: Any, high: Any) -> Tensor:
        return np.minimum(np.maximum(values, low), high)

    def _np_round(self, values: Any, decimals: int = 0) -> Tensor:
        return np.rint(values * 10**decimals) / 10**decimals if decimals else np.rint(values)

    def _np_concatenate(self, parts: Sequence[Any], axis: int, dtype: DTypeLike | None = None) -> Tensor:
        like = np.concatenate([_like(part) for part in parts], axis, dtype=dtype)
        # An empty part is left out with all that leads to it, so that no operator ever meets one.
        filled = [part for part in parts if part.shape[axis]] or parts
        first, *others = (self._lift(part, like.dtype) for part in filled)
        return first.apply("Concat", *others, like=like, axis=axis) if others else first

    def _np_column_stack(self, parts: Sequence[Any]) -> Tensor:
        return self._np_concatenate([part[:, None] if part.ndim == 1 else part for part in parts], axis=1)

    def _np_take_along_axis(self, values: Tensor, places: Tensor, axis: int) -> Tensor:
        return values.apply("GatherElements", places, like=np.zeros(places.shape, values.dtype), axis=axis)


def mean(tensors: Sequence[Tensor]) -> Tensor:
    """``np.mean(tensors, axis=0)``, which numpy cannot hand over."""
    return sum(tensors[1:], tensors[0]) / len(tensors)


def repeat(step: Callable[..., tuple[Tensor, Sequence[Tensor]]], state: Sequence[Tensor], most: int) -> list[Tensor]:
    """Replace the state by that from ``step(*state)`` until its first result is false in every row."""
    graph = state[0].graph
    outer, graph.nodes = graph.nodes, []
    before = [Tensor(graph, graph.new_name(), like) for like in (np.array(0), np.array(True), *map(_like, state))]
    is_unfinished, after = step(*before[2:])
    results = [each.apply("Identity") for each in (is_unfinished.sum(axis=0) > 0, *after)]
    body = Body(graph.nodes, *({each.name: each.dtype for each in side} for side in (before, results)))
    graph.nodes = outer
    inputs = [graph.store(np.array(most)), graph.store(np.array(True)), *(each.name for each in state)]
    return [
        Tensor(graph, name, each.like) for name, each in zip(graph.add("Loop", inputs, len(state), body=body), state)
    ]


def _like(value: Any) -> Any:
    return value.like if isinstance(value, Tensor) else value
