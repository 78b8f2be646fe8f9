"""Multicollinearity: whether there is any, what it costs, and what to do."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from regress.data.inputs import open_source
from regress.data_problems.refits import as_results
from regress.design.formula import of_columns
from regress.design.sample import Sample
from regress.design.selection import Needs
from regress.design.specification import Specification
from regress.diagnostics.collinearity import HIGH_INDEX, HIGH_VIF, Regressors
from regress.diagnostics.near_dependencies import NearDependency, ingredients, near_dependencies
from regress.errors import RegressError, warn
from regress.estimation.instruments import refit
from regress.results import Results
from regress.results.inputs import Inputs
from regress.tables import Number, Table, Tabular

_NAMED = 6  # dependencies of each kind in print
_LEVEL = 0.05


def vif(fit: Any, *, weights: Any = None) -> pd.DataFrame:
    """How many times collinearity inflates the classical variance of each term's coefficients.

    Args:
        fit: A fitted model; or a frame, whose columns are taken as regressors beside an intercept.
        weights: For a frame: a column's name, a Series or an array.

    Returns:
        By term, `vif`: generalised where the term has `df` > 1 columns, and infinite in an exact
        dependency. `scaled` is vif^(1/(2 df)), the factor on standard errors. With absorbed
        effects, `vif_within` leaves out the inflation that they cause.
    """
    if isinstance(fit, Results | Inputs):
        if weights is not None:
            raise RegressError("A fit brings its own weights. Pass weights= only with a frame.")
        return Regressors.of(as_results(fit, "vif")._fit).inflation()
    source = open_source(fit)
    names = [name for name in source.names if not (isinstance(weights, str) and name == weights)]
    if not names:
        raise RegressError("The frame has no columns to take as regressors.")
    formula = of_columns(tuple(names))
    sample = Sample.draw(Specification.of(formula, source, {}, weights=weights), Needs())
    if sample.ledger.dropped:
        warn(f"The VIFs leave out some rows: {sample.ledger.reasons}.")
    table = Regressors.beside_intercept(sample).inflation()
    return table if table.index.tolist() == names else table.loc[names]  # categoricals come first


@dataclass(frozen=True, repr=False, eq=False)
class Collinearity(Tabular):
    """The dependencies among a fit's regressors. It prints the VIFs, the findings and the remedies.

    Attributes:
        vif: As `vif` gives.
        proportions: Belsley's variance proportions, with a row for each condition index.
        dependencies: The near ones, each with `names`, `terms`, `harmless` and a `description`.
        exact: The exact ones in words, by the column that was omitted.
        masked: Whether the overall F is significant at 5% while no slope is.
        drop: The term to consider dropping, if there is one.
        without: The estimates before and after dropping it, on the same rows.
    """

    vif: pd.DataFrame
    proportions: pd.DataFrame
    dependencies: Sequence[NearDependency]
    exact: dict[str, str]
    masked: bool
    drop: str | None
    without: Table | None
    _remedies: Sequence[str]

    @property
    def condition_indices(self) -> pd.Series:
        """The largest singular value over each, with columns scaled to length 1."""
        return pd.Series(self.proportions.index)

    @property
    def harmful(self) -> bool:
        """Whether some dependency is more than a matter of how the model is written."""
        return bool(self.exact) or not all(own.harmless for own in self.dependencies)

    def as_table(self) -> Table:
        harmful = [own.description for own in self.dependencies if not own.harmless]
        harmless = list(
            {own.terms: own.description for own in self.dependencies if own.harmless}.values()
        )
        notes = [
            f"{kind}: {words}."
            for kind, found in (
                ("Exact", [*self.exact.values()]),
                ("Harmful", harmful),
                ("Harmless", harmless),
            )
            for words in (
                *found[:_NAMED],
                *[f"{len(found) - _NAMED:,} more"] * (len(found) > _NAMED),
            )
        ]
        if harmless:
            notes.append(
                "The harmless kind comes of how the model is written. Centring, or another "
                "baseline, would change the VIFs but no prediction or marginal effect."
            )
        if self.masked:
            notes.append("The slopes are significant together (F), though none is on its own (t).")
        verdict = "harmful" if self.harmful else "harmless" if harmless else "none found"
        facts = [("Collinearity", verdict)]
        if len(self.proportions):
            index = Number(self.proportions.index[-1], "statistic", digits=1)
            facts.append(("Largest condition index", f"{index} (high above {HIGH_INDEX})"))
        headings = {
            "vif": "VIF",
            "df": "Columns",
            "scaled": "SE factor",
            "vif_within": "VIF within",
        }
        return Table.from_frame(
            self.vif.rename(columns=headings).rename_axis(None),
            title="Multicollinearity",
            facts=facts,
            notes=[*(notes or [f"No column has a VIF above {HIGH_VIF}."]), *self._remedies],
            styles=dict.fromkeys(headings.values(), "statistic") | {"Columns": "count"},
        )


def collinearity(fit: Results) -> Collinearity:
    """Name each dependency among the regressors, say whether it does harm, and offer remedies."""
    regressors = Regressors.of(as_results(fit, "collinearity")._fit)
    found, inflation = near_dependencies(regressors), regressors.inflation()
    pvalues = zip(fit._coefficients.names, np.ravel(fit._coefficients.pvalue), strict=True)
    slopes = [p for name, p in pvalues if name != "Intercept" and not np.isnan(p)]
    masked = bool(len(slopes) > 1 and min(slopes) >= _LEVEL and fit.f_pvalue < _LEVEL)
    harmful = [own for own in found if not own.harmless]
    drop, table, remedies = _dispensable(fit, harmful), None, []
    if harmful:
        ridge = "" if fit._fit.design.endogenous.size else " To predict, try fit.ridge()."
        remedies.append(
            "Collinearity widens intervals, but biases nothing. You can keep the regressors and "
            f"test them together with f_test.{ridge}"
        )
    if drop is not None:
        table, words = _without(fit, drop, {name for own in harmful for name in own.names})
        remedies.append(words)
    return Collinearity(
        inflation, regressors.decomposition(), found, fit.omitted, masked, drop, table, remedies
    )


def _dispensable(fit: Results, harmful: Sequence[NearDependency]) -> str | None:
    """The least significant control in a harmful dependency that no other term is built on."""
    design, coefficients = fit._fit.design, fit._coefficients
    if not harmful or fit._fit.method == "Prais-Winsten":
        return None
    suspects = {term for own in harmful for term in own.terms}
    variables = {term: ingredients(term, design) for term in design.terms}
    free = {
        term.label: coefficients.terms[term.label]
        for term in design.formula.exogenous
        if term.label in suspects
        and not any(other != term and variables[term] <= own for other, own in variables.items())
    }
    tests = coefficients.test_terms(free).tests if fit.df_resid > 0 else {}
    ranked = {term: (own.pvalue, -own.statistic) for term, own in tests.items() if own.pvalue >= 0}
    return max(ranked, key=ranked.__getitem__, default=None)


def _without(fit: Results, drop: str, suspects: set[str]) -> tuple[Table, str]:
    """Refit without one term: all the estimates, and in words those that gain most."""
    design, sample, before = fit._fit.design, fit._fit.sample, fit._coefficients
    columns = next(own for term, own in design.terms.items() if term.label == drop)
    design = replace(design, exogenous=np.setdiff1d(design.exogenous, columns))
    smaller = refit(fit._fit, replace(sample, design=design))
    after = smaller.coefficients(fit._covariance.variance(smaller.scores))
    frame = pd.DataFrame({"Before": before.estimate, "SE before": before.std_error})
    frame = frame.assign(**{"After": after.estimate, "SE after": after.std_error})
    gains = (frame["SE after"] / frame["SE before"]).dropna().sort_values()
    changes = [
        "{} goes from {} (SE {}) to {} ({})".format(
            name, *(Number(v, digits=3) for v in frame.loc[name])
        )
        for name in [name for name in gains.index if name in suspects][:3]
    ]
    words = (
        f"Or consider dropping {drop}, the least significant: {'; '.join(changes)}. If it belongs "
        "in the model, that biases the rest. See .without for all the estimates."
    )
    facts = [("Covariance", before.variance.label)]
    return Table.from_frame(frame, title=f"Without {drop}", facts=facts), words
