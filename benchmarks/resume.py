"""Kills a search at random moments, and checks that each call continues from all the finished work.

python benchmarks/resume.py [KILLS]
"""

import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import optuna
import psutil
from sklearn.datasets import load_breast_cancer

from automl_forest import load

FIT = [sys.executable, "-m", "automl_forest", "fit", "train.csv", "--target", "target", "--out", "model"]
FIT += ["--learners", "linear,lightgbm,extra_trees", "--verbose", "2"]


def on_record():
    """The keys of the members that the run folder has."""
    if not Path("model.run/study.db").exists():
        return set()
    storage = optuna.storages.RDBStorage("sqlite:///model.run/study.db")
    studies = [optuna.load_study(study_name=name, storage=storage) for name in optuna.get_all_study_names(storage)]
    storage.engine.dispose()
    return {trial.user_attrs["row"]["key"] for study in studies for trial in study.trials}


with tempfile.TemporaryDirectory() as folder:
    os.chdir(folder)
    load_breast_cancer(as_frame=True).frame.to_csv("train.csv", index=False)
    moments, known = random.Random(0), set()
    n_kills = int(sys.argv[1]) if sys.argv[1:] else 50
    for _ in range(n_kills):
        running = subprocess.Popen([*FIT, "--time-limit", "60"], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
        if moments.random() < 0.5:  # Half of the kills fall in the start-up, and half among the members.
            next(line for line in running.stderr if b"member:" in line)
        time.sleep(moments.uniform(0, 2.5))
        assert running.poll() is None, "the search ended by itself"
        children = psutil.Process(running.pid).children(recursive=True)
        running.kill()
        running.wait()
        deadline = time.monotonic() + 5
        while any(child.is_running() and child.status() != psutil.STATUS_ZOMBIE for child in children):
            assert time.monotonic() < deadline, "a worker outlived its parent"
            time.sleep(0.05)
        before, known = known, on_record()
        assert before <= known, "finished work was lost"
    subprocess.run([*FIT, "--time-limit", "5"], check=True, capture_output=True)
    model = load("model")
    assert known <= set(model.leaderboard_["key"])
    megabytes = sum(path.stat().st_size for path in Path("model.run").rglob("*") if path.is_file()) / 1e6
    print(f"{n_kills} kills: all {len(known)} members kept, in {megabytes:.1f} MB; log loss {model.oof_score_:.4f}")
