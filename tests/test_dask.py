"""A fit on partitions equals the fit in memory, however the rows are split."""

import os
import pickle
from pathlib import Path

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from support import close, exact_ols, make_data, may_warn, refused

import regress as rg

pytestmark = may_warn


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(1)
    frame = make_data(600)
    frame["d"] = frame.z + frame.w + rng.normal(size=600)
    frame["gappy"] = frame.w.mask(rng.random(600) < 0.2)
    frame["town"] = pd.Series(rng.choice(list("pqrstuv"), 600)).mask(rng.random(600) < 0.05)
    frame["person"] = rng.integers(0, 200, 600)
    frame["people"] = rng.integers(0, 4, 600)
    frame["share"] = (frame.z / 7).astype("float32")
    frame["rest"] = (1 - frame.z / 7).astype("float32")
    return frame


def split(frame, seed):
    """Uneven partitions, some empty, of rows sorted so that whole levels are absent from most."""
    rng = np.random.default_rng(seed)
    frame = frame.sort_values(["g", "town", "firm", "gappy"][seed % 4], kind="stable")
    cuts = np.sort([0, 0, 1, *rng.integers(0, len(frame), 4), len(frame) - 3, len(frame)])
    pieces = [dask.delayed(frame.iloc[a:b]) for a, b in zip(cuts, [*cuts[1:], None], strict=True)]
    return dd.from_delayed(pieces, frame.iloc[:0], verify_meta=False)


def agree(lazy, eager):
    assert list(lazy.params.index) == list(eager.params.index)
    assert lazy.sample == eager.sample
    assert lazy.omitted.keys() == eager.omitted.keys()
    for name in ("params", "bse", "pvalues"):
        close(getattr(lazy, name).dropna(), getattr(eager, name).dropna(), 1e-10, 1e-13)
    close(
        [lazy.rsquared, lazy.llf, lazy.df_resid], [eager.rsquared, eager.llf, eager.df_resid], 1e-10
    )


CASES = [
    *(
        ("y ~ x + I(x**2) + g", {}, {"cov_type": name})
        for name in ["nonrobust", "HC1", "HC3", "HC5"]
    ),
    ("y ~ x * town + b", {"weights": "w"}, {"cluster": "firm"}),
    ("y ~ gappy + C(year)", {"weights": "people", "weight_type": "frequency"}, {"cov_type": "HC2"}),
    ("y ~ x", {}, {"cluster": ["firm", "town"]}),
    ("y ~ x + z", {}, {"cov_type": "CR2", "cluster": "firm"}),
    ("y ~ x + z | year", {"weights": "w"}, {"cov_type": "CR3", "cluster": "firm"}),
    ("y ~ x + z | person + g:year", {}, {"cluster": "person"}),
    ("y ~ x + g | person + firm", {"weights": "w"}, {"cov_type": "HC2"}),
    ("y ~ x + [d ~ z + w] | firm", {}, {"cov_type": "HC1"}),
    (
        "y ~ center(x) * scale(gappy) + poly(z, 3) + standardize(log(w))",
        {"subset": "year > 2010"},
        {},
    ),
    ("y ~ I(center(center(x)**2)) + bs(z, knots=[2, 3]) + np.where(w > 1, 1, 0)", {}, {}),
    ("y ~ gappy * x + town", {"missing": "indicator"}, {"cov_type": "HC0"}),
    ("y ~ 0 + g + x + share + rest", {}, {}),
    ("y ~ x.clip(2, 7) + I(town == 'p')", {}, {}),
]


@pytest.mark.parametrize(("seed", "case"), list(enumerate(CASES)), ids=[str(c) for c in CASES])
def test_any_partitioning_gives_the_fit_in_memory(data, seed, case):
    formula, options, covariance = case
    model = rg.iv if "[d" in formula else rg.ols
    lazy = model(formula, split(data, seed), **options).fit(**covariance)
    eager = model(formula, data, **options).fit(**covariance)
    agree(lazy, eager)
    assert lazy.summary().to_text().count("\n") == eager.summary().to_text().count("\n")


def test_ill_conditioned_designs_keep_their_accuracy(data):
    frame = data.assign(t=data.x + 1.7e9)
    fit = rg.ols("y ~ t + year + I(year**2) + I(year**3)", split(frame, 0)).fit(cov_type="HC3")
    exact = exact_ols(frame.y, frame.t, frame.year, frame.year**2, frame.year**3)
    close(fit.params, exact.params, 1e-11)
    close(fit.bse, exact.bse["HC3"], 1e-11)


@pytest.fixture(scope="module")
def fits(data):
    formula = "y ~ g + x + I(x**2) + gappy"
    return [rg.ols(formula, d, weights="w").fit(cov_type="HC1") for d in (split(data, 1), data)]


def test_what_has_a_value_for_each_row_stays_lazy(data, fits):
    lazy, eager = fits
    pairs = [
        (lazy.resid, eager.resid),
        (lazy.predict(), eager.predict()),
        (lazy.predict(split(data, 2)), eager.predict(data)),
        (lazy.get_prediction().summary_frame(), eager.get_prediction().summary_frame()),
        (rg.data_problems.influence(lazy).leverage, rg.data_problems.influence(eager).leverage),
    ]
    for ours, expected in pairs:
        assert isinstance(ours, dd.Series | dd.DataFrame)
        ours = ours.compute().sort_index()
        assert ours.index.equals(expected.index)
        close(ours.dropna(), expected.dropna(), 1e-10)
    close(lazy.predict(data.dropna()), eager.predict(data.dropna()), 1e-10)


@pytest.mark.parametrize(
    "result",
    [
        lambda fit: fit.with_cov(cluster="firm").bse,
        lambda fit: fit.f_test("g").statistic,
        lambda fit: fit.compare_f_test(
            rg.ols("y ~ x + gappy", fit.model._spec.source, weights="w").fit()
        ),
        lambda fit: fit.marginal_effects(["x", "g"]).std_error,
        lambda fit: fit.marginal_effects("x", at={"x": [2, 6]}, by="b").estimate,
        lambda fit: fit.ridge().params,
        lambda fit: fit.ridge("loo").bse,
        lambda fit: rg.data_problems.vif(fit).vif,
        lambda fit: rg.data_problems.influence(fit).flagged().index[:10],
        lambda fit: rg.table(fit).to_text().count("*"),
        lambda fit: pickle.loads(pickle.dumps(fit)).HC3_se,
    ],
)
def test_what_follows_a_fit(fits, result):
    close(*map(result, fits), 1e-9)


def demean(x):
    return x - x.mean()


@pytest.mark.parametrize(
    "term",
    [
        "x.shift(1)",
        "I(x - x.mean())",
        "I(x - np.mean(x))",
        "bs(x, df=5)",
        "demean(x)",
        "np.cumsum(x)",
        "pd.qcut(x, 3)",
    ],
)
def test_an_expression_across_rows_is_refused(data, term):
    with refused("across rows", "Dask"):
        rg.ols(f"y ~ {term}", split(data, 0)).fit()


def test_what_needs_all_rows_is_refused_by_name(fits):
    with refused("model.exog", "Dask"):
        _ = fits[0].model.exog
    with refused("HAC", "Dask"):
        fits[0].with_cov("HAC")


def test_errors_count_the_rows_of_all_partitions(data):
    with refused("log(people)", f"{(data.people == 0).sum()} rows"):
        rg.ols("y ~ log(people)", split(data, 0)).fit()
    with refused("No rows are left"):
        rg.ols("y ~ x", split(data, 0), subset="x > 100").fit()


def reading(data, log, change=False):
    """Partitions that note each read, and the columns that it asked for."""

    def read(i, columns=None):
        log.append(columns)
        piece = data.iloc[i * 200 : (i + 1) * 200]
        piece = piece.assign(x=piece.x.to_numpy()[::-1]) if change and len(log) > 4 else piece
        return piece if columns is None else piece[columns]

    return dd.from_map(
        read, range(3), meta=data.iloc[:0], label=str(id(log)), enforce_metadata=False
    )


@pytest.mark.parametrize(("cov_type", "passes"), [("nonrobust", 1), ("HC3", 2)])
def test_only_the_models_columns_are_read_and_only_so_often(data, cov_type, passes):
    log = []
    with dask.config.set(scheduler="sync"):
        rg.ols("y ~ x + z + w", reading(data, log)).fit(cov_type=cov_type)
    assert len(log) == 3 * passes + 1
    assert all(sorted(columns) == ["w", "x", "y", "z"] for columns in log)


def test_data_that_change_between_passes_are_an_error(data):
    with dask.config.set(scheduler="sync"), refused("changed between passes"):
        rg.ols("y ~ x", reading(data, [], change=True)).fit(cov_type="HC1")


def test_a_cluster_survives_losing_a_worker(data, tmp_path):
    def die_once(piece, marker):
        if piece.index[0] == 200 and len(list(Path(marker).iterdir())) < 3:
            (Path(marker) / f"{len(list(Path(marker).iterdir()))}").touch()
            if len(list(Path(marker).iterdir())) == 2:  # in the second pass
                os._exit(1)
        return piece

    data.to_parquet(tmp_path / "data.parquet", row_group_size=100, index=True)
    (marker := tmp_path / "reads").mkdir()
    formula = "y ~ x + town + center(z) | year"
    options = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
    }
    with LocalCluster(processes=True, silence_logs=50, **options) as cluster, Client(cluster):
        frame = dd.read_parquet(tmp_path / "data.parquet", split_row_groups=True)
        frame = frame.map_partitions(die_once, str(marker), meta=frame._meta)
        lazy = rg.ols(formula, frame).fit(cluster="firm")
        residuals = lazy.resid.compute()
        with refused("log(people)"):
            rg.ols("y ~ log(people)", frame).fit()
    assert len(list(marker.iterdir())) == 3
    eager = rg.ols(formula, data).fit(cluster="firm")
    agree(lazy, eager)
    close(residuals, eager.resid, 0, 1e-10)
