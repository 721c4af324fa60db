import datetime as dt

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from support import classifier, encoded, regressor, table

from automl_forest.contract.errors import AutoForestError, AutoForestWarning
from automl_forest.data import schema as schema_module
from automl_forest.data.fingerprint import fingerprint
from automl_forest.data.schema import Schema

X, value, label = table()
EVERY_KIND = ["linear", "svm", "knn", "naive_bayes", "random_forest", "lightgbm", "xgboost", "catboost", "mlp"]


@pytest.fixture(scope="module")
def model():
    return classifier(learners=EVERY_KIND, stages=["target_encoding", "arithmetic"], cv=2).fit(X, label)


def test_a_row_scores_the_same_alone_or_in_any_batch(model):
    new = X.head(12).assign(kind=["never seen", None, *X["kind"][2:12]])
    together = model.predict_members(new)
    for row in range(len(new)):
        for key, alone in model.predict_members(new[row : row + 1]).items():
            np.testing.assert_allclose(alone[0], together[key][row], atol=1e-4, err_msg=key)


def test_columns_are_matched_by_name(model):
    np.testing.assert_array_equal(model.predict_proba(X[["kind", "b", "a"]].assign(more=1)), model.predict_proba(X))
    np.testing.assert_array_equal(model.predict_proba(X.rename(columns=str.upper)), model.predict_proba(X))
    with pytest.raises(AutoForestError, match=r"lacks columns.*'b'"):
        model.predict(X.drop(columns="b"))


@pytest.mark.parametrize("names", [["a:b", "x[0]", '{"j"}'], [0, 1, 2], ["größe", "年齢", "a b"], ["a", 1, (2, 3)]])
def test_any_column_names_work(names):
    renamed = X.set_axis(names, axis=1)
    assert classifier(learners=["lightgbm", "xgboost"]).fit(renamed, label).score(renamed, label) > 0.8


def test_a_repeated_name_is_named():
    with pytest.raises(AutoForestError, match="twice: 'a'"):
        classifier().fit(X.set_axis(["a", "a", "c"], axis=1), label)


@pytest.mark.parametrize("huge", [np.inf, -np.inf, 1e300])
def test_huge_values_are_gaps_everywhere(model, huge):
    np.testing.assert_array_equal(model.predict_proba(X.assign(a=huge)), model.predict_proba(X.assign(a=np.nan)))
    for numbers in (X[["a", "b"]], X[["a", "b"]].to_numpy()):
        spoiled = numbers + np.where(np.arange(len(X)) % 9, 0, huge)[:, None]
        gappy = numbers + np.where(np.arange(len(X)) % 9, 0, np.nan)[:, None]
        np.testing.assert_array_equal(
            classifier().fit(spoiled, label).predict_proba(spoiled), classifier().fit(gappy, label).predict_proba(gappy)
        )


def test_a_constant_column_with_one_gap_and_an_empty_one():
    odd = X.assign(flat=[np.nan] + [1.0] * (len(X) - 1), empty=None, same="s")
    model = classifier(learners=EVERY_KIND, cv=2).fit(odd, label)
    assert model.score(odd, label) > 0.8
    assert "'empty'" in " ".join(model.notes_) and "'same'" in " ".join(model.notes_)


def test_a_table_with_nothing_to_learn_from_predicts_the_class_shares():
    flat = np.ones((60, 2))
    probabilities = classifier(learners=EVERY_KIND, cv=2).fit(flat, np.arange(60) % 3 == 0).predict_proba(flat)
    np.testing.assert_allclose(probabilities[:, 1], 1 / 3, atol=0.1)


def test_nullable_types():
    np.testing.assert_array_equal(encoded(pd.array([3, pd.NA, 5], "Int64"))[:, 0], [3, np.nan, 5])
    np.testing.assert_array_equal(encoded(pd.array([True, pd.NA, False], "boolean"))[:, 0], [1, np.nan, 0])
    np.testing.assert_array_equal(encoded(pd.array(["b", pd.NA, "a", "b"], "string"))[:, 0], [0, np.nan, 1, 0])


@pytest.mark.parametrize(
    "dates",
    [
        ["2020-01-31", "2020-02-02", "2700-01-31"],
        ["31/01/2020", "02/02/2020", "31/01/2700"],
        ["1/31/2020", "2/2/2020", "1/31/2700"],
        ["Jan 31, 2020", "Feb 2, 2020", "Jan 31, 2700"],
        ["2020-01-31T02:00+02:00", "2020-02-01T19:00-05:00", "2700-01-31T00:00Z"],
        [
            dt.date(2020, 1, 31),
            dt.datetime(2020, 2, 2, 1, tzinfo=dt.timezone(dt.timedelta(hours=1))),
            dt.date(2700, 1, 31),
        ],
        np.array(["2020-01-31", "2020-02-02", "2700-01-31"], "datetime64[s]"),
    ],
)
def test_dates_in_any_spelling(dates):
    far = (dt.date(2700, 1, 31) - dt.date(2020, 1, 31)).days
    expected = [[0, 0, 30, 4], [2, 1, 1, 6], [far, 0, 30, dt.date(2700, 1, 31).weekday()]]
    np.testing.assert_array_equal(encoded(dates), expected)
    np.testing.assert_array_equal(encoded(["2020-01-31", "2020-02-02", "2700-01-31"], dates), expected)


def test_a_zone_aware_column_is_read_in_utc():
    moments = pd.date_range("2021-03-01", periods=5, freq="7h", tz="UTC")
    np.testing.assert_array_equal(encoded(moments, moments.tz_convert("Asia/Tokyo")), encoded(moments))


def test_text_in_a_numeric_column(model):
    np.testing.assert_array_equal(encoded([1.0, 2.0], ["N/A", " 2.5", "?", None])[:, 0], [np.nan, 2.5, np.nan, np.nan])
    with pytest.raises(AutoForestError, match="'a' needs a number, but row 2 holds 'twelve'"):
        model.predict(X.head(2).assign(a=["1", "twelve"]))


def test_none_and_na_are_real_categories():
    assert len(set(encoded(["None", "NA", "Brick", "None"])[:, 0])) == 3


def test_a_category_is_the_same_as_number_or_text():
    np.testing.assert_array_equal(encoded(pd.Categorical([7, 7, 9]), ["9", 7.0, 7])[:, 0], [1, 0, 0])


def test_large_numbers_keep_their_differences():
    assert len(set(encoded(1.7e9 + np.arange(50.0))[:, 0])) == 50


@pytest.mark.parametrize(
    ("name", "ids"),
    [("n", np.arange(200)), ("CustomerId", 1000 + 3 * np.arange(200)), ("code", [f"c{n}" for n in range(200)])],
)
def test_identifiers_are_left_out_and_reported(name, ids):
    noise = X.assign(**{name: ids})
    model = classifier().fit(noise, np.arange(200) >= 100)
    assert model.notes_ == [f"Left out (an identifier): {name!r}."]
    assert model.oof_score_ > 0.6


@pytest.mark.parametrize(
    ("make", "y", "copy"), [(classifier, label, np.char.upper(label)), (regressor, value, np.exp(-value))]
)
def test_a_copy_of_the_target_is_named(make, y, copy):
    with pytest.warns(AutoForestWarning, match="read from 'oops'"):
        make().fit(X.assign(oops=copy), y)
    assert not make().fit(X, y).notes_


def test_containers_agree():
    expected = classifier().fit(X, label).predict_proba(X)
    for same in (
        pl.from_pandas(X),
        X.to_numpy(),
        X.to_numpy().tolist(),
        X.astype({"kind": "category"}),
        X.astype({"kind": object}),
    ):
        np.testing.assert_array_equal(classifier().fit(same, label).predict_proba(same), expected)
    numbers = X[["a", "b"]].clip(0).fillna(0).to_numpy()
    np.testing.assert_array_equal(
        classifier().fit(sparse.coo_array(numbers), label).predict_proba(sparse.csc_matrix(numbers)),
        classifier().fit(numbers, label).predict_proba(numbers),
    )


def test_wide_sparse_input_is_never_made_dense(monkeypatch):
    monkeypatch.setattr(schema_module, "DENSE_COLUMNS", 5)
    rng = np.random.default_rng(0)
    word = rng.integers(100, size=600)
    wide = sparse.csr_matrix((np.ones(600), (np.arange(600), word * 10_000)), (600, 1_000_000))
    assert classifier().fit(wide[:500], word[:500] % 2).score(wide[500:], word[500:] % 2) > 0.9


def test_free_text_is_understood():
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=300)
    text = pd.DataFrame(
        {"review": [" ".join([*rng.choice(list("abcdefgh"), 6), ["awful", "great"][each]]) for each in y]}
    )
    assert classifier().fit(text[:200], y[:200]).score(text[200:], y[200:]) > 0.95


def test_a_table_past_the_limits_is_refused():
    with pytest.raises(AutoForestError, match="100,000 columns"):
        classifier().fit(np.zeros((2, 100_001)), [0, 1])


@settings(derandomize=True, deadline=None, max_examples=150)
@given(
    st.lists(
        st.one_of(st.none(), st.booleans(), st.integers(), st.floats(), st.text(max_size=6)), min_size=1, max_size=30
    )
)
def test_any_column_encodes_row_by_row(cells):
    column = pd.Series(cells, dtype=object)
    whole = encoded(column)
    assert not np.isinf(whole).any()
    np.testing.assert_array_equal(
        np.concatenate([encoded(column, column[at : at + 1]) for at in range(len(cells))]), whole
    )


def test_a_sparse_table_past_the_limit_is_refused():
    with pytest.raises(AutoForestError, match="100,000,000 columns, not 1,073,741,824"):
        classifier().fit(sparse.csr_matrix((len(X), 2**30)), label)


def test_names_match_in_another_style_but_never_by_guess():
    frame = pd.DataFrame({"unit_price": [1.0, 2], "x1.2": [3.0, 4], "x12": [5.0, 6]})
    schema = Schema.learn(frame)
    renamed = frame.set_axis(["Unit Price", "X1.2", "X12"], axis=1).iloc[:, ::-1]
    np.testing.assert_array_equal(schema.encode(renamed).values, frame)
    with pytest.raises(AutoForestError, match=r"lacks columns.*'x1.2'"):
        schema.encode(frame.drop(columns="x1.2"))


def test_columns_of_several_levels_and_rows_as_dicts():
    nested = X.set_axis(pd.MultiIndex.from_tuples([("a", 1), ("a", 2), ("kind", 0)]), axis=1)
    expected = classifier(learners="linear").fit(nested, label).predict_proba(nested[:3])
    model = classifier(learners="linear").fit(X, label)
    for rows in (X[:3].to_dict("records"), X[:3].to_dict("list")):
        np.testing.assert_array_equal(model.predict_proba(rows), expected)
    np.testing.assert_allclose(model.predict_proba(X.iloc[1].to_dict()), expected[1:2], atol=1e-6)


def test_the_fingerprint_follows_the_cells_and_not_their_storage():
    frame = X.assign(day=pd.date_range("2020", periods=len(X), unit="s"), mixed=[1, "a"] * 100)
    same = frame.astype({"kind": object, "day": "datetime64[ns]"}).set_index(frame.index + 5)
    assert fingerprint(same) == fingerprint(pd.concat([frame[:50], frame[50:]])) == fingerprint(frame)
    others = [frame, frame[::-1], frame.rename(columns={"a": "c"})]
    others += [frame.assign(**{name: frame[name].shift()}) for name in frame]
    others += [np.eye(3), np.eye(3)[::-1], sparse.csr_matrix(np.eye(3)), sparse.csr_matrix(np.eye(3)[::-1])]
    assert len(set(map(fingerprint, others))) == len(others)
