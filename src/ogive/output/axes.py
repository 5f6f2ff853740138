"""Draws a Chart with Matplotlib."""

from typing import Any

from matplotlib.axes import Axes
from matplotlib.axis import Axis as MatplotlibAxis

from ogive.errors import OgiveError
from ogive.output.chart import Axis, Chart, Label, Marks

_INCHES = 5.6, 3.8
# Otherwise a name with dollar signs is read as a formula.
_LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}


def draw(chart: Chart, ax: Axes | None) -> Axes:
    if ax is None:
        from matplotlib import pyplot

        size = _INCHES[0], _INCHES[1] * chart.height
        ax = pyplot.figure(figsize=size, layout="constrained").add_subplot()
    elif not isinstance(ax, Axes):
        raise OgiveError(f"ax is a {type(ax).__name__}. Give one Matplotlib Axes, or leave it out.")
    drawn = [(_draw_marks(marks, ax), marks.legend) for marks in chart.marks]
    for label in chart.labels:
        _write(label, ax)
    _frame(chart, ax)
    if named := {handle: words for handle, words in drawn if words is not None}:
        _legend(named, ax)
    return ax


def _draw_marks(marks: Marks, ax: Axes) -> Any:
    colour, dashes, marker = marks.style
    if marks.kind == "area":
        return ax.fill(marks.x, marks.y, color=colour, alpha=0.22, linewidth=0)[0]
    if marks.kind == "points":
        look: dict[str, Any] = {
            "marker": marker,
            "markersize": 5.5 * marks.size,
            "markeredgewidth": 0,
        }
        return ax.plot(marks.x, marks.y, color=colour, linestyle="", zorder=3, **look)[0]
    pattern = (0, dashes) if dashes else "-"
    return ax.plot(marks.x, marks.y, color=colour, linestyle=pattern, linewidth=2 * marks.size)[0]


def _write(label: Label, ax: Axes) -> None:
    ax.annotate(
        label.text,
        (label.x, label.y),
        xytext=(5 * label.side, 0),
        textcoords="offset points",
        horizontalalignment="left" if label.side > 0 else "right",
        verticalalignment="center_baseline",
        fontsize="small",
        bbox={"facecolor": ax.get_facecolor(), "linewidth": 0, "alpha": 0.8, "pad": 0.5},
        **_LITERAL,
    )


def _frame(chart: Chart, ax: Axes) -> None:
    ax.set_title(chart.title, **_LITERAL)
    if chart.x.log:
        ax.set_xscale("log")
        ax.minorticks_off()
    _set_axis(chart.x, ax.xaxis)
    _set_axis(chart.y, ax.yaxis)
    ax.set(xlim=(chart.x.low, chart.x.high), ylim=(chart.y.low, chart.y.high), axisbelow=True)
    ax.spines[["top", "right"]].set_visible(False)
    if chart.y.ticks is None:
        ax.grid(axis="y", alpha=0.25)


def _set_axis(axis: Axis, target: MatplotlibAxis) -> None:
    target.set_label_text(axis.label, **_LITERAL)
    if axis.ticks is not None:
        places, words = [place for place, _ in axis.ticks], [word for _, word in axis.ticks]
        target.set_ticks(places, words, **_LITERAL)


def _legend(named: dict[Any, str], ax: Axes) -> None:
    # The words go in afterwards: Matplotlib drops a label that starts with an underscore.
    blanks = ["-"] * len(named)
    legend = ax.legend(list(named), blanks, loc="best", fontsize="small", handlelength=2.8)
    legend.get_frame().set(linewidth=0, alpha=0.9)
    for text, words in zip(legend.get_texts(), named.values(), strict=True):
        text.set(text=words, **_LITERAL)
