"""Fits the right estimator to a table that was read from a file."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from automl_forest.cli.fitting.decimals import declare_decimals
from automl_forest.cli.fitting.roles import Arranged, Roles
from automl_forest.cli.tables.dialect import Dialect
from automl_forest.cli.tables.reading import TableFile
from automl_forest.contract.registry import Registry
from automl_forest.data.names import find
from automl_forest.data.recognition import read_declarations
from automl_forest.estimators import AutoForestClassifier, AutoForestRegressor, CascadeClassifier, CascadeRegressor
from automl_forest.estimators.labels import is_multi_label, models_of
from automl_forest.model.evaluation import figure, in_context
from automl_forest.model.files import File

SEARCH_ONLY = ("time_limit", "n_trials", "max_predict_ms", "thinning", "run_dir", "trust_run_dir")

Say = Callable[[str], object]


@dataclass
class Training:
    """The files that a model is fitted on."""

    frame: pd.DataFrame
    roles: Roles
    extra: pd.DataFrame | None
    unlabeled: pd.DataFrame | None
    notes: list[str]
    """What to tell the user, and to keep with the model."""
    made_kinds: dict[str, str]
    """Declared for columns that the file lacks, which ``features`` may make."""

    @classmethod
    def read(
        cls,
        train: File,
        extra: File | None,
        unlabeled: File | None,
        dialect: Dialect,
        roles: Roles,
        columns: Mapping[str, str] | None,
        registry: Registry,
        has_features: bool = False,
    ) -> "Training":
        files = [None if path is None else TableFile(path, dialect) for path in (train, extra, unlabeled)]
        frame, more, no_labels = (None if file is None else file.read() for file in files)
        assert frame is not None and files[0] is not None
        made = {name: kind for name, kind in (columns or {}).items() if has_features and not find(name, frame.columns)}
        columns = {name: kind for name, kind in (columns or {}).items() if name not in made}
        declared = read_declarations(columns, frame.columns.tolist(), registry.column_kinds())
        roles = replace(roles, declared=declare_decimals(frame, files[0].separator, declared))
        return cls(frame, roles, more, no_labels, [note for file in files if file for note in file.notes], made)

    def fit(self, targets: Sequence[str], classifies: bool, say: Say, **settings: Any) -> tuple[Any, Arranged]:
        """A search or, if the settings hold a recipe, a cascade. Settings that are None keep their defaults."""
        arranged = self.roles.arrange(self.frame, targets, classifies, self.extra, settings.get("random_state") or 0)
        settings = {name: value for name, value in [*settings.items(), *arranged.settings.items()] if value is not None}
        if self.made_kinds:
            settings["columns"] = settings.get("columns", {}) | self.made_kinds
        estimator: Any = AutoForestClassifier if classifies else AutoForestRegressor
        if "recipe" in settings:
            estimator = CascadeClassifier if classifies else CascadeRegressor
            settings = {name: value for name, value in settings.items() if name not in SEARCH_ONLY}
        model = estimator(**settings).fit(arranged.X, arranged.y, X_unlabeled=self.unlabeled, **arranged.fit_arguments)
        for each in models_of(model):
            each.result_.notes[:0] = [*self.notes, *arranged.notes]
        for note in model.notes_:
            say(note)
        if hasattr(model, "pos_label_") and not is_multi_label(model):
            say(f"Positive class: {model.pos_label_} (--positive changes it); threshold {model.threshold_:.3g}")
        return model, arranged


def say_scores(say: Say, model: Any) -> None:
    """Of the model, or of each of its labels."""
    for at, each in enumerate(models_of(model)):
        if is_multi_label(model):
            say(f"Label {model.label_names_[at]!r}: positive class {each.pos_label_}; threshold {each.threshold_:.3g}")
        say_score(say, each.result_.metric, each.oof_score_, each.result_.diagnostics)


def say_score(say: Say, metric: str, score: float, diagnostics: dict[str, Any]) -> None:
    say(f"Out-of-fold {metric}: {figure(score)}")
    if context := in_context(diagnostics):
        say(context)
