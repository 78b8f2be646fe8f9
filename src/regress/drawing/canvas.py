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
    """The user's axes, or new ones that are tall enough for so many `rows` of text."""
    if ax is None:
        pyplot = require("matplotlib.pyplot", "plot")
        width, height = pyplot.rcParams["figure.figsize"]
        height = min(max(1.4 + 0.24 * rows, 2.4), 30) if rows else height
        ax = pyplot.subplots(figsize=(width, height), layout="constrained")[1]
        assert ax is not None
        ax.spines[["top", "right"]].set_visible(False)
    elif not hasattr(ax, "plot"):
        raise RegressError(f"ax must be one matplotlib Axes, not a {type(ax).__name__}.")
    return ax


def panels(ax: Any, count: int) -> list[Axes]:
    """The user's array of axes, or a new grid."""
    if ax is not None:
        given = list(getattr(ax, "flat", ax if isinstance(ax, Iterable) else [ax]))
        if len(given) < count:
            raise RegressError(f"This plot has {count} panels, so ax must hold {count} axes.")
        return [axes(own) for own in given[:count]]
    columns = count if count < 4 else 2 if count == 4 else 3
    rows = -(-count // columns)
    size = None if count == 1 else (4.4 * columns, 3.5 * rows)
    figure = require("matplotlib.pyplot", "plot").figure(figsize=size, layout="constrained")
    grid = [figure.add_subplot(rows, columns, i + 1) for i in range(count)]
    for own in grid:
        own.spines[["top", "right"]].set_visible(False)
    return grid


def plain(text: object) -> str:
    """A name as text: matplotlib would read what lies between dollar signs as mathematics."""
    return visible(text).replace("$", r"\$")


def describe(ax: Axes, title: str = "", x: str = "", y: str = "") -> Axes:
    ax.set_title(plain(title), loc="left", fontsize="medium")
    ax.set(xlabel=plain(x), ylabel=plain(y))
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
