"""Influence under statsmodels' names."""

from regress.diagnostics.influence import Deletion
from regress.diagnostics.statsmodels_influence import OLSInfluence
from regress.results.core import Core


class Influential(Core):
    def get_influence(self) -> OLSInfluence:
        """The measures of `data_problems.influence`, as arrays with statsmodels' names."""
        self._fit.sample.parts.local("get_influence(), unlike data_problems.influence,")
        return OLSInfluence(Deletion(self._fit))
