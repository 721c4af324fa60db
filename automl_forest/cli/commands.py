"""The ``automl-forest`` command. Heavy imports wait until a command runs, so that ``--help`` is instant."""

import io
import json
import os
import sys
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from automl_forest.cli import options as o
from automl_forest.cli.compacting import compact
from automl_forest.cli.exporting import export
from automl_forest.cli.startup import long_lived
from automl_forest.cli.tables.dialect import Dialect
from automl_forest.contract.errors import AutoForestError, AutoForestWarning, cause
from automl_forest.model.files import check_writable, replacing
from automl_forest.runtime.signals import sigterm_as_ctrl_c

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    help="AutoML for tables.",
)


@app.command()
def fit(
    train: Annotated[Path, Argument(help="A CSV, TSV, Parquet or Excel file.")],
    target: Annotated[list[str], Option(help="The column to predict; repeat it for several numbers or labels.")],
    out: Annotated[Path, Option(help="The model file to write.")] = Path("automl-forest.model"),
    time_limit: o.TimeLimit = None, n_trials: o.Trials = None, metric: o.MetricName = None, task: o.Task = None,
    positive: o.Positive = None, threshold: o.Threshold = None, order: o.Order = None, columns: o.Columns = None,
    group: o.Group = None, time_column: o.Time = None, fold: o.Fold = None, weight: o.Weight = None,
    ignore: o.Ignore = None, extra_train: o.Extra = None, unlabeled: o.Unlabeled = None,
    encoding: o.Encoding = None, separator: o.Separator = None, header: o.Header = None,
    features: o.Features = None, monotone: o.Monotone = None, starts: o.Starts = None,
    learners: o.Learners = None, stages: o.Stages = None, recipe: o.Recipe = None, refits: o.Refits = 0,
    max_predict_ms: o.Latency = None, run_dir: o.RunDir = None, fresh: o.Fresh = False, scheduler: o.Scheduler = None,
    n_jobs: o.Jobs = None, memory_limit: o.Memory = None, seed: o.Seed = 0, verbose: o.Verbose = 1,
    trust: o.Trust = False,
) -> None:  # fmt: skip
    """Search for a model of one column of a table, and save it."""
    options, started = dict(locals()), time.monotonic()
    from automl_forest.cli.fitting.roles import Roles
    from automl_forest.cli.fitting.targets import is_classification
    from automl_forest.cli.fitting.workflow import Training, say_scores
    from automl_forest.contract.registry import Registry
    from automl_forest.data.names import require

    check_writable(out, [train, extra_train, unlabeled])
    registry, dialect, say = Registry(), Dialect(encoding, separator, header), _sayer(verbose)
    roles = Roles(
        group=group, time=time_column, fold=fold, weight=weight, ignore=ignore or (), order=o.comma_list(order)
    )
    kinds = o.declarations(columns)
    training = Training.read(train, extra_train, unlabeled, dialect, roles, kinds, registry, features is not None)
    targets = [require(name, training.frame.columns) for name in target]
    task = task or ("classification" if order or positive is not None else None)
    declared = training.roles.declared.get(targets[0])
    classifies = is_classification(training.frame[targets[0]], task, metric, registry, declared)
    say(f"Task: {'classification' if classifies else 'regression'} (--task or --metric changes it)")
    with o.estimator_settings(options, started) as settings:
        model, _ = training.fit(targets, classifies, say, **settings)
    model.save(out)
    say_scores(say, model)
    say(f"Saved {out}")


@app.command()
def predict(
    model: Path,
    test: Annotated[Path, Argument(help="A table with the columns that the model was fitted on.")],
    out: Annotated[Path, Option(help="A CSV, TSV or Parquet file.")] = Path("predictions.csv"),
    keep: Annotated[list[str] | None, Option(help="A column to copy to the output, such as an ID.")] = None,
    probabilities: Annotated[bool, Option(help="Add a column for each class.")] = True,
    interval: o.Interval = None, explain: o.Explain = None,
    threshold: o.Threshold = None, columns: o.Spellings = None,
    encoding: o.Encoding = None, separator: o.Separator = None, header: o.Header = None, trust: o.Trust = False,
) -> None:  # fmt: skip
    """Predict every row of a file, a chunk at a time."""
    with long_lived():
        from automl_forest.cli.predicting import Outputs, predict_file
        from automl_forest.cli.tables.reading import TableFile
        from automl_forest.cli.tables.writing import check_format, write_table
        from automl_forest.model.model_file import load

        check_format(check_writable(out, [model, test]))
        fitted = load(model, trust=trust)
    if threshold is not None:
        if not hasattr(fitted, "threshold_"):
            raise AutoForestError("--threshold needs a model of two classes.")
        fitted.set_params(threshold=threshold)
    outputs = Outputs(probabilities, interval, explain)
    outputs.check(fitted)
    file = TableFile(test, Dialect(encoding, separator, header), keeps_empty_rows=True)
    chunks = predict_file(fitted, file, keep or (), outputs, o.declarations(columns), header == 0, typer.echo)
    if n_guarded := write_table(chunks, out):
        typer.echo(f"{n_guarded:,} cell(s) got an apostrophe, or a spreadsheet would run them; Parquet needs none.")
    typer.echo(f"Wrote {out}")


app.command()(compact)
app.command()(export)


@app.command()
def compete(
    folder: Annotated[Path, Argument(help="Holds the train, test and sample files.")],
    out: Annotated[Path, Option(help="The submission to write.")] = Path("submission.csv"),
    time_limit: o.TimeLimit = None, n_trials: o.Trials = None, metric: o.MetricName = None, task: o.Task = None,
    train: Path | None = None, test: Path | None = None, sample: Path | None = None,
    id: Annotated[str | None, Option(help="The ID column.")] = None, target: o.Targets = None,
    positive: o.Positive = None, threshold: o.Threshold = None, order: o.Order = None, columns: o.Columns = None,
    group: o.Group = None, time_column: o.Time = None, fold: o.Fold = None, weight: o.Weight = None,
    ignore: o.Ignore = None, extra_train: o.Extra = None, unlabeled: o.Unlabeled = None,
    encoding: o.Encoding = None, separator: o.Separator = None, header: o.Header = None, monotone: o.Monotone = None,
    blend: Annotated[list[str] | None, Option(help="OOF_FILE,TEST_FILE with predictions from elsewhere.")] = None,
    export: Annotated[Path | None, Option(help="A folder for each member's predictions.")] = None,
    save_model: Annotated[Path | None, Option(help="Also save the model to this file.")] = None,
    report: Annotated[Path | None, Option(help="The HTML report to write; OUT.html by default.")] = None,
    features: o.Features = None, starts: o.Starts = None,
    learners: o.Learners = None, stages: o.Stages = None, recipe: o.Recipe = None, refits: o.Refits = 0,
    run_dir: o.RunDir = None, fresh: o.Fresh = False, scheduler: o.Scheduler = None,
    n_jobs: o.Jobs = None, memory_limit: o.Memory = None, seed: o.Seed = 0, verbose: o.Verbose = 1,
    trust: o.Trust = False,
) -> None:  # fmt: skip
    """Turn a competition's files into a checked submission and a report."""
    options, started = dict(locals()), time.monotonic()
    from automl_forest.cli import competition

    pairs = [tuple(pair.split(",")) for pair in blend or ()]
    if any(len(pair) != 2 or not all(Path(path).is_file() for path in pair) for pair in pairs):
        raise AutoForestError("--blend takes two existing files with a comma between them.")
    passed = "out train test sample id task group time_column fold weight extra_train unlabeled export save_model"
    given = {name: options[name] for name in [*passed.split(), "encoding", "separator", "header"]}
    given |= {"target": target or (), "ignore": ignore or (), "blend": pairs, "report": report or f"{out}.html"}
    given |= {"order": o.comma_list(order), "columns": o.declarations(columns)}
    report_seconds = 1 if time_limit is None or time_limit > 10 else 0
    with o.estimator_settings(options, started - report_seconds) as settings:
        competition.compete(folder, say=_sayer(verbose), **given, **settings)


@app.command()
def report(
    model: Path,
    out: Annotated[Path | None, Option(help="The page to write; MODEL.html by default.")] = None,
    recipe: Annotated[Path | None, Option(help="Also write the model's recipe to this JSON file.")] = None,
    trust: o.Trust = False,
) -> None:
    """Write one self-contained HTML page about a model, or one for each of its labels."""
    from automl_forest.estimators.labels import models_of
    from automl_forest.estimators.targets import numbered
    from automl_forest.model.model_file import load

    out = out or Path(f"{model}.html")
    for path in filter(None, (out, recipe)):
        check_writable(path, [model])
    fitted = load(model, trust=trust)
    models = models_of(fitted)
    for at, each in enumerate(models):
        page = check_writable(numbered(out, at, len(models)), [model])
        each.report(page)
        typer.echo(f"Wrote {page}" + (f" for {fitted.label_names_[at]!r}" if len(models) > 1 else ""))
    if recipe:
        with replacing(recipe) as partial:
            partial.write_text(json.dumps(fitted.recipe_, indent=2))


@app.command()
def plugins() -> None:
    """List the registered learners, stages, metrics and kinds of column, and who provides them."""
    from automl_forest.contract.registry import Registry

    for (kind, name), owner in sorted(Registry().owners.items()):
        typer.echo(f"{kind:<8} {name:<20} {owner}")


def main() -> None:
    """Run a command, and turn any failure into one sentence. AUTOML_FOREST_DEBUG=1 shows the traceback."""
    warnings.formatwarning = lambda message, *_, **__: f"Warning: {message}\n"
    warnings.filterwarnings("default", category=AutoForestWarning)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # A redirected stream may not be able to spell a column's name.
            stream.reconfigure(errors="backslashreplace")
    try:
        with sigterm_as_ctrl_c():
            app()
    except Exception as error:
        if os.environ.get("AUTOML_FOREST_DEBUG"):
            raise
        sys.exit(f"Error: {cause(error)}")


def _sayer(verbose: int) -> Callable[[str], object]:
    return typer.echo if verbose else lambda _: None
