"""Estimates with intervals, paths, patterns and histograms."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from regress.drawing.canvas import Axes, axes, describe, guide, legend, plain
from regress.errors import RegressError, require, suggest
from regress.numerics import Floats
from regress.tables import Number

MAX_INTERVALS = 200
_NAMED = 10  # lines that can be told apart by colour
_PATTERNS, _PATTERN_COLUMNS = 20, 40
_LIMITS = ["estimate", "conf_low", "conf_high"]
_MARKERS = "osD^vPX"


def intervals(
    ax: Axes | None, names: Sequence[str], series: Sequence[tuple[str, Floats]], zero: bool = True
) -> Axes:
    """A row for each name. Each series has a title, and columns of estimate, low and high."""
    if not 0 < len(names) <= MAX_INTERVALS:
        raise RegressError(
            f"A plot has room for 1 to {MAX_INTERVALS} estimates, and there are {len(names):,}. "
            "Choose some with rg.plots.coefficients(..., keep=)."
        )
    ax = axes(ax, len(names) * max(1, 0.6 * len(series)))
    entries = []
    for i, (title, table) in enumerate(series):
        heights = np.arange(len(names)) + 0.7 * (i - (len(series) - 1) / 2) / len(series)
        ax.hlines(heights, table[:, 1], table[:, 2], color=f"C{i}", linewidth=1.6)
        marker = _MARKERS[i % len(_MARKERS)]  # for print in black and white
        entries.append((ax.plot(table[:, 0], heights, marker, color=f"C{i}", ms=5)[0], title))
    if zero:
        guide(ax.axvline, 0)
    ax.set_yticks(range(len(names)), [plain(name) for name in names])
    ax.set_ylim(len(names) - 0.5, -0.5)
    if len(series) > 1:
        for row in range(0, len(names), 2):
            ax.axhspan(row - 0.5, row + 0.5, color="0.5", alpha=0.08, linewidth=0, zorder=0)
        legend(ax, entries, beside=True)
    return ax


def estimates(
    ax: Axes | None, tidy: pd.DataFrame, title: str, alpha: float, zero: bool = True
) -> Axes:
    """The intervals of one tidy frame."""
    ax = intervals(ax, tidy["term"].tolist(), [("", tidy[_LIMITS].to_numpy())], zero)
    return describe(ax, title, interval_name(alpha))


def margins(
    ax: Axes | None, tidy: pd.DataFrame, grid: pd.DataFrame, title: str, alpha: float
) -> Axes:
    """Curves with bands along the grid's finest numeric column; intervals if it has none."""
    variables = tidy["variable"]
    is_effect = bool((variables != "prediction").any())
    steps = grid.select_dtypes("number").nunique()
    if not (steps > 2).any():
        ax = estimates(ax, tidy, title, alpha, is_effect)
        ax.set_ylabel(plain(f"[{', '.join(grid)}]") if len(grid.columns) else "")
        return ax
    along, several = steps.idxmax(), variables.nunique() > 1
    curves: dict[str, list[int]] = {}
    for row, variable in enumerate(variables):
        others = [f"{name} = {own.iloc[row]}" for name, own in grid.items() if name != along]
        curves.setdefault(", ".join([variable] * several + others), []).append(row)
    if len(curves) > _NAMED:
        raise RegressError(
            f"That makes {len(curves):,} curves, and {_NAMED} can be told apart. Ask for fewer "
            "variables, values or groups."
        )
    ax, entries = axes(ax), []
    for i, (name, rows) in enumerate(curves.items()):
        table = np.column_stack([grid[along].to_numpy(float), tidy[_LIMITS]])[rows]
        x, middle, low, high = table[np.argsort(table[:, 0])].T
        ax.fill_between(x, low, high, color=f"C{i}", alpha=0.2, linewidth=0)
        entries.append((ax.plot(x, middle, "o-" if len(x) < 10 else "-", color=f"C{i}")[0], name))
    if is_effect:
        guide(ax.axhline, 0)
    if len(curves) > 1:
        legend(ax, entries, beside=len(curves) > 4)
    what = "Prediction" if not is_effect else "Effect" if several else f"Effect of {variables[0]}"
    return describe(ax, title, along, interval_name(alpha, what))


def interval_name(alpha: float, what: str = "Estimate") -> str:
    return f"{what}, with {100 * (1 - alpha):g}% interval"


def path(ax: Axes | None, slopes: pd.DataFrame, chosen: float) -> Axes:
    """Standardised slopes (columns) by penalty (the index). The largest are named."""
    ax = axes(ax)
    alphas, values = slopes.index.to_numpy(), slopes.to_numpy()
    order = np.argsort(-np.abs(values).max(axis=0), kind="stable")
    if len(order) > _NAMED:
        others = [np.column_stack([alphas, own]) for own in values.T[order[_NAMED:]]]
        lines = require("matplotlib.collections", "plot").LineCollection
        ax.add_collection(lines(others, colors="0.7", linewidths=0.5, zorder=1))
    entries = [
        (ax.plot(alphas, values[:, j])[0], slopes.columns[j]) for j in sorted(order[:_NAMED])
    ]
    if chosen > 0:
        entries.append((guide(ax.axvline, chosen), f"alpha = {chosen:.3g}"))
    ax.axhline(0, color="0.5", linewidth=0.5)
    ax.set_xscale("log")
    legend(ax, entries, beside=True)
    return describe(ax, "Ridge path", "Penalty (alpha)", "Coefficient per standard deviation")


def patterns(ax: Axes | None, table: pd.DataFrame) -> Axes:
    """Rows of gaps, most frequent first, whose index holds how often each occurs."""
    sizes = table.index.to_numpy()
    missing = sizes @ table.to_numpy()
    order = np.argsort(-missing, kind="stable")[: max(np.count_nonzero(missing), 1)]
    shown = table.iloc[:_PATTERNS, order[:_PATTERN_COLUMNS]]
    ax = axes(ax, len(shown) + 5)
    colors = require("matplotlib.colors", "plot").ListedColormap([("0.5", 0.15), "C1"])
    edge = ax.get_facecolor()
    ax.pcolormesh(shown.to_numpy(float), cmap=colors, vmin=0, vmax=1, edgecolors=edge, linewidth=1)
    pairs = zip(shown.columns, missing[order], strict=False)
    names = [plain(f"{name} ({gaps:,})") for name, gaps in pairs]
    ax.set_xticks(
        np.arange(len(names)) + 0.5, names, rotation=40, ha="right", rotation_mode="anchor"
    )
    shares = [f"{size:,} ({Number(size / sizes.sum(), 'share')})" for size in shown.index]
    ax.set_yticks(np.arange(len(shown)) + 0.5, shares)
    ax.set_ylim(len(shown), 0)
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)
    title = "Patterns of gaps (coloured where missing)" if missing.any() else "Nothing is missing"
    if len(shown) < len(table) or len(names) < len(order):
        title += f": {len(shown)} of {len(table):,}"
        title += f", in {len(names)} of {len(order):,} columns" * (len(names) < len(order))
    return describe(ax, title, "", "Rows")


def sampling(
    ax: Axes | None, table: pd.DataFrame, means: pd.Series, errors: pd.Series, term: str | None
) -> Axes:
    """A histogram of one column of estimates, over the normal curve of classical theory."""
    names = means.index
    if term is None:
        term = next((name for name in names if name != "Intercept"), names[0])
    if term not in names:
        raise RegressError(f"The simulation has no coefficient {term!r}. {suggest(term, names)}")
    ax, draws, true, error = axes(ax), table[term], means[term], errors[term]
    # Instrumented estimates have tails so heavy that their range would leave one bar.
    first, third = np.quantile(draws, [0.25, 0.75])
    low = min(max(draws.min(), first - 4 * (third - first)), true - 4 * error)
    high = max(min(draws.max(), third + 4 * (third - first)), true + 4 * error)
    counts, edges = np.histogram(draws, int(np.clip(len(draws) ** 0.5, 10, 80)), (low, high))
    bars = ax.stairs(counts / len(draws) / np.diff(edges), edges, fill=True, color="C0", alpha=0.5)
    x = np.linspace(low, high, 400)
    density = np.exp(-(((x - true) / error) ** 2) / 2) / (error * np.sqrt(2 * np.pi))
    beyond = len(draws) - counts.sum()
    entries = [
        (bars, f"{len(draws):,} estimates" + f" ({beyond:,} off the axis)" * bool(beyond)),
        (ax.plot(x, density, color="C1")[0], "Classical theory"),
        (guide(ax.axvline, true), "True value"),
    ]
    legend(ax, entries)
    return describe(ax, "Sampling distribution", str(draws.name), "Density")
