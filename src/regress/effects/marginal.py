"""Marginal effects and average predictions: from the user's request to a table of estimates."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from regress.covariance.variance import Variance
from regress.effects.averages import Averages, average, by_row, not_estimable
from regress.effects.grid import Grid, refuse_too_many
from regress.effects.margins import Margins
from regress.effects.quantities import Change, Level, Quantity, Slope, logged_response
from regress.effects.variables import NoEffectError, RawVariable
from regress.errors import RegressError, choose, count, listing, warn
from regress.estimation.fit import Fit
from regress.numerics.distributions import t_critical

# Whether the response, and the variable, change in proportion. Stata's names serve too.
KINDS = {
    **dict.fromkeys(["slope", "dydx"], (False, False)),
    **dict.fromkeys(["elasticity", "eyex"], (True, True)),
    **dict.fromkeys(
        ["semi-elasticity", "semielasticity", "semi_elasticity", "eydx"], (True, False)
    ),
    "dyex": (False, True),
}
_TITLES = {
    (False, False): "marginal effects on {}",
    (True, True): "elasticities of {}",
    (True, False): "semi-elasticities of {}, per unit",
    (False, True): "effects on {}, per proportional change",
}


@dataclass(frozen=True)
class Kind:
    """The scale of an effect. A response in logs is proportional already, and needs no ratio."""

    response: str
    in_logs: tuple[bool, bool]
    relative: bool = False  # to each row's prediction
    factor: float = 1

    @classmethod
    def of(cls, fit: Fit, name: str) -> "Kind":
        in_logs, label = KINDS[choose("kind", name, KINDS)], fit.design.formula.response.label
        if not in_logs[0]:
            return cls(label, in_logs)
        if logged := logged_response(fit.design):
            return cls(logged[0], in_logs, factor=logged[1])
        if fit.sample.effects:
            raise RegressError(
                f"kind={name!r} divides by predictions, whose absorbed effects have no standard "
                f"errors. Model log({label}), or enter the effects as C(...)."
            )
        return cls(label, in_logs, relative=True)


def marginal_effects(
    fit: Fit, variance: Variance, variables: Any, at: Any, by: Any, kind: str, change: Any
) -> Margins:
    known, scale = RawVariable.all(fit.sample), Kind.of(fit, kind)
    grid = Grid.of(fit.sample, known, at, by)
    names = known if variables is None else variables
    names = names if np.iterable(names) and not isinstance(names, str) else [names]
    chosen = dict.fromkeys(RawVariable.named(name, known) for name in names)
    skipped: list[str] = []

    def skip(variable: RawVariable | None, error: RegressError) -> None:
        """A variable that the user named is never left out."""
        if variables is not None or variable is None:
            raise error
        skipped.append(f"No effect is shown for {variable.name}. {error}")

    quantities: list[Quantity] = []
    for variable in chosen:
        try:  # among several variables, a change is meant for the numeric ones
            is_meant = (variables is not None and len(chosen) == 1) or variable.is_numeric
            quantities += _quantities(variable, grid, scale, change if is_meant else None)
        except NoEffectError as error:
            skip(variable, error)
    refuse_too_many(len(quantities) * len(grid))
    kept = []
    if quantities:
        found = average(fit, quantities, grid, scale.relative)
    for q, quantity in enumerate(quantities):
        if not found.estimable[q].all():
            skip(quantity.variable, not_estimable(fit, f"The effect of {quantity.name}"))
        elif isinstance(quantity, Slope) and quantity.steps and not found.gradient[q].any():
            skip(quantity.variable, _only_steps(quantity))
        else:
            kept.append(q)
    if not kept:
        raise RegressError(" ".join(skipped) or "There is no variable whose effect to take.")
    quantities = [quantities[q] for q in kept]
    cautions = [*dict.fromkeys(skipped), *_cautions(quantities, found)]
    for caution in cautions:
        warn(caution)
    title = _TITLES[scale.in_logs].format(scale.response)
    return Margins.of(
        [quantity.name for quantity in quantities],
        grid,
        found.values[kept] * scale.factor,
        found.gradient[kept] * scale.factor,
        variance,
        title=f"{title[0].upper()}{title[1:]}, at the means"
        if grid.at_means
        else f"Average {title}",
        notes=[*_notes(fit, scale.response, quantities, found.left_out[kept]), *cautions],
        response=scale.response,
    )


def average_predictions(fit: Fit, variance: Variance, at: Any, by: Any) -> Margins:
    grid = Grid.of(fit.sample, RawVariable.all(fit.sample), at, by)
    level, response = Level(fit.design, "prediction", None), fit.design.formula.response.label
    found = average(fit, [level], grid, relative=False)
    # Only over the whole sample do absorbed effects average to the hidden intercept.
    is_partial = grid.groups.grouping or found.left_out.any()
    if fit.sample.effects and (is_partial or any(v.is_absorbed for v in grid.values)):
        raise RegressError(
            "Absorbed effects have no standard errors, so predictions can be averaged only over "
            "the whole sample, with each row in its own group. Enter the effects as C(...)."
        )
    if not found.estimable.all():
        raise not_estimable(fit, "The average prediction")
    title = f"Predictions of {response}, at the means"
    return Margins.of(
        [level.name],
        grid,
        found.values,
        found.gradient,
        variance,
        title=title if grid.at_means else f"Average predictions of {response}",
        notes=_notes(fit, response, [level], found.left_out),
        response=response,
    )


def row_effects(
    fit: Fit, variance: Variance, name: str, at: Any, kind: str, change: Any, alpha: float
) -> Any:
    t_critical(alpha, 1)  # refuses a bad alpha
    known, scale = RawVariable.all(fit.sample), Kind.of(fit, kind)
    grid = Grid.of(fit.sample, known, at, None)
    quantity, *others = _quantities(RawVariable.named(name, known), grid, scale, change)
    if others or len(grid) > 1:
        raise RegressError(
            "row_effects gives one effect for each row. Give one value for each variable in at=, "
            "and for a categorical name two levels: change=(from, to)."
        )
    if isinstance(quantity, Slope) and quantity.steps:
        if not average(fit, [quantity], grid, relative=False).gradient.any():
            raise _only_steps(quantity)
        warn(about_steps(quantity))
    table = partial(by_row, fit, variance, quantity, grid, scale.relative, alpha)
    return fit.sample.per_row(
        lambda rows: table(rows) * scale.factor, ["estimate", "std_error", "conf_low", "conf_high"]
    )


def about_steps(slope: Slope) -> str:
    caveat = "A slope holds between steps, and leaves out any jump."
    return f"{slope.about_steps}. {caveat} {slope.way_out}"


def require_effect(variable: RawVariable) -> None:
    variable.require_changeable()
    if variable.is_absorbed:
        raise NoEffectError(
            f"{variable.name} also defines absorbed effects, which have no standard errors. Enter "
            "them as C(...), or use by= to see other effects in each group."
        )


def _quantities(variable: RawVariable, grid: Grid, scale: Kind, change: Any) -> Sequence[Quantity]:
    require_effect(variable)
    if variable.is_numeric and change is None:
        slope = Slope.of(variable, scale.in_logs[1])
        for value in set(grid.values.get(variable, [])):
            slope.refuse_step_at(value)
        return [slope]
    if scale.in_logs[1]:
        raise NoEffectError(
            f"A contrast or discrete change in {variable.name} is not proportional, so it has no "
            "elasticity. Use kind='semi-elasticity' or 'slope'."
        )
    return Change.of(variable, change)


def _only_steps(slope: Slope) -> RegressError:
    return RegressError(
        f"{slope.about_steps}, and its slope is zero away from the step. {slope.way_out}"
    )


def _cautions(quantities: Sequence[Quantity], found: Averages) -> list[str]:
    notes = [about_steps(q) for q in quantities if isinstance(q, Slope) and q.steps]
    if found.is_negative:
        notes.append(
            "Some predictions are negative, and ratios to those near zero can swamp the average. "
            "Consider at='means', or a model of the response's logarithm."
        )
    return notes


def _notes(fit: Fit, response: str, quantities: Sequence[Quantity], left_out: Any) -> list[str]:
    notes, own = [], fit.design.formula.response
    if not own.is_column and response == own.label:
        raw = listing(fit.sample.spec.scope.variables[own.label])
        notes.append(f"These are on the scale of {own.label}, not of {raw}.")
    if fit.sample.spec.weights:
        notes.append(
            f"Averages are weighted by {fit.sample.spec.source.label(fit.sample.spec.weights)}."
        )
    gaps = {
        q.variable.name if q.variable else q.name: n
        for q, n in zip(quantities, left_out, strict=True)
        if n
    }
    if gaps:
        rows = listing(f"{count(n, 'row')} for {name}" for name, n in gaps.items())
        notes.append(f"Averages leave out rows in which a changed variable is missing: {rows}.")
    return notes
