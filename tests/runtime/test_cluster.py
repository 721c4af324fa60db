"""Against real Dask processes, bound to loopback."""

import subprocess
import sys
import time

import numpy as np
import pytest
from distributed import Client
from sklearn.naive_bayes import GaussianNB
from support import search, table
from threadpoolctl import threadpool_info, threadpool_limits

from automl_forest import Learner, hookimpl, load

X, value, label = table()


@pytest.fixture
def cluster(tmp_path):
    def start(*arguments):
        shared = [
            "--host",
            "127.0.0.1",
            "--no-dashboard",
            "--dashboard-address",
            "127.0.0.1:0",
            "--scheduler-file",
            tmp_path / "scheduler.json",
        ]
        return subprocess.Popen(
            [sys.executable, "-m", "dask", *arguments, *shared], cwd=tmp_path, stderr=subprocess.DEVNULL
        )

    def add_worker():
        processes.append(start("worker", "--nthreads", "1", "--no-nanny"))
        return processes[-1]

    processes = [start("scheduler", "--port", "0")]
    first = add_worker()
    try:
        with Client(scheduler_file=str(tmp_path / "scheduler.json"), timeout=60) as client:
            client.wait_for_workers(1, timeout=60)
            yield client, first, add_worker
    finally:
        for process in processes:
            process.kill()
            process.wait()


def test_a_cluster_gives_the_local_result_uses_a_new_worker_and_survives_a_lost_one(cluster, command):
    client, first_worker, add_worker = cluster

    class Local(GaussianNB):
        """Exists only in this process, like a class in a notebook."""

    class Hung(GaussianNB):
        def fit(self, X, y):
            time.sleep(3600)

    class Replacer:
        """Once the search has started, another worker joins, and then the first is lost."""

        @hookimpl
        def observe(self, event):
            if event.kind == "start":
                add_worker()
                client.wait_for_workers(2, timeout=60)
            if event.kind == "best":
                first_worker.kill()

    X.assign(y=label).to_csv("train.csv", index=False)
    command(
        "fit",
        "train.csv",
        "--target",
        "y",
        "--n-trials",
        1,
        "--learners",
        "linear",
        "--scheduler",
        client.scheduler.address,
    )
    assert load("automl-forest.model").score(X, label) > 0.85

    settings = {"learners": [Learner("local", classifier=Local), "linear", "lightgbm"], "stages": None, "n_trials": 10}
    remote = search(executor=client, plugins=[Replacer], **settings).fit(X, label)
    assert first_worker.poll() is not None and "failed" not in set(remote.leaderboard_["status"])
    np.testing.assert_allclose(remote.predict_proba(X), search(**settings).fit(X, label).predict_proba(X), atol=1e-6)

    with pytest.raises(ValueError, match="time"):
        search(executor=client, learners=Hung(), time_limit=2).fit(X, label)


def test_a_worker_gets_its_threads_back(cluster):
    def blas_threads():
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    client = cluster[0]
    search(executor=client, n_trials=1).fit(X, label)  # Loads the libraries.
    client.run(lambda: threadpool_limits(2, "blas") and None)
    search(executor=client, n_trials=1).fit(X, label)
    assert list(client.run(blas_threads).values()) == [{2}]
