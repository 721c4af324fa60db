"""How busy a search keeps its workers: on this machine, and played on a larger one.

python benchmarks/utilisation.py DATA [--sets NAME ...] [--seconds 30] [--cores 64] [--played-seconds 600]

The real search gives the unit costs for the played one: each learner's and stage's time over its claim, and one of
its results to send back. On the simulated clock, the coordinator's real time counts, with the pickling of each call
and result, the blends and the run folder.
"""

import argparse
import pickle
import tempfile
import time
from collections import defaultdict
from contextlib import suppress

import cloudpickle
import numpy as np
import tables

from automl_forest import AutoForestClassifier, AutoForestRegressor
from automl_forest.contract.recipe import digest
from automl_forest.contract.registry import Registry
from automl_forest.runtime.executor import Machine
from automl_forest.runtime.processes import Processes
from automl_forest.runtime.resources import cores, spare_memory
from automl_forest.runtime.simulated import Simulated
from automl_forest.training import fits
from automl_forest.training.replay import Replay

REGISTRY = Registry()


class Timed:
    """Runs a call in a worker, and notes there when it began and ended. The clock is the whole machine's."""

    def __init__(self, function, log):
        self.function, self.log = function, log

    def __call__(self, *arguments, n_threads):
        started = time.monotonic()
        try:
            return self.function(*arguments, n_threads=n_threads)
        finally:
            with open(self.log, "a") as file:  # noqa: PTH123
                print(started, time.monotonic(), n_threads, file=file)


class Recording(Processes):
    def __init__(self, log):
        super().__init__(cores(None), spare_memory(None), [fits.__name__])
        self.log, self.calls, self.cut_off = log, [], []

    def share(self, value):
        self.data = getattr(self, "data", value)  # The dataset is shared first.
        return super().share(value)

    def submit(self, machine, function, *arguments, n_threads):
        future = super().submit(machine, Timed(function, self.log), *arguments, n_threads=n_threads)
        self.calls.append((function, future, time.monotonic(), n_threads))
        future.add_done_callback(lambda done: setattr(done, "ended", time.monotonic()))
        return future

    def abandon(self, future):
        self.cut_off += [(started, time.monotonic(), n) for _, own, started, n in self.calls if own is future]
        return super().abandon(future)


class Pickling(Simulated):
    """Charges the coordinator for sending each call, and for reading a real result of the same learner or stage."""

    results: dict

    def submit(self, machine, function, *arguments, n_threads):
        cloudpickle.dumps(function)
        pickle.loads(self.results.get(name_of(function), pickle.dumps(None)))
        return super().submit(machine, function, *arguments, n_threads=n_threads)


def name_of(function):
    return function.member.learner if isinstance(function, fits.Fit) else function.stage.name


def search(task, X, y, seconds, executor):
    estimator = AutoForestRegressor if task == "regression" else AutoForestClassifier
    with tempfile.TemporaryDirectory() as folder:
        return estimator(time_limit=seconds, executor=executor, run_dir=folder, random_state=0, verbose=0).fit(X, y)


def measure(task, X, y, seconds):
    """The share of the time from the first fit to the end of the last in which the workers were inside a call."""
    with tempfile.NamedTemporaryFile() as log:
        executor = Recording(log.name)
        model = search(task, X, y, seconds, executor)
        begins, ends, threads = np.vstack([np.loadtxt(log.name), *executor.cut_off]).T
    return (threads @ (ends - begins)) / (cores(None) * (ends.max() - begins.min())), model, executor


def play(task, X, y, recording, model, n_cores, seconds):
    problem, taken, results = recording.data.problem, defaultdict(list), {}

    def claim(member):
        return REGISTRY.learner(member.learner).cost(problem, member.params)

    for function, future, started, _ in recording.calls:
        with suppress(Exception):  # It failed, or was cut off.
            result = recording.receive(future)
            is_fit = isinstance(function, fits.Fit)
            taken[name_of(function)].append(
                result.seconds / claim(function.member) if is_fit else future.ended - started
            )
            results[name_of(function)] = result
    real = [each.reshape(len(y), -1) for each in model.member_oof_.values()]
    real = [np.nan_to_num(each, nan=np.nanmean(each)) for each in real]

    def predictions(member, data):
        """A mix of two real members' predictions. An audit's smaller table gets the first rows'."""
        first, second = np.random.default_rng(int(digest([member.params, member.stages]), 16)).choice(len(real), 2)
        return (0.8 * real[first] + 0.2 * real[second])[: len(data)]

    def stage_seconds(name):
        return np.median(taken.get(name) or [REGISTRY.stage(name).cost(problem, {})])

    replay = Replay(lambda member: claim(member) * np.median(taken.get(member.learner, 1)), predictions, stage_seconds)
    blobs = {name: cloudpickle.dumps(result) for name, result in results.items()}
    executor = Pickling(replay, {0: [Machine("played", n_cores, 2**38, n_cores)]}, counts_real_time=True)
    executor.results = blobs
    played = search(task, X, y, seconds, executor)
    busy = executor.busy_core_seconds(seconds) / (n_cores * seconds)
    return busy, executor.caller_seconds / seconds, len(played.leaderboard_), executor.now()


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data")
    parser.add_argument("--sets", nargs="*", default=["adult", "california_housing", "telco_churn"])
    parser.add_argument("--seconds", type=float, default=30)
    parser.add_argument("--cores", type=int, default=64, help="0 plays nothing")
    parser.add_argument("--played-seconds", type=float, default=600)
    options = parser.parse_args()
    for name in options.sets:
        task, X, y, _, _ = tables.load(options.data, name)
        busy, model, recording = measure(task, X, y, options.seconds)
        print(f"{name}, {len(y):,} rows: {busy:.1%} busy on {cores(None)} cores, {len(model.leaderboard_)} members")
        if options.cores:
            busy, own, n_members, took = play(task, X, y, recording, model, options.cores, options.played_seconds)
            print(f"  played: {busy:.1%} busy, coordinator {own:.0%}, {n_members} members in {took:.0f} s")


if __name__ == "__main__":
    main()
