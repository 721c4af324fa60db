"""Values that are easily misread, each beside the plain form that it must match."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from support import classifier, table

from automl_forest.data.raw import as_raw
from automl_forest.data.schema import Schema

STEPS = np.arange(200) % 40


def encoded(training, new=None):
    return Schema.learn(as_raw(training)).encode(as_raw(training if new is None else new)).values


def test_minutes_and_seconds_beside_hours_are_minutes_in_any_batch():
    short = {"t": [f"{30 + at}:10" if at < 30 else f"1:{at - 30:02}:10" for at in STEPS]}
    np.testing.assert_array_equal(encoded(short)[:, 0], 60 * (30 + STEPS) + 10)
    assert encoded(short, {"t": ["12:30"]})[0, 0] == 750
    assert encoded({"t": ["14:30", "9:15:20", "23:00"]})[0, 0] == 14.5 * 3600


def test_long_whole_numbers_beside_a_null_keep_their_digits():
    codes = [2**60 + int(at) if at else None for at in STEPS]
    expected = encoded(pd.DataFrame({"c": pd.array(codes, "Int64")}))
    assert len(np.unique(expected)) == 40
    for same in (pl.DataFrame({"c": codes}), {"c": codes}, [{"c": each} for each in codes]):
        np.testing.assert_array_equal(encoded(same), expected)


def test_a_zero_among_large_numbers_does_not_merge_the_others():
    assert len(np.unique(encoded({"seen": np.where(STEPS, 1.7e9 + STEPS + 0.5, 0)}))) == 40


def test_a_spreadsheets_months_are_dates():
    months = pd.date_range("1995", periods=200, freq="MS")
    np.testing.assert_array_equal(encoded({"m": months.strftime("%b-%y")}), encoded({"m": months}))


@pytest.mark.parametrize(("yes", "no"), [("positive", "negative"), ("Presence", "Absence")])
def test_a_word_for_yes_is_the_positive_class_even_if_it_is_common(yes, no):
    X, value, _ = table()
    assert classifier(learners="linear").fit(X, np.where(value > -1.5, yes, no)).pos_label_ == yes


@pytest.mark.filterwarnings("ignore:A column-vector")
def test_the_order_of_classes_is_found_in_any_container():
    X, value, _ = table()
    order = ["low", "mid", "high"]
    words = np.array(order)[np.digitize(value, [-1, 1])]
    for y in (pd.DataFrame({"y": pd.Categorical(words, order, True)}), pl.Series(words, dtype=pl.Enum(order))):
        assert classifier(learners="linear", metric="quadratic_kappa").fit(X, y).classes_.tolist() == order
