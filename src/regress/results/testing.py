"""Tests of the coefficients, all under the fit's own covariance."""

from typing import Any, NamedTuple

from regress.estimation.nesting import left_out
from regress.inference.estimates import Estimates
from regress.inference.tests import Test, Tests
from regress.results.core import Core


class Comparison(NamedTuple):
    """The test of a restricted model, which unpacks as statsmodels' does."""

    statistic: float
    pvalue: float
    df_num: int


class Testing(Core):
    def t_test(self, r_matrix: Any) -> Estimates:
        """Estimate and test each linear restriction on its own.

        Restrictions are text such as `"x = 0, 2 * z - w = 1"`, a term's name such as `"C(g)"`,
        a matrix R, or a pair (R, r). Text is parsed, never run.
        """
        return self._coefficients.t_test(r_matrix)

    def f_test(self, r_matrix: Any) -> Test:
        """Test restrictions together, written as for `t_test`."""
        return self._coefficients.f_test(r_matrix)

    def wald_test(self, r_matrix: Any, use_f: bool | None = None, scalar: bool = True) -> Test:
        """As `f_test`, but against chi-squared if the fit uses z. The result is always `scalar`."""
        del scalar
        return self._coefficients.wald_test(r_matrix, use_f)

    def wald_test_terms(self, skip_single: bool = False, scalar: bool = True) -> Tests:
        """For each term, test all its coefficients together."""
        del scalar
        terms = self._coefficients.terms.items()
        return self._coefficients.test_terms({t: own for t, own in terms if len(own) > skip_single})

    def compare_f_test(self, restricted: Core) -> Comparison:
        """Test a smaller model, fitted to the same rows, against this one.

        It is a Wald test under this fit's covariance, or the classical F under
        `conventions="statsmodels"`.
        """
        judge = self if self._covariance.rules.robust_comparison else self.with_cov("nonrobust")
        contrasts = left_out(self._fit, restricted._fit, judge._coefficients.variance)
        test = contrasts.f_test()
        return Comparison(test.statistic, test.pvalue, len(contrasts.names))
