"""Standard errors side by side."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from regress.inference.estimates import Estimates
from regress.tables import Cell, Number, Table


class Comparison(Table):
    """A page has the ratios beneath the errors, and a frame has room for them beside."""

    def to_frame(self) -> pd.DataFrame:
        frame = super().to_frame()
        return frame.join(frame.iloc[:, 2:].div(frame.iloc[:, 1], axis=0).add_suffix(" ratio"))


def compare_errors(candidates: Mapping[str, Estimates]) -> Table:
    """The errors under each covariance, and then each one's ratio to the first."""
    (base, first), *others = candidates.items()
    numbers = np.column_stack([first.values, *(own.errors for own in candidates.values())])
    with np.errstate(divide="ignore", invalid="ignore"):
        shares = numbers[:, 2:] / numbers[:, 1:2]
    errors: list[list[Cell]] = []
    ratios: list[list[Cell]] = [[f"Ratio to {base}"]]
    for name, own, relative in zip(first.names, numbers.tolist(), shares.tolist(), strict=True):
        errors.append([name, *map(Number, own)])
        ratios.append([name, "", "", *(Number(ratio, "statistic") for ratio in relative)])
    labels = {name: own.variance.label for name, own in candidates.items()}
    note = " ".join(
        f"{'' if label.startswith(name) else name + ': '}{label}." for name, label in labels.items()
    )
    sections, title = [errors, ratios] if others else [errors], "Standard errors by covariance"
    return Comparison(["", "Estimate", *candidates], sections, title, notes=[note], records=errors)
