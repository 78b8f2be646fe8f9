"""lag, lead and diff follow the calendar, within units."""

import numpy as np
import pandas as pd
import pytest
from support import close, is_regression_of, refused

import regress as rg

CALENDARS = {
    "years": lambda t: 1990 + t,
    "every five years": lambda t: 1900 + 5 * t,
    "fractions": lambda t: 2000 + t / 12,
    "nullable": lambda t: pd.array(t, "Int64"),
    "quarters": lambda t: pd.period_range("2000Q1", periods=40, freq="Q")[t],
    "month ends": lambda t: pd.date_range("2000-01-31", periods=40, freq="ME")[t],
    "quarter starts": lambda t: pd.date_range("2000-01-01", periods=40, freq="QS")[t],
    "weeks": lambda t: pd.date_range("2000-01-03", periods=40, freq="W")[t],
    "working days": lambda t: pd.bdate_range("2000-01-03", periods=40)[t],
    "days over a clock change": lambda t: pd.date_range(
        "2021-03-10", periods=40, tz="Europe/Paris"
    )[t],
    "hours": lambda t: pd.date_range("2021-03-28", periods=40, freq="h", tz="Europe/Paris")[t],
    "date objects": lambda t: pd.date_range("2000-01-01", periods=40).date[t],
}


@pytest.fixture
def panel():
    rng = np.random.default_rng(0)
    full = pd.DataFrame({"firm": np.repeat(list("abcd"), 30), "t": np.tile(np.arange(30), 4)})
    full[["x", "y"]] = rng.normal(size=(120, 2))
    return full[full.t != 7].sample(frac=0.85, random_state=0)


def earlier(panel, column, periods):
    values = panel.set_index(["firm", "t"])[column]
    return values.reindex(list(zip(panel.firm, panel.t - periods, strict=True))).to_numpy()


@pytest.mark.parametrize("calendar", CALENDARS)
def test_shuffled_rows_with_gaps(panel, calendar):
    panel["when"] = CALENDARS[calendar](panel.t.to_numpy())
    fit = rg.ols("y ~ lag(y) + lead(x, 2) + diff(x)", panel, time="when", unit="firm").fit()
    columns = np.array(
        [earlier(panel, "y", 1), earlier(panel, "x", -2), panel.x - earlier(panel, "x", 1)]
    )
    used = ~np.isnan(columns).any(axis=0)
    is_regression_of(fit, panel.y[used], *columns[:, used])


def test_a_lag_reaches_outside_the_subset(panel):
    fit = rg.ols("y ~ lag(x)", panel, "t >= 20", time="t", unit="firm").fit()
    used = (panel.t >= 20) & ~np.isnan(x := earlier(panel, "x", 1))
    is_regression_of(fit, panel.y[used], x[used])


def test_labels_lag_too(panel):
    panel["sign"] = np.where(panel.x > 0, "up", "down")
    fits = [rg.ols(f"y ~ lag({v})", panel, time="t", unit="firm").fit() for v in ("sign", "x > 0")]
    used = ~np.isnan(x := earlier(panel, "x", 1))
    for fit in fits:
        is_regression_of(fit, panel.y[used], x[used] > 0)


def test_predictions_keep_the_fits_period(panel):
    fit = rg.ols("y ~ lag(x)", panel, time="t", unit="firm").fit()
    close(fit.predict(panel).dropna(), fit.fittedvalues)
    assert fit.predict(panel[panel.t % 2 == 0]).isna().all()


@pytest.mark.parametrize(
    ("change", "options", "words"),
    [
        ({}, {}, "time="),
        ({}, {"time": "t"}, "unit="),
        ({"t": lambda d: d.t // 2}, {"time": "t", "unit": "firm"}, "repeated"),
        ({"t": lambda d: d.t.mask(d.t == 3)}, {"time": "t", "unit": "firm"}, "missing"),
        ({"t": lambda d: "Q" + d.t.astype(str)}, {"time": "t", "unit": "firm"}, "to_datetime"),
        (
            {"t": lambda d: 200001 + d.t // 12 * 100 + d.t % 12},
            {"time": "t", "unit": "firm"},
            "to_datetime",
        ),
        ({"t": lambda d: np.sqrt(d.t)}, {"time": "t", "unit": "firm"}, "regular step"),
    ],
)
def test_rows_without_a_clear_order(panel, change, options, words):
    with refused(words):
        rg.ols("y ~ lag(x)", panel.assign(**change), **options).fit()
