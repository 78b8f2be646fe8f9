"""The wild bootstrap with the null imposed: Cameron, Gelbach and Miller (2008)."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from regress.covariance.scores import Scores
from regress.errors import RegressError
from regress.inference.draws import Draws
from regress.inference.estimates import Estimates
from regress.inference.resampling import Resampled
from regress.inference.tests import Test
from regress.numerics import Floats
from regress.numerics.distributions import t_critical
from regress.numerics.walds import TIE, Curves, walds
from regress.tables import Cell, Number, Table, Tabular

MAX_INVERTED = 10  # instruments, for an interval


@dataclass(frozen=True, repr=False, eq=False)
class WildBootstrap(Tabular):
    """A bootstrap test and, for one restriction, the intervals that invert it.

    Attributes:
        null: The hypothesis in words.
        statistic: The sample's t; its F for several restrictions, or with instruments.
        pvalue: The share of draws at least as extreme, the sample itself among them.
        reps: The number of draws.
        is_enumerated: Whether the draws are all that there are, so that chance plays no part.
    """

    null: str
    statistic: float
    pvalue: float
    reps: int
    is_enumerated: bool
    _estimates: Estimates
    _draws: Draws
    _curves: Curves | None
    _symbol: str
    _notes: Sequence[str]

    def conf_int(self, alpha: float = 0.05) -> Floats:
        """The lowest and highest values that the test does not reject, on the same draws.

        Both are NaN if it rejects every value, as it may with more instruments than needed.
        """
        t_critical(alpha, 1)  # refuses a bad alpha as every other interval does
        if self._curves is None:
            raise RegressError(
                f"An interval is for one restriction, and up to {MAX_INVERTED} instruments. "
                "Bootstrap each restriction on its own, or with instruments use anderson_rubin()."
            )

        def accepts(extreme: int) -> bool:
            return self._draws.share(extreme) > alpha

        limits = np.array([self._curves.outermost(side, accepts) for side in (1, -1)])
        return self._estimates.values - limits * self._estimates.errors

    def summary(self, alpha: float = 0.05) -> Table:
        return self.as_table(alpha)

    def as_table(self, alpha: float = 0.05) -> Table:
        test = (Number(self.statistic, "statistic"), Number(self.pvalue, "p"))
        columns: Sequence[str] = ("", "F", "p-value")
        row: Sequence[Cell] = ("Joint", *test)
        if self._curves:
            limits = f"[{alpha / 2:g}", f"{1 - alpha / 2:g}]"
            columns = ("", "Estimate", self._symbol, "p-value", *limits)
            numbers = map(Number, self.conf_int(alpha))
            row = (self._estimates.names[0], Number(self._estimates.values[0]), *test, *numbers)
        scheme = f"{self._draws.weights} weights by {'cluster' if self._draws.cluster else 'row'}"
        facts = [
            ("Null hypothesis", self.null),
            ("Draws", f"{'all ' * self.is_enumerated}{self.reps:,}, {scheme}"),
            ("Covariance", self._estimates.variance.label),
        ]
        return Table(columns, [[row]], "Wild bootstrap, null imposed", facts, self._notes)


def wild_bootstrap(
    scores: Scores, coefficients: Estimates, hypotheses: Any, draws: Draws
) -> WildBootstrap:
    """`coefficients` carry the covariance that studentises: by cluster, or else HC1."""
    test, estimates = coefficients.f_test(hypotheses), coefficients.t_test(hypotheses)
    if not np.isfinite(test.statistic):
        raise RegressError("The fit is perfect, so there are no residuals to bootstrap.")
    q, distances = int(test.df_num or 1), estimates.values - estimates.null
    lengths = np.linalg.norm(estimates.gradient, axis=1)
    left, spreads, right = np.linalg.svd(estimates.gradient / lengths[:, None], False)
    targets = scores.whitener @ right[:q].T
    # The null's residual is the fit's plus the restricted directions, each times its distance.
    moves = targets @ (left[:, :q] / spreads[:q]).T / lengths
    if len(distances) > 1:
        shocks, symbol = [scores.residual + moves @ distances], "F"
    else:
        shocks, symbol = [scores.residual, moves @ estimates.errors], "t"
        test = replace(test, statistic=float(estimates.tvalue[0]))
    resampled = Resampled.of(scores, draws.cluster, shocks, targets)
    return drawn(test, estimates, resampled, draws, symbol)


def drawn(
    test: Test, estimates: Estimates, resampled: Resampled, draws: Draws, symbol: str, *notes: str
) -> WildBootstrap:
    """The test with its p-value from the draws.

    One shock is the null's residual. Two are the residual if the null is the estimate, and what
    each standard error between them adds; then every other null can be tested as well.
    """
    chunks, curves = map(resampled.moments, draws), None
    if len(resampled.own) == 1:
        observed = walds(*next(chunks))[0] * TIE
        extreme = sum(int((walds(*chunk)[0] >= observed).sum()) for chunk in chunks)
    else:
        curves = Curves.of(*(np.concatenate(own, axis=-1) for own in zip(*chunks, strict=True)))
        extreme = curves.extreme(estimates.tvalue[0])
    if draws.weights == "Rademacher" and draws.size <= 10:
        notes += (
            f"Signs give so few draws that no p-value is below {2 / 2**draws.size:.2g}. "
            "weights='webb' gives more.",
        )
    found = test.null, test.statistic, draws.share(extreme), draws.reps, draws.rng is None
    return WildBootstrap(*found, estimates, draws, curves, symbol, notes)
