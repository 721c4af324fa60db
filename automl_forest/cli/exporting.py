"""The ``export`` command. Heavy imports wait until it runs."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from automl_forest.cli import options as o
from automl_forest.cli.tables.dialect import Dialect
from automl_forest.contract.errors import AutoForestError
from automl_forest.model.files import check_writable


def export(
    model: Path,
    out: Annotated[Path | None, Option(help="The file to write; MODEL.onnx by default.")] = None,
    rows: Annotated[Path | None, Option(help="A table to check the file on, and to learn spellings from.")] = None,
    threshold: o.Threshold = None,
    encoding: o.Encoding = None, separator: o.Separator = None, header: o.Header = None, trust: o.Trust = False,
) -> None:  # fmt: skip
    """Write a model as an ONNX file, or one for each of its labels, which needs only onnxruntime to predict."""
    from automl_forest.cli.predicting import named_by_position, settle
    from automl_forest.cli.tables.reading import TableFile
    from automl_forest.estimators.labels import models_of
    from automl_forest.estimators.targets import numbered
    from automl_forest.model.model_file import load

    out = check_writable(out or f"{model}.onnx", [model, rows])
    fitted, X = load(model, trust=trust), None
    models = models_of(fitted)
    if not hasattr(models[0], "result_"):
        raise AutoForestError(f"Only a search or a cascade can be exported, not a {type(fitted).__name__}.")
    if rows:
        file = TableFile(rows, Dialect(encoding, separator, header))
        schema, X = models[0].result_.schema, file.read()
        X = named_by_position(X, schema) if header == 0 else X
        schema = settle(schema, iter([X]), file, {}, typer.echo)
        for each in models:
            each.result_.schema = schema
    for at, each in enumerate(models):
        if threshold is not None:
            each.set_params(threshold=threshold)
        each.export(path := check_writable(numbered(out, at, len(models)), [model, rows]), X)
        label = f" for {fitted.label_names_[at]!r}" if len(models) > 1 else ""
        typer.echo(f"Wrote {path}{label}, and checked it against the model")
