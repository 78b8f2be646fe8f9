"""The tables of docs/choosing-a-covariance.md: `python -m benchmarks.coverage`.

Each cell is the share of 95% intervals that hold the true slope.
"""

import warnings

import numpy as np
import pandas as pd

import regress as rg

REPS = 4000


def coverage(fit, *cov_types, **options):
    return fit.simulate(*cov_types, reps=REPS, seed=1, **options).coverage.loc["x"]


def frame(x, **columns):
    return pd.DataFrame({"y": np.random.default_rng(9).normal(size=len(x)), "x": x, **columns})


def autoregressive(rho, periods):
    """The matrix that turns white noise into a stationary AR(1) with variance 1."""
    return np.linalg.cholesky(rho ** np.abs(np.c_[:periods] - np.r_[:periods]))


def leverage():
    names = ("nonrobust", "HC0", "HC1", "HC2", "HC3", "HC4", "HC5")
    for label, n, draw, errors in [
        ("Normal x, n = 50, constant variance", 50, "normal", "normal"),
        ("Normal x, n = 50", 50, "normal", "heteroskedastic"),
        ("Normal x, n = 500", 500, "normal", "heteroskedastic"),
        ("Lognormal x, n = 50, constant variance", 50, "lognormal", "normal"),
        ("Lognormal x, n = 50", 50, "lognormal", "heteroskedastic"),
        ("Lognormal x, n = 500", 500, "lognormal", "heteroskedastic"),
    ]:

        def regressors(rng, n, draw=draw):
            return {"x": getattr(rng, draw)(size=n)}

        fit = rg.ols("y ~ x", frame(np.random.default_rng(0).normal(size=n))).fit()
        yield label, coverage(fit, *names, errors=errors, regressors=regressors)


def clusters():
    names = ("nonrobust", "HC1", "cluster", "CR2", "CR3")
    for label, sizes, treated in [
        ("6 equal clusters, 3 treated", [30] * 6, 3),
        ("12 equal clusters, 6 treated", [30] * 12, 6),
        ("50 equal clusters, 25 treated", [30] * 50, 25),
        ("50 equal clusters, 3 treated", [30] * 50, 3),
        ("20 clusters, half the rows in one, 10 treated", [380] + [20] * 19, 10),
    ]:
        group = np.repeat(np.arange(len(sizes)), sizes)
        fit = rg.ols("y ~ x", frame(1.0 * (group < treated), group=group)).fit()
        yield label, coverage(fit, *names, errors="clustered", rho=0.2, cluster="group")


def series():
    kernels = {
        f"HAC, {name}, auto": {"cov_type": "HAC", "kernel": name, "bandwidth": "auto"}
        for name in ("bartlett", "qs")
    }
    for n, rho in [(100, 0.0), (100, 0.5), (100, 0.9), (500, 0.5), (500, 0.9)]:
        root = autoregressive(rho, n)

        def regressors(rng, n, root=root):
            return {"x": root @ rng.normal(size=n)}

        fit = rg.ols("y ~ x", frame(np.random.default_rng(0).normal(size=n))).fit()
        options = {"errors": "autocorrelated", "rho": rho, "regressors": regressors}
        shares = coverage(fit, "nonrobust", "HC1", "HAC", *kernels.values(), **options)
        yield f"T = {n}, ρ = {rho}", shares.set_axis(["nonrobust", "HC1", "HAC", *kernels])


def panels():
    for units, periods, common in [(50, 10, 0), (50, 10, 1), (10, 50, 1), (50, 50, 1)]:

        def draw(rng, _=None, shape=(units, periods), common=common):
            shocks = rng.normal(size=(shape[0] + 1, shape[1])) @ autoregressive(0.5, shape[1]).T
            return (shocks[1:] + common * shocks[0]).ravel()

        unit, time = np.divmod(np.arange(units * periods), periods)
        data = frame(draw(np.random.default_rng(0)), unit=unit, time=time)
        fit = rg.ols("y ~ x", data, time="time", unit="unit").fit()
        shares = coverage(
            fit,
            *("HC1", "HAC", {"cluster": "unit"}, {"cluster": ["unit", "time"]}, "DK"),
            errors=draw,
            regressors=lambda rng, n, draw=draw: {"x": draw(rng)},
        )
        label = f"{units} units, {periods} periods" + ", common shocks" * common
        yield label, shares.set_axis(["HC1", "HAC", "cluster by unit", "two-way cluster", "DK"])


def places():
    lat, lon = np.random.default_rng(0).uniform(0, 10, (2, 500))
    km = 111.2 * np.hypot(lat - lat[:, None], lon - lon[:, None])
    cutoffs = {
        f"conley, {cutoff} km": {
            "cov_type": "conley",
            "lat": "lat",
            "lon": "lon",
            "cutoff_km": cutoff,
        }
        for cutoff in (50, 150, 400)
    }
    for reach in (30, 100):
        root = np.linalg.cholesky(np.exp(-km / reach))

        def draw(rng, _=None, root=root):
            return root @ rng.normal(size=len(root))

        fit = rg.ols("y ~ x", frame(draw(np.random.default_rng(0)), lat=lat, lon=lon)).fit()
        options = {"errors": draw, "regressors": lambda rng, n, draw=draw: {"x": draw(rng)}}
        shares = coverage(fit, "HC1", *cutoffs.values(), **options)
        yield f"Correlation exp(−distance / {reach} km)", shares.set_axis(["HC1", *cutoffs])


if __name__ == "__main__":
    warnings.simplefilter("ignore", rg.RegressWarning)  # of repairs to the starting fits
    for setting in (leverage, clusters, series, panels, places):
        table = 100 * pd.DataFrame(dict(setting())).T.rename_axis("Setting")
        print(table.to_markdown(floatfmt=".1f"), end="\n\n", flush=True)
