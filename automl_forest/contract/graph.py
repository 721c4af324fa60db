"""An ONNX graph while it is being built. It is plain data, so converters need not import onnx."""

import hashlib
from dataclasses import dataclass, field
from itertools import count
from typing import Any, NamedTuple

import numpy as np

INNER = "\N{MIDDLE DOT}"
"""Starts the name of every value that is neither an input nor an output."""


class Node(NamedTuple):
    operator: str
    inputs: list[str]
    outputs: list[str]
    attributes: dict[str, Any]


class Body(NamedTuple):
    """What a loop repeats, with the type of each value that goes in and comes out."""

    nodes: list[Node]
    inputs: dict[str, np.dtype]
    outputs: dict[str, np.dtype]


@dataclass
class Graph:
    """Nodes in the order in which they can run, and the constants that they read."""

    n_codes: int = 0
    """Every category's code is below this."""
    nodes: list[Node] = field(default_factory=list)
    constants: dict[str, np.ndarray] = field(default_factory=dict)
    _by_content: dict[tuple[Any, ...], str] = field(default_factory=dict)
    _numbers: count = field(default_factory=count)

    def new_name(self) -> str:
        return f"{INNER}{next(self._numbers)}"

    def add(self, operator: str, inputs: list[str], n_outputs: int = 1, **attributes: Any) -> list[str]:
        """The names of a new node's outputs."""
        self.nodes.append(Node(operator, inputs, [self.new_name() for _ in range(n_outputs)], attributes))
        return self.nodes[-1].outputs

    def store(self, array: np.ndarray) -> str:
        """The name of a constant. Equal ones are stored once."""
        content = array.dtype, array.shape, hashlib.sha256(array.tobytes()).digest()
        if content not in self._by_content:
            self._by_content[content] = name = self.new_name()
            self.constants[name] = array
        return self._by_content[content]
