import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import minimize
from sklearn.datasets import load_digits, make_moons
from sklearn.linear_model import Lasso, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

from automl_forest import CascadeClassifier, load
from automl_forest_plugins.sparse_coding import SparseCoding
from automl_forest_plugins.sparse_coding.feature_sign import feature_sign
from automl_forest_plugins.sparse_coding.lagrange_dual import best_atoms

quick = settings(derandomize=True, deadline=None, max_examples=150)
seeds = st.integers(0, 2**32 - 1)
DIGITS, LABELS = load_digits(return_X_y=True)


def lasso_codes(X, atoms, alpha, start=None):
    codes = np.zeros((len(X), len(atoms))) if start is None else start.copy()
    feature_sign(atoms @ atoms.T, X @ atoms.T, alpha, codes)
    return codes


def with_dependent_atoms(atoms):
    return np.vstack([atoms, atoms, -atoms, atoms + atoms[::-1], 0 * atoms])


@parametrize_with_checks([SparseCoding(4, max_iter=2, penalty=name) for name in ("l1", "log")])
def test_is_a_scikit_learn_estimator(estimator, check):
    check(estimator)


@quick
@given(
    seed=seeds,
    n_atoms=st.integers(1, 20),
    width=st.integers(1, 20),
    alpha=st.sampled_from([1e-4, 1e-2, 0.3, 3.0]),
    blur=st.sampled_from([0, 1e-9, 1e-6, 1e-4, 1e-2, 1]),
    ties=st.booleans(),
    warm=st.booleans(),
)
def test_codes_are_optimal_for_dependent_and_nearly_dependent_atoms(seed, n_atoms, width, alpha, blur, ties, warm):
    random = np.random.default_rng(seed)
    digits = 0 if ties else 9
    atoms = with_dependent_atoms(random.normal(size=(n_atoms, width)).round(digits))
    atoms[:-n_atoms] += blur * random.normal(size=atoms[:-n_atoms].shape)
    X = random.normal(size=(10, width)).round(digits)

    codes = lasso_codes(X, atoms, alpha, warm * random.normal(size=(10, len(atoms))))

    pull = (X - codes @ atoms) @ atoms.T
    assert np.abs(pull).max() <= alpha + 1e-6
    np.testing.assert_allclose(pull[codes != 0], alpha * np.sign(codes[codes != 0]), atol=1e-6)


@pytest.mark.parametrize("dependent", [False, True])
def test_codes_agree_with_scikit_learns_lasso(dependent):
    random = np.random.default_rng(0)
    atoms, X = random.normal(size=(30, 12)), random.normal(size=(8, 12))
    atoms = with_dependent_atoms(atoms) if dependent else atoms
    expected = Lasso(0.4 / 12, fit_intercept=False, tol=1e-13, max_iter=100_000).fit(atoms.T, X.T).coef_

    codes = lasso_codes(X, atoms, 0.4)

    # Dependent atoms leave the codes open, but not what they rebuild or their L1 norm.
    np.testing.assert_allclose(codes @ atoms, expected @ atoms, atol=1e-7)
    np.testing.assert_allclose(np.abs(codes).sum(axis=1), np.abs(expected).sum(axis=1), atol=1e-7)
    assert dependent or np.allclose(codes, expected, atol=1e-7)


@pytest.mark.parametrize(
    ("penalty", "slope"), [("epsilon_l1", lambda s: s / np.sqrt(s**2 + 0.01)), ("log", lambda s: 2 * s / (1 + s**2))]
)
def test_smooth_codes_have_no_gradient(penalty, slope):
    X = DIGITS[:100] / 4
    model = SparseCoding(80, penalty=penalty, standardize=False, max_iter=3, random_state=0).fit(X)
    codes = model.encode(X)
    np.testing.assert_allclose((X - codes @ model.atoms_) @ model.atoms_.T, 0.5 * slope(codes), atol=1e-4)


def test_dictionary_step_agrees_with_a_general_solver():
    random = np.random.default_rng(0)
    codes, X = random.normal(size=(30, 4)) * [0.1, 0.2, 1, 5], random.normal(size=(30, 3))
    expected = minimize(
        lambda flat: ((X - codes @ flat.reshape(4, 3)) ** 2).sum(),
        np.zeros(12),
        constraints={"type": "ineq", "fun": lambda flat: 1 - (flat.reshape(4, 3) ** 2).sum(axis=1)},
        tol=1e-12,
    ).x.reshape(4, 3)
    assert np.ptp(np.linalg.norm(expected, axis=1)) > 0.5  # some limits bind and some do not
    np.testing.assert_allclose(best_atoms(codes.T @ codes, codes.T @ X, np.zeros((4, 3))), expected, atol=1e-3)


@quick
@given(seed=seeds, n_rows=st.integers(1, 30), n_atoms=st.integers(1, 20), width=st.integers(1, 8))
def test_dictionary_step_is_optimal_even_with_unused_atoms(seed, n_rows, n_atoms, width):
    random = np.random.default_rng(seed)
    codes = random.normal(size=(n_rows, n_atoms)) * (random.random((n_rows, n_atoms)) < 0.3)
    X, start = random.normal(size=(n_rows, width)), random.normal(size=(n_atoms, width))
    start /= np.linalg.norm(start, axis=1, keepdims=True)

    atoms = best_atoms(codes.T @ codes, codes.T @ X, start)

    pull = codes.T @ (X - codes @ atoms)
    duality_gap = np.linalg.norm(pull, axis=1).sum() - np.vdot(pull, atoms)
    assert np.linalg.norm(atoms, axis=1).max() <= 1 + 1e-12
    assert duality_gap <= 3e-3 * max(1, np.vdot(X, X))  # the faint pull towards the start leaves some


@pytest.mark.parametrize("penalty", ["l1", "epsilon_l1", "log"])
@pytest.mark.parametrize("batch_size", [100, 1000])
def test_learning_lowers_the_objective(penalty, batch_size):
    models = [SparseCoding(16, penalty=penalty, batch_size=batch_size, max_iter=n, random_state=0) for n in (1, 4, 20)]
    first, second, third = (model.fit(DIGITS[:400]).objective(DIGITS[:400]) for model in models)
    assert first > second > third


def test_planted_atoms_are_found():
    random = np.random.default_rng(0)
    planted = np.linalg.qr(random.normal(size=(20, 8)))[0].T
    X = (random.normal(size=(600, 8)) * (random.random((600, 8)) < 0.2)) @ planted
    model = SparseCoding(12, alpha=0.2, standardize=False, max_iter=60, random_state=0).fit(X)
    assert np.abs(planted @ model.components_.T).max(axis=1).min() > 0.98


def test_unlabeled_rows_of_other_classes_improve_the_atoms():
    letters, others = DIGITS[LABELS < 5], DIGITS[LABELS >= 5]

    def error(**extra):
        model = SparseCoding(random_state=0).fit(letters[:10], **extra)
        return np.mean((model.inverse_transform(model.transform(letters)) - letters) ** 2)

    assert error(X_unlabeled=others) < error() / 2


def test_lifts_a_linear_learner():
    X, y = make_moons(1000, noise=0.15, random_state=0)
    lifted = make_pipeline(SparseCoding(random_state=0), LogisticRegression())
    assert LogisticRegression().fit(X[:600], y[:600]).score(X[600:], y[600:]) < 0.9
    assert lifted.fit(X[:600], y[:600]).score(X[600:], y[600:]) > 0.97


@pytest.mark.parametrize("X", [np.zeros((5, 1)), np.ones((1, 3)), np.eye(3) * 1e30])
@pytest.mark.parametrize("penalty", ["l1", "log"])
@pytest.mark.parametrize("lift", [0, 2])
def test_degenerate_tables_give_finite_features(X, penalty, lift):
    assert np.isfinite(SparseCoding(penalty=penalty, lift=lift, random_state=0).fit_transform(X)).all()


def test_threads_batches_and_saving_do_not_change_the_result():
    one, two = (SparseCoding(16, max_iter=3, n_jobs=n, random_state=0).fit(DIGITS) for n in (1, 2))
    features = one.transform(DIGITS)
    np.testing.assert_array_equal(two.transform(DIGITS), features)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(one)).transform(DIGITS), features)
    np.testing.assert_allclose(one.transform(DIGITS[:1]), features[:1], atol=1e-10)


def test_bad_input_is_named():
    with pytest.raises(ValueError, match="penalty"):
        SparseCoding(penalty="l0").fit(DIGITS)
    with pytest.raises(ValueError, match="X_unlabeled has 3 features, but X has 64"):
        SparseCoding().fit(DIGITS, X_unlabeled=DIGITS[:, :3])
    with pytest.raises(ValueError, match="8 columns"):
        SparseCoding(4, max_iter=1).fit(DIGITS).inverse_transform(DIGITS)


def test_the_stage_takes_unlabeled_rows_and_is_saved_with_the_model(tmp_path):
    X, y = make_moons(1500, noise=0.15, random_state=0)
    plain, taught = (
        CascadeClassifier(learners=["linear"], stages=["sparse_coding"], random_state=0).fit(X[:200], y[:200], **extra)
        for extra in ({}, {"X_unlabeled": X[200:1000]})
    )
    taught.save(tmp_path / "model")
    np.testing.assert_array_equal(load(tmp_path / "model").predict_proba(X), taught.predict_proba(X))
    assert not np.allclose(plain.predict_proba(X), taught.predict_proba(X))
    assert taught.score(X[1000:], y[1000:]) > 0.95
