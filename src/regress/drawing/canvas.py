"""Axes and their text. Colours and fonts are the user's own matplotlib style."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from regress.errors import RegressError, require
from regress.tables.cells import visible

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
else:
    Axes = Figure = Any

__all__ = ["Axes", "Figure", "axes", "describe", "guide", "legend", "panels", "plain"]

GREY = "0.5"  # shows on a light or a dark ground


def axes(ax: Axes | None, rows: float = 0) -> Axes:
    """The user's axes, or new ones that make room for long labels and so many `rows` of them."""
    if ax is not None:
        return panels(ax, 1)[0]
    pyplot = require("matplotlib.pyplot", "plot")
    width, height = pyplot.rcParams["figure.figsize"]
    height = min(max(1.4 + 0.24 * rows, 2.4), 30) if rows else height
    own: Axes = pyplot.subplots(figsize=(width, height), layout="constrained")[1]
    own.spines[["top", "right"]].set_visible(False)
    return own


def panels(ax: Any, count: int) -> list[Axes]:
    """The user's axes, or a new grid of them with numbers along both sides.

    Their margins are known beforehand, and a layout engine would double the time to draw.
    """
    if ax is not None:
        given = list(getattr(ax, "flat", ax if isinstance(ax, list | tuple) else [ax]))
        if len(given) < count or not all(hasattr(own, "plot") for own in given):
            raise RegressError(f"For this plot, ax must be or hold {count} of matplotlib's Axes.")
        return given[:count]
    pyplot = require("matplotlib.pyplot", "plot")
    columns = count if count < 4 else 2 if count == 4 else 3
    rows, em = -(-count // columns), pyplot.rcParams["font.size"] / 72
    width, height = pyplot.rcParams["figure.figsize"] if count == 1 else (34 * em, 26 * em)
    left, right, bottom, top = 7 * em / width, 2 * em / width, 4.5 * em / height, 3 * em / height
    figure = pyplot.figure(figsize=(width * columns, height * rows))
    edges = left / columns, bottom / rows, 1 - right / columns, 1 - top / rows
    figure.subplots_adjust(*edges, *(gap / (1 - gap) for gap in (left + right, bottom + top)))
    grid = [figure.add_subplot(rows, columns, i + 1) for i in range(count)]
    for own in grid:
        own.spines[["top", "right"]].set_visible(False)
        own.locator_params(nbins=5)
        own.ticklabel_format(scilimits=(-3, 5))  # so that no tick is long
    return grid


def plain(text: object) -> str:
    """A name as text: matplotlib would read what lies between dollar signs as mathematics."""
    return visible(text).replace("$", r"\$")


def describe(ax: Axes, title: str = "", x: str = "", y: str = "") -> Axes:
    ax.set_title(plain(title), fontsize="medium")
    ax.set_xlabel(plain(x))
    ax.set_ylabel(plain(y))
    return ax


def legend(ax: Axes, entries: Iterable[tuple[Any, object]], beside: bool = False) -> None:
    """Labels are set afterwards, since matplotlib leaves out any that begins with an underscore."""
    handles, labels = zip(*entries, strict=True)
    where: dict[str, Any] = {"loc": "upper left", "bbox_to_anchor": (1, 1)} if beside else {}
    box = ax.legend(handles, ["-"] * len(handles), frameon=False, fontsize="small", **where)
    for text, label in zip(box.get_texts(), labels, strict=True):
        text.set_text(plain(label))


def guide(line: Any, at: float) -> Any:
    """A quiet reference line, drawn by `ax.axhline` or `ax.axvline`."""
    return line(at, color=GREY, linewidth=0.8, linestyle="--", zorder=1.5)
