"""HAC, Driscoll-Kraay and Conley, against R, statsmodels and sums over all pairs."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy.special import hyp0f1
from support import blank, close, close_cov, mentions, reference, reference_data, refused, warned

import regress as rg
from regress.design import design

R = reference("covariances")
SORTED = reference_data("covariances")
RANDOM = np.random.default_rng(0)
DATA = SORTED.sample(frac=1, random_state=0).assign(
    f=lambda d: 1 + d.t % 3, lat=RANDOM.uniform(60, 90, 150), lon=RANDOM.uniform(-180, 180, 150)
)
IV = "y ~ z + [x ~ v + u]"
weighings = pytest.mark.parametrize(("case", "weights"), [("plain", None), ("weighted", "w")])
KERNELS = {
    "bartlett": lambda x: np.clip(1 - x, 0, 1),
    "parzen": lambda x: np.where(x < 0.5, 1 - 6 * x**2 + 6 * x**3, 2 * np.clip(1 - x, 0, 1) ** 3),
    "qs": lambda x: hyp0f1(2.5, -((0.6 * np.pi * x) ** 2)),
}


def by_pairs(frame, pairs, weights=None, instrumented=False, effects=False):
    """The covariance of z and x, with a weight for each pair of rows and the factor n / (n - k)."""
    root = np.sqrt(frame[[weights]].to_numpy()) if weights else 1
    rest = pd.get_dummies(frame.firm) if effects else np.ones(len(frame))
    X, y = np.column_stack([frame.z, frame.x, rest]) * root, frame[["y"]].to_numpy() * root
    Z = np.column_stack([frame.z, frame.v, frame.u, rest]) * root if instrumented else X
    pull = np.linalg.pinv(Z @ np.linalg.lstsq(Z, X, rcond=None)[0])
    scores = pull[:2] * (y - X @ (pull @ y)).T
    return scores @ pairs @ scores.T * len(X) / (len(X) - X.shape[1])


def apart(column):
    return np.abs(np.subtract.outer(column.to_numpy(), column.to_numpy()))


def kilometres(frame):
    lat, lon = np.radians(frame.lat), np.radians(frame.lon)
    across = np.outer(np.cos(lat), np.cos(lat)) * np.sin(apart(lon) / 2) ** 2
    return 2 * 6371 * np.arcsin(np.sqrt(np.sin(apart(lat) / 2) ** 2 + across))


def slopes(fit):
    return fit.cov_params().loc[["z", "x"], ["z", "x"]]


@weighings
def test_hac_is_sandwich(case, weights):
    fit = rg.ols("y ~ x + z", DATA, weights=weights, time="t").fit("HAC")
    close_cov(fit.cov_params(), R[case]["newey_west"])
    mentions(fit.summary(), "Bartlett, 4 lags", "147 degrees")
    for kernel in KERNELS:
        for key, bandwidth in (("fixed", 6.5), ("automatic", "auto")):
            own = fit.with_cov("HAC", kernel=kernel, bandwidth=bandwidth)
            close_cov(own.cov_params(), R[case][key][kernel])
    instrumented = rg.iv(IV, DATA, weights=weights, time="t").fit(cov_type="HAC", maxlags="auto")
    close_cov(instrumented.cov_params(), R[case]["automatic_iv"])


@weighings
def test_driscoll_kraay_is_fixest(case, weights):
    for key, formula in (("dk", "y ~ x + z"), ("dk_absorbed", "y ~ x + z | firm + year")):
        fit = rg.ols(formula, DATA, weights=weights).fit("DK", time="year")
        close([fit.bse, fit.pvalues], [R[case][key]["se"], R[case][key]["p"]], 1e-8)
        close(
            fit.with_cov("DK", time="year", use_correction=np.True_).bse, R[case][key]["se"], 1e-8
        )


@pytest.mark.parametrize(
    ("cov_type", "options"),
    [
        ("HAC", {}),
        ("HAC", {"use_correction": True, "kernel": "uniform"}),
        ("HAC", {"weights_func": lambda lags: 0.5 ** np.arange(lags + 1)}),
        ("hac-panel", {"groups": np.arange(150) // 15}),
        ("hac-panel", {"groups": np.arange(150) // 15, "use_correction": "cluster"}),
        ("hac-groupsum", {"time": np.arange(150) % 15}),
        ("hac-groupsum", {"time": np.arange(150) % 15, "use_correction": "hac"}),
    ],
)
def test_statsmodels_keywords(cov_type, options):
    arguments = {"cov_type": cov_type, "cov_kwds": {"maxlags": 3, **options}}
    ours = rg.ols("y ~ x + z", SORTED).fit(**arguments, conventions="statsmodels")
    theirs = smf.ols("y ~ x + z", SORTED).fit(**arguments)
    close([ours.bse, ours.pvalues], [theirs.bse, theirs.pvalues])


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("units", [1, 7])
@pytest.mark.parametrize(("periods", "lags"), [(150, 0), (200, 5), (250, 140), (10**9, 10**7)])
def test_gaps_and_panels(kernel, units, periods, lags, monkeypatch):
    monkeypatch.setattr(design, "spans", lambda n, *_: (slice(i, i + 30) for i in range(0, n, 30)))
    times = np.r_[0, 1, 2 + np.random.default_rng(1).choice(periods - 2, 148, replace=False)]
    frame = DATA.assign(t=times, unit=DATA.t % units)
    expected = by_pairs(
        frame, KERNELS[kernel](apart(frame.t) / (lags + 1)) * (apart(frame.unit) == 0)
    )
    for rows in (frame, frame.sort_values(["unit", "t"])):
        model = rg.ols("y ~ x + z", rows, time="t", unit="unit")
        close_cov(slopes(model.fit("HAC", maxlags=lags, kernel=kernel)), expected)


def test_a_dropped_row_is_a_gap_only_on_a_calendar():
    frame = blank(SORTED, "x", [20, 21, 90]).assign(
        month=pd.date_range("2001", periods=150, freq="MS")
    )
    used, fit = frame.dropna(), rg.ols("y ~ x + z", frame).fit("HAC", maxlags=3)
    mentions(fit.summary(), "consecutive")
    close_cov(slopes(fit), by_pairs(used, KERNELS["bartlett"](apart(used.t.rank()) / 4)))
    dated = fit.with_cov("HAC", maxlags=3, time="month")
    close_cov(slopes(dated), by_pairs(used, KERNELS["bartlett"](apart(used.t) / 4)))


@pytest.mark.parametrize("weights", [None, "w"])
@pytest.mark.parametrize("instrumented", [False, True])
@pytest.mark.parametrize("effects", [False, True])
def test_every_kind_of_fit(weights, instrumented, effects):
    frame = DATA[DATA.year != 4].groupby("firm").filter(lambda rows: len(rows) > 1)
    formula = (IV if instrumented else "y ~ z + x") + " | firm" * effects
    fit = (rg.iv if instrumented else rg.ols)(formula, frame, weights=weights).fit()
    bartlett, n = KERNELS["bartlett"], len(frame)
    for pairs, options in [
        (
            bartlett(apart(frame.t) / 21) * (apart(frame.firm) == 0),
            {"cov_type": "HAC", "time": "t", "unit": "firm", "maxlags": 20},
        ),
        (
            bartlett(apart(frame.year) / 3) * 8 / 7 * (n - 1) / n,
            {"cov_type": "DK", "time": "year", "maxlags": 2},
        ),
        (
            kilometres(frame) <= 300,
            {"cov_type": "conley", "lat": "lat", "lon": "lon", "cutoff_km": 300},
        ),
    ]:
        expected = by_pairs(frame, pairs, weights, instrumented, effects)
        close_cov(slopes(fit.with_cov(**options)), expected)


@pytest.mark.parametrize(
    "options",
    [
        {"cov_type": "HAC"},
        {"cov_type": "HAC", "unit": "firm", "maxlags": "auto"},
        {"cov_type": "DK", "time": "year", "maxlags": "auto"},
        {"cov_type": "conley", "lat": "lat", "lon": "lon", "cutoff_km": 300},
    ],
)
def test_frequency_weights_repeat_rows(options):
    counted = rg.ols("y ~ x + z", DATA, weights="f", weight_type="frequency").fit(**options)
    repeated = rg.ols("y ~ x + z", DATA.loc[DATA.index.repeat(DATA.f)]).fit(**options)
    close([counted.bse, counted.pvalues], [repeated.bse, repeated.pvalues])


def test_the_automatic_bandwidth_ignores_omitted_columns():
    with warned("collinear"):
        fit = rg.ols("y ~ x + z + I(2 * z)", DATA, time="t").fit("HAC", maxlags="auto")
    close_cov(fit.cov_params().iloc[:3, :3], R["plain"]["automatic"]["bartlett"])


def test_a_cubic_in_calendar_years():
    far, near = (
        rg.ols("y ~ x + year + I(year**2) + I(year**3)", frame, time="t").fit("HAC").bse
        for frame in (DATA.assign(year=DATA.year + 2010), DATA)
    )
    close(far.iloc[[1, 4]], near.iloc[[1, 4]])


@pytest.mark.parametrize("kernel", ["uniform", "bartlett"])
@pytest.mark.parametrize(("degrees", "cutoff"), [(40, 400), (1e-3, 0.01)])
def test_conley_across_the_date_line(kernel, degrees, cutoff):
    rng = np.random.default_rng(2)
    frame = pd.DataFrame(rng.normal(size=(1500, 3)), columns=["y", "x", "z"])
    lat, lon = rng.uniform(-degrees, degrees, (2, 1200))[:, np.arange(1500) % 1200]
    frame = frame.assign(lat=lat, lon=np.where(lon > 0, lon - 180, lon + 180))
    share = kilometres(frame) / cutoff
    fit = rg.ols("y ~ x + z", frame).fit(
        "conley", lat="lat", lon="lon", cutoff_km=cutoff, kernel=kernel
    )
    pairs = share <= 1 if kernel == "uniform" else KERNELS[kernel](share)
    close_cov(slopes(fit), by_pairs(frame, pairs), 1e-8)


@pytest.mark.parametrize(
    "options",
    [
        {"cov_type": "HAC", "kernel": "uniform", "maxlags": 1},
        {"cov_type": "conley", "lat": "lat", "lon": "lon", "cutoff_km": 150},
    ],
)
def test_a_negative_variance_is_repaired(options):
    model = rg.ols("y ~ 1", pd.DataFrame({"y": [1, -1] * 10, "lat": range(20), "lon": 0}))
    with warned("positive semi-definite"):
        close(model.fit(**options, use_correction=False).bse, model.fit("HC0").bse)


@pytest.mark.parametrize(
    ("cov_type", "options", "words"),
    [
        ("HAC", {"maxlags": -1}, "maxlags=-1"),
        ("HAC", {"maxlags": 2.5}, "whole number"),
        ("HAC", {"maxlags": "many"}, "'auto'"),
        ("HAC", {"bandwidth": 0}, "positive"),
        ("HAC", {"maxlags": 2, "bandwidth": 3}, "not both"),
        ("HAC", {"kernel": "gauss"}, "parzen"),
        ("HAC", {"time": "year"}, "repeated"),
        ("HAC", {"time": "year", "unit": "firm"}, "within a unit"),
        ("HAC", {"time": DATA.t.mask(DATA.t == 3)}, "missing in 1 row"),
        ("HAC", {"unit": "t", "maxlags": "auto"}, "adjacent"),
        ("hac-panel", {"groups": np.ones(150)}, "two groups"),
        ("cluster", {"cluster": "firm", "use_correction": "no"}, "True or False"),
        ("conley", {"lat": "lat", "lon": "lon", "cutoff_km": 9, "use_correction": "no"}, "True or"),
        ("DK", {}, "needs time="),
        ("DK", {"time": np.ones(150)}, "one period"),
        ("conley", {"lat": "lat", "lon": "lon"}, "cutoff_km="),
        ("conley", {"lat": "lat", "lon": "lon", "cutoff_km": -1}, "positive"),
        ("conley", {"lat": "lon", "lon": "lat", "cutoff_km": 9}, "lon lies outside -90 to 90"),
        ("conley", {"lat": "lat", "lon": DATA.lon * 9, "cutoff_km": 9}, "outside -180 to 360"),
    ],
)
def test_refusals(cov_type, options, words):
    with refused(words):
        rg.ols("y ~ x", DATA).fit(cov_type, **options)


def test_frequency_weights_repeat_times():
    with refused("Frequency weights", "DK"):
        rg.ols("y ~ x", DATA, weights="f", weight_type="frequency", time="t").fit("HAC")


def test_a_bandwidth_longer_than_the_series():
    with warned("longer than the series", "9 periods"):
        rg.ols("y ~ x", DATA, time="year").fit("DK", maxlags=9)
