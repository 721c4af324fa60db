import numpy as np
import pytest
from support import regressor, search, table

from automl_forest import AutoForestRegressor, load
from automl_forest.contract.errors import AutoForestError

X, value, _ = table()


def noisy(n_rows, seed):
    """The noise grows with the mean, and with a column that does not move the mean."""
    rng = np.random.default_rng(seed)
    A = rng.random((n_rows, 4))
    spread = (0.2 + A[:, 0]) * np.where(A[:, 1] > 0.5, 3, 1)
    return A, 20 * A[:, 0] - 10 + spread * rng.normal(size=n_rows), spread


def covers(ends, y):
    return (ends[..., 0] <= y) & (y <= ends[..., 1])


@pytest.mark.parametrize("coverage", [0.5, 0.9, 0.999])
def test_intervals_cover_everywhere_and_follow_the_true_noise(coverage):
    model = regressor(learners=["linear"]).fit(*noisy(4000, 0)[:2])
    A, y, spread = noisy(20_000, 1)
    ends = model.predict_interval(A, coverage)
    is_covered, chance = covers(ends, y), np.sqrt(coverage * (1 - coverage) / 4000)
    assert is_covered.mean() == pytest.approx(coverage, abs=3 * chance)
    for rows in (*np.array_split(np.argsort(A[:, 0]), 5), A[:, 1] > 0.5, A[:, 1] < 0.5):
        assert is_covered[rows].mean() == pytest.approx(coverage, abs=12 * chance)
    assert np.corrcoef(np.ptp(ends, axis=1), spread)[0, 1] > 0.9


def test_many_useless_columns_do_not_narrow_them():
    rng = np.random.default_rng(0)
    A = rng.normal(size=(3400, 450))
    y = 3 * A[:, 0] + rng.normal(size=3400)
    model = regressor(learners=["linear"]).fit(A[:400], y[:400])
    assert 0.87 < covers(model.predict_interval(A[400:]), y[400:]).mean() < 0.96


def test_a_search_gives_the_same_alone_and_after_loading(tmp_path):
    model = search(AutoForestRegressor, n_trials=2).fit(X, value)
    ends = model.predict_interval(X)
    assert ends.shape == (200, 2) and covers(ends, model.predict(X)).all()
    model.save(tmp_path / "model")
    np.testing.assert_allclose(load(tmp_path / "model").predict_interval(X[11:12]), ends[11:12], rtol=1e-5)


@pytest.mark.parametrize("metric", ["rmse", "rmsle"])
def test_several_amounts_are_covered_and_not_negative(metric):
    def amounts(seed):
        frame, value, _ = table(1000, seed)
        return frame, np.column_stack([np.exp(value / 2), 1000 * value**2])

    frame, y = amounts(1)
    ends = regressor(learners=["extra_trees"], metric=metric).fit(*amounts(0)).predict_interval(frame)
    assert ends.shape == (1000, 2, 2) and ends.min() >= 0
    np.testing.assert_allclose(covers(ends, y).mean(axis=0), 0.9, atol=0.04)


def test_time_order_and_a_constant_target():
    ends = regressor(learners=["linear"], cv="time").fit(X, np.full(200, 7.0)).predict_interval(X)
    np.testing.assert_allclose(ends, 7)


def test_a_coverage_that_cannot_be_had_is_refused():
    model = regressor(learners=["linear"]).fit(X[:19], value[:19])
    assert np.isfinite(model.predict_interval(X, 0.9)).all()
    with pytest.raises(AutoForestError, match="needs 39 out-of-fold errors, but the model has 19"):
        model.predict_interval(X, 0.95)
    for bad in (90, 0, 1, "0.9", np.nan):
        with pytest.raises(AutoForestError, match="between 0 and 1"):
            model.predict_interval(X, bad)
