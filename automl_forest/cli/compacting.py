"""The ``compact`` command. Heavy imports wait until it runs."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from automl_forest.cli import options as o
from automl_forest.cli.tables.dialect import Dialect
from automl_forest.contract.errors import AutoForestError
from automl_forest.model.files import check_writable


def compact(
    model: Path,
    rows: Annotated[Path, Argument(help="A table like those that the model will predict. It needs no target.")],
    out: Annotated[Path | None, Option(help="The model file to write; MODEL.compact.model by default.")] = None,
    tolerance: Annotated[float, Option(help="The share by which the error may rise.")] = 0.01,
    without: Annotated[str | None, Option(help="Learners and stages to leave out, with commas between.")] = None,
    encoding: o.Encoding = None, separator: o.Separator = None, header: o.Header = None, trust: o.Trust = False,
) -> None:  # fmt: skip
    """Save a much quicker and smaller model that predicts almost the same."""
    from automl_forest.cli.predicting import named_by_position
    from automl_forest.cli.tables.reading import TableFile
    from automl_forest.estimators.labels import is_multi_label, models_of
    from automl_forest.model.model_file import load

    out = out or model.with_suffix(".compact.model")
    check_writable(out, [model, rows])
    whole = load(model, trust=trust)
    if not hasattr(whole, "compact"):
        raise AutoForestError(f"{model} holds a {type(whole).__name__}, which cannot be compacted.")
    file = TableFile(rows, Dialect(encoding, separator, header))
    X = file.read()
    for note in file.notes:
        typer.echo(note)
    if header == 0:
        X = named_by_position(X, models_of(whole)[0].result_.schema)
    small = whole.compact(X, tolerance, o.comma_list(without) or ())
    small.save(out)
    before, after = (path.stat().st_size / 1e6 for path in (model, out))
    for at, each in enumerate(models_of(small)):
        label = f"Label {small.label_names_[at]!r}: " if is_multi_label(small) else ""
        typer.echo(label + each.notes_[-1])
    typer.echo(f"Saved {out}: {after:,.2f} MB, from {before:,.2f} MB")
