"""A smaller model, tested against this one."""

from typing import NamedTuple

from regress.errors import RegressError
from regress.estimation.fit import Fit
from regress.estimation.nesting import classical_f, left_out
from regress.numerics.distributions import chi2_pvalue
from regress.results.statistics import Statistics


class Comparison(NamedTuple):
    """The test of a restricted model, which unpacks as statsmodels' does."""

    statistic: float
    pvalue: float
    df_num: int


class Nested(Statistics):
    def compare_f_test(self, restricted: Statistics) -> Comparison:
        """Test a smaller model, fitted to the same rows, against this one.

        It is a Wald test under this fit's covariance, or the classical F under
        `conventions="statsmodels"`.
        """
        added = left_out(self._fit, self._coefficients, _fit_of(restricted))
        if self.cov_type == "nonrobust" or not self._covariance.rules.robust_comparison:
            test = classical_f(added.gain, added.df, self.scale, self.df_resid)
        else:
            test = added.wald(self._variance)
        return Comparison(*test, added.df)

    def compare_lr_test(self, restricted: Statistics) -> Comparison:
        """The likelihood-ratio test of a smaller model, which assumes a constant variance."""
        df = left_out(self._fit, self._coefficients, _fit_of(restricted)).df
        if self._fit.design.formula.endogenous or restricted._fit.design.formula.endogenous:
            raise RegressError("An instrumented fit maximises no such likelihood. Use f_test().")
        statistic = 2 * (self.llf - restricted.llf)
        return Comparison(statistic, chi2_pvalue(statistic, df), df)


def _fit_of(restricted: Statistics) -> Fit:
    if not isinstance(restricted, Statistics):
        raise RegressError(
            f"The restricted model must be a fit, not a {type(restricted).__name__}. "
            "To name restrictions, use f_test()."
        )
    return restricted._fit
