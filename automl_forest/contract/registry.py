"""Finds plugins and looks up what they describe."""

import sys
import warnings
from collections.abc import Iterable
from dataclasses import replace
from importlib.metadata import entry_points
from types import ModuleType
from typing import Any

import pluggy

from automl_forest.contract.errors import AutoForestError, AutoForestWarning, cause, listing
from automl_forest.contract.events import Event
from automl_forest.contract.hooks import PROJECT, Converter, Hooks
from automl_forest.contract.specs import ColumnKind, Learner, Metric, Problem, Stage, Start, resolve

KINDS = {Learner: "learner", Stage: "stage", Metric: "metric", ColumnKind: "column"}
Spec = Learner | Stage | Metric | ColumnKind


class Registry:
    """The installed plugins and the given ones. A bare description counts as a plugin too."""

    def __init__(self, plugins: Iterable[object] | None = None) -> None:
        self.specs: dict[tuple[str, str], Any] = {}
        self.owners: dict[tuple[str, str], str] = {}
        self.stored_types: dict[str, type | str] = {}
        self.packages: set[str] = set()
        """The top-level packages that plugins come from, whose classes a model file may name."""
        self._failed_observers: set[str] = set()
        self._manager = pluggy.PluginManager(PROJECT)
        self._manager.add_hookspecs(Hooks)
        # Built-ins come first, so that a clash of names costs the newcomer and not them.
        points = [(point.dist.name if point.dist else "", point) for point in entry_points(group=PROJECT)]
        for package, point in sorted(points, key=lambda pair: (pair[0] != "automl-forest", pair[1].name)):
            try:
                self._register(point.load(), f"{package} ({point.name})")
            except Exception as error:
                message = f"The plugin {point.name!r} of {package} was skipped: {cause(error)}"
                warnings.warn(message, AutoForestWarning, stacklevel=2)
        for plugin in plugins or ():
            if isinstance(plugin, Spec):
                self.add([plugin], "the caller")
            elif not self._manager.is_registered(plugin):
                plugin = plugin() if isinstance(plugin, type) else plugin
                self._register(plugin, getattr(plugin, "__name__", type(plugin).__name__))

    def add(self, specs: Iterable[Spec], owner: str) -> None:
        """Register all of these descriptions or, if a name is taken, none."""
        added = {}
        for spec in specs:
            key = KINDS[type(spec)], spec.name
            if key in self.specs or key in added:
                first = self.owners.get(key, owner)
                raise AutoForestError(f"Both {first} and {owner} have a {key[0]} named {spec.name!r}.")
            added[key] = spec
        self.specs |= added
        self.owners |= dict.fromkeys(added, owner)
        self.stored_types |= {f"column.plugin.{name}": column for name, column in self.column_kinds().items()}

    def names(self, kind: str) -> list[str]:
        return [name for its_kind, name in self.specs if its_kind == kind]

    def learner(self, name: str) -> Learner:
        return self._find("learner", name)

    def stage(self, name: str) -> Stage:
        return self._find("stage", name)

    def metric(self, name: str) -> Metric:
        """By its own name or, as in ``tweedie@1.3``, by that of a metric that takes a parameter."""
        name = name.lower()
        family, has_parameter, parameter = name.partition("@")
        if has_parameter and ("metric", name) not in self.specs:
            return self._find("metric", family).at(parameter)
        return self._find("metric", name)

    def column_kinds(self) -> dict[str, Any]:
        """The `Column` subclass of each kind that a plugin adds."""
        return {name: self.specs["column", name].column for name in self.names("column")}

    def default_layer(self) -> list[str]:
        """The learners of a cascade that names none."""
        return [name for name in self.names("learner") for _ in range(self.learner(name).default_copies)]

    def automatic_stages(self, problem: Problem) -> list[str]:
        """The stages that every member gets on this problem."""
        stages = map(self.stage, self.names("stage"))
        return [stage.name for stage in stages if stage.automatic and stage.suits(problem)]

    def starts(self, learners: Iterable[str], problem: Problem) -> list[Start]:
        """These learners' own starts, and those that other plugins offer for them."""
        own = {name: self.learner(name).portfolio(problem) for name in learners}
        offered: list[Start] = []
        for answer in reversed(self._manager.hook.starts(problem=problem)):
            offered += [answer] if isinstance(answer, Start) else answer
        if strays := [each for each in offered if not isinstance(each, Start) or not each.learner]:
            raise AutoForestError(f"The starts hook must give Start(..., learner=NAME), not {strays[0]!r}.")
        if unknown := {start.learner for start in offered}.difference(self.names("learner")):
            message = f"A plugin offers starts for {listing(unknown)}, but no plugin has such a learner."
            warnings.warn(message, AutoForestWarning, stacklevel=2)
        starts = [replace(start, learner=name) for name, portfolio in own.items() for start in portfolio]
        return starts + [start for start in offered if start.learner in own]

    def onnx_converter(self, estimator: object) -> Converter | None:
        """That of its class or else of its nearest base. The plugins that were registered last come first."""
        offered = [pair for answer in self._manager.hook.onnx_converters() for pair in answer.items()]
        # A class cannot have instances before its module is imported, so no other module need be.
        imported = [
            (cls, each) for cls, each in offered if not isinstance(cls, str) or cls.split(":")[0] in sys.modules
        ]
        by_class = {resolve(cls): converter for cls, converter in reversed(imported)}
        return next((resolve(by_class[cls]) for cls in type(estimator).__mro__ if cls in by_class), None)

    def notify(self, event: Event) -> None:
        """An observer that raises hears the later events too, but is warned about only once."""
        for observer in reversed(self._manager.hook.observe.get_hookimpls()):
            try:
                observer.function(**dict.fromkeys(observer.argnames, event))
            except Exception as error:
                if observer.plugin_name not in self._failed_observers:
                    self._failed_observers.add(observer.plugin_name)
                    owner = observer.plugin_name.rpartition(" at ")[0]
                    warnings.warn(f"The observer {owner} raised {cause(error)}", AutoForestWarning, stacklevel=2)

    def _find(self, kind: str, name: str) -> Any:
        if (kind, name) not in self.specs:
            known = listing(sorted(self.names(kind)), most=40)
            raise AutoForestError(f"No plugin has a {kind} named {name!r}; there are {known}.")
        return self.specs[kind, name]

    def _register(self, plugin: object, owner: str) -> None:
        def ask(hook: str) -> list[Any]:
            answering = getattr(self._manager.hook, hook).get_hookimpls()
            return [each.function() for each in answering if each.plugin is plugin]

        try:
            self._manager.register(plugin, f"{owner} at {id(plugin):x}")
            self._manager.check_pending()
            answers = [*ask("learners"), *ask("stages"), *ask("metrics"), *ask("column_kinds")]
            self.add([spec for answer in answers for spec in answer], owner)
            for types in ask("stored_types"):
                self.stored_types = {**types, **self.stored_types}
            module = plugin.__name__ if isinstance(plugin, ModuleType) else type(plugin).__module__
            self.packages |= {module.partition(".")[0]} - sys.stdlib_module_names
        except Exception as error:
            self._manager.unregister(plugin)
            raise AutoForestError(f"{owner} cannot be used: {cause(error)}") from error
