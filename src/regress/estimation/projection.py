"""The angles between regressors and instruments, of which every IV statistic is a function."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from regress.errors import RegressError, count, listing
from regress.estimation.conditioning import Conditioned
from regress.estimation.dependencies import Dependency
from regress.estimation.least_squares import dependencies, regressors
from regress.numerics import Floats

UNRELATED = 1e-9  # a correlation that is zero but for rounding


@dataclass(frozen=True)
class Projection:
    """Combinations of working columns. Each set is orthonormal, and orthogonal to the controls.

    They are the canonical variates (Hotelling 1936): column j of `endogenous` has correlation
    `cosines[j]` with column j of `excluded`, and none with any other. The strongest come first.
    """

    regressors: Floats  # the controls, and then the endogenous ones
    instruments: Floats  # the controls, and then the excluded ones
    cosines: Floats
    residual: Floats  # of the response in least squares
    redundant: Sequence[Dependency]  # instruments that add nothing to those before them

    @classmethod
    def of(cls, conditioned: Conditioned) -> "Projection":
        gram, design = conditioned.gram, conditioned.matrix.sample.design
        kept, inverse = regressors(conditioned)
        second = conditioned.sweeps[1]
        size = len(set(kept.tolist()).difference(design.endogenous.tolist()))
        first, instruments = (
            np.zeros((len(gram), len(kept))),
            np.zeros((len(gram), len(second.kept))),
        )
        first[kept], instruments[second.kept] = inverse, second.inverse
        instruments[:, :size] = first[:, :size]
        residual = -first @ (gram[-1] @ first)
        residual[-1] = 1
        endogenous, excluded = first[:, size:], instruments[:, size:]
        redundant = [
            Dependency.of(j, mix, conditioned)
            for j, mix in second.dependent.items()
            if j in design.instruments
        ]
        _check_counts(conditioned, endogenous.shape[1], excluded.shape[1], redundant)
        left, cosines, right = np.linalg.svd(excluded.T @ gram @ endogenous)
        if cosines[-1] < UNRELATED:
            names = listing(design.names[j] for j in kept[size:])
            raise RegressError(
                f"Given the controls, the instruments are uncorrelated with "
                f"{'a combination of ' * (len(cosines) > 1)}{names}, so the model is not "
                "identified. Add an instrument that moves it."
            )
        endogenous[:], excluded[:] = endogenous @ right.T, excluded @ left
        return cls(first, instruments, cosines, residual, redundant)

    @property
    def controls(self) -> Floats:
        return self.regressors[:, : -len(self.cosines)]

    @property
    def endogenous(self) -> Floats:
        return self.regressors[:, -len(self.cosines) :]

    @property
    def excluded(self) -> Floats:
        return self.instruments[:, self.controls.shape[1] :]

    @property
    def spare(self) -> Floats:
        """The overidentifying instruments: those that no regressor is correlated with."""
        return self.instruments[:, self.regressors.shape[1] :]


def _check_counts(
    conditioned: Conditioned, endogenous: int, excluded: int, redundant: Sequence[Dependency]
) -> None:
    design = conditioned.matrix.sample.design
    if not endogenous:
        lost = [d for d in dependencies(conditioned) if d.column in design.endogenous]
        why = "; ".join(d.in_words(design) for d in lost[:5]) or "it has only one level"
        raise RegressError(
            f"No endogenous regressor is left to instrument: {why}. It must vary, given the "
            "controls and any fixed effects."
        )
    # Some of a term's dummies may repeat the controls, as in C(quarter):C(year) | year.
    idle = {d.column: d for d in redundant if np.count_nonzero(d.weights[design.instruments]) == 1}
    for term in design.formula.instruments:
        if (own := design.terms[term]) and idle.keys() >= set(own):
            raise RegressError(
                f"The instrument {term.label} adds nothing to the controls: "
                f"{idle[own[0]].in_words(design)}. Remove it, or the control or effect that it "
                "repeats."
            )
    if excluded < endogenous:
        why = "".join(f", since {d.in_words(design)}" for d in redundant[:1])
        raise RegressError(
            f"There are too few instruments: {excluded} for "
            f"{count(endogenous, 'endogenous regressor')}{why}. Give at least one for each."
        )
