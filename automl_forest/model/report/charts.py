"""The report's charts, each an SVG picture in a data address."""

import base64
import io
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from automl_forest.model.result import Result

GREEN, GREY = "#2f7d5b", "#8a948f"
MOST_CLASSES = 30
STYLE: Any = {
    "axes.spines.right": False,
    "axes.spines.top": False,
    "font.size": 9,
    "svg.fonttype": "none",
    "text.parse_math": False,  # A label with dollar signs is text.
}


def charts(result: Result) -> Iterator[tuple[str, str]]:
    """The title and the address of each chart that applies."""
    yield "Score against time", _picture(_history, result)
    for part, title, draw in (
        ("confusion", "Confusion", _confusion),
        ("calibration", "Calibration", _calibration),
        ("residuals", "Residuals", _residuals),
    ):
        if part in result.diagnostics:
            yield f"{title}, out of fold", _picture(draw, result)


def _picture(draw: Callable[[Axes, Result], None], result: Result) -> str:
    with matplotlib.rc_context(STYLE), warnings.catch_warnings(action="ignore"):  # The browser has the glyphs.
        figure = Figure((4.2, 3.2), layout="constrained")
        draw(figure.subplots(), result)
        figure.savefig(svg := io.BytesIO(), format="svg", metadata={"Date": None})
    return f"data:image/svg+xml;base64,{base64.b64encode(svg.getvalue()).decode()}"


def _history(axes: Axes, result: Result) -> None:
    seconds, scores = ([point[part] for point in result.history] for part in ("seconds", "score"))
    axes.step(seconds, scores, "o-", where="post", color=GREEN, markersize=3)
    axes.set(xlabel="seconds", ylabel=result.metric, xlim=(0, None))


def _confusion(axes: Axes, result: Result) -> None:
    counts = result.diagnostics["confusion"]
    shown = np.sort(np.argsort(-counts.sum(axis=1), kind="stable")[:MOST_CLASSES])
    counts, names = (
        counts[np.ix_(shown, shown)],
        ["".join(filter(str.isprintable, str(name)))[:16] for name in np.asarray(result.target.classes)[shown]],
    )
    shares = counts / counts.sum(axis=1, keepdims=True).clip(1)
    axes.pcolormesh(shares, cmap="Greens", vmin=0, vmax=1)
    centres, size = np.arange(len(names)) + 0.5, 9 if len(names) <= 12 else 6
    axes.set_xticks(centres, names, rotation=90 if len("".join(names)) > 40 else 0, fontsize=size)
    axes.set_yticks(centres, names, fontsize=size)
    axes.set(xlabel="predicted", ylabel="actual", ylim=(len(names), 0))
    for (row, column), count in np.ndenumerate(counts if len(names) <= 10 else np.empty((0, 0))):
        axes.text(
            column + 0.5,
            row + 0.5,
            str(count),
            ha="center",
            va="center",
            color="white" if shares[row, column] > 0.6 else "black",
        )


def _calibration(axes: Axes, result: Result) -> None:
    axes.plot([0, 1], [0, 1], ":", color=GREY)
    axes.plot(*result.diagnostics["calibration"].T, "o-", color=GREEN, markersize=3)
    axes.set(xlabel="predicted probability", ylabel="observed share")


def _residuals(axes: Axes, result: Result) -> None:
    predicted, low, median, high = result.diagnostics["residuals"].T
    axes.axhline(0, linestyle=":", color=GREY)
    axes.fill_between(predicted, low, high, color=GREEN, alpha=0.2, linewidth=0, label="10% to 90%")
    axes.plot(predicted, median, color=GREEN, label="median")
    axes.set(xlabel="predicted", ylabel="actual minus predicted")
    axes.legend(frameon=False)
