"""With no peer: the times of a pair of jobs show how the cost grows."""

from functools import partial

import numpy as np
import pandas as pd

import regress as rg
from benchmarks.core import linear, normal
from benchmarks.harness import Job


def scaling(name, data, formula, rows=200_000, **options) -> Job:
    fit = lambda df: rg.ols(formula, df).fit(**options).bse  # noqa: E731
    return Job(name, data, rows, fit, memory=np.inf)


def grouped(rows: int, groups: int) -> pd.DataFrame:
    return normal(rows).assign(g=np.random.default_rng(3).integers(0, groups, rows))


TITLE = "Growth"
JOBS = [
    scaling("12 regressors", normal, linear(), cov_type="HC1"),
    scaling("Ten times the rows", normal, linear(), 2_000_000, cov_type="HC1"),
    scaling("120 regressors", partial(normal, regressors=120), linear(120), cov_type="HC1"),
    *(
        scaling(f"{g:,} clusters", partial(grouped, groups=g), linear(), cluster="g")
        for g in (2000, 20_000)
    ),
    *(
        scaling(f"{g:,} absorbed levels", partial(grouped, groups=g), f"{linear()} | g")
        for g in (2000, 20_000)
    ),
    *(
        scaling(f"{g:,} dummies", partial(grouped, groups=g), f"{linear()} + C(g)")
        for g in (100, 1000)
    ),
]
