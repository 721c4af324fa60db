"""The hooks that a plugin may implement. Every one is optional."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, Protocol

import pluggy

from automl_forest.contract.events import Event
from automl_forest.contract.specs import ColumnKind, Learner, Metric, Problem, Stage, Start

PROJECT = "automl_forest"
hookspec = pluggy.HookspecMarker(PROJECT)
hookimpl = pluggy.HookimplMarker(PROJECT)

Converter = Callable[[Any, Any], Any]
"""From a fitted estimator and its input as a `Tensor`, the `Tensor` that it would give."""


class Hooks(Protocol):
    @hookspec
    def learners(self) -> Iterable[Learner]:
        """Describe the learners that this plugin adds."""

    @hookspec
    def stages(self) -> Iterable[Stage]:
        """Describe the feature stages that this plugin adds."""

    @hookspec
    def starts(self, problem: Problem) -> Iterable[Start]:
        """Offer configurations to try first, for any plugin's learners."""

    @hookspec
    def metrics(self) -> Iterable[Metric]:
        """Describe the metrics that this plugin adds."""

    @hookspec
    def column_kinds(self) -> Iterable[ColumnKind]:
        """Describe the kinds of column that this plugin can read."""

    @hookspec
    def stored_types(self) -> Mapping[str, type | str]:
        """Give each `Storable` class (or its ``"module:Class"``) the lasting name that model files use."""

    @hookspec
    def onnx_converters(self) -> Mapping[type | str, Converter | str]:
        """Give each class of learner or stage the function that exports it. Either may be a ``"module:name"``."""

    @hookspec
    def observe(self, event: Event) -> None:
        """Hear what a fit is doing. Called in the process that called ``fit``."""
