"""Clouds of rows, which stay quick and legible however many there are."""

from collections.abc import Sequence

import numpy as np
from scipy import special

from regress.drawing.canvas import GREY, Axes, plain
from regress.errors import require
from regress.numerics import Floats, Ints

MAX_POINTS = 5_000  # beyond this, crowded regions are shaded
_BINS = 120
_SPARSE = 2  # rows in a cell that are still drawn one by one


def cloud(ax: Axes, x: Floats, y: Floats, repeats: Floats | None = None) -> None:
    """Points or, where they crowd, their density. No row is sampled away, so outliers show."""
    x, y, repeats = _finite(x, y, repeats)
    if len(x) <= MAX_POINTS:
        _dots(ax, x, y, *((4, 0.6) if len(x) < 1000 else (2.6, 0.35)))
        return
    (across, x_edges), (up, y_edges) = _bin(x, _BINS), _bin(y, _BINS)
    cells = up * _BINS + across
    counts = np.bincount(cells, repeats, _BINS**2)
    alone = counts[cells] <= _SPARSE
    _dots(ax, x[alone], y[alone], 2, 0.45)
    colors = require("matplotlib.colors", "plot")
    shades = colors.LinearSegmentedColormap.from_list(
        "", [colors.to_rgba("C0", a) for a in (0.25, 1)]
    )
    crowded = np.ma.masked_less_equal(counts.reshape(_BINS, _BINS), _SPARSE)
    norm = colors.LogNorm(_SPARSE, max(counts.max(), 2 * _SPARSE))
    mesh = ax.pcolormesh(x_edges, y_edges, crowded, cmap=shades, norm=norm, rasterized=True)
    mesh.sticky_edges.x.clear()
    mesh.sticky_edges.y.clear()


def trend(ax: Axes, x: Floats, y: Floats, weights: Floats | None = None) -> None:
    """The means in bins, joined by a line. With many rows, the bins reach far into the tails."""
    x, y, weights = _finite(x, y, weights)
    bins = min(int(len(x) ** 0.33), 40)
    if bins < 4:
        return
    reach = special.ndtri(len(x) ** -0.4)
    shares = special.ndtr(np.linspace(reach, -reach, bins - 1))
    edges = np.quantile(x[:: len(x) // 50_000 + 1], shares)
    codes, weights = np.searchsorted(edges, x), np.ones(len(x)) if weights is None else weights
    totals = np.bincount(codes, weights)
    means = [np.bincount(codes, own * weights)[totals > 0] / totals[totals > 0] for own in (x, y)]
    ax.plot(*means, color="C1", linewidth=1.6)


def quantiles(ax: Axes, values: Floats, repeats: Floats | None = None) -> None:
    """Against the normal's, at Blom's (1958) positions. Only the crowded middle is thinned."""
    values, _, repeats = _finite(values, values, repeats)
    n = len(values) if repeats is None else int(repeats.sum())
    ranks = np.arange(min(n, MAX_POINTS))
    if n > MAX_POINTS:
        tail = np.geomspace(1, n / 2, MAX_POINTS // 4).astype(int) - 1
        ranks = np.unique([tail, n - 1 - tail, np.linspace(0, n - 1, len(tail)).astype(int)])
    if repeats is None:
        observed = np.sort(values)[ranks]
    else:
        order = np.argsort(values)
        observed = values[order[np.searchsorted(np.cumsum(repeats[order]), ranks, "right")]]
    _dots(ax, special.ndtri((ranks + 0.625) / (n + 0.25)), observed, 3.5, 1)
    ax.axline((0, 0), slope=1, color=GREY, linewidth=0.8, linestyle="--")


def mark(ax: Axes, x: Floats, y: Floats, labels: Sequence[object]) -> None:
    """Ring and name some rows, with each name moved clear of those already placed."""
    ax.plot(x, y, "o", markersize=6, markerfacecolor="none", markeredgecolor="C3")
    ax.autoscale_view()
    places = ax.transLimits.transform(np.column_stack([x, y]))
    leader = {"arrowstyle": "-", "color": GREY, "linewidth": 0.5, "shrinkA": 0}
    taken: list[tuple[float, float]] = []
    for i in np.argsort(-np.abs(places[:, 1] - 0.5)):
        across, up = places[i]
        inwards = 0.015 if up < 0.5 else -0.015
        while any(abs(across - a) < 0.13 and abs(up - b) < 0.0449 for a, b in taken):
            up += inwards
        taken.append((across, up))
        side = -1 if across > 0.8 else 1
        ax.annotate(
            plain(labels[i]),
            (x[i], y[i]),
            (across + 0.025 * side, up),
            textcoords="axes fraction",
            ha="left" if side > 0 else "right",
            va="center",
            fontsize="x-small",
            arrowprops=leader if up != places[i, 1] else None,
        )


def _dots(ax: Axes, x: Floats, y: Floats, size: float, opacity: float) -> None:
    ax.plot(x, y, "o", color="C0", markersize=size, markeredgewidth=0, alpha=opacity)


def _finite(x: Floats, y: Floats, weights: Floats | None) -> tuple[Floats, Floats, Floats | None]:
    known = np.isfinite(x) & np.isfinite(y)
    if known.all():
        return x, y, weights
    return x[known], y[known], None if weights is None else weights[known]


def _bin(values: Floats, bins: int) -> tuple[Ints, Floats]:
    low, span = float(values.min()), float(np.ptp(values))
    if span <= 1e-12 * abs(low):
        span = abs(low) or 1.0
        low -= span / 2
    codes = np.minimum(((values - low) * (bins / span)).astype(np.intp), bins - 1)
    return codes, np.linspace(low, low + span, bins + 1)
