"""The ``automl-forest`` command. Heavy imports wait until a command runs, so that ``--help`` is instant."""

import json
import os
import sys
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from automl_forest.contract.errors import AutoForestError, AutoForestWarning, cause
from automl_forest.model.files import check_writable, replacing

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    help="AutoML for tables.",
)

SAVING_SHARE = 0.01

TimeLimit = Annotated[
    float | None, Option(min=0.001, help="Seconds for the whole command; 60 unless --n-trials is given.")
]
Trials = Annotated[int | None, Option(min=1, help="How many members to try.")]
Targets = Annotated[list[str] | None, Option("--target", help="The column to predict; repeat it for several.")]
Task = Annotated[str | None, Option(help="classification or regression; by default the metric or the values decide.")]
MetricName = Annotated[str | None, Option(help="Such as roc_auc, log_loss, accuracy, rmse, rmsle or mae.")]
Group = Annotated[str | None, Option(help="A column whose equal rows are never split between folds.")]
Time = Annotated[
    str | None, Option("--time", help="A column of dates or numbers; models then learn only from the past.")
]
Fold = Annotated[str | None, Option(help="A column that holds each row's fold.")]
Weight = Annotated[str | None, Option(help="A column of sample weights.")]
Ignore = Annotated[list[str] | None, Option(help="A column to leave out; may be repeated.")]
Extra = Annotated[Path | None, Option(help="More training rows, which stay out of validation.")]
Unlabeled = Annotated[Path | None, Option(help="Rows with no label, for what can learn from them.")]
Learners = Annotated[str | None, Option(help="The learners to choose from, separated by commas.")]
Stages = Annotated[str | None, Option(help="The stages to choose from, separated by commas.")]
Recipe = Annotated[Path | None, Option(help="Fit this recipe (a JSON or model file) in place of a search.")]
Refits = Annotated[int, Option(min=0, help="Fit each member on all rows with this many seeds.")]
RunDir = Annotated[Path | None, Option(help="Where finished work is kept for resuming; OUT.run by default.")]
Fresh = Annotated[bool, Option("--fresh", help="Forget the run folder's earlier work.")]
Scheduler = Annotated[str | None, Option(help="The address of a Dask scheduler to run on.")]
Jobs = Annotated[int | None, Option(help="Cores to use; all by default.")]
Memory = Annotated[float | None, Option(help="In gigabytes; by default what the machine allows.")]
Latency = Annotated[float | None, Option(help="The most that predicting one row may take.")]
Seed = Annotated[int, Option(min=0)]
Verbose = Annotated[int, Option(help="0 is silent; 2 logs every member.")]
Trust = Annotated[bool, Option("--trust", help="Allow code in the model file to run.")]


@app.command()
def fit(
    train: Annotated[Path, Argument(help="A CSV, TSV, Parquet or Excel file.")],
    target: Annotated[list[str], Option(help="The column to predict; repeat it for several numeric ones.")],
    out: Annotated[Path, Option(help="The model file to write.")] = Path("automl-forest.model"),
    time_limit: TimeLimit = None, n_trials: Trials = None, metric: MetricName = None, task: Task = None,
    group: Group = None, time_column: Time = None, fold: Fold = None, weight: Weight = None, ignore: Ignore = None,
    extra_train: Extra = None, unlabeled: Unlabeled = None, learners: Learners = None, stages: Stages = None,
    recipe: Recipe = None, refits: Refits = 0, max_predict_ms: Latency = None, run_dir: RunDir = None,
    fresh: Fresh = False, scheduler: Scheduler = None, n_jobs: Jobs = None, memory_limit: Memory = None,
    seed: Seed = 0, verbose: Verbose = 1,
) -> None:  # fmt: skip
    """Search for a model of one column of a table, and save it."""
    options, started = dict(locals()), time.monotonic()
    from automl_forest.cli.tables.fitting import fit_table
    from automl_forest.cli.tables.reading import read_table
    from automl_forest.cli.tables.roles import Roles, is_classification, require
    from automl_forest.contract.registry import Registry

    _check_output(out, train, extra_train, unlabeled)
    frame, extra, no_labels = (None if path is None else read_table(path) for path in (train, extra_train, unlabeled))
    assert frame is not None
    targets = [require(name, frame) for name in target]
    classifies = is_classification(frame[targets[0]], task, metric, Registry())
    if classifies and len(targets) > 1:
        raise AutoForestError("Several targets need --task regression; for several labels, fit each or use compete.")
    say = _sayer(verbose)
    say(f"Task: {'classification' if classifies else 'regression'} (--task or --metric changes it)")
    roles = Roles(group=group, time=time_column, fold=fold, weight=weight, ignore=ignore or ())
    with _settings(options, started) as settings:
        model, _ = fit_table(frame, targets, classifies, roles, extra, no_labels, **settings)
    model.save(out)
    for note in model.notes_:
        say(note)
    say(f"Out-of-fold {model.result_.metric}: {model.oof_score_:.5g}\nSaved {out}")


@app.command()
def predict(
    model: Path,
    test: Annotated[Path, Argument(help="A table with the columns that the model was fitted on.")],
    out: Annotated[Path, Option(help="A CSV, TSV or Parquet file.")] = Path("predictions.csv"),
    keep: Annotated[list[str] | None, Option(help="A column to copy to the output, such as an ID.")] = None,
    probabilities: Annotated[bool, Option(help="Add a column for each class.")] = True,
    trust: Trust = False,
) -> None:
    """Predict every row of a file, a chunk at a time."""
    from automl_forest.cli.tables.predictions import prediction_frame
    from automl_forest.cli.tables.reading import read_chunks
    from automl_forest.cli.tables.roles import require
    from automl_forest.cli.tables.writing import write_table
    from automl_forest.model.model_file import load

    _check_output(out, model, test)
    fitted = load(model, trust=trust)

    def predicted() -> Iterator[Any]:
        n_done = 0
        for chunk in read_chunks(test):
            try:
                predictions = prediction_frame(fitted, chunk, probabilities)
            except AutoForestError as error:
                raise AutoForestError(
                    f"{error}" + (f" Rows are counted from row {n_done + 1:,}." if n_done else "")
                ) from error
            kept = chunk[[require(name, chunk) for name in keep or ()]]
            yield kept.rename(columns={name: f"{name}_input" for name in predictions}).join(predictions)
            n_done += len(chunk)

    write_table(predicted(), out)


@app.command()
def compete(
    folder: Annotated[Path, Argument(help="Holds the train, test and sample files.")],
    out: Annotated[Path, Option(help="The submission to write.")] = Path("submission.csv"),
    time_limit: TimeLimit = None, n_trials: Trials = None, metric: MetricName = None, task: Task = None,
    train: Path | None = None, test: Path | None = None, sample: Path | None = None,
    id: Annotated[str | None, Option(help="The ID column.")] = None, target: Targets = None,
    group: Group = None, time_column: Time = None, fold: Fold = None, weight: Weight = None, ignore: Ignore = None,
    extra_train: Extra = None, unlabeled: Unlabeled = None, learners: Learners = None, stages: Stages = None,
    blend: Annotated[list[str] | None, Option(help="OOF_FILE,TEST_FILE with predictions from elsewhere.")] = None,
    export: Annotated[Path | None, Option(help="A folder for each member's predictions.")] = None,
    save_model: Annotated[Path | None, Option(help="Also save the model to this file.")] = None,
    report: Annotated[Path | None, Option(help="The HTML report to write; OUT.html by default.")] = None,
    recipe: Recipe = None, refits: Refits = 0, run_dir: RunDir = None, fresh: Fresh = False,
    scheduler: Scheduler = None, n_jobs: Jobs = None, memory_limit: Memory = None, seed: Seed = 0, verbose: Verbose = 1,
) -> None:  # fmt: skip
    """Turn a competition's files into a checked submission and a report."""
    options, started = dict(locals()), time.monotonic()
    from automl_forest.cli import competition

    pairs = [tuple(pair.split(",")) for pair in blend or ()]
    if any(len(pair) != 2 or not all(Path(path).is_file() for path in pair) for pair in pairs):
        raise AutoForestError("--blend takes two existing files with a comma between them.")
    report = report or Path(f"{out}.html")
    for output in filter(None, (save_model, report)):
        check_writable(output)
    passed = (
        "out",
        "train",
        "test",
        "sample",
        "id",
        "task",
        "group",
        "time_column",
        "fold",
        "weight",
        "extra_train",
        "unlabeled",
        "export",
    )
    with _settings(options, started + (-1 if time_limit is None or time_limit > 10 else 0)) as settings:
        settings |= {name: options[name] for name in passed} | {"blend": pairs}
        entry = competition.compete(folder, target=target or (), ignore=ignore or (), say=_sayer(verbose), **settings)
    for at, model in enumerate(entry.models.values(), 1):
        for path, write in ((save_model, model.save), (report, model.report)):
            if path:
                write(path if len(entry.models) == 1 else path.with_stem(f"{path.stem}-{at}"))


@app.command()
def report(
    model: Path,
    out: Annotated[Path | None, Option(help="The page to write; MODEL.html by default.")] = None,
    recipe: Annotated[Path | None, Option(help="Also write the model's recipe to this JSON file.")] = None,
    trust: Trust = False,
) -> None:
    """Write one self-contained HTML page about a model."""
    from automl_forest.model.model_file import load

    out = out or Path(f"{model}.html")
    for path in filter(None, (out, recipe)):
        _check_output(path, model)
    fitted = load(model, trust=trust)
    fitted.report(out)
    if recipe:
        with replacing(recipe) as partial:
            partial.write_text(json.dumps(fitted.recipe_, indent=2))
    typer.echo(f"Wrote {out}")


@app.command()
def plugins() -> None:
    """List the registered learners, stages and metrics, and who provides them."""
    from automl_forest.contract.registry import Registry

    for (kind, name), owner in sorted(Registry().owners.items()):
        typer.echo(f"{kind:<8} {name:<20} {owner}")


def main() -> None:
    """Run a command, and turn any failure into one sentence. AUTOML_FOREST_DEBUG=1 shows the traceback."""
    warnings.formatwarning = lambda message, *_, **__: f"Warning: {message}\n"
    warnings.filterwarnings("default", category=AutoForestWarning)
    try:
        app()
    except Exception as error:
        if os.environ.get("AUTOML_FOREST_DEBUG"):
            raise
        sys.exit(f"Error: {cause(error)}")


@contextmanager
def _settings(options: dict[str, Any], started: float) -> Iterator[dict[str, Any]]:
    """The estimator's parameters from a command's options, with a Dask client that is closed afterwards."""
    from automl_forest.model.model_file import read_recipe_file

    settings: dict[str, Any] = {
        name: options.get(name)
        for name in ("n_trials", "metric", "refits", "max_predict_ms", "n_jobs", "memory_limit", "verbose")
    }
    settings |= {
        name: [each.strip() for each in options[name].split(",") if each.strip()]
        for name in ("learners", "stages")
        if options[name] is not None
    }
    settings |= {"random_state": options["seed"], "run_dir": options["run_dir"] or Path(f"{options['out']}.run")}
    if options["recipe"]:
        settings["recipe"] = read_recipe_file(options["recipe"])
    elif options["fresh"]:
        from automl_forest.search.run_folder import forget

        forget(settings["run_dir"])
    if limit := options["time_limit"] or (None if options["n_trials"] else 60):
        settings["time_limit"] = max(0.01, limit * (1 - SAVING_SHARE) - (time.monotonic() - started))
    if not options["scheduler"]:
        yield settings
        return
    try:
        from distributed import Client
    except ImportError:
        raise AutoForestError("--scheduler needs the extra automl-forest[dask].") from None
    with Client(options["scheduler"], timeout=10) as client:
        yield settings | {"executor": client}


def _check_output(out: Path, *inputs: Path | None) -> None:
    if any(path and path.resolve() == check_writable(out).resolve() for path in inputs):
        raise AutoForestError(f"The output would overwrite the input {out}.")


def _sayer(verbose: int) -> Any:
    return typer.echo if verbose else lambda _: None
