"""Is the mean what the formula says? Ramsey's RESET and Chow's test."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from regress.data.columns import gaps
from regress.data.labels import Labels
from regress.data.rows import Rows
from regress.data.subset import Subset
from regress.diagnostics.auxiliary import MAX_ADDED, Gain, added
from regress.errors import RegressError, count, whole
from regress.estimation.feasible import need_least_squares
from regress.estimation.fit import Fit
from regress.estimation.skedastic import need_residuals
from regress.inference.tests import Test
from regress.numerics import Floats
from regress.numerics.blocks import Block


def reset(fit: Fit, power: int = 3) -> Test:
    """Ramsey (1969): do powers of the fitted values, up to `power`, add anything?"""
    power = whole("power", power, 2, 6)
    need_least_squares(fit, "RESET", "Add the powers to the formula, with instruments for them.")
    need_residuals(fit, "RESET")
    scores, moments = fit.scores, fit.conditioned.moments
    response, centre = fit.design.formula.response.label, moments.means[-1]

    # The fitted values' mean and spread need not be exact: any give columns of the same span.
    variance, unexplained = moments.centred[-1, -1] / moments.weight, scores.ssr / moments.weight
    bias = fit.conditioned.gram[0] @ scores.residual / moments.weight if fit.constant is None else 0
    spread = max(variance - unexplained + bias * (2 * centre - bias), 1e-14 * variance) ** 0.5
    mean = centre - bias

    # Under sampling weights the estimated effects are correlated with the residuals, so the
    # fitted values leave them out.
    apart = fit.sample.effects if fit.sample.spec.weight_type == "sampling" else ()
    effects = [
        (e, scores.residual @ own) for e, own in zip(apart, fit.matrix.effects, strict=False)
    ]

    def fitted(rows: Rows, span: slice, block: Block) -> Floats:
        centred = np.subtract(rows.values(response, span), mean, dtype=float)
        centred -= block @ scores.residual
        for effect, values in effects:
            centred -= values[rows.codes(effect, span)]
        return centred

    if effects:
        squares = scores.matrix.total(lambda *own: (fitted(*own) ** 2).sum())
        spread = max(squares / scores.nobs, 1e-14 * variance) ** 0.5

    def powers(rows: Rows, span: slice, block: Block) -> Floats:
        """These span the same columns as ŷ², ŷ³, …, without their cancellation."""
        centred = fitted(rows, span, block)
        column = standard = centred / spread
        if fit.constant is None:
            column = (centred + mean) / np.hypot(mean, spread)
        return np.array([column := column * standard for _ in range(power - 1)])

    gain = added(fit, powers, "RESET")
    if not gain.df:
        raise RegressError(
            "The model already fits every function of its fitted values, as one of group means "
            "does, so RESET has nothing to add."
        )
    less = " less the effects" * bool(apart)
    null = f"powers of the fitted values{less}, up to {power}, add nothing"
    return _f_test("Ramsey's RESET", null, fit, gain)


def chow(fit: Fit, split: Any, caller: Mapping[str, Any]) -> Test:
    """Chow (1960). With too few rows in a group for its own fit, this is his forecast test."""
    need_least_squares(fit, "Chow's test", "Interact the terms with the group, and use f_test.")
    need_residuals(fit, "Chow's test")
    groups, scores = _groups(fit, split, caller), fit.scores
    others = np.arange(1, len(groups.levels))
    if not 0 < len(others) * scores.rank <= MAX_ADDED:
        raise RegressError(
            f"The split makes {count(len(groups.levels), 'group')}; Chow's test needs from 2 "
            f"to {MAX_ADDED // scores.rank + 1:,}. For a break, write a condition: 'year >= 1980'."
        )
    whitener = scores.whitener * fit.conditioned.moments.weight**0.5

    def interactions(rows: Rows, span: slice, block: Block) -> Floats:
        whitened = block @ whitener
        # A break is in the slope on x, not on its deviation from the absorbed effects.
        for effect, table in zip(fit.sample.effects, scores.matrix.effects, strict=True):
            whitened += table.T[rows.codes(effect, span)] @ whitener
        members = groups.codes[span] == others[:, None]
        return (members[:, None] * whitened.T).reshape(-1, len(block))

    gain = added(fit, interactions, "Chow's test")
    if not gain.df:
        raise RegressError(
            "The model already gives these groups their own coefficients. Test them with f_test."
        )
    null = f"the coefficients are the same in all {len(groups.levels):,} groups"
    return _f_test("Chow test", null, fit, gain)


def _groups(fit: Fit, split: Any, caller: Mapping[str, Any]) -> Labels:
    rows = fit.sample.parts.local("Chow's test")
    source, subset = fit.sample.spec.source, None
    if isinstance(split, str) and not split.isidentifier() and split not in source:
        source, subset = Subset.of(split, source, caller)
        names = subset.columns
    else:
        source, name = source.attach("split", split)
        names = (name,)
    frame = source.parts(names).local("Chow's test")
    used = slice(None) if rows.positions is None else rows.positions
    for name in names:
        if np.any(gaps(frame.columns[name])[used]):
            raise RegressError(
                f"{source.label(name)} is missing in some of the fit's rows, which then belong "
                "to no group. Fill it, or fit without them."
            )
    values = frame.columns[names[0]] if subset is None else subset.mask(frame)
    return Labels.of(values).take(rows.positions).compact()


def _f_test(title: str, null: str, fit: Fit, gain: Gain) -> Test:
    df = (gain.groups or fit.scores.df_resid) - gain.df
    statistic = gain.explained / gain.df / (gain.left / df) if gain.left else np.inf
    variance = "" if fit.sample.spec.weight_type == "sampling" else " of constant variance"
    note = f"The test assumes independent errors{variance}."
    return Test.f(title, null, statistic, gain.df, df, note)
