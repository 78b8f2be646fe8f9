"""An endogenous column's regression on all the instruments, as a fit of its own."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from regress.design.design import Design
from regress.design.factors import Factor
from regress.design.formula import Formula
from regress.design.sample import Sample
from regress.estimation.fit import Fit
from regress.estimation.held import in_frame
from regress.estimation.least_squares import least_squares


@dataclass(frozen=True)
class _Stage(Formula):
    others: tuple[Factor, ...] = ()  # a row that lacks one stays out, also in a refit

    @cached_property
    def factors(self) -> tuple[Factor, ...]:
        return tuple(dict.fromkeys([self.response, *self.others]))


def first_stage(sample: Sample, column: int) -> Fit:
    design = sample.design
    whole, name = design.formula, design.names[column]
    response = next((factor for factor in whole.factors if factor.label == name), None)
    if response is None:
        sample, response = _with_column(sample, column), Factor.column(name)
    terms = whole.exogenous + whole.instruments
    text = f"{name} ~ {'0 + ' * (not whole.intercept)}{' + '.join(term.label for term in terms)}"
    if whole.effects:
        text += f" | {' + '.join(term.label for term in whole.effects)}"
    stage = _Stage(
        text, response, whole.intercept, terms, effects=whole.effects, others=whole.factors
    )
    design = Design.build(stage, design.evaluator, design.kinds, design.levels)
    return least_squares(replace(sample, spec=replace(sample.spec, formula=stage), design=design))


def _with_column(sample: Sample, column: int) -> Sample:
    """A dummy or a product is no variable until it is made one."""
    design, spec, name = sample.design, sample.spec, sample.design.names[column]
    rows = sample.parts.local(f"the first stage of {name}")
    unit = np.eye(design.width)[column]
    used = np.concatenate([design.block(rows, span) @ unit for span in design.spans(rows)])
    values = in_frame(rows, used, np.nan)
    source, held = spec.source.attach(name, values)
    scope = replace(
        spec.scope,
        columns={**spec.scope.columns, name: held},
        variables={**spec.scope.variables, name: (name,)},
    )
    parts = sample.parts.map(lambda own: replace(own, numbers={**own.numbers, name: values}))
    return replace(sample, spec=replace(spec, source=source, scope=scope), parts=parts)
