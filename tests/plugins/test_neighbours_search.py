import numpy as np
import pytest
from scipy.spatial.distance import cdist

from automl_forest_plugins.baselines.neighbours import Neighbours


@pytest.mark.parametrize("seed", range(30))
def test_neighbours_are_those_of_a_stable_sort(seed):
    """Small whole numbers make ties, and a far origin makes the rough distances useless."""
    rng = np.random.default_rng(seed)
    n, width, origin = rng.choice([1, 5, 16, 70, 900]), rng.choice([1, 3, 40]), rng.choice([0, 3000])
    references, X = ((origin + rng.integers(9, size=(size, width)) / 4).astype(np.float32) for size in (n, 25))
    k = min(n, rng.choice([1, 4, 15, 100]))
    places, distances = Neighbours(references).nearest(X, k)
    exact = cdist(X, references, "sqeuclidean")
    np.testing.assert_array_equal(places, np.argsort(exact, axis=1, kind="stable")[:, :k])
    np.testing.assert_array_equal(distances, np.sort(exact, axis=1)[:, :k])
