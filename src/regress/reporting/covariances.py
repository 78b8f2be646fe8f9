"""Standard errors side by side."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from regress.inference.estimates import Estimates
from regress.inference.names import Names
from regress.tables import Table


def compare_errors(candidates: Mapping[str, Estimates]) -> Table:
    """The errors under each covariance, and then each one's ratio to the first."""
    (base, first), *others = candidates.items()
    columns = {"Estimate": first.values, **{name: own.errors for name, own in candidates.items()}}
    with np.errstate(divide="ignore", invalid="ignore"):
        ratios = {f"{name} ratio": own.errors / first.errors for name, own in others}
    labels = {name: own.variance.label for name, own in candidates.items()}
    notes = [
        f"{'' if label.startswith(name) else name + ': '}{label}." for name, label in labels.items()
    ]
    return Table.from_frame(
        pd.DataFrame(columns | ratios, Names.of(first.names)),
        title="Standard errors by covariance",
        notes=[" ".join(notes), f"Each ratio is to the {base} error."],
        styles=dict.fromkeys(ratios, "statistic"),
    )
