import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.datasets import load_digits, make_moons
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import TimeSeriesSplit, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

from automl_forest import CascadeClassifier, load
from automl_forest_plugins.eforest import EForest, EForestEmbedding

quick = settings(derandomize=True, deadline=None, max_examples=60)
DIGITS, LABELS = load_digits(return_X_y=True)
CATEGORICAL = [False, True, False, False, True]
CROSS_FITTED = "fit_transform is cross-fitted, so it differs from fit and then transform"


def mixed_table(random, n_rows, n_levels, gap_share):
    X = np.column_stack(
        [
            random.normal(size=n_rows),
            random.integers(n_levels, size=n_rows),
            random.integers(3, size=n_rows) * 1e30,
            np.ones(n_rows),
            random.integers(2, size=n_rows),
        ]
    )
    return np.where(random.random(X.shape) < gap_share, np.nan, X)


def squared_error(model, X, **decoding):
    return np.mean((model.inverse_transform(model.transform(X), **decoding) - X) ** 2)


@pytest.fixture(scope="module")
def fitted():
    return EForest(200, random_state=0).fit(DIGITS[:1200])


@parametrize_with_checks(
    [kind(5, supervised=supervised) for kind in (EForest, EForestEmbedding) for supervised in (False, True)],
    expected_failed_checks=lambda model: (
        dict.fromkeys(["check_transformer_general", "check_transformer_data_not_an_array"], CROSS_FITTED)
        if model.supervised and isinstance(model, EForestEmbedding)
        else {}
    ),
)
def test_is_a_scikit_learn_estimator(estimator, check):
    check(estimator)


@quick
@given(
    seed=st.integers(0, 2**32 - 1),
    n_rows=st.sampled_from([1, 2, 5, 40, 700]),
    n_levels=st.sampled_from([1, 4, 400]),
    gap_share=st.sampled_from([0, 0.2, 0.95]),
    n_trees=st.integers(1, 6),
    supervised=st.booleans(),
    representative=st.sampled_from(["mean", "midpoint"]),
)
def test_a_rule_holds_just_the_rows_with_its_code(
    seed, n_rows, n_levels, gap_share, n_trees, supervised, representative
):
    random = np.random.default_rng(seed)
    X = mixed_table(random, n_rows, n_levels, gap_share)
    model = EForest(n_trees, supervised=supervised, representative=representative, random_state=seed)
    model.fit(X, random.integers(2, size=n_rows), categorical=CATEGORICAL)
    rows = np.vstack([X[:12], mixed_table(random, 12, n_levels + 2, 0.2)])  # also new gaps and codes

    codes = model.transform(rows)

    for code, rule, rebuilt in zip(codes, model.rules(codes), model.inverse_transform(codes)):
        assert [row in rule for row in rows] == (codes == code).all(axis=1).tolist()
        assert rebuilt in rule


def test_a_range_stands_for_the_mean_of_its_training_values():
    X = np.random.default_rng(0).exponential(size=(300, 1))
    model = EForest(2, max_depth=2, random_state=0).fit(X)
    codes = model.transform(X)
    expected = pd.Series(X[:, 0]).groupby(list(codes.T)).transform("mean")
    np.testing.assert_allclose(model.inverse_transform(codes)[:, 0], expected, rtol=1e-5)


def test_categories_and_gaps_come_back():
    X = mixed_table(np.random.default_rng(0), 200, 6, 0.2).round(1)
    model = EForest(random_state=0).fit(X, categorical=CATEGORICAL)
    np.testing.assert_allclose(model.inverse_transform(model.transform(X)), X, rtol=1e-6)
    np.testing.assert_allclose(model.reconstruction_error(X), 0, atol=1e-9)


def test_rules_read_as_text():
    X = pd.DataFrame({"age": [20, 30, 40, np.nan], "town": [0, 1, 0, 1]})
    model = EForest(50, random_state=0).fit(X, categorical=[1])
    young, middle, _, unknown = map(str, model.rules(model.transform(X)))
    assert young.startswith("age <= 25 and town ")
    assert middle.startswith("25 < age <= 35 and town ")
    assert unknown.startswith("age is missing and town ")
    assert str(model.rules(model.transform(X), trees=[])[0]) == "anything"


def test_any_subset_of_trees_decodes_and_more_decode_better(fitted):
    X = DIGITS[1200:]
    errors = [squared_error(fitted, X, trees=range(count)) for count in (0, 10, 50, 200)]
    assert errors == sorted(errors, reverse=True)
    assert errors[0] == pytest.approx(np.mean((X - DIGITS[:1200].mean(axis=0)) ** 2))
    assert errors[-1] < errors[0] / 100

    damaged = fitted.transform(X)
    damaged[:, 50:] = -1
    assert np.mean((fitted.inverse_transform(damaged) - X) ** 2) == errors[2]


def test_a_forest_encodes_other_data(fitted):
    mirrored = DIGITS.reshape(-1, 8, 8)[:, ::-1].reshape(-1, 64)
    assert squared_error(fitted, mirrored) < mirrored.var(axis=0).mean() / 10


def test_anomalies_reconstruct_worst(fitted):
    scrambled = np.random.default_rng(0).permuted(DIGITS[1200:1300], axis=1)
    assert fitted.reconstruction_error(scrambled).min() > np.quantile(fitted.reconstruction_error(DIGITS[1200:]), 0.95)


def test_false_codes_are_refused(fitted):
    codes = fitted.transform(DIGITS[:2])
    for wrong, message in [
        (codes[:, :3], "200 trees"),
        (codes + 0.5, "whole"),
        (codes * 0, "no leaf 0"),
        (codes + 10**6, "no leaf"),
    ]:
        with pytest.raises(ValueError, match=message):
            fitted.inverse_transform(wrong)


@pytest.mark.parametrize("kind", [EForest, EForestEmbedding])
def test_threads_batches_and_saving_do_not_change_the_result(kind):
    one, two = (kind(10, supervised=True, n_jobs=n, random_state=0).fit(DIGITS, LABELS) for n in (1, 2))
    features = one.transform(DIGITS)
    np.testing.assert_array_equal(two.transform(DIGITS), features)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(one)).transform(DIGITS), features)
    np.testing.assert_allclose(one.transform(DIGITS[:1]), features[:1], atol=1e-6)


@pytest.mark.parametrize("supervised", [False, True])
def test_the_embedding_lifts_a_linear_learner(supervised):
    X, y = make_moons(1000, noise=0.15, random_state=0)
    lifted = make_pipeline(EForestEmbedding(supervised=supervised, random_state=0), LogisticRegression())
    assert LogisticRegression().fit(X[:600], y[:600]).score(X[600:], y[600:]) < 0.9
    assert lifted.fit(X[:600], y[:600]).score(X[600:], y[600:]) > 0.97


def test_the_supervised_embedding_does_not_leak_labels():
    random = np.random.default_rng(0)
    X, y = random.normal(size=(600, 10)), random.integers(2, size=600)
    model = EForestEmbedding(supervised=True, min_samples_leaf=5, random_state=0)
    assert cross_val_score(LogisticRegression(), model.fit_transform(X, y), y).mean() < 0.57
    assert cross_val_score(LogisticRegression(), model.transform(X), y).mean() > 0.7


def test_rows_that_no_fold_holds_out_have_no_features():
    folds = list(TimeSeriesSplit(3).split(DIGITS[:100]))
    model = EForestEmbedding(5, supervised=True, random_state=0)
    features = model.fit_transform(DIGITS[:100], DIGITS[:100, 20:22], task="regression", folds=folds)
    assert np.isnan(features[:25]).all()
    assert np.isfinite(features[25:]).all()


@pytest.mark.parametrize("stage", ["eforest", EForestEmbedding(20, supervised=True)])
def test_the_stage_takes_categories_and_gaps_and_is_saved_with_the_model(stage, tmp_path):
    random = np.random.default_rng(0)
    X = pd.DataFrame({"size": random.normal(size=600), "kind": random.choice(["a", "b", None], 600)})
    y = (X["size"].abs() > 0.7) ^ (X["kind"] == "a")
    model = CascadeClassifier(learners=["linear"], stages=[stage], max_layers=1, random_state=0).fit(X[:400], y[:400])
    model.save(tmp_path / "model")
    np.testing.assert_array_equal(load(tmp_path / "model").predict_proba(X), model.predict_proba(X))
    assert model.score(X[400:], y[400:]) > 0.9
