"""Limits and crashes, with real worker processes."""

import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import closing
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import psutil
import pytest
from sklearn.naive_bayes import GaussianNB
from support import python, search, table

from automl_forest import AutoForestWarning, Learner, Start
from automl_forest.contract.errors import AutoForestError
from automl_forest.runtime import processes, resources

X, value, label = table()
pytestmark = pytest.mark.skipif(os.name != "posix", reason="uses POSIX signals")


def misbehaving(name, act):
    class Misbehaving(GaussianNB):
        def fit(self, X, y):
            act()
            return super().fit(X, y)

    return Learner(name, classifier=Misbehaving, portfolio=lambda _: [Start(promise=1)])


def workers(process):
    return [child for child in process.children(recursive=True) if "runtime.worker" in " ".join(child.cmdline())]


def test_a_hung_learner_is_stopped_and_starves_no_other():
    hung = misbehaving("hung", lambda: time.sleep(3600))
    model = search(learners=[hung, "linear"], executor=None, n_jobs=1, n_trials=3, time_limit=25).fit(X, label)
    assert "past its share of the time" in model.leaderboard_.set_index("learner").loc["hung", "cause"]
    assert model.score(X, label) > 0.85
    assert not workers(psutil.Process())


@pytest.mark.parametrize("limit", [0.01, 3])
def test_a_limit_too_short_for_any_learner_is_a_plain_error(limit):
    with pytest.raises(AutoForestError, match="time"):
        search(learners=misbehaving("hung", lambda: time.sleep(3600)), executor=None, time_limit=limit).fit(X, label)


def test_a_crash_or_a_memory_hog_loses_only_its_trial():
    def hog():
        held = np.ones(2**28)
        time.sleep(60)
        return held

    limit = psutil.Process().memory_info().rss / 2**30 + 1.4
    learners = [misbehaving("crash", lambda: os.kill(os.getpid(), signal.SIGKILL)), misbehaving("hog", hog), "linear"]
    with pytest.warns(AutoForestWarning, match="failed"):
        model = search(learners=learners, executor=None, n_jobs=2, memory_limit=limit).fit(X, label)
    causes = model.leaderboard_.set_index("learner")["cause"]
    assert "died" in causes["crash"] and "outgrew" in causes["hog"]
    assert model.score(X, label) > 0.85


@pytest.mark.parametrize(
    ("own", "limited"),
    [
        ("0::/", "memory.max"),
        ("0::/slurm/job_7/step_0", "slurm/job_7/memory.max"),
        ("3:cpu:/\n2:memory:/slurm/job_7", "memory/slurm/job_7/memory.limit_in_bytes"),
        ("2:memory:/docker/not-mounted-here", "memory/memory.limit_in_bytes"),
    ],
)
def test_a_memory_quota_holds_at_any_level_of_the_cgroups(tmp_path, monkeypatch, own, limited):
    (tmp_path / "own").write_text(own)
    (tmp_path / "memory.max").write_text("max\n")
    monkeypatch.setattr(resources, "OWN_CGROUPS", tmp_path / "own")
    monkeypatch.setattr(resources, "CGROUPS", tmp_path)
    assert resources.spare_memory(None) > 2**28
    (tmp_path / limited).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / limited).write_text(f"{psutil.Process().memory_info().rss + 2**28}\n")
    assert resources.spare_memory(None) < 2**28


def test_many_cores_and_little_memory_mean_fewer_workers_and_not_fewer_rows(monkeypatch):
    monkeypatch.setattr(processes, "_Worker", Mock())
    with closing(processes.Processes(32, 8 * 2**30)) as executor:
        [machine] = executor.machines()
    assert machine.cores == 32 and 8 <= machine.slots <= 16 and machine.memory >= 4 * 2**30


def test_a_search_works_inside_a_pool_and_leaves_joblib_unharmed(tmp_path):
    script = """
import multiprocessing
from sklearn.datasets import load_iris
from sklearn.model_selection import cross_val_score
from sklearn.naive_bayes import GaussianNB
from automl_forest import AutoForestClassifier

X, y = load_iris(return_X_y=True)
def accuracy():
    return AutoForestClassifier(n_trials=1, learners="naive_bayes", n_jobs=1).fit(X, y).score(X, y)
with multiprocessing.get_context("fork").Pool(1) as pool:
    assert pool.apply(accuracy) > 0.9
assert accuracy() > 0.9 and cross_val_score(GaussianNB(), X, y, n_jobs=2).min() > 0.8
"""
    assert not python("-c", script, cwd=tmp_path).stderr


def test_whatever_a_learner_prints_or_raises_its_worker_goes_on():
    class Unpicklable(Exception):
        def __init__(self, first, second):
            super().__init__(f"{first} and {second}")

    def complain():
        print("noise on the standard output")
        raise Unpicklable("one", "two")

    learners = [misbehaving("loud", complain), misbehaving("quitter", sys.exit), "linear"]
    with pytest.warns(AutoForestWarning, match="failed"):
        board = search(learners=learners, executor=None, n_jobs=1).fit(X, label).leaderboard_.set_index("learner")
    assert "one and two" in board["cause"]["loud"] and "in complain" in board["traceback"]["loud"]
    assert "SystemExit" in board["cause"]["quitter"]


def test_the_result_is_the_same_on_any_executor():
    settings = {"learners": ["linear", "lightgbm", "extra_trees"], "stages": None, "n_trials": 10}
    expected = search(n_jobs=1, **settings).fit(X, label)
    model = search(executor=None, n_jobs=2, **settings).fit(X, label)
    assert model.recipe_ == expected.recipe_
    np.testing.assert_array_equal(model.predict_proba(X), expected.predict_proba(X))


SCRIPT = """
import numpy as np, xgboost
from sklearn.naive_bayes import GaussianNB
from automl_forest import AutoForestClassifier, Learner

X = np.random.default_rng(0).normal(size=(200, 3)); y = X[:, 0] + X[:, 1] > 0
xgboost.XGBClassifier(n_estimators=2).fit(X, y)

class Mine(GaussianNB): pass
mine = Learner("mine", classifier=Mine, space=lambda t: {"var_smoothing": t.suggest_float("v", 0, 1)})
model = AutoForestClassifier(learners=[mine, "linear"], stages=[], metric=lambda y, p: (y == p).mean(), cv=2,
                             run_dir="run", n_jobs=2, verbose=2, **BUDGET).fit(X, y)
print(len(model.leaderboard_), model.score(X, y))
"""


@pytest.mark.parametrize("how", ["SIGINT", "SIGTERM", "SIGKILL"])
def test_an_interrupted_script_leaves_no_worker_and_resumes(tmp_path, how):
    """The script has no main guard, its own learner and metric, and has used XGBoost before."""
    (script := tmp_path / "script.py").write_text(f"BUDGET = dict(time_limit=300)\n{SCRIPT}")
    (temporary := tmp_path / "tmp").mkdir()
    options = {"cwd": tmp_path, "env": os.environ | {"TMPDIR": str(temporary)}}
    running = subprocess.Popen(
        [sys.executable, script], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **options
    )
    members = (line for line in running.stderr if "member:" in line)
    for _ in range(5):
        next(members)
    children = workers(psutil.Process(running.pid))
    running.send_signal(getattr(signal, how))
    output, _ = running.communicate(timeout=60)
    assert len(children) == 2
    assert all(child.status() == psutil.STATUS_ZOMBIE for child in psutil.wait_procs(children, timeout=2)[1])
    assert how == "SIGKILL" or float(output.split()[1]) > 0.9
    assert not list(temporary.iterdir())

    script.write_text(f"BUDGET = dict(n_trials=1, executor='threads')\n{SCRIPT}")
    n_rows, accuracy = python(script, **options).stdout.split()
    assert int(n_rows) >= 5 and float(accuracy) > 0.9
    assert sorted(path.name for path in tmp_path.iterdir()) == ["run", "script.py", "tmp"]


def test_sigterm_while_the_command_writes_leaves_no_partial_file(command, in_threads, monkeypatch):
    X.assign(y=label).to_csv("train.csv", index=False)
    monkeypatch.setattr(os, "fsync", lambda _: signal.raise_signal(signal.SIGTERM))
    Path("recipe.json").write_text('{"layers": [[{"learner": "linear"}]]}')
    with pytest.raises(SystemExit):
        command("fit", "train.csv", "--target", "y", "--recipe", "recipe.json")
    assert sorted(path.name for path in Path().iterdir()) == ["recipe.json", "train.csv"]
    assert signal.getsignal(signal.SIGTERM) is signal.SIG_DFL


def test_workers_end_when_their_parent_was_killed_while_they_started(tmp_path):
    script = """
import os, psutil
from automl_forest.runtime.processes import Processes
executor = Processes(1, 1e9)
print(*(child.pid for child in psutil.Process().children()), flush=True)
os.kill(os.getpid(), 9)
"""
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as running:
        children = [psutil.Process(int(pid)) for pid in running.stdout.readline().split()]
    left = [child for child in psutil.wait_procs(children, timeout=15)[1] if child.status() != psutil.STATUS_ZOMBIE]
    for child in left:
        child.kill()
    assert children and not left


@pytest.mark.parametrize("executor", ["processes", "threads"])
def test_a_learners_library_is_imported_by_the_calling_thread(executor, tmp_path, monkeypatch):
    source = "import threading\nfrom sklearn import naive_bayes\nIMPORTER = threading.current_thread()\n"
    (tmp_path / f"late_{executor}.py").write_text(source + "class Late(naive_bayes.GaussianNB): pass")
    monkeypatch.syspath_prepend(tmp_path)
    search(learners=Learner("late", classifier=f"late_{executor}:Late"), executor=executor, n_trials=1).fit(X, label)
    assert sys.modules[f"late_{executor}"].IMPORTER is threading.current_thread()
