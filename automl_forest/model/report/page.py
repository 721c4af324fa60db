"""Fills the report's templates. Everything is escaped, so column names and labels stay text."""

from dataclasses import dataclass
from os import PathLike
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader

from automl_forest.model.diagnostics import confusion_near
from automl_forest.model.evaluation import figure, margin_figure
from automl_forest.model.explanation import Dependence, Importances
from automl_forest.model.files import replacing
from automl_forest.model.result import Result

MOST_RANKED, MOST_DRAWN = 12, 6
"""How many columns get a bar, and how many a chart."""

_templates = Environment(
    loader=PackageLoader("automl_forest.model.report", "."), autoescape=True, trim_blocks=True, lstrip_blocks=True
)
_templates.filters |= {"figure": figure, "margin": margin_figure, "percent": "{:.0%}".format, "whole": "{:,}".format}


@dataclass(frozen=True)
class OutsideBlend:
    """A model blended with predictions from elsewhere, which are no part of it."""

    weights: list[tuple[str, float]]
    score: float
    diagnostics: dict[str, Any]


def summary(result: Result) -> str:
    """The headline and the cascade, for a notebook."""
    return _templates.get_template("summary.html").render(_context(result, None))


def report(
    result: Result, path: str | PathLike[str] | None, threshold: float | None, outside: OutsideBlend | None = None
) -> str:
    """``threshold`` is the estimator's parameter. With ``outside``, it is that blend which is judged."""
    from automl_forest.model.report import charts

    context = _context(result, outside)
    diagnostics = context["diagnostics"]
    if result.decision and result.target.task == "binary":
        own = result.decision.threshold(result.target.positive)
        threshold = own if threshold is None else threshold
        counted_at = own
        if threshold != own and "flagged" in diagnostics:
            counted_at, confusion = confusion_near(diagnostics, threshold, result.target.positive)
            diagnostics = diagnostics | {"confusion": confusion}
        context |= {"threshold": threshold, "own_threshold": own, "counted_at": counted_at}
        context |= _counts(diagnostics["confusion"], result.target.positive)

    importances = Importances.of(result)
    shares = importances.shares if importances else np.zeros(0)
    leading = [at for at in np.argsort(-shares, kind="stable")[:MOST_RANKED] if shares[at] > 0]
    columns = result.schema.columns
    can_draw = result.background is not None and not result.frame_stages
    drawn = [at for at in leading if columns[at].features and can_draw][:MOST_DRAWN]
    page = _templates.get_template("report.html").render(
        context,
        quality_charts=list(charts.quality(result, diagnostics, threshold)),
        dependence_charts=list(charts.dependence(result, [Dependence.of(result, at) for at in drawn])),
        history_chart=charts.history(result),
        importance=[(columns[at].name, shares[at]) for at in leading],
        importance_method=importances and importances.method,
    )
    if path is not None:
        with replacing(path) as partial:
            partial.write_text(page, encoding="utf-8")
    return page


def _context(result: Result, outside: OutsideBlend | None) -> dict[str, Any]:
    sign = -1 if result.greater_is_better else 1
    board = sorted(result.leaderboard, key=lambda row: (row["score"] is None, sign * (row["score"] or 0)))
    finished = {row["key"]: row for row in board if row["status"] == "ok"}
    layers = [sorted((finished[key] for key in keys), key=lambda row: -row["weight"]) for keys in result.keys]
    members = [row for layer in layers for row in layer]
    best = next(iter(finished.values()))
    score = result.layer_scores[-1]
    return {
        "result": result,
        "outside": outside,
        "score": outside.score if outside else score,
        "diagnostics": outside.diagnostics if outside else result.diagnostics,
        "board": board,
        "layers": layers,
        "members": members,
        "others": [row for row in board if not any(row is member for member in members)],
        "better_member": best if sign * float(figure(best["score"])) < sign * float(figure(score)) else None,
    }


def _counts(confusion: np.ndarray, positive: int) -> dict[str, int]:
    return {
        "n_found": int(confusion[positive, positive]),
        "n_flagged": int(confusion[:, positive].sum()),
        "n_positive": int(confusion[positive].sum()),
        "n_judged": int(confusion.sum()),
    }
