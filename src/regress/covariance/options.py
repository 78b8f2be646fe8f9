"""From the arguments of `fit` and `with_cov` to an estimator."""

from collections.abc import Mapping, Sequence
from dataclasses import fields
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from regress.covariance import ESTIMATORS
from regress.covariance.base import Covariance
from regress.covariance.conventions import CONVENTIONS
from regress.data.source import Source
from regress.design.specification import Specification
from regress.errors import RegressError, choose, suggest

_STATSMODELS = {"groups": "cluster", "weights_func": "kernel"}


class UnknownOptionError(RegressError, TypeError):
    """A keyword that no covariance takes."""


def configure(
    spec: Specification, cov_type: str | None, cov_kwds: Mapping[str, Any] | None, **options: Any
) -> tuple[Source, Covariance]:
    """The estimator, and the model's source with the columns that it names."""
    given: dict[str, Any] = {}
    keywords = _keywords(*ESTIMATORS.values())
    for key, value in (*options.items(), *(cov_kwds or {}).items()):
        if key not in keywords:
            known = [*keywords, "cov_type", "cov_kwds", "on_collinear"]
            raise UnknownOptionError(f"There is no option {key!r}. {suggest(key, known)}")
        if value is not None and given.setdefault(_STATSMODELS.get(key, key), value) is not value:
            raise RegressError(f"{key} is given twice. Give it once.")
    if cov_type is None:
        default = "HC1" if spec.weight_type == "sampling" else "nonrobust"
        cov_type = "cluster" if "cluster" in given else default
    name = choose("cov_type", cov_type, ESTIMATORS)
    given["conventions"] = choose("conventions", given.get("conventions", "stata"), CONVENTIONS)
    estimator, source = ESTIMATORS[name], spec.source
    for key in given.keys() - options_of(estimator):
        takers = [other for other, kind in ESTIMATORS.items() if key in options_of(kind)]
        raise RegressError(
            f"cov_type={name!r} does not take {key}=. Leave it out, or use cov_type={takers[0]!r}."
        )
    for key in given.keys() & estimator.COLUMNS:
        names = []
        for column in _columns(given[key], source):
            source, held = source.attach(key, column)
            names.append(held)
        given[key] = tuple(dict.fromkeys(names))
    for role in {"time", "unit"} & options_of(estimator) - given.keys():
        given[role] = (getattr(spec, role),) if getattr(spec, role) else ()
    return source, estimator(name=name, **given)


def several(
    cov_types: Sequence[str | Mapping[str, Any]], options: Mapping[str, Any], own: Covariance
) -> list[dict[str, Any] | None]:
    """The arguments for several covariances that share `options`; None for the fit's own."""
    if not cov_types:
        robust = "HC1" if own.name == "nonrobust" else own.name
        cov_types = ["nonrobust", "cluster" if "cluster" in options else robust]
    requests: list[dict[str, Any] | None] = []
    unused = dict(options)
    for given in cov_types:
        if isinstance(given, Mapping):
            requests.append(dict(given))
            continue
        name = choose("cov_type", given, ESTIMATORS)
        taken = options_of(ESTIMATORS[name])
        chosen = {
            key: value for key, value in options.items() if _STATSMODELS.get(key, key) in taken
        }
        unused = {key: value for key, value in unused.items() if key not in chosen}
        inherited = {
            key: list(getattr(own, key))
            for key in own.COLUMNS
            if key in taken and getattr(own, key)
        }
        requests.append(
            None if name == own.name and not chosen else {"cov_type": name, **inherited, **chosen}
        )
    for key in unused:
        hint = suggest(key, _keywords(*ESTIMATORS.values()))
        raise UnknownOptionError(f"None of these covariances takes {key}=. {hint}")
    return requests


@cache
def options_of(estimator: type[Covariance]) -> frozenset[str]:
    return frozenset(field.name for field in fields(estimator)) - {"name"}


@cache
def _keywords(*estimators: type[Covariance]) -> frozenset[str]:
    return frozenset(_STATSMODELS).union(*map(options_of, estimators))


def _columns(given: Any, source: Source) -> list[Any]:
    """One column, or several: in a list, a frame or a matrix."""
    if isinstance(given, pd.DataFrame):
        return [column for _, column in given.items()]
    if isinstance(given, np.ndarray) and given.ndim == 2:
        return list(given.T)
    if not isinstance(given, list | tuple):
        return [given]
    are_columns = all(np.ndim(item) == 1 or item in source for item in given)
    return list(given) if are_columns or len(given) != len(source.held) else [given]
