"""Influence under statsmodels' names."""

from __future__ import annotations

from regress import diagnostics
from regress.results.core import Core


class Influential(Core):
    def get_influence(self) -> diagnostics.statsmodels_influence.OLSInfluence:
        """The measures of `data_problems.influence`, as arrays with statsmodels' names."""
        cases = diagnostics.influence.Deletion(self._fit).cases
        return diagnostics.statsmodels_influence.OLSInfluence(
            cases.local("get_influence(), unlike data_problems.influence,")
        )
