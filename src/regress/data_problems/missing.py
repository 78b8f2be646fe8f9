"""Missing observations: describe them, fill them, and see what the choice does to a model."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from tqdm import tqdm

from regress.data.columns import as_float
from regress.data.frame import Frame
from regress.data.inputs import open_source
from regress.data_problems.completion import Completion
from regress.data_problems.filling import with_indicators
from regress.data_problems.imputation import Imputed
from regress.data_problems.patterns import Missingness
from regress.data_problems.treatments import Treatments
from regress.design.scope import caller
from regress.design.specification import Specification
from regress.errors import RegressError, choose, generator, whole
from regress.inference.pooling import pool
from regress.models import InstrumentedModel, Model
from regress.numerics import Floats

MAX_DRAWS = 10_000  # of imputations, of iterations and of donors


def missingness(
    frame: Any,
    columns: str | Sequence[str] | None = None,
    *,
    weights: Any = None,
    weight_type: str = "analytic",
) -> Missingness:
    """Count the gaps and their patterns, and compare the complete rows with the rest.

    Args:
        frame: The data.
        columns: Those that a model would use; by default, all.
        weights: For the means and their tests. Rows with no weight are left out.
        weight_type: As in `ols`. Frequency weights also multiply the counts.
    """
    weight_type = choose("weight_type", weight_type, ("analytic", "frequency", "sampling"))
    chosen, sizes = _read("missingness", frame, columns, weights)
    if weight_type == "frequency" and (sizes % 1).any():
        raise RegressError("Frequency weights must be whole. Use weight_type='analytic'.")
    if not sizes.all():
        chosen, sizes = chosen.take(np.flatnonzero(sizes)), sizes[sizes > 0]
    return Missingness.of(chosen, sizes, weight_type == "frequency")


def impute_with_indicators(
    frame: Any, columns: str | Sequence[str] | None = None, *, weights: Any = None
) -> pd.DataFrame:
    """A copy of the frame with gaps filled, and a 0/1 `<column>_missing` to mark them.

    Numbers are filled with their mean. Any other column gets a level "missing", and needs no
    indicator. Columns with the same gaps share the first one's indicator. For squares,
    interactions and predictions, `ols(..., missing="indicator")` does more.

    Args:
        frame: The data.
        columns: The regressors to fill; by default all columns, so drop a response's gaps first.
        weights: For the means.
    """
    chosen, sizes = _read("impute_with_indicators", frame, columns, weights)
    if not isinstance(frame, pd.DataFrame):
        frame = _read("impute_with_indicators", frame, None, None)[0].to_pandas()
    return with_indicators(frame, chosen, sizes, are_named=columns is not None)


def multiple_imputation(
    formula: str,
    data: Any,
    m: int = 20,
    seed: Any = None,
    *,
    auxiliary: str | Sequence[str] | None = None,
    iterations: int = 10,
    donors: int = 5,
    progress: bool = True,
    **options: Any,
) -> Imputed:
    """Impute the gaps m times by chained equations, fit each, and pool by Rubin's rules.

    Every column of the formula, the response included, is imputed from all the others by
    predictive mean matching, and a number is adjusted for the distance between gap and donor.
    Squares and interactions guide that adjustment, and are computed from the imputed values.

    Args:
        formula: As for `ols` or `iv`.
        data: The data, which are never changed.
        m: The number of imputations.
        seed: An integer or a numpy Generator, for results that repeat.
        auxiliary: Further columns that help to predict the gaps.
        iterations: Rounds through the columns, for each imputation.
        donors: The number of nearest observed rows from which a value is drawn.
        progress: Whether a long run shows a progress bar.
        **options: Those of the model (`subset`, `weights`, `weight_type`, `time`, `unit`) and of
            its `fit` (`cov_type`, `cluster`, `method`, ...).
    """
    m = whole("m", m, 2, MAX_DRAWS)
    iterations = whole("iterations", iterations, 1, MAX_DRAWS)
    donors = whole("donors", donors, 1, MAX_DRAWS)
    if str(options.get("on_collinear")).casefold() == "ridge":
        raise RegressError(
            "A ridge fit has no variance to pool. Use on_collinear='drop' or 'raise'."
        )
    rng = generator(seed)
    model, options = _model(formula, data, "drop", options)
    completion = Completion(model, [] if auxiliary is None else _names(auxiliary), options)
    draws = completion.fits(m, iterations, donors, rng)
    fits = list(tqdm(draws, "Imputing", m, leave=False, disable=not progress, delay=3))
    pooled = pool([fit._coefficients for fit in fits])
    notes = [*completion.notes, *completion.extrapolations()]
    return Imputed(fits, completion.filled, completion.complete, pooled, completion.columns, notes)


def compare_missing(
    formula: str, data: Any, m: int = 20, seed: Any = None, **options: Any
) -> Treatments:
    """Listwise deletion, missing indicators and multiple imputation, side by side.

    The arguments are those of `multiple_imputation`.
    """
    imputed = multiple_imputation(formula, data, m, seed, **options)
    own = ("auxiliary", "iterations", "donors", "progress")
    shared = {key: value for key, value in options.items() if key not in own}
    fits, failures = {}, {}
    for missing in ("drop", "indicator"):
        model, fit_options = _model(formula, data, missing, shared)
        try:
            fits[missing] = model.fit(**fit_options)
        except RegressError as error:  # such as too few complete rows, which is worth seeing
            failures[missing] = str(error)
    return Treatments(fits.get("drop"), fits.get("indicator"), imputed, failures)


def _model(
    formula: str, data: Any, missing: str, options: dict[str, Any]
) -> tuple[Model, dict[str, Any]]:
    """The model, with or without instruments, and the options that are left for its `fit`."""
    own = ("subset", "weights", "weight_type", "time", "unit")
    given = {key: options[key] for key in own if key in options}
    spec = Specification.of(formula, data, caller(), missing=missing, **given)
    model = InstrumentedModel(spec) if spec.formula.endogenous else Model(spec)
    return model, {key: value for key, value in options.items() if key not in own}


def _names(columns: str | Sequence[str]) -> list[str]:
    return [str(name) for name in (columns if pd.api.types.is_list_like(columns) else [columns])]


def _read(
    purpose: str, data: Any, columns: str | Sequence[str] | None, weights: Any
) -> tuple[Frame, Floats]:
    """Some columns, and each row's weight: zero where that is missing."""
    source = open_source(data)
    names = source.names if columns is None else _names(columns)
    frame = source.parts(names).local(purpose)
    sizes: Floats = np.ones(len(frame))
    if weights is not None:
        source, held = source.attach("weights", weights)
        sizes = as_float(source.held.numbers(held))
        sizes = np.where(np.isnan(sizes), 0, sizes)
        if ((sizes < 0) | np.isinf(sizes)).any():
            raise RegressError("The weights must be finite, and zero or more.")
    if not (names and sizes.any()):
        raise RegressError("The data have no columns, or no rows with any weight.")
    return frame, sizes
