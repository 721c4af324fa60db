"""What two cores cannot show, played on the simulated executor. Its clock is made up, so nothing here is timed."""

import math
import warnings
from collections import Counter
from dataclasses import replace
from pkgutil import resolve_name

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from simulation import cluster, learner, machine, most_at_once, simulate
from sklearn.decomposition import PCA

from automl_forest import AutoForestError, AutoForestWarning, Learner, Stage, Start
from automl_forest.ensemble import depth
from automl_forest.runtime.executor import OutOfMemory
from automl_forest.runtime.simulated import Played
from automl_forest.search.settings import SearchSettings
from automl_forest.training import needs

HOUR = 3600
SLOW = {"a": 90.0, "b": 150.0, "c": 200.0}
QUICK = {"a": 2.0, "b": 3.0, "c": 5.0}


def altering(change):
    """Plays each fit as ``change(fit, played)`` says."""
    return lambda replay: lambda fit, *inputs, n_threads: change(fit, replay(fit, *inputs, n_threads=n_threads))


@pytest.mark.parametrize("machines", [[machine(64)], cluster(16)], ids=["one machine", "16 workers"])
def test_an_hour_keeps_64_cores_busy(machines):
    model, executor = simulate(machines, SLOW, time_limit=HOUR)
    assert 0.9 * HOUR < executor.now() <= HOUR
    assert executor.busy_core_seconds(HOUR) > 0.85 * 64 * HOUR
    assert model.leaderboard_["max_rows"].isna().all() and len(model.leaderboard_) > 200
    for each in machines:
        assert most_at_once([interval for interval in executor.intervals if interval.machine == each]) == each.cores


def test_a_huge_table_gets_fewer_fits_at_once_and_more_threads_before_fewer_rows(monkeypatch):
    class Threaded:
        def __init__(self, noise=1.0, n_jobs=None):
            self.n_jobs = n_jobs

        def fit(self, X, y): ...

        def get_params(self, deep):
            return {"n_jobs": self.n_jobs}

        def set_params(self, **params): ...

    # Each of the 4,000 training rows stands for 10,000, so that one fit needs 6 GB.
    monkeypatch.setattr(needs, "BYTES_PER_CELL", 400_000)
    monkeypatch.setattr(needs, "CELLS_PER_THREAD", 50)
    options = {"n_rows": 5000, "cv": 5, "time_limit": HOUR, "max_layers": 1}
    options["learners"] = [Learner("a", regressor=Threaded, space=learner("a", 1).space, cost=lambda *_: 600)]
    model, executor = simulate([machine(32, gigabytes=25)], {"a": 600}, **options)
    assert model.leaderboard_["max_rows"].isna().all() and not any("sample" in note for note in model.notes_)
    assert most_at_once(executor.intervals) == 4
    assert np.median([interval.n_threads for interval in executor.intervals]) == 8

    model, executor = simulate([machine(32, gigabytes=4.5)], {"a": 600}, **options)
    assert model.leaderboard_["max_rows"].fillna(4000).max() == 3019 and most_at_once(executor.intervals) == 1
    assert any("sample of the rows" in note for note in model.notes_)


def test_each_workers_own_memory_counts(monkeypatch):
    monkeypatch.setattr(needs, "BYTES_PER_CELL", 400_000)
    small, large = machine(4, 2, "small"), machine(4, 13, "large")
    model, executor = simulate([small, large], QUICK, n_rows=5000, cv=5, n_trials=6)
    assert model.leaderboard_["max_rows"].isna().all()
    assert {interval.machine for interval in executor.intervals} == {large} and most_at_once(executor.intervals) == 2


def test_a_fit_that_outgrows_its_estimate_runs_again_with_less_company():
    n_tries = Counter()

    def short_of_memory(fit, played):
        n_tries[fit.seed] += 1
        return Played(1, error=OutOfMemory(3 * 2**30)) if n_tries[fit.seed] == 1 else played

    model, _ = simulate([machine(8, 8)], QUICK, n_trials=2, play=altering(short_of_memory))
    assert set(model.leaderboard_["status"]) == {"ok"}
    with pytest.raises(AutoForestError, match="outgrew"):
        simulate([machine(8, 8)], QUICK, n_trials=2, play=altering(lambda *_: Played(1, error=OutOfMemory(2**30))))


def test_workers_that_join_are_used_and_those_that_leave_are_survived():
    machines = {0: cluster(1), 600: cluster(8), 2400: cluster(2, first=6)}
    model, executor = simulate(machines, SLOW, can_kill=False, time_limit=HOUR)
    busy = executor.busy_core_seconds
    assert (busy(2400) - busy(1000)) / 1400 > 0.9 * 32
    assert executor.now() <= HOUR and "failed" not in set(model.leaderboard_["status"])
    assert {each.machine for each in executor.intervals if each.started > 2400} == set(cluster(2, first=6))


@pytest.mark.parametrize("can_kill", [True, False])
@pytest.mark.parametrize("cores", [2, 16])
def test_a_learner_that_hangs_after_its_first_fold_loses_only_its_trial(cores, can_kill):
    def hang(fit, played):
        return Played(math.inf) if fit.member.learner == "b" and fit.fold in (1, 2) and is_first(fit) else played

    def is_first(fit):
        return fit.member.params == {"noise": 1.0}

    machines = [machine(cores + 2 * (not can_kill))]
    model, executor = simulate(machines, QUICK, play=altering(hang), can_kill=can_kill, time_limit=200)
    failed = model.leaderboard_.query("status == 'failed'")
    assert failed["cause"].str.contains("past its share").tolist() == [True]
    assert 180 < executor.now() <= 200 and not any("stopped early" in note for note in model.notes_)


def test_a_counted_search_has_one_result_however_its_fits_are_timed():
    def jittered(seed):
        rng = np.random.default_rng(seed)
        return altering(lambda fit, played: Played(played.seconds * rng.exponential(), played.result))

    runs = [
        simulate(machines, QUICK, n_rows=2000, play=jittered(seed), n_trials=48)
        for seed, machines in enumerate([[machine(1)], [machine(64)], cluster(3)])
    ]
    (expected, alone), (_, wide) = runs[:2]
    assert 2 in set(expected.leaderboard_["layer"])
    for model, _ in runs[1:]:
        columns = ["key", "status", "score", "weight"]
        assert model.leaderboard_[columns].equals(expected.leaderboard_[columns])
    assert most_at_once(wide.intervals) >= 32 and wide.now() < alone.now() / 4


def test_every_learner_and_stage_is_tried_before_any_member_is_varied():
    strong = learner("a", 2)
    strong = replace(strong, portfolio=lambda _: [Start({"noise": 1 + at / 100}, promise=0.4) for at in range(60)])
    weak = replace(learner("b", 2), portfolio=lambda _: [Start(promise=0.01)])
    bare = replace(learner("c", 2), portfolio=lambda _: [])
    stages = [
        Stage("plain", transformer=PCA),
        Stage("own", transformer=PCA, portfolio=lambda _: [Start({"whiten": 1})]),
    ]
    model, _ = simulate([machine(2)], QUICK, learners=[strong, weak, bare], stages=stages, n_trials=24)
    trials = model.study_.trials
    first_variation = next(trial.number for trial in trials if "move" in trial.params)
    rows = [trial.user_attrs["row"] for trial in trials[:first_variation]]
    assert {row["learner"] for row in rows} == {"a", "b", "c"}
    assert [row["stages"] for row in rows if row["stages"]] == [{"plain": {}}, {"own": {"whiten": 1}}]


def test_a_good_member_is_trained_longer_and_with_other_seeds():
    better_when_longer = replace(
        learner("a", 2), resize=lambda _, params, factor: {"noise": max(0.2, params.get("noise", 1) / factor)}
    )
    model, _ = simulate([machine(4)], QUICK, learners=[better_when_longer], n_trials=40)
    rows = {move: [] for move in ("parameters", "longer", "seed")}
    for trial in model.study_.trials:
        rows.get(trial.params.get("move"), []).append(trial.user_attrs["row"])
    assert all(rows.values()) and all(row["seed"] for row in rows["seed"])
    assert min(member["params"]["noise"] for member in model.recipe_["layers"][0]) < 0.3  # Beyond its space.


def test_a_trials_worth_does_not_depend_on_when_it_ran():
    """The made-up predictions ignore the seed, so a member's twins differ only in the ensemble that they meet."""
    reseedable = replace(learner("a", 2), resize=lambda _, params, factor: params)
    model, _ = simulate([machine(4)], {"a": 2.0}, learners=[reseedable], n_trials=60)
    trials = [each for each in model.study_.trials if "move" in each.params and each.value is not None]
    worths = {}
    for trial in trials:
        worths.setdefault(trial.params["a.noise"], []).append(trial.user_attrs["worth"])
    twins = [each for each in worths.values() if len(each) > 1]
    assert twins and all(np.ptp(each) < 1e-9 for each in twins)


def test_settings_make_an_ablation():
    model, _ = simulate([machine(4)], QUICK, time_limit=300, search_settings=SearchSettings(most_draws=0))
    assert len(model.leaderboard_) == 6


def test_an_audit_that_crashes_is_told_with_its_cause(monkeypatch):
    def crash_in_audit(replay):
        def play(fit, data, *inputs, n_threads):
            return Played(1, error=OSError("no twin")) if len(data) < 2000 else replay(fit, data, *inputs, n_threads=1)

        return play

    monkeypatch.setattr("automl_forest.search.blending.stands_out", lambda *_: True)
    with pytest.warns(AutoForestWarning, match="audit could not be run.*no twin") as caught:
        model, _ = simulate([machine(8)], QUICK, n_rows=2000, play=crash_in_audit, time_limit=150)
    assert len(caught) == 1 and len(model.layer_scores_) == 1
    assert model.leaderboard_["traceback"].str.contains("OSError: no twin").sum() == 1


def test_members_go_on_during_an_audit(monkeypatch):
    monkeypatch.setattr("automl_forest.search.blending.stands_out", lambda *_: True)
    monkeypatch.setattr(depth, "CREDIBLE_SHARE", 0)
    audited = []

    def noting(replay):
        def play(fit, data, *inputs, n_threads):
            audited.append(len(data) < 2000)
            return replay(fit, data, *inputs, n_threads=n_threads)

        return play

    _, executor = simulate([machine(16)], QUICK, n_rows=2000, play=noting, time_limit=120)
    during = [interval for interval, is_audit in zip(executor.intervals, audited) if is_audit]
    start, end = during[0].started, during[-1].ended
    assert executor.busy_core_seconds(end) - executor.busy_core_seconds(start) > 0.9 * 16 * (end - start)


FATES = st.lists(st.sampled_from(["fine"] * 12 + ["raises", "dies", "hangs", "crawls"]), min_size=20, max_size=60)


def fated(fates, finished):
    def change(fit, played):
        fate = fates[fit.seed % len(fates)]
        if fate == "fine":
            finished[fit.member.key_at(0)] += 1
        return {
            "fine": played,
            "raises": Played(0.1, error=ValueError("bad")),
            "dies": Played(1, error=ChildProcessError("died")),
            "hangs": Played(math.inf),
            "crawls": Played(1000 * played.seconds, played.result),
        }[fate]

    return altering(change)


@settings(derandomize=True, deadline=None, max_examples=25)
@example(["fine"], 2, 30, True, 10)
@given(FATES, st.sampled_from([1, 2, 7]), st.sampled_from([30, 100]), st.booleans(), st.integers(0, 100))
def test_under_random_failures_the_deadline_holds_and_no_finished_member_is_lost(fates, cores, limit, can_kill, moment):
    finished = Counter()

    machines = {0: [machine(cores)], moment + 1: [machine(cores + 1, name="other")]}
    with warnings.catch_warnings(action="ignore", category=AutoForestWarning):
        try:
            model, executor = simulate(
                machines, QUICK, play=fated(fates, finished), can_kill=can_kill, time_limit=limit, cv=2
            )
        except AutoForestError as error:
            assert "No member could be fitted" in str(error) or "No learner finished" in str(error)
            assert set(fates) != {"fine"}
            return
    board = model.leaderboard_.set_index("key")
    assert executor.now() <= limit and board.index.is_unique
    whole = [key for key, n_fits in finished.items() if n_fits == 2]
    assert set(board.loc[whole, "status"]) <= {"ok", "unfinished"}
    assert set(board.query("status == 'ok'").index) <= set(whole)
    assert (board["status"] == "unfinished").sum() <= 3 * (cores + 1)
    assert board["weight"].sum() == pytest.approx(1) and not any("stopped early" in note for note in model.notes_)


@pytest.mark.parametrize("n_calls_before", [0, 5])
@pytest.mark.parametrize(
    "place",
    [
        "search.blending.Blender._weakest",
        "search.pruning.Gain.of",
        "search.planning.Planner._timeout",
        "search.trials.Trials._inherited_from",
        "runtime.scheduler.Scheduler._report",
        "training.trainer.Trainer._fit_task",
    ],
)
def test_an_error_of_ours_is_never_swallowed(monkeypatch, place, n_calls_before):
    original, calls = resolve_name(f"automl_forest.{place}"), []

    def buggy(*arguments, **options):
        calls.append(None)
        if len(calls) == n_calls_before + 1:
            raise KeyError("ours")
        return original(*arguments, **options)

    monkeypatch.setattr(f"automl_forest.{place}", buggy)
    with pytest.raises(KeyError, match="ours"):
        simulate([machine(4)], QUICK, time_limit=200)
