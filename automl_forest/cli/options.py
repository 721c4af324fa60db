"""The options that the commands share, and what they become in Python."""

import json
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from automl_forest.contract.errors import AutoForestError

SAVING_SHARE = 0.01

TimeLimit = Annotated[
    float | None, Option(min=0.001, help="Seconds for the whole command; 60 unless --n-trials is given.")
]
Trials = Annotated[int | None, Option(min=1, help="How many members to try.")]
Targets = Annotated[list[str] | None, Option("--target", help="The column to predict; repeat it for several.")]
Task = Annotated[str | None, Option(help="classification or regression; by default the metric or the values decide.")]
MetricName = Annotated[str | None, Option(help="Such as roc_auc, log_loss, accuracy, rmse, rmsle, mae or poisson.")]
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
Features = Annotated[
    str | None, Option(metavar="FILE.py:NAME", help="A function or transformer that makes the table from the columns.")
]
Starts = Annotated[
    Path | None,
    Option(exists=True, dir_okay=False, help="A JSON list of members, as in a recipe, that always run, and first."),
]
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
Trust = Annotated[bool, Option("--trust", help="Allow code in the model file or the run folder to run.")]
Columns = Annotated[
    list[str] | None,
    Option(
        "--column",
        metavar="NAME=KIND",
        help="How to read a column: number, category, date, duration, text or ignore, or a spelling: "
        "decimal-comma, decimal-point, day-first, month-first or case-sensitive. May be repeated.",
    ),
]
Monotone = Annotated[
    list[str] | None,
    Option(
        metavar="NAME=SIGN", help="A column with which predictions may only rise (1) or fall (-1). May be repeated."
    ),
]
Spellings = Annotated[
    list[str] | None,
    Option("--column", metavar="NAME=SPELLING", help="decimal-comma, decimal-point, day-first or month-first."),
]
Positive = Annotated[str | None, Option(help="Of two classes, the one to look for; else true, yes, 1 or the rarer.")]
Order = Annotated[str | None, Option(help="The classes from the lowest to the highest, separated by commas.")]
Threshold = Annotated[
    float | None, Option(min=0, max=1, help="The probability from which the positive class is given.")
]
Interval = Annotated[
    float | None, Option(metavar="SHARE", help="Add low and high, between which this share of true values lie, as 0.9.")
]
Explain = Annotated[
    int | None, Option(min=1, metavar="N", help="Add the N columns that moved each prediction the most, and how far.")
]
Encoding = Annotated[str | None, Option(help="That of text files, such as cp1252; UTF-8 by default.")]
Separator = Annotated[str | None, Option(help="The character between cells, or 'tab'; found by default.")]
Header = Annotated[int | None, Option(min=0, help="The line with the column names, or 0 for none; found by default.")]


def comma_list(text: str | None) -> list[str]:
    return [each.strip() for each in (text or "").split(",") if each.strip()]


def declarations(pairs: list[str] | None) -> dict[str, str]:
    """``columns=`` from the ``--column`` options."""
    if bad := [pair for pair in pairs or () if "=" not in pair]:
        raise AutoForestError(f"--column takes NAME=KIND, as in zip=category, not {bad[0]!r}.")
    return {name: kind.strip().lower() for name, _, kind in (pair.rpartition("=") for pair in pairs or ())}


def directions(pairs: list[str] | None) -> dict[str, int] | None:
    """``monotone=`` from the ``--monotone`` options."""
    found: dict[str, int] = {}
    for pair in pairs or ():
        name, _, sign = pair.rpartition("=")
        if not name or sign.strip() not in ("1", "+1", "-1", "0"):
            raise AutoForestError(f"--monotone takes NAME=1 or NAME=-1, as in age=1, not {pair!r}.")
        if found.setdefault(name, int(sign)) != int(sign):
            raise AutoForestError(f"--monotone gives {name!r} two directions.")
    return found or None


def _read_starts(path: Path, has_recipe: bool) -> Any:
    if has_recipe:
        raise AutoForestError("--starts is for a search, and --recipe runs none; put those members in the recipe.")
    try:
        return json.loads(path.read_bytes())
    except ValueError as error:
        raise AutoForestError(f"{path} is not JSON: {error}.") from error


@contextmanager
def estimator_settings(options: dict[str, Any], started: float) -> Iterator[dict[str, Any]]:
    """The estimator's parameters from a command's options, with a Dask client that is closed afterwards."""
    from automl_forest.cli.fitting.features import load_features
    from automl_forest.model.model_file import read_recipe_file

    settings: dict[str, Any] = {
        name: options.get(name)
        for name in ("n_trials", "metric", "refits", "max_predict_ms", "n_jobs", "memory_limit", "verbose")
    }
    settings |= {"pos_label": options["positive"], "threshold": options["threshold"]}
    settings |= {name: comma_list(options[name]) for name in ("learners", "stages") if options[name] is not None}
    settings |= {"random_state": options["seed"], "run_dir": options["run_dir"] or Path(f"{options['out']}.run")}
    settings["monotone"] = directions(options["monotone"])
    settings["trust_run_dir"] = options["trust"]
    if options["features"] is not None:
        settings["features"] = load_features(options["features"])
    if options["starts"]:
        settings["starts"] = _read_starts(options["starts"], has_recipe=bool(options["recipe"]))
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
