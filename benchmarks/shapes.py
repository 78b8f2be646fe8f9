"""The fit on frames as people really have them, and what follows it."""

import os
import subprocess
import sys
from functools import partial

import numpy as np
import pandas as pd

import regress as rg
from benchmarks.core import linear, normal, smf, tools
from benchmarks.harness import Job, R, optional

polars = optional("polars")

ROWS = 500_000


def gappy(rows: int) -> pd.DataFrame:
    """10% missing in each of three columns."""
    frame, rng = normal(rows), np.random.default_rng(1)
    return frame.assign(**{x: frame[x].mask(rng.random(rows) < 0.1) for x in ("y", "x2", "x7")})


def row_major(rows: int) -> pd.DataFrame:
    frame = normal(rows)
    return pd.DataFrame(np.ascontiguousarray(frame), columns=frame.columns, copy=False)


def unused(rows: int) -> pd.DataFrame:
    others = {f"u{j}": np.full(rows, j, "float32") for j in range(300)}
    return pd.concat([normal(rows), pd.DataFrame(others)], axis=1)


def survey(rows: int, regressors: int = 12) -> pd.DataFrame:
    rng = np.random.default_rng(2)
    return normal(rows, regressors).assign(
        state=np.array([f"state {i:02}" for i in range(40)])[rng.integers(0, 40, rows)],
        household=rng.integers(0, max(rows // 5, 50), rows),
        year=rng.integers(1980, 2021, rows),
        w=rng.uniform(0.2, 5, rows),
    )


def fit_job(name, data, formula=None, cluster=None, weights=None, tolerance=1e-8) -> Job:
    own = tools(formula or linear(), "cluster" if cluster else "HC1", cluster, weights)
    return Job(name, data, ROWS, **own, target=2, tolerance=tolerance)


def against_pandas(rows: int):
    frame = normal(rows)
    return frame, polars.from_pandas(frame)


def in_new_process(code: str):
    # An installed package has its bytecode, so a checkout must be allowed to write its own.
    environment = {**os.environ, "PYTHONDONTWRITEBYTECODE": ""}

    def run(_):
        command = [sys.executable, "-c", code]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL, env=environment)

    return run


SCRIPT = """
import pandas as pd, {module} as smf
df = pd.DataFrame({{"x": range(500), "y": [i % 7 + i / 9 for i in range(500)]}})
print(smf.ols("y ~ x + I(x**2)", df).fit(cov_type="HC1").summary())
"""


def following(name, python, r, packages="", tolerance=1e-8) -> Job:
    """A fit and something that follows it, which statsmodels spells as we do."""
    formula = "y ~ state + x1 + x2 + x3"
    peers = {
        "statsmodels": lambda df: python(smf.ols(formula, df).fit(), df),
        "R": R(f"fit <- lm({formula}, df); {r}", packages),
    }
    ours = lambda df: python(rg.ols(formula, df).fit(), df)  # noqa: E731
    return Job(name, partial(survey, regressors=3), 100_000, ours, peers, 2, tolerance)


TITLE = "Frames as people have them"
JOBS = [
    fit_job("Plain floats", normal),
    fit_job("10% missing", gappy),
    fit_job("Nullable columns", lambda rows: gappy(rows).astype("Float64")),
    fit_job("Arrow columns", lambda rows: gappy(rows).astype("double[pyarrow]")),
    fit_job("float32 columns", lambda rows: normal(rows).astype("float32")),
    fit_job("One row-major array", row_major),
    fit_job("300 unused columns", unused),
    fit_job("A string column", survey, f"y ~ state + {linear()[4:]}"),
    fit_job("Weights", survey, weights="w"),
    fit_job("A cluster for every five rows", survey, cluster="household"),
    # The peers lose most of their digits here.
    fit_job(
        "A quadratic in calendar years", survey, f"{linear()} + year + I(year**2)", tolerance=None
    ),
    Job(
        "polars input",
        against_pandas,
        2_000_000,
        lambda both: rg.ols(linear(), both[1]).fit("HC1").bse,
        {"regress on pandas": lambda both: rg.ols(linear(), both[0]).fit("HC1").bse},
        target=0.95,
    ),
    Job(
        "A new process: import, fit, summary",
        lambda _: None,
        500,
        in_new_process(SCRIPT.format(module="regress")),
        {"statsmodels": in_new_process(SCRIPT.format(module="statsmodels.formula.api"))},
        target=1.5,
        is_one_size=True,
        tolerance=None,
    ),
    following(
        "Fit and predict", lambda fit, df: fit.predict(df), "predict(fit, df)", tolerance=1e-6
    ),
    following(
        "Fit and prediction intervals",
        lambda fit, df: fit.get_prediction(df).summary_frame()["obs_ci_upper"],
        'predict(fit, df, interval = "prediction")[, 3]',
        tolerance=1e-6,
    ),
    following(
        "Fit and an F test",
        lambda fit, _: fit.f_test("x1 = x2, x3 = 1").fvalue,
        'linearHypothesis(fit, c("x1 = x2", "x3 = 1"))$F[2]',
        "car",
    ),
]
