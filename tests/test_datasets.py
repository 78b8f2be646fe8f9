import csv
from importlib import import_module
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from regress import datasets
from regress.errors import RegressError

FOLDER = Path(__file__).parents[1] / "datasets"
SHAPES = {
    "card": (3010, 34),
    "earnings": (526, 24),
    "engel": (235, 2),
    "grunfeld": (220, 5),
    "longley": (16, 7),
    "macrodata": (203, 14),
    "stackloss": (21, 4),
    "wage2": (935, 17),
    "wagepan": (4360, 44),
}


def test_names():
    assert datasets.names() == list(SHAPES)


@pytest.mark.parametrize("name", SHAPES)
def test_every_value_is_the_one_in_the_file(name):
    frame = datasets.load(name)
    assert frame.shape == SHAPES[name]
    rows = list(csv.DictReader((FOLDER / f"{name}.csv").read_text().splitlines()))
    for column in frame.columns.drop("firm", errors="ignore"):
        assert frame[column].dtype in (np.int64, np.float64)
        np.testing.assert_array_equal(frame[column], [float(row[column] or "nan") for row in rows])


@pytest.mark.parametrize("name", ["engel", "grunfeld", "longley", "macrodata", "stackloss"])
def test_data_match_statsmodels(name):
    original = import_module(f"statsmodels.datasets.{name}").load_pandas().data
    pd.testing.assert_frame_equal(datasets.load(name), original, check_dtype=False, rtol=1e-14)


def test_earnings_give_the_textbook_regression():
    frame = datasets.load("earnings")
    slope, intercept = np.polyfit(frame["education"], frame["earnings"], 1)
    assert (round(intercept, 2), round(slope, 2)) == (-0.90, 0.54)


@pytest.mark.parametrize("name", SHAPES)
def test_description_has_source_licence_and_every_column(name):
    text = datasets.describe(name)
    assert "Source: " in text
    assert "Licence: " in text
    rows = [line.split("|") for line in text.splitlines() if line.startswith("| ")][1:]
    assert [row[1].strip() for row in rows if row[2].strip()] == list(datasets.load(name))


def test_each_load_is_a_fresh_copy():
    frame = datasets.load("engel")
    frame.loc[0, "income"] = -1
    assert datasets.load("engel").loc[0, "income"] > 0


@pytest.mark.parametrize("function", [datasets.load, datasets.describe])
def test_unknown_name_lists_the_choices(function):
    with pytest.raises(RegressError, match=r"'wages'.*card, earnings.*wagepan"):
        function("wages")
