import pickle
import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.feature_extraction.image import extract_patches_2d
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import TimeSeriesSplit, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from automl_forest import CascadeClassifier, load
from automl_forest_plugins.forests import ExtraTreesClassifier
from automl_forest_plugins.forests.forest import Forest
from automl_forest_plugins.forests.splitting import Targets
from automl_forest_plugins.scanning import MultiGrainedScanning
from automl_forest_plugins.scanning.grain import Grain
from automl_forest_plugins.scanning.patch_forest import FULL, AlreadyBinned, PatchForest

CROSS_FITTED = "fit_transform is cross-fitted, so it differs from fit and then transform"


def bars(n_rows, side=12, seed=0):
    """Noisy images with a short bar somewhere, whose direction is the class."""
    random = np.random.default_rng(seed)
    images, y = random.normal(0, 0.3, (n_rows, side, side)), random.integers(2, size=n_rows)
    for image, upright in zip(images, y):
        row, column = random.integers(side - 3, size=2)
        (image.T if upright else image)[row, column : column + 4] += 2
    return images, y


@parametrize_with_checks(
    [MultiGrainedScanning(n_estimators=2)],
    expected_failed_checks=lambda model: dict.fromkeys(
        ["check_transformer_general", "check_transformer_data_not_an_array"], CROSS_FITTED
    ),
)
def test_is_a_scikit_learn_estimator(estimator, check):
    check(estimator)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(data=st.data(), height=st.integers(1, 7), width=st.integers(1, 7), n_channels=st.integers(1, 3))
def test_scanning_agrees_with_predicting_the_patch_matrix(data, height, width, n_channels):
    window, stride, pool = (data.draw(st.tuples(st.integers(1, height), st.integers(1, width))) for _ in range(3))
    random = np.random.default_rng(0)
    images = random.integers(256, size=(9, height, width, n_channels), dtype=np.uint8)
    grain = Grain((height, width), n_channels, window, stride, pool)
    every = np.array([extract_patches_2d(image, window) for image in images])
    every = every.reshape(9, height - window[0] + 1, width - window[1] + 1, -1)[:, :: stride[0], :: stride[1]]
    matrix = np.asfortranarray(every.reshape(-1, every.shape[-1]))

    patches, owners = grain.sample(images.reshape(9, -1), np.arange(9), 10**6, random)
    targets = Targets((owners % 3).astype(np.uint32), np.eye(3, dtype=np.float32), 3)
    forest = PatchForest(patches, targets, data.draw(st.booleans()), 2, np.arange(4, dtype=np.uint64), 1)

    np.testing.assert_array_equal(patches, matrix)
    trees = forest.trees._replace(values=forest.trees.values.astype(np.float32) / FULL)
    shares = Forest(AlreadyBinned(matrix.shape[1]), trees, None).sum_values(matrix, 1) / 4
    shares = shares.reshape(*every.shape[:3], 3)
    expected = [
        shares[:, down : down + pool[0], across : across + pool[1]].mean(axis=(1, 2))
        for down in range(0, shares.shape[1], pool[0])
        for across in range(0, shares.shape[2], pool[1])
    ]
    np.testing.assert_allclose(forest.scan(images.reshape(9, -1), grain), np.stack(expected, axis=1), atol=1e-5)


@pytest.mark.parametrize(
    ("shape", "n_features", "windows"),
    [
        ((28, 28), 784, [(7, 7), (10, 10), (14, 14)]),
        ((8, 16, 3), 384, [(2, 4), (3, 6), (4, 8)]),
        ((400,), 800, [(1, 25), (1, 50), (1, 100)]),
        (None, 1, [(1, 1)]),
    ],
)
def test_default_windows_cover_a_sixteenth_an_eighth_and_a_quarter(shape, n_features, windows):
    model = MultiGrainedScanning(shape, n_estimators=1).fit(np.eye(4, n_features), [0, 1, 0, 1])
    assert [grain.window for grain in model.grains_] == windows


def test_lifts_a_forest_on_images():
    X, y = bars(400)
    plain = ExtraTreesClassifier(random_state=0)
    assert plain.fit(X[:150].reshape(150, -1), y[:150]).score(X[150:].reshape(250, -1), y[150:]) < 0.8
    scanned = make_pipeline(MultiGrainedScanning(random_state=0), plain)
    assert scanned.fit(X[:150], y[:150]).score(X[150:], y[150:]) > 0.95


def test_regression_on_sequences_with_channels_and_gaps():
    random = np.random.default_rng(0)
    X, height = random.normal(0, 0.1, (400, 40, 2)), random.uniform(-2, 2, 400)
    X[np.arange(400), random.integers(10, 30, 400), 1] = height
    X[..., 0][random.random((400, 40)) < 0.1] = np.nan
    scanning = MultiGrainedScanning((40,), pool=40, n_estimators=8, random_state=0)
    model, y = make_pipeline(scanning, StandardScaler(), Ridge()), np.column_stack([height, 1e6 * height**2])
    plain = np.nan_to_num(X.reshape(400, -1))
    assert Ridge().fit(plain[:300], y[:300]).score(plain[300:], y[300:]) < 0.4
    assert model.fit(X[:300], y[:300]).score(X[300:], y[300:]) > 0.7


def test_training_features_do_not_leak_labels():
    X, y = bars(300)[0], np.random.default_rng(1).integers(2, size=300)
    model = MultiGrainedScanning(n_estimators=4, min_samples_leaf=1, random_state=0)
    assert cross_val_score(LogisticRegression(), model.fit_transform(X, y), y).mean() < 0.6
    assert cross_val_score(LogisticRegression(), model.transform(X), y).mean() > 0.9


def test_given_folds_are_kept_even_where_they_lack_a_class():
    X, y = bars(40)
    y[-1] = 2
    features = MultiGrainedScanning(n_estimators=2).fit_transform(X, y, folds=list(TimeSeriesSplit(3).split(X)))
    assert np.isnan(features[:10]).all()
    shares = features[10:].reshape(-1, 3)
    np.testing.assert_allclose(shares.sum(axis=1), 1, atol=1e-4)
    assert not shares[:, 2].any()


def test_layers_get_the_grains_in_turn():
    model = MultiGrainedScanning(windows=[4, 12], stride=4, pool=1, n_estimators=1).fit(*bars(20))
    assert model.layer_columns(1) == slice(None)
    model.set_params(in_turn=True)
    assert [model.layer_columns(layer) for layer in range(3)] == [slice(0, 36), slice(36, 40), slice(0, 36)]


def test_the_patch_matrix_is_never_built():
    X, y = bars(100, side=48)
    model = MultiGrainedScanning(windows=[24], stride=1, n_estimators=1, max_patches=1000).fit(X, y)
    tracemalloc.start()
    model.fit_transform(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100 * 25**2 * 24**2 / 4


def test_threads_batches_and_saving_do_not_change_the_result():
    X, y = bars(60)
    one, two = (MultiGrainedScanning(n_estimators=3, n_jobs=n, random_state=0).fit(X, y) for n in (1, 2))
    features = one.transform(X)
    np.testing.assert_array_equal(two.transform(X), features)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(one)).transform(X), features)
    np.testing.assert_array_equal(two.transform(X[:1]), features[:1])


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"shape": (5, 5)}, "144 features cannot have the shape"),
        ({"shape": (6, 6, 3)}, "144 features cannot have the shape"),
        ({"shape": (12, -12)}, "shape must be"),
        ({"windows": [13]}, "does not fit"),
        ({"windows": []}, "at least one"),
        ({"stride": 0}, "stride must be"),
        ({"pool": (1, 2, 3)}, "pool must be"),
        ({"n_estimators": 0}, "n_estimators"),
    ],
)
def test_bad_settings_are_named(settings, message):
    with pytest.raises(ValueError, match=message):
        MultiGrainedScanning(**settings).fit(*bars(10))


@pytest.mark.parametrize("in_turn", [False, True])
def test_the_stage_works_in_a_cascade_and_is_saved_with_it(in_turn, tmp_path):
    images, y = bars(300)
    X = images.reshape(300, -1)
    X[:, 0] = 0  # An always blank pixel must keep its place.
    stage = MultiGrainedScanning((12, 12), n_estimators=4, in_turn=in_turn)
    model = CascadeClassifier(stages=[stage], cv=3, random_state=0).fit(X[:150], y[:150])
    model.save(tmp_path / "model")
    np.testing.assert_array_equal(load(tmp_path / "model").predict_proba(X), model.predict_proba(X))
    assert model.score(X[150:], y[150:]) > 0.9
