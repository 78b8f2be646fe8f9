"""A smaller model, tested against this one."""

from typing import NamedTuple

from regress.estimation.nesting import left_out
from regress.inference.tests import Test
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
        judge = self if self._covariance.rules.robust_comparison else self.with_cov("nonrobust")
        contrasts = left_out(self._fit, restricted._fit, judge._coefficients.variance)
        test = contrasts.f_test()
        return Comparison(test.statistic, test.pvalue, len(contrasts.names))

    def compare_lr_test(self, restricted: Statistics) -> Comparison:
        """The likelihood-ratio test of a smaller model, which assumes a constant variance."""
        df = len(left_out(self._fit, restricted._fit, self._coefficients.variance).names)
        test = Test.chi2("", "", 2 * (self.llf - restricted.llf), df)
        return Comparison(test.statistic, test.pvalue, df)
