"""The wild bootstrap."""

from __future__ import annotations

from typing import Any

from regress import diagnostics, inference
from regress.covariance.classical import Classical
from regress.covariance.cluster import Clustered
from regress.covariance.heteroskedastic import Heteroskedastic
from regress.errors import RegressError
from regress.estimation.instruments import InstrumentedFit
from regress.inference.draws import Draws
from regress.results.core import Core


class Bootstrap(Core):
    def wild_bootstrap(
        self,
        hypothesis: Any,
        reps: int = 9999,
        seed: Any = None,
        *,
        cluster: Any = None,
        weights: str = "rademacher",
    ) -> inference.bootstrap.WildBootstrap:
        """Test by the wild bootstrap with the null imposed, which holds up with few clusters.

        With instruments it is the Anderson-Rubin test, of all the endogenous coefficients.

        Args:
            hypothesis: One restriction such as `"x = 0"`, or several, written as for `t_test`.
            reps: The number of draws. If there are no more distinct ones, each is taken once.
            seed: An integer or a numpy Generator, to make the draws repeatable.
            cluster: One cluster variable; by default the fit's own. With none, each row is drawn.
            weights: "rademacher" (random signs), or "webb" (six values) for very few clusters.
        """
        own = self._covariance
        if cluster is None and isinstance(own, Clustered):
            cluster = list(own.cluster)
        if cluster is None and not isinstance(own, Classical | Heteroskedastic):
            raise RegressError(
                f"Drawing each row on its own would ignore the dependence that {own.name} allows "
                "for. Pass cluster=, or call with_cov('HC1') first."
            )
        judge = self.with_cov("HC1" if cluster is None else "cluster", cluster=cluster)
        name, *others = getattr(judge._covariance, "cluster", [None])
        if others:
            raise RegressError("wild_bootstrap() draws by one variable. Choose it with cluster=.")
        fit, coefficients = judge._fit, judge._coefficients
        draws = Draws.of(fit.scores, name, reps, weights, seed)
        if isinstance(fit, InstrumentedFit):
            return diagnostics.instrument_bootstrap.bootstrap_instrumented(
                fit, judge._covariance, coefficients, hypothesis, draws
            )
        return inference.bootstrap.wild_bootstrap(fit.scores, coefficients, hypothesis, draws)
