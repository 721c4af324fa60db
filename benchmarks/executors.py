"""What each executor adds to a task: milliseconds for a fold that itself takes next to none.

python benchmarks/executors.py
"""

import time

import numpy as np
from distributed import Client

from automl_forest import CascadeRegressor, hookimpl


class Clock:
    def __init__(self):
        self.layers_done = []

    @hookimpl
    def observe(self, event):
        if event.kind == "best":
            self.layers_done.append(time.perf_counter())


def milliseconds_per_fit(executor):
    """Times the second layer, so that starting the workers does not count."""
    X, clock = np.random.default_rng(0).normal(size=(1000, 5)), Clock()
    recipe = {"layers": [[{"learner": "linear"}] * count for count in (2, 20)]}
    CascadeRegressor(recipe=recipe, cv=10, executor=executor, n_jobs=2, plugins=[clock]).fit(X, X.sum(axis=1))
    return 1000 * 2 * np.diff(clock.layers_done)[0] / 200  # Two slots share 200 fits.


if __name__ == "__main__":
    for name in ("threads", "processes"):
        print(f"{name}: {milliseconds_per_fit(name):.1f} ms")
    with Client(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as client:
        print(f"dask: {milliseconds_per_fit(client):.1f} ms")
