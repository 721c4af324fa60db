"""The whole of a competition in one call."""

import time
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from automl_forest.cli.competition.drift import drifting_columns
from automl_forest.cli.competition.layout import Layout, find_file
from automl_forest.cli.competition.outside import Pair, blend_with, export_members
from automl_forest.cli.competition.submission import Answer, assemble, test_rows
from automl_forest.cli.tables.fitting import fit_table
from automl_forest.cli.tables.reading import read_table
from automl_forest.cli.tables.roles import Roles, find, is_classification
from automl_forest.cli.tables.writing import write_table
from automl_forest.contract.errors import AutoForestError, AutoForestWarning, listing
from automl_forest.contract.registry import Registry
from automl_forest.contract.specs import Metric
from automl_forest.data.schema import Schema
from automl_forest.model.files import check_writable

File = str | PathLike[str]
PREDICTION_SHARE = 0.2
"""About what predicting as many rows as were trained on takes, as a share of the search's time."""


@dataclass
class Entry:
    """What `compete` made. Models and out-of-fold scores are by target."""

    submission: pd.DataFrame = field(default_factory=pd.DataFrame)
    models: dict[str, Any] = field(default_factory=dict)
    scores: dict[str, float] = field(default_factory=dict)


def compete(
    folder: File,
    *,
    out: File | None = "submission.csv",
    time_limit: float | None = None,
    train: File | None = None,
    test: File | None = None,
    sample: File | None = None,
    id: str | None = None,
    target: str | Sequence[str] = (),
    task: str | None = None,
    metric: Any = None,
    group: str | None = None,
    time_column: str | None = None,
    fold: str | None = None,
    weight: str | None = None,
    ignore: Sequence[str] = (),
    extra_train: File | None = None,
    unlabeled: File | None = None,
    blend: Sequence[Pair] = (),
    export: File | None = None,
    say: Callable[[str], object] = print,
    **settings: Any,
) -> Entry:
    """Find a competition's files, fit a model for each target, and write a checked submission.

    The files, the ID, the targets, the task and the metric are worked out unless they are given, and
    ``say`` is told each choice. ``time_limit`` covers predicting too. ``blend`` takes pairs of files with
    out-of-fold and test predictions from elsewhere, and ``export`` is a folder for each member's own.
    Other keywords go to the estimator; with ``recipe``, that is a cascade and nothing is searched.
    """
    started = time.monotonic()
    time_limit = 60 if time_limit is None and not settings.get("n_trials") else time_limit
    out = None if out is None else check_writable(out)
    paths = {
        role: find_file(Path(folder), role, given)
        for role, given in (("train", train), ("test", test), ("sample", sample))
    }
    if out and paths["sample"] and sample is None and paths["sample"].resolve() == out.resolve():
        paths["sample"] = paths["sample"] if "sample" in out.name.lower() else None  # Our own earlier output
    if out and any(path and path.resolve() == out.resolve() for path in paths.values()):
        raise AutoForestError(f"The submission would overwrite {out}, which is one of the competition's files.")
    say("Files: " + ", ".join(f"{role} {path.name if path else 'none'}" for role, path in paths.items()))
    tables = {role: read_table(path) for role, path in paths.items() if path}
    training, testing = tables["train"], tables["test"]
    roles = Roles(group=group, time=time_column, fold=fold, weight=weight, ignore=ignore)
    layout = Layout.of(
        training, testing, tables.get("sample"), id, [target] if isinstance(target, str) else target, roles
    )
    rows = test_rows(layout, testing)
    say(f"ID: {layout.id or 'none, so rows go by position'}")
    if blend and len(layout.targets) > 1:
        raise AutoForestError("Outside predictions can join the blend only where there is one target.")
    unusable = [
        name
        for name in training.columns
        if name in layout.targets or name == (layout.id and find(layout.id, training)) or not find(name, testing)
    ]
    roles = replace(roles, ignore=[*ignore, *unusable])
    _warn_of_drift(training.drop(columns=unusable), testing)

    registry, entry = Registry(settings.get("plugins")), Entry()
    filled: dict[str, Any] = {}
    known = registry.metric(metric) if isinstance(metric, str) else metric if isinstance(metric, Metric) else None
    extra, no_labels = (None if path is None else read_table(path) for path in (extra_train, unlabeled))
    for at, name in enumerate(layout.targets):
        shown = _own_columns(layout, name)
        classifies = is_classification(
            training[name],
            task or ("classification" if shown is not None and shown.shape[1] > 1 else None),
            metric,
            registry,
        )
        answer = Answer.wanted(training[name], shown, classifies, known)
        say(f"Target: {name} ({'classification' if classifies else 'regression'}), submitted as {answer.kind}")
        own = dict(settings, metric=metric or answer.usual_metric)
        if time_limit is not None:
            share = (time_limit - (time.monotonic() - started)) / (len(layout.targets) - at)
            own["time_limit"] = max(
                0.01, share / (1.02 + PREDICTION_SHARE * (1 + 2 * bool(export)) * len(testing) / len(training))
            )
        if own.get("run_dir") and len(layout.targets) > 1:
            own["run_dir"] = Path(own["run_dir"]) / f"target-{at + 1}"
        model, arranged = fit_table(training, [name], classifies, roles, extra, no_labels, **own)
        output, score = (model.predict_proba(testing) if classifies else model.predict(testing), model.oof_score_)
        if export:
            export_members(
                model,
                arranged,
                training,
                testing,
                layout.id,
                Path(export) / (f"target-{at + 1}" if len(layout.targets) > 1 else ""),
            )
        if blend:
            output, weights, score = blend_with(blend, model, arranged, training, testing, layout.id, output)
            say(
                "Blend: "
                + ", ".join(
                    f"{source} {share:.2f}" for source, share in zip(["ours", *(pair[0] for pair in blend)], weights)
                )
            )
        say(f"Out-of-fold {model.result_.metric}: {score:.5g}")
        entry.models[name], entry.scores[name] = model, score
        filled |= answer.fill(model, output)
    entry.submission = assemble(layout, rows, filled)
    if out:
        # The judge compares IDs and labels letter by letter, so they are written exactly as they came.
        write_table([entry.submission], out, verbatim=True)
        say(f"Wrote {len(entry.submission):,} rows to {out}")
    return entry


def _own_columns(layout: Layout, target: str) -> pd.DataFrame | None:
    """The sample's columns for one target."""
    if layout.answers is None or len(layout.targets) == 1:
        return layout.answers
    if (column := find(target, layout.answers)) is None:
        raise AutoForestError(f"The sample has no column for the target {target!r}.")
    return layout.answers[[column]]


def _warn_of_drift(training: pd.DataFrame, testing: pd.DataFrame) -> None:
    """This also reads the test file with the training types, so that a bad cell is found before the search."""
    schema = Schema.learn(training)
    schema.encode(testing)
    if drifting := drifting_columns(schema, training, testing):
        warnings.warn(
            f"Training and test values differ markedly in {listing(drifting)}.", AutoForestWarning, stacklevel=3
        )
