"""What any set of coefficients can report and test: those of one fit, or pooled ones."""

from typing import Any

import numpy as np
import pandas as pd

from regress.inference.estimates import Estimates
from regress.inference.names import Names
from regress.inference.tests import Test, Tests


class Reported:
    _coefficients: Estimates

    @property
    def params(self) -> pd.Series:
        """The coefficients; NaN for one omitted as collinear."""
        return self._coefficients.estimate

    @property
    def bse(self) -> pd.Series:
        """The standard errors."""
        return self._coefficients.std_error

    @property
    def tvalues(self) -> pd.Series:
        """Each coefficient over its standard error."""
        return self._coefficients.statistic

    @property
    def pvalues(self) -> pd.Series:
        """Two-sided, for each coefficient being zero."""
        return self._coefficients.labelled(np.atleast_1d(self._coefficients.pvalue))

    def conf_int(self, alpha: float = 0.05) -> pd.DataFrame:
        """Confidence intervals, with the lower limit in column 0 and the upper in column 1."""
        return pd.DataFrame(self._coefficients.conf_int(alpha), Names.of(self._coefficients.names))

    def cov_params(self) -> pd.DataFrame:
        """The coefficients' covariance matrix."""
        return self._coefficients.cov_params()

    def tidy(self, alpha: float = 0.05) -> pd.DataFrame:
        """A row for each coefficient, with its error, test and interval."""
        return self._coefficients.tidy(alpha)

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
