"""Several models at once: `table` and `anova_lm`."""

from collections.abc import Iterable, Mapping, Sequence
from numbers import Integral, Real
from typing import Any

import pandas as pd

from regress.comparison.about import descriptions, footnotes, gather
from regress.comparison.columns import STATISTICS, columns_of, one_each
from regress.errors import RegressError, choose, whole
from regress.estimation import anova
from regress.reporting.side_by_side import (
    BENEATH,
    Catalogue,
    Selection,
    Style,
    as_dict,
    listed,
    relabel,
)
from regress.results import Results
from regress.tables import Cell, Number, Table

_TYPES = {"1": 1, "2": 2, "3": 3, "I": 1, "II": 2, "III": 3}


def table(
    *models: Any,
    titles: Sequence[str] | None = None,
    below: str | None = "se",
    stars: bool | Sequence[float] = False,
    keep: Selection = None,
    drop: Selection = None,
    order: Selection = None,
    labels: Mapping[str, str] | None = None,
    stats: Sequence[str] = ("nobs", "rsquared", "rsquared_within", "first_stage_f"),
    rows: Mapping[str, Sequence[Cell]] | None = None,
    notes: str | Iterable[str] = (),
    title: str = "",
    label: str = "",
    digits: int = 3,
    alpha: float = 0.05,
) -> Table:
    """Models side by side, each under its own covariance.

    Args:
        *models: Fits, ridge fits, pooled imputations or estimates such as marginal effects;
            or one list of them; or one dict of them by title.
        titles: One for each column. By default, the responses.
        below: Beneath each estimate: "se", "t", "p", "ci" or None.
        stars: True marks p < 0.1, 0.05 and 0.01; or give the levels.
        keep: The coefficients to show, in this order: names, whole terms such as "C(g)", or
            compiled regular expressions.
        drop: Those to leave out, given in the same way.
        order: Those to put first.
        labels: New names for coefficients, responses and fixed effects.
        stats: From "nobs", "rsquared", "rsquared_adj", "rsquared_within", "first_stage_f",
            "sigma", "fvalue", "df_resid", "llf", "aic" and "bic".
        rows: Your own rows, by label, with a value for each model.
        notes: Your own notes.
        title: The caption.
        label: The key for LaTeX's `\\ref`.
        digits: Significant digits of estimates and errors.
        alpha: Intervals have the level 1 - alpha.
    """
    stats = [choose("stats", own, STATISTICS) for own in listed(stats)]
    title, label = ("" if own is None else str(own) for own in (title, label))
    columns, given = columns_of(models, titles, stats)
    below = None if below is None else choose("below", below, BENEATH)
    style = Style(below, _levels(stars), whole("digits", digits, 1, 17), alpha)

    names = Catalogue(columns).choose(keep, drop, order)
    shown, records = style.rows(columns, names, relabel(names, labels))
    about = descriptions(columns, labels)
    for name, values in as_dict("rows", rows).items():
        about.append([name, *map(_own, one_each(f"The row {name!r}", values, len(columns)))])
    measures = gather(
        [column.statistics for column in columns], {key: STATISTICS[key] for key in stats}
    )
    return Table(
        ["", *(f"({number})" for number in range(1, len(columns) + 1))],
        [shown, about, measures],
        title,
        notes=[*style.legend, *footnotes(columns), *map(str, listed(notes))],
        subtitles=["", *(given or relabel([c.response for c in columns], labels))],
        records=[*records, *about, *measures],
        label=label,
        centred=True,
    )


def anova_lm(
    *fits: Results, typ: int | str = 1, robust: str | None = None, test: str = "F"
) -> pd.DataFrame:
    """Analysis of variance: of one fit's terms, or of nested fits from smallest to largest.

    F is a Wald test under each fit's covariance, which by default is the classical F.

    Args:
        *fits: Least-squares fits to the same rows.
        typ: For one fit, each term is tested after those before it (1), after all that do not
            contain it (2), or after all others (3).
        robust: A covariance, such as "HC3", to use in place of the fits' own.
        test: Only "F".
    """
    kind = _TYPES[choose("typ", str(typ), _TYPES)]
    choose("test", test, ("F",))
    if not fits or not all(isinstance(fit, Results) for fit in fits):
        raise RegressError("anova_lm takes one or more fits, as in anova_lm(smaller, larger).")
    if len(fits) > 1 and kind != 1:
        raise RegressError(
            f"typ={typ!r} is for the terms of one fit. Leave it out to compare fits."
        )
    as_statsmodels = not fits[-1]._covariance.rules.robust_comparison
    if as_statsmodels and kind == 1:
        robust = "nonrobust"
    if robust:
        fits = tuple(fit.with_cov(robust) for fit in fits)
    is_classical = all(fit.cov_type == "nonrobust" for fit in fits[1:] or fits)
    pairs = [(fit._fit, fit._coefficients) for fit in fits]
    if len(fits) == 1:
        return anova.of_terms(*pairs[0], kind, is_classical, as_statsmodels)
    return anova.of_models(pairs, is_classical, as_statsmodels)


def _own(value: Any) -> Any:
    """A user's whole number may be a year or a code, so it gains no thousands separator."""
    if isinstance(value, bool) or not isinstance(value, Real):
        return value
    is_whole = isinstance(value, Integral) or (1e3 <= float(value) < 1e9 and value % 1 == 0)
    return Number(int(float(value)), "whole") if is_whole else value


def _levels(stars: Any) -> list[float]:
    if stars is None or isinstance(stars, bool):
        return [0.1, 0.05, 0.01] if stars else []
    levels = listed(stars)
    if not all(isinstance(level, Real) and 0 < float(level) < 1 for level in levels):
        raise RegressError(f"stars={stars!r} must be True, or p-values such as (0.05, 0.01).")
    return sorted(set(levels), reverse=True)
