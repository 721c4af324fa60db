"""The whole of a competition in one call."""

import time
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from automl_forest.cli.competition.drift import drifting_columns
from automl_forest.cli.competition.files import find_file, mark_submission
from automl_forest.cli.competition.layout import Layout
from automl_forest.cli.competition.outside import Outside, Pair
from automl_forest.cli.competition.submission import Answer, assemble, test_rows
from automl_forest.cli.fitting.roles import Roles
from automl_forest.cli.fitting.targets import is_classification
from automl_forest.cli.fitting.workflow import Say, Training, say_score
from automl_forest.cli.predicting import settle
from automl_forest.cli.tables.dialect import Dialect
from automl_forest.cli.tables.reading import TableFile
from automl_forest.cli.tables.writing import check_format, write_table
from automl_forest.contract.errors import AutoForestError, AutoForestWarning, listing
from automl_forest.contract.registry import Registry
from automl_forest.contract.specs import Metric
from automl_forest.data.names import find
from automl_forest.data.recognition import IGNORE
from automl_forest.data.schema import Schema
from automl_forest.estimators.targets import numbered, settings_by_target, subfolder
from automl_forest.model.files import File, check_writable
from automl_forest.model.report import page

PREDICTION_SHARE = 0.15
"""At most what predicting as many rows as were trained on takes, as a share of the search's time."""
FEWEST_COUNTED_ROWS = 10_000
"""A model of fewer rows is no slower for each, since most of its search goes into members that it does not keep."""
WRITING_SHARE = 0.02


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
    pos_label: Any = None,
    order: Sequence[str] = (),
    columns: Mapping[str, str] | None = None,
    group: str | None = None,
    time_column: str | None = None,
    fold: str | None = None,
    weight: str | None = None,
    ignore: Sequence[str] = (),
    extra_train: File | None = None,
    unlabeled: File | None = None,
    blend: Sequence[Pair] = (),
    export: File | None = None,
    save_model: File | None = None,
    report: File | None = None,
    encoding: str | None = None,
    separator: str | None = None,
    header: int | None = None,
    say: Say = print,
    **settings: Any,
) -> Entry:
    """Find a competition's files, fit a model for each target, and write a checked submission.

    The files, the ID, the targets, the task, the metric and the positive class are worked out unless they are given,
    and ``say`` is told each choice. ``time_limit`` covers predicting too. ``blend`` takes pairs of files with
    out-of-fold and test predictions from elsewhere, and ``export`` is a folder for each member's own.
    Other keywords go to the estimator; with ``recipe``, that is a cascade and nothing is searched.
    """
    started = time.monotonic()
    if header == 0:
        raise AutoForestError("A competition's files need column names, by which they are matched.")
    given = {"train": train, "test": test, "sample": sample}
    paths: dict[str, Any] = {role: find_file(Path(folder), role, path) for role, path in given.items()}
    inputs = [*paths.values(), extra_train, unlabeled, *(path for pair in blend for path in pair)]
    outputs = [check_writable(each, inputs).resolve() for each in (out, save_model, report) if each]
    if len(set(outputs)) < len(outputs):
        raise AutoForestError("The submission, the model and the report each need a file of their own.")
    if out:
        check_format(out)
    say("Files: " + ", ".join(f"{role} {path.name if path else 'none'}" for role, path in paths.items()))

    registry, dialect = Registry(settings.get("plugins")), Dialect(encoding, separator, header)
    roles = Roles(group=group, time=time_column, fold=fold, weight=weight, ignore=ignore, order=order)
    has_features = settings.get("features") is not None
    training = Training.read(paths["train"], extra_train, unlabeled, dialect, roles, columns, registry, has_features)
    test_file = TableFile(paths["test"], dialect, keeps_empty_rows=True)
    testing, template = test_file.read(), None
    if paths["sample"]:
        sample_file = TableFile(paths["sample"], Dialect(encoding))
        template = sample_file.read()
        training.notes += sample_file.notes
    filled_rows = testing.dropna(how="all").reset_index(drop=True)
    layout = Layout.of(
        training.frame, filled_rows, template, id, [target] if isinstance(target, str) else target, roles
    )
    testing = filled_rows if layout.id else testing  # An empty row has no ID to be submitted under.
    rows = test_rows(layout, testing)
    say(f"ID: {layout.id or 'none, so rows go by position'}")
    if layout.template.shape[1] > 1:
        say(f"Copied from the sample: {listing(layout.template.columns[1:])}")
    if blend and len(layout.targets) > 1:
        raise AutoForestError("Outside predictions can join the blend only where there is one target.")
    _compare(training, layout, testing, test_file, registry, say, has_features)

    entry = Entry()
    filled: dict[str, Any] = {}
    blended = None
    known = registry.metric(metric) if isinstance(metric, str) else metric if isinstance(metric, Metric) else None
    n_targets = len(layout.targets)
    n_predictions = (3 if export else 1) * len(testing)
    overhead = WRITING_SHARE + PREDICTION_SHARE * n_predictions / max(len(training.frame), FEWEST_COUNTED_ROWS)
    settings = {"thinning": 0, "time_limit": time_limit} | settings  # Only the score counts, and not the model's size.
    by_target = settings_by_target(settings, layout.targets, started, overhead)
    for at, (name, own) in enumerate(zip(layout.targets, by_target)):
        y, shown, declared = training.frame[name], layout.answers_to(name), training.roles.declared.get(name)
        implied = "classification" if order or pos_label is not None or Answer.names_classes(y, shown) else None
        classifies = is_classification(y, task or implied, metric, registry, declared)
        answer = Answer.wanted(y, shown, classifies, known, registry)
        say(f"Target: {name} ({'classification' if classifies else 'regression'}), submitted as {answer.kind}")
        own["metric"] = metric or answer.usual_metric
        own["pos_label"] = answer.named_class if pos_label is None else pos_label
        model, arranged = training.fit([name], classifies, say, **own)

        outside = Outside(model, arranged, training.frame, testing, layout.id)
        with warnings.catch_warnings(action="ignore", category=AutoForestWarning):  # The comparison has given them.
            output, score = model.predict_proba(testing) if classifies else model.predict(testing), model.oof_score_
            if export:
                outside.export(subfolder(export, at, n_targets), inputs)
        if blend:
            output, blended = outside.blend(blend, output, answer)
            score = blended.score
            say("Blend: " + ", ".join(f"{source} {share:.2f}" for source, share in blended.weights))
        say_score(say, model.result_.metric, score, (blended or model.result_).diagnostics)
        entry.models[name], entry.scores[name] = model, score
        filled |= answer.fill(model, output)
    entry.submission = assemble(layout, rows, filled)
    for at, model in enumerate(entry.models.values()):
        write_report = partial(page.report, model.result_, threshold=model.threshold, outside=blended)
        for path, write in ((save_model, model.save), (report, write_report)):
            if path:
                write(check_writable(numbered(path, at, n_targets), inputs))
    if out:
        # The judge compares IDs and labels letter by letter, so they are written exactly as they came.
        write_table([entry.submission], out, verbatim=True)
        mark_submission(Path(out), Path(folder))
        say(f"Wrote {len(entry.submission):,} rows to {out}")
    return entry


def _compare(
    training: Training,
    layout: Layout,
    testing: pd.DataFrame,
    test_file: TableFile,
    registry: Registry,
    say: Say,
    has_features: bool,
) -> None:
    """Leave out the columns that cannot serve the test file. Reading it now also finds a bad cell before the search."""

    def leave_out(names: Sequence[str], reason: str | None = None, is_readable: bool = False) -> None:
        if is_readable and has_features:  # The user's code may still make something of them.
            training.roles = replace(
                training.roles, declared={**training.roles.declared, **dict.fromkeys(names, IGNORE)}
            )
        else:
            training.roles = replace(training.roles, ignore=[*training.roles.ignore, *names])
        if names and reason:
            training.notes.append(f"Left out ({reason}): {listing(names)}.")
            warnings.warn(training.notes[-1], AutoForestWarning, stacklevel=4)

    def learn() -> Schema:
        features = training.roles.features(training.frame, [])
        declared = training.roles.declared_of(features)
        return Schema.learn(training.frame[features], columns=declared, plugins=registry.column_kinds())

    leave_out(layout.targets)
    leave_out([*filter(None, [layout.id and find(layout.id, training.frame.columns)])], is_readable=True)
    features = training.roles.features(training.frame, [])
    leave_out([name for name in layout.absent if name in features], "only the training file has values")
    schema = learn()
    if strangers := schema.survey([testing]).strangers():
        leave_out(strangers, "the test file has none of its categories", is_readable=True)
        schema = learn()
    test_schema = settle(schema, iter([testing]), test_file, {}, say)
    test_schema.encode(testing)
    if drifting := drifting_columns(schema.settled(), test_schema, training.frame, testing):
        warnings.warn(
            f"Training and test values differ markedly in {listing(drifting)}.", AutoForestWarning, stacklevel=3
        )
