"""The report's charts, each an SVG picture in a data address."""

import base64
import io
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from automl_forest.data.kinds import Category, Date, Number
from automl_forest.model.explanation import Dependence, output_names
from automl_forest.model.result import Result

GREEN, AMBER, GREY = "#2f7d5b", "#c2761b", "#8a948f"
COLOURS = (GREEN, AMBER, "#3b6ea5", "#9a4f96", "#b3261e", "#4d5652")
MOST_CLASSES = 30
STYLE: Any = {
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.formatter.useoffset": False,
    "font.size": 10,
    "svg.fonttype": "none",
    "text.parse_math": False,  # A label with dollar signs is text.
}


class Chart(NamedTuple):
    title: str
    caption: str
    address: str


def quality(result: Result, diagnostics: dict[str, Any], threshold: float | None) -> Iterator[Chart]:
    """Those that apply of the charts of the out-of-fold predictions."""
    if "confusion" in diagnostics:
        picture = _picture(_confusion, diagnostics["confusion"], result.target.classes)
        yield Chart("Confusion", "The rows on the diagonal were predicted rightly.", picture)
    if "flagged" in diagnostics:
        picture = _picture(_precision_and_recall, diagnostics, result.target.positive, threshold)
        yield Chart("Precision and recall", "A lower threshold finds more, and raises more false alarms.", picture)
    if "calibration" in diagnostics:
        picture = _picture(_calibration, diagnostics["calibration"])
        yield Chart("Calibration", "On the dotted line, a probability means what it says.", picture)
    if "residuals" in diagnostics:
        which = " of the first target" if result.target.n_outputs > 1 else ""
        picture = _picture(_predicted_and_actual, diagnostics["residuals"])
        yield Chart("Predicted and actual", f"On the dotted line, a prediction{which} is right.", picture)
        picture = _picture(_residuals, diagnostics["residuals"])
        yield Chart("Residuals", f"Eight errors{which} in ten lie within the band.", picture)


def dependence(result: Result, dependences: Sequence[Dependence]) -> Iterator[Chart]:
    """All on one scale, and for the outputs that move the most."""
    if not dependences:
        return
    moves = sum(np.ptp(each.means, axis=0) for each in dependences)
    shown = np.sort(np.argsort(-moves, kind="stable")[: len(COLOURS)])
    names = [_label(output_names(result)[at]) for at in shown]
    means = np.concatenate([each.means[:, shown] for each in dependences])
    room = 0.06 * np.ptp(means) or 0.01
    limits = means.min() - room, means.max() + room
    for each in dependences:
        picture = _picture(_dependence, each, shown, names, limits, result.target.classes is not None, height=2.6)
        yield Chart(each.column.name, "", picture)


def history(result: Result) -> Chart:
    return Chart("Score against time", "That of the blend, as members joined it.", _picture(_history, result))


def _picture(draw: Callable[..., None], *arguments: Any, height: float = 3.2) -> str:
    with matplotlib.rc_context(STYLE), warnings.catch_warnings(action="ignore"):  # The browser has the glyphs.
        figure = Figure((4.2, height), layout="constrained")
        draw(figure.subplots(), *arguments)
        figure.savefig(svg := io.BytesIO(), format="svg", metadata={"Date": None})
    return f"data:image/svg+xml;base64,{base64.b64encode(svg.getvalue()).decode()}"


def _label(name: object) -> str:
    text = "".join(filter(str.isprintable, str(name)))
    return text if len(text) <= 16 else f"{text[:15]}…"


def _history(axes: Axes, result: Result) -> None:
    seconds, scores = ([point[part] for point in result.history] for part in ("seconds", "score"))
    axes.step(seconds, scores, "o-", where="post", color=GREEN, markersize=3)
    axes.set(xlabel="seconds", ylabel=result.metric, xlim=(0, None))


def _confusion(axes: Axes, counts: np.ndarray, classes: np.ndarray) -> None:
    shown = np.sort(np.argsort(-counts.sum(axis=1), kind="stable")[:MOST_CLASSES])
    counts, names = counts[np.ix_(shown, shown)], [_label(name) for name in classes[shown]]
    shares = counts / counts.sum(axis=1, keepdims=True).clip(1)
    axes.pcolormesh(shares, cmap="Greens", vmin=0, vmax=1)
    centres, size = np.arange(len(names)) + 0.5, 9 if len(names) <= 12 else 6
    axes.set_xticks(centres, names, rotation=90 if len("".join(names)) > 36 else 0, fontsize=size)
    axes.set_yticks(centres, names, fontsize=size)
    axes.set(xlabel="predicted", ylabel="actual", ylim=(len(names), 0))
    for (row, column), count in np.ndenumerate(counts if len(names) <= 10 else np.empty((0, 0))):
        colour = "white" if shares[row, column] > 0.6 else "black"
        axes.text(column + 0.5, row + 0.5, f"{count:,}", ha="center", va="center", color=colour, fontsize=size)


def _precision_and_recall(axes: Axes, diagnostics: dict[str, Any], positive: int, threshold: float) -> None:
    thresholds, flagged = diagnostics["thresholds"], diagnostics["flagged"]
    found, n_flagged = flagged[:, positive], flagged.sum(axis=1)
    is_telling = n_flagged >= min(10, n_flagged[0])  # The precision of a handful of rows is noise.
    axes.plot(thresholds[is_telling], (found / n_flagged.clip(1))[is_telling], color=GREEN, label="precision")
    axes.plot(thresholds, found / max(found[0], 1), color=AMBER, label="recall")
    axes.axvline(threshold, linestyle=":", color=GREY)
    axes.set(
        xlabel="threshold", ylim=(0, 1.02), xlim=(0, min(1, 1.2 * max(threshold, thresholds[is_telling][-1], 0.01)))
    )
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.legend(frameon=False, loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2, borderaxespad=0)


def _calibration(axes: Axes, bands: np.ndarray) -> None:
    axes.axline((0, 0), slope=1, linestyle=":", color=GREY)
    axes.plot(*bands.T, "o-", color=GREEN, markersize=3)
    axes.set(xlabel="predicted probability", ylabel="observed share")


def _predicted_and_actual(axes: Axes, bands: np.ndarray) -> None:
    predicted = bands[:, 0]
    axes.plot(predicted, predicted, linestyle=":", color=GREY)
    _band(axes, predicted, bands[:, 1:] + predicted[:, None], "actual")


def _residuals(axes: Axes, bands: np.ndarray) -> None:
    axes.axhline(0, linestyle=":", color=GREY)
    _band(axes, bands[:, 0], bands[:, 1:], "actual minus predicted")


def _band(axes: Axes, predicted: np.ndarray, quantiles: np.ndarray, name: str) -> None:
    low, median, high = quantiles.T
    axes.fill_between(predicted, low, high, color=GREEN, alpha=0.2, linewidth=0, label="10% to 90%")
    axes.plot(predicted, median, color=GREEN, label="median")
    axes.set(xlabel="predicted", ylabel=name)
    axes.xaxis.set_major_locator(MaxNLocator(4))
    axes.legend(frameon=False)


def _dependence(
    axes: Axes, each: Dependence, shown: np.ndarray, names: list[str], limits: tuple[float, float], in_percent: bool
) -> None:
    column, is_gap = each.column, np.isnan(each.grid)
    lines = []
    for means, colour in zip(each.means[:, shown].T, COLOURS):
        if isinstance(column, Category):
            lines += axes.plot(means, "o", color=colour)
            continue
        lines += axes.plot(_on_own_scale(each), means[~is_gap], "o-", color=colour, markersize=3)
        if is_gap.any():
            axes.axhline(means[-1], linestyle=":", color=colour)
            axes.set_xlabel("dotted: where it is empty", color=GREY)
    if isinstance(column, Category):
        levels = ["(empty)" if np.isnan(code) else _label(column.levels[int(code)]) for code in each.grid]
        is_crowded = len(levels) * max(map(len, levels), default=0) > 44
        axes.set_xticks(
            range(len(levels)), levels, rotation=35 if is_crowded else 0, ha="right" if is_crowded else "center"
        )
        axes.set_xlim(-0.5, len(levels) - 0.5)
        axes.grid(axis="x", alpha=0.3)
    elif isinstance(column, Date):
        axes.xaxis.set_major_locator(locator := AutoDateLocator(minticks=2, maxticks=6))
        axes.xaxis.set_major_formatter(ConciseDateFormatter(locator))
    else:
        axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    axes.set_ylim(limits)
    if in_percent:
        axes.yaxis.set_major_formatter(lambda share, _: f"{100 * share:.4g}%")
    if len(names) > 1:
        axes.legend(lines, names, frameon=False, fontsize=8, loc="center left", bbox_to_anchor=(1, 0.5), handlelength=1)


def _on_own_scale(each: Dependence) -> np.ndarray:
    """The grid's known values as the table had them. Dates are in matplotlib's own terms, days since 1970."""
    values = each.grid[~np.isnan(each.grid)].astype(float)
    if isinstance(each.column, Date):
        return (values + each.column.origin).clip(-700_000, 2_900_000)  # The years that it can write
    return values + each.column.offset if isinstance(each.column, Number) else values
