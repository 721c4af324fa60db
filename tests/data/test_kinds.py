import datetime as dt
import warnings
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from support import classifier, encoded, table

from automl_forest import AutoForestError, AutoForestWarning, load
from automl_forest.contract.cells import Cells
from automl_forest.data.kinds import Category, Date, Duration, Number, Text
from automl_forest.data.kinds.numerals import read_numerals
from automl_forest.data.schema import Schema

X, value, label = table()
rng = np.random.default_rng(0)


def learned(column, name="it", declared=None):
    """What a column is taken for, beside another one."""
    frame = pd.DataFrame({name: column}).assign(other=lambda frame: np.arange(len(frame)) % 2)
    return Schema.learn(frame, columns=declared and {name: declared}).columns[0]


def values(column, declared=None):
    return learned(column, declared=declared).values(Cells(pd.Series(column)))


def days(*dates):
    return [(pd.Timestamp(each) - pd.Timestamp("1970")) / pd.Timedelta(1, "D") for each in dates]


@pytest.mark.parametrize("repeats", [1, 400])
@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["$1,234.50", "$(5.00)", "($7)", "-$2", "$-3", "$-", "$ -", "4"], [1234.5, -5, -7, -2, -3, 0, 0, 4]),
        (["1,034", "12", "1,200,300", "1,23,456"], [1034, 12, 1_200_300, 123_456]),
        (["1,034", "950"], [1034, 950]),
        (["1.034", "950"], [1.034, 950]),
        (["1.034", "2,5", "-1,5e-3", "n/a"], [1034, 2.5, -0.0015, np.nan]),
        (["1.234,5 €", "12 €", "- €", "-45.000 €"], [1234.5, 12, 0, -45_000]),
        (["1 234,5", "1\u202f000", "\u22123"], [1234.5, 1000, -3]),
        (["CHF 1'234.50", "CHF 3"], [1234.5, 3]),
        (["23.4 kmpl", "19 KMPL", "NA"], [23.4, 19, np.nan]),
        (["1 year", "12 years"], [1, 12]),
        (["12%", "5.5 %", "3-", "+2"], [12, 5.5, -3, 2]),
        (["\uff11\uff12", "١٢", "5.", ".5", "1e3", "true"], [12, 12, 5, 0.5, 1000, 1]),
    ],
)
def test_numbers_in_any_spelling(cells, expected, repeats):
    for dtype in (object, "string"):
        np.testing.assert_allclose(values(pd.Series(cells * repeats, dtype=dtype)), expected * repeats)


def test_bounds_are_told_apart_on_the_right_sides():
    column = ["<15", "< 15", "15", "100", ">100", "100+", *map(str, range(16, 99))]
    low, also_low, first, last, high, also_high = encoded(column)[:6, 0]
    assert low == also_low < first < last < high == also_high
    assert type(learned(["<=50K", ">50K"] * 20)) is Category


def test_units_are_never_mixed_up():
    column = [f"{n} {'kg' if n % 3 else 'g'}" for n in range(1, 60)]
    np.testing.assert_array_equal(encoded(column, ["5 kg", "5 g"]), [[5, 1], [5, 0]])
    assert type(learned(["1", "2", "2b"] * 20)) is type(learned(["3G", "4G"] * 20)) is Category
    for fitted, new in ((["5 kg", "6 kg"], "7 g"), (["$5", "$6"], "€7"), ([0.1, 0.2], "15%")):
        with pytest.raises(AutoForestError, match=f"'it' needs a .*number.*row 1 holds '{new}'"):
            encoded(fitted, [new])


def test_a_spelling_comes_from_the_whole_column_or_else_the_table():
    assert values([*map(str, range(2000)), "1,5"])[-1] == 1.5
    assert values([*(f"{n}.000" for n in range(1, 900)), "1,5"])[0] == 1000
    assert values(["45.000", "80.000"], "decimal-comma").tolist() == [45_000, 80_000]

    schema = Schema.learn(pd.DataFrame({"price": ["45.000", "900"], "size": ["1,5", "2"]}))
    for row, expected in (
        (["45.000", "2"], 45_000),
        (["45.000", "2.5"], 45),
        (["45.5", "2"], 45.5),
        ([4.125, 2], 4.125),
    ):
        assert schema.encode(pd.DataFrame([row], columns=["price", "size"])).values[0, 0] == expected


def test_typed_numbers_have_no_spelling():
    exact = [Decimal("4.125"), None]
    for typed in ([4.125, None], exact, pd.array(exact, pd.ArrowDtype(pa.decimal128(9, 3)))):
        np.testing.assert_array_equal(encoded(["45.000", "1,5"], typed)[:, 0], [4.125, np.nan])


def test_each_column_keeps_its_own_spelling():
    frame = pd.DataFrame({"ours": ["45.000", "1,5"], "theirs": ["2.5", "1,000"]})
    schema = Schema.learn(frame)
    assert [schema.encode(frame[at : at + 1]).values.tolist() for at in (0, 1)] == [[[45_000, 2.5]], [[1.5, 1000]]]


@pytest.mark.parametrize("seed", range(8))
def test_long_columns_are_read_as_their_single_cells(seed):
    rng = np.random.default_rng(seed)
    form = ["{:.2f}", "${:,.2f}", "{:,.0f}", "{:.3f} kg"][seed % 4]
    cells = [form.format(each) for each in rng.normal(0, 2000, 400)]
    cells[3::50] = ["NA", "", "1e-05", "(3)", "<2", "oops", None, "1,500"]
    column = pd.Series(cells, dtype="string").str.translate(str.maketrans(",.", ".,") if seed > 3 else {})
    whole, parts = (read_numerals(Cells(each)) for each in (column, column.astype("category")))
    assert (whole.words, whole.proves, whole.has_bounds) == (parts.words, parts.proves, parts.has_bounds)
    assert {unit: sorted(rows) for unit, rows in whole.units.items()} == {
        unit: sorted(rows) for unit, rows in parts.units.items()
    }
    reader = Number("it", "decimal-comma" if seed > 3 else None, lenient=True)
    np.testing.assert_array_equal(reader.values(Cells(column)), reader.values(Cells(column.astype("category"))))


@pytest.mark.parametrize(
    ("words", "n_rows", "kind"),
    [
        (["A1", "B2"], 400, Category),
        (["A1", "B2"], 20, Category),
        (["A", "B"], 400, Category),
        (["unknown"], 100, Number),
        (["about 7"], 1, Number),
    ],
)
def test_words_among_numbers_are_codes_or_gaps(words, n_rows, kind):
    assert type(learned([*map(str, range(100, 140))] * 3 + words * n_rows)) is kind


def test_whatever_becomes_a_gap_is_counted():
    text = X["a"].round(3).astype(str).mask(X.index < 3, "refused").mask(X.index == 9, "#REF!")
    notes = classifier(learners="linear").fit(X.assign(a=text, b=X["b"].mask(X.index == 1, np.inf)), label).notes_
    assert notes == ["Read as gaps: 4 in 'a' ('refused', '#REF!'), 1 in 'b' ('inf')."]


@pytest.mark.parametrize(
    "codes",
    [[0, 10**9 + 1, 10**9 + 2], [2**60 + k for k in range(3)], [0, 2**60, 2**60 + 1], [10**22 + k for k in range(3)]],
)
def test_long_codes_are_kept_apart(codes):
    for column in (codes * 10, [str(code) for code in codes] * 20):
        assert len(set(encoded(column)[:, 0])) == 3
    assert len(set(encoded(2**60 + np.arange(50))[:, 0])) == 50
    assert type(learned(rng.integers(10**9, size=500))) is Number


@pytest.mark.parametrize(
    ("fitted", "new"),
    [
        (pd.Categorical([1, 1, 2, 3]), ["1.0", "2.00"]),
        (["01234", "01234", "20000"], [1234, 20000.0]),
        (["01234", "01234", "20000"], ["1234", "20000.0"]),
        (pd.Categorical([1234, 1234, 5]), ["01234", "005"]),
        (["St. John's", "St. John's", "New York"], ["ST. JOHN\u2019S", "new  york "]),
        (["01", "01", "1"], ["01", "1"]),
    ],
)
def test_a_category_is_found_however_it_is_written(fitted, new):
    assert encoded(fitted, new)[:, 0].tolist() == [0, 1]


def test_case_is_merged_unless_it_has_meaning():
    assert learned(["Berlin"] * 3 + ["BERLIN", "berlin", "ny", "NY", "NY"]).levels == ["Berlin", "NY"]
    for levels in (["a", "A", "b"], ["AA", "Aa", "aa"], ["mW", "MW", "kW"]):
        assert sorted(learned(levels * 2).levels) == sorted(levels)
    assert len(learned(["Bob", "BOB"] * 2, declared="case-sensitive").levels) == 2
    notes = classifier(learners="linear").fit(X.assign(town=["Bonn", "Bonn", "BONN", "Ulm"] * 50), label).notes_
    assert notes == ["Other spellings of a category, merged: 1 in 'town'."]


def test_values_seen_once_are_not_stored(tmp_path):
    addresses = [f"person{n}@example.org" for n in range(199)]
    frame = X.assign(mail=[*addresses, addresses[0]], referrer=[*addresses[1:9], *["none"] * 100, *[None] * 92])
    model = classifier(learners="linear").fit(frame, label)
    assert "Categories seen once, and pooled: 8 in 'referrer'." in model.notes_
    model.save(tmp_path / "m")
    assert "example.org" not in repr(load(tmp_path / "m").result_) + model.report()
    np.testing.assert_array_equal(
        encoded(frame["referrer"], [addresses[1], "new", "none", None])[:, 0], [1, 1, 0, np.nan]
    )


def test_many_unknown_categories_are_named():
    model = classifier(learners="linear").fit(X, label)
    with pytest.warns(AutoForestWarning, match=r"column 'kind', \d+ of 200 rows \(3\d%\).*'renamed'"):
        model.predict(X.replace({"kind": {"x": "renamed"}}))
    with pytest.raises(AutoForestError, match=r"'kind' holds none of the categories.*'new [xyz]'"):
        model.predict(X.assign(kind="new " + X["kind"]))
    with warnings.catch_warnings(action="error"):
        model.predict(X.assign(kind=X["kind"].mask(X.index < 2, "new")))
        model.predict(X.head(2).assign(kind="new"))
        model.predict(X.assign(kind=None))
        names = [f"n{each}" for each in rng.zipf(1.3, 2000)]
        encoded(names[:1000], names[1000:])


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (
            ["1/31/2021 02:34:00 PM", "2/1/2021 12:05 AM", "2/1/2021 9 am"],
            ["2021-01-31 14:34", "2021-02-01 00:05", "2021-02-01 09:00"],
        ),
        (["01.02.2021", "13.02.2021 14:34:00"], ["2021-02-01", "2021-02-13 14:34"]),
        (["2021-03", "2021-11", "12/2021", "2022Q2"], ["2021-03", "2021-11", "2021-12", "2022-04"]),
        (
            ["May 3, 2021", "3-Sep-21", "Tue, 2nd March 2021", "Mar-2018"],
            ["2021-05-03", "2021-09-03", "2021-03-02", "2018-03"],
        ),
        (["2021/3/1 10:00 +0100", "2021-03-01 10:00 UTC"], ["2021-03-01 09:00", "2021-03-01 10:00"]),
        (["2021年3月1日", "2021-03-02"], ["2021-03-01", "2021-03-02"]),
        (["25/03/55", "01/02/88", "13/12/04"], ["1955-03-25", "1988-02-01", "2004-12-13"]),
        (["25/03/55", "01/02/61"], ["1955-03-25", "1961-02-01"]),
        (["25/03/24", "01/02/31"], ["2024-03-25", "2031-02-01"]),
        (["25/03/25", "01/02/1931"], ["1925-03-25", "1931-02-01"]),
        (pd.period_range("2021-03", periods=2, freq="M"), ["2021-03", "2021-04"]),
        (
            pd.array([dt.date(1955, 3, 25), None, dt.date(2020, 1, 1)], pd.ArrowDtype(pa.date32())),
            ["1955-03-25", None, "2020"],
        ),
    ],
)
def test_dates_are_read_whichever_row_comes_first(cells, expected):
    expected = [days(each)[0] if each else np.nan for each in expected]
    np.testing.assert_array_equal(values(cells), expected)
    np.testing.assert_array_equal(values(cells[::-1]), expected[::-1])


@pytest.mark.parametrize(
    "cells",
    [
        ["02:34:00 PM", "12:00 AM", None],
        ["14:34:00", "0:00", "NA"],
        ["0 days 14:34:00", "0 days", ""],
        [dt.time(14, 34), dt.time(0), None],
        pd.to_timedelta(["14:34:00", "0s", None]),
        pd.array([dt.timedelta(minutes=874), dt.timedelta(0), None], pd.ArrowDtype(pa.duration("s"))),
    ],
)
def test_times_of_day_and_durations_are_seconds(cells):
    assert type(learned(cells)) is Duration
    np.testing.assert_array_equal(values(cells), [52_440, 0, np.nan])


def test_the_order_of_day_and_month_is_that_of_the_fit():
    assert encoded(["01/02/2020", "13/02/2020"], ["03/02/2020"])[0, 0] == 2
    assert encoded(["01/02/2020", "13/02/2020"], ["02/03/2020", "02/14/2020"])[:, 0].tolist() == [2, 13]
    with pytest.raises(AutoForestError, match=r"'01/02/2020' could be day first.*--column it=day-first"):
        learned(["01/02/2020", "03/04/2020"])
    assert values(["01/02/2020", "03/04/2020"], "month-first").tolist() == days("2020-01-02", "2020-03-04")


def test_digits_are_dates_where_the_user_says_so():
    for digits in ([44_811, 44_812], ["20220907", "20220908"], [1_662_508_800, 1_662_595_200]):
        assert type(learned(digits)) is Number
        assert values(digits, "date").tolist() == days("2022-09-07", "2022-09-08")
    with pytest.warns(AutoForestWarning, match="spreadsheet's dates.*--column due_date=date"):
        classifier(learners="linear").fit(X.assign(due_date=rng.integers(44_000, 45_000, len(X))), label)


@pytest.mark.parametrize("zone", ["America/New_York", dt.timezone(dt.timedelta(hours=5.5))])
def test_a_time_with_no_zone_is_taken_in_that_of_the_fit(zone):
    zoned = pd.Series(pd.date_range("2021-01-01", periods=9, freq="971h", tz=zone))
    naive = zoned.dt.tz_localize(None)
    for new in (naive, naive.astype(str), zoned.astype(str)):
        np.testing.assert_array_equal(encoded(zoned, new), encoded(zoned))
    if isinstance(zone, str):
        with pytest.raises(AutoForestError, match="needs a UTC offset"):
            encoded(zoned.astype(str), naive)
    else:
        np.testing.assert_array_equal(encoded(zoned.astype(str), naive), encoded(zoned))


@pytest.mark.parametrize(
    ("name", "column", "kind"),
    [
        ("day", np.arange(1, 101), Number),
        ("t", np.arange(100), Number),
        ("week_number", np.arange(100), Number),
        ("bearing", [f"{3 * n:03}" for n in range(100)], Number),
        ("zip", ["20095"] * 300 + ["01067", "01069"] * 2, Category),
        ("stamp", [f"1/{n % 28 + 1}/2021 {n % 12 + 1}:{n % 60:02}:00 PM" for n in range(100)], Date),
        ("review", ["这家餐厅的菜" + "".join(rng.choice(list("很好吃不太差服务慢"), 8)) for _ in range(100)], Text),
    ],
)
def test_what_is_no_identifier(name, column, kind):
    assert type(learned(column, name)) is kind


def test_text_without_spaces_is_understood():
    y = rng.integers(2, size=300)
    reviews = pd.DataFrame(
        {"it": ["".join(rng.choice(list("这家餐厅的菜服务"), 9)) + ["难吃", "很好"][each] for each in y]}
    )
    assert classifier(learners="linear").fit(reviews[:200], y[:200]).score(reviews[200:], y[200:]) > 0.95
