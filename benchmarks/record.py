"""Records what many configurations predict and cost on the development tables, so that ideas are cheap to judge.

python benchmarks/record.py DATA RECORD [--share 0/2] [--learners NAME ...] [--tables NAME ...]

RECORD is a folder outside the repository, with a file for each table and configuration. What it holds is not fitted
again, so a run can be stopped and continued. With --share K/N, each of N processes takes its own tables.
"""

import argparse
import json
import time
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
from candidates import candidates
from tables import METRICS

from automl_forest.contract.recipe import Member
from automl_forest.contract.registry import Registry
from automl_forest.data.preparation import prepare
from automl_forest.data.raw import as_raw
from automl_forest.ensemble.candidate import Candidate
from automl_forest.ensemble.predictor import Layer, Model
from automl_forest.runtime.choice import open_scheduler
from automl_forest.search.costs import claim_of_learner
from automl_forest.search.settings import SearchSettings
from automl_forest.search.sizing import sized_to_time
from automl_forest.search.space import SearchSpace
from automl_forest.training.job import Job
from automl_forest.training.trainer import Trainer

REGISTRY = Registry()
MOST_TRAINING_ROWS, MOST_TEST_ROWS = 9_000, 8_000
FOLDS = 3
FIT_SECONDS = 1.0
"""Configurations are sized as in a search that can give a fit this long."""
SMALL = 4_000


@dataclass
class Recorded:
    """One configuration on one table. Its predictions are calibrated."""

    oof: np.ndarray
    test: np.ndarray
    seconds: float
    """Of the processor, for one fit without its stages."""


class Table:
    """A development table, split into training and test rows, with its part of the record."""

    def __init__(self, data, record, name):
        about = json.loads((Path(data) / "development/index.json").read_text())[name]
        self.name, self.task, self.folder = name, about["task"], Path(record) / name
        self._path = Path(data) / f"development/{name}.parquet"
        self.n_rows = min(about["rows"] * 2 // 3, MOST_TRAINING_ROWS)
        self.size = "small" if self.n_rows < SMALL else "large"

    @cached_property
    def rows(self):
        """The training and the test rows. The files are shuffled."""
        whole = pd.read_parquet(self._path)
        train, test = whole[: self.n_rows], whole[self.n_rows : self.n_rows + MOST_TEST_ROWS]
        return train, test if self.task == "regression" else test[test["target"].isin(train["target"])]

    @cached_property
    def prepared(self):
        train = self.rows[0]
        options = {"classifies": self.task != "regression", "metric": METRICS[self.task], "cv": FOLDS, "seed": 0}
        X, y = train.drop(columns="target"), train["target"]
        return prepare(X, y, registry=REGISTRY, choose_folds=lambda *_: (FOLDS, FOLDS), **options)

    @cached_property
    def test(self):
        """The test rows as a dataset, for `error`."""
        prepared, rows = self.prepared, self.rows[1]
        y, classes = rows["target"].to_numpy(), prepared.scorer.target.classes
        y = y.astype(float)[:, None] if classes is None else pd.Index(classes).get_indexer(y)
        table = prepared.schema.encode(as_raw(rows.drop(columns="target")))
        return replace(prepared.data, table=table, y=y, weight=None, training_weight=None)

    def error(self, prediction):
        """On the test rows: 1 - AUC, log loss or RMSE."""
        score = self.prepared.scorer.score(self.test, prediction)
        return 1 - score if self.task == "binary" else score

    @cached_property
    def space(self):
        return SearchSpace(REGISTRY, replace(self.prepared.data.problem, seconds=None), None, None)

    def member(self, start):
        """As a search would run it here, or None if its learner does not suit the table or would take too long."""
        if start.learner not in self.space.learners:
            return None
        stages = {name: params for name, params in start.stages.items() if name in self.space.stages}
        member = replace(self.space.member(start.learner, start.params, stages), seed=start.seed)
        problem, settings = replace(self.space.problem, seconds=FIT_SECONDS), SearchSettings()
        member = sized_to_time(member, REGISTRY, problem, settings)
        is_affordable = claim_of_learner(member, REGISTRY, problem, settings) < settings.sampled_beyond * FIT_SECONDS
        return member if is_affordable else None

    def load(self, start):
        """None if it has not been recorded."""
        member = self.member(start)
        if member is None or not self._file(member).exists():
            return None
        with np.load(self._file(member)) as stored:
            return Recorded(stored["oof"], stored["test"], float(stored["seconds"]))

    def record(self, starts: list[Member]):
        members = {member.key_at(0): member for member in map(self.member, starts) if member}
        missing = [member for member in members.values() if not self._file(member).exists()]
        self.folder.mkdir(parents=True, exist_ok=True)
        with self.trainer() as trainer:
            for member in sorted(missing, key=lambda member: list(member.stages)):  # So that stages are fitted once.
                recorded = self.fit(trainer, Job(member))
                unfinished = self.folder / f"{member.key_at(0)}.unfinished.npz"
                np.savez(unfinished, **vars(recorded))
                unfinished.rename(self._file(member))

    @contextmanager
    def trainer(self):
        with open_scheduler("threads", 1, None) as scheduler:
            yield Trainer(self.prepared.data, REGISTRY, scheduler, uses_bags=False)

    def fit(self, trainer, job):
        started, started_on_processor = time.perf_counter(), time.process_time()
        trainer.run([job])
        # Other programs may share the cores.
        own_share = min(1, (time.process_time() - started_on_processor) / (time.perf_counter() - started))
        candidate = Candidate.of(job, trainer.data)
        test = Model([Layer([candidate.fitted], np.ones(1), None)]).predict(self.test.table)
        return Recorded(candidate.oof, test, own_share * job.seconds_spent / job.n_fits)

    def _file(self, member):
        return self.folder / f"{member.key_at(0)}.npz"


def development_tables(data, record, names=None):
    index = json.loads((Path(data) / "development/index.json").read_text())
    return [Table(data, record, name) for name in names or index]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data")
    parser.add_argument("record")
    parser.add_argument("--share", default="0/1")
    parser.add_argument("--learners", nargs="*")
    parser.add_argument("--tables", nargs="*")
    parser.add_argument("--first", type=int, help="only this many of the candidates")
    options = parser.parse_args()
    own, n_shares = map(int, options.share.split("/"))
    for table in development_tables(options.data, options.record, options.tables)[own::n_shares]:
        started = time.process_time()
        starts = candidates(table.size)[: options.first]
        table.record([start for start in starts if not options.learners or start.learner in options.learners])
        print(f"{table.name}: {time.process_time() - started:.0f} s", flush=True)


if __name__ == "__main__":
    main()
