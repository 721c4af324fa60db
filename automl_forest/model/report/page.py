"""Fills the report's templates. Everything is escaped, so column names and labels stay text."""

from os import PathLike
from typing import Any

from jinja2 import Environment, PackageLoader

from automl_forest.model.files import replacing
from automl_forest.model.result import Result

_templates = Environment(
    loader=PackageLoader("automl_forest.model.report", "."), autoescape=True, trim_blocks=True, lstrip_blocks=True
)
_templates.filters["figure"] = lambda value: (
    "" if value is None else f"{value:,.0f}" if abs(value) >= 1e4 else f"{value:.5g}"
)


def summary(result: Result) -> str:
    """The headline and the cascade, for a notebook."""
    return _templates.get_template("summary.html").render(_context(result))


def report(result: Result, path: str | PathLike[str] | None) -> str:
    from automl_forest.model.report.charts import charts

    importance, is_held_out = result.importance, result.importance is not None
    if importance is None and (by_splits := result.split_importances()) is not None:
        importance = {column.name: value for column, value in zip(result.schema.columns, by_splits)}
    ranked = sorted((importance or {}).items(), key=lambda pair: -pair[1])
    page = _templates.get_template("report.html").render(
        _context(result), charts=list(charts(result)), importance=ranked, is_held_out=is_held_out
    )
    if path is not None:
        with replacing(path) as partial:
            partial.write_text(page, encoding="utf-8")
    return page


def _context(result: Result) -> dict[str, Any]:
    sign = -1 if result.greater_is_better else 1
    board = sorted(result.leaderboard, key=lambda row: (row["score"] is None, sign * (row["score"] or 0)))
    finished = {row["key"]: row for row in board if row["status"] == "ok"}
    layers = [sorted((finished[key] for key in keys), key=lambda row: -row["weight"]) for keys in result.keys]
    return {"result": result, "board": board, "layers": layers}
