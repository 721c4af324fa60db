"""The search loop: keeps every worker busy with the most promising member that still fits the budget."""

import time
from collections import Counter, deque
from dataclasses import replace

import numpy as np
from optuna import Trial

from automl_forest.contract.errors import AutoForestError, cause
from automl_forest.contract.recipe import Member
from automl_forest.data.scoring import Scorer, covered
from automl_forest.ensemble.candidate import Candidate
from automl_forest.ensemble.log import Log
from automl_forest.ensemble.stack import Stack
from automl_forest.search.budget import Budget
from automl_forest.search.ensemble import FEWEST_MEMBERS, Ensemble
from automl_forest.search.latency import Latency
from automl_forest.search.layers import Layers
from automl_forest.search.menu import Menu
from automl_forest.search.run_folder import RunFolder
from automl_forest.search.trials import Trials
from automl_forest.training.trainer import Job, Trainer

BATCH = 4
"""Without a time limit, members are asked for and settled in batches, so that timing cannot matter."""
MOST_DRAWS = 12
OPENING = 0.35
"""The share of the budget in which the portfolio goes first."""
TRIALS_PER_START = 2
MATURITY = 0.4
"""The share of the budget before which no upper layer opens."""
MOST_FAILURES = 3
HOPELESS = -6.0
"""A member that does not help the ensemble, and is this many percent worse alone, is dropped after a fold."""
TELLING_ROWS = 1_000
"""A smaller fold is noisier, and the margin widens to match."""


class Dropped(Exception):
    """The search gave up on a member that had not failed."""


class Search:
    def __init__(
        self,
        trainer: Trainer,
        scorer: Scorer,
        log: Log,
        budget: Budget,
        menu: Menu,
        max_layers: int,
        latency: Latency | None,
        folder: RunFolder | None,
    ) -> None:
        self.trainer, self.log, self.budget, self.menu, self.folder = trainer, log, budget, menu, folder
        self.ensemble = Ensemble(trainer.data, scorer, latency)
        self.layers = Layers(self.ensemble, trainer, budget, log, max_layers)
        earlier = folder.earlier_trials if folder else []
        self.trials = Trials(menu, trainer.data.plan.seed, earlier)
        log.rows += [trial.user_attrs["row"] for trial in earlier]
        self._timed = budget.seconds is not None
        self._queue = deque((member, 0) for member in menu.portfolio())
        self._tried = {row["key"] for row in log.rows if row["status"] != "unfinished"}
        self._open: dict[Job, Trial | None] = {}
        self._n_started = 0
        self._n_scored_trials = sum("parent" in trial.user_attrs and trial.value is not None for trial in earlier)
        self._failures: Counter[str] = Counter()
        self._first_error: AutoForestError | None = None
        self._next_blend = 0.0
        self._unblended = False

    def run(self) -> Stack:
        """The best cascade that the budget allows. After Ctrl-C or a late error, the best so far."""
        try:
            if self.folder:
                self.folder.restore(self.ensemble)
                self._blend()
            with self.budget.ended_by_ctrl_c():
                while self.budget.seconds_left() > 0 and self._fill():
                    self._step()
            if self.budget.interrupted:
                raise KeyboardInterrupt
        except (KeyboardInterrupt, Exception) as error:
            if not self.ensemble.pools[0]:
                raise
            self.log.note(
                f"The search stopped early ({cause(error).rstrip(': ')}); this is the best model so far.", warn=True
            )
            self.folder = None
        try:
            for job in list(self._open):
                if not job.is_over:
                    self.trainer.drop(job, Dropped("the search ended first"))
                self._settle(job, "unfinished")
            if self._unblended:
                self._blend()
        except Exception as error:
            if self.ensemble.best is None:
                raise
            self.log.note(f"The last blend failed ({cause(error)}); this is the one before it.", warn=True)
        if self.ensemble.best is None:
            raise self._first_error or AutoForestError(
                f"No learner finished within the time limit of {self.budget.seconds} s; allow more time."
            )
        return self.ensemble.best.pruned()

    def _step(self) -> None:
        for job in self.trainer.advance(self.budget.deadline):
            if not job.is_over and job.on_probation:
                self._review(job)
        if self._timed or not self.trainer.jobs:
            for job in [job for job in self._open if job.is_over]:
                self._settle(job)
            if self._unblended and (not self._timed or time.monotonic() > self._next_blend):
                if self._timed:
                    self._fill()  # The workers need not wait for the blend.
                self._blend()
                if self.layers.needs_audit():
                    self._finish_open_jobs()
                    self.layers.audit(self.menu.problem.seconds)
                    self._blend()
            if not self._unblended and not self._queue and self.budget.used(self._n_started) > MATURITY:
                plain = self.menu.member("", {}, {}).stages
                self._queue += [
                    (replace(each, stages=plain), self.ensemble.n_proven) for each in self.layers.open_next()
                ]

    def _fill(self) -> bool:
        """Start members while there is room, and say whether any are under way."""
        starts_batch = not self._open
        while self._n_started < (self.budget.n_trials or np.inf):
            has_room = self.trainer.has_room() and len(self._open) < 3 * self.budget.slots
            if not (has_room if self._timed else starts_batch and len(self._open) < BATCH) or not self._start_one():
                break
        return bool(self._open)

    def _start_one(self) -> bool:
        # Trials follow what works on this table, so they need not wait until the whole portfolio has run.
        is_opening = (
            self.budget.used(self._n_started) < OPENING
            or len(self.ensemble.pools[0]) < FEWEST_MEMBERS
            or any(member.key_at(depth) in self.menu.favourites for member, depth in self._queue)
        )
        if is_opening or self._n_started % (TRIALS_PER_START + 1) == 0:
            return self._start_queued() or self._start_trial()
        return self._start_trial() or self._start_queued()

    def _start_queued(self) -> bool:
        while self._queue:
            if self._try(*self._queue.popleft(), None):
                return True
        if not self._n_started and not self.ensemble.best:
            return self._try(self.menu.last_resort(min(self.menu.portfolio(), key=self.menu.cost)), 0, None, force=True)
        return False

    def _start_trial(self) -> bool:
        useful = self.ensemble.weighted_members()
        parents = [(self.menu.appeal(member, weight), member) for weight, member in useful if self.menu.offers(member)]
        parents = parents or [(1.0, Member(name)) for name in self.menu.learners if not self._may_be_hung(name)]
        for draw in range(MOST_DRAWS if parents else 0):
            # The parents' neighbours may all be known, or too dear.
            trial, parent = self.trials.ask(parents, change="learner" if draw >= MOST_DRAWS / 2 else None)
            learner, depth = trial.params["learner"], trial.suggest_int("layer", 1, self.layers.n_open) - 1
            if self._may_be_hung(learner):
                self.trials.withdraw(trial)
                continue
            if self._failures[learner] < MOST_FAILURES:
                try:
                    member = self.trials.member(trial, parent)
                except Exception as error:
                    self._open[Job(Member(learner, seed=trial.number), depth, error=error)] = trial
                    self._n_started += 1
                    return True
                # On fewer rows than its parent had, it would have little to add.
                if self._try(member, depth, trial, may_shrink=bool(parent.max_rows) or not self.ensemble.best):
                    return True
            self.trials.reject(trial)
        return False

    def _may_be_hung(self, learner: str) -> bool:
        """Whether it is running and has never given a result, so that it must not take another worker."""
        is_running = any(job.member.learner == learner and not job.outputs for job in self._open)
        return self._timed and is_running and not any(row["learner"] == learner for row in self.log.rows)

    def _try(
        self, member: Member, depth: int, trial: Trial | None, force: bool = False, may_shrink: bool = True
    ) -> bool:
        """Start this member, shrunk if need be, unless it is known or cannot be afforded."""
        if depth >= len(self.ensemble.pools) or self._failures[member.learner] >= MOST_FAILURES:
            return False
        member = replace(
            member, stages={name: each for name, each in member.stages.items() if self._failures[name] < MOST_FAILURES}
        )
        affordable = self._spare_seconds(self.menu.n_units)
        seconds = min(self.menu.unit_seconds, affordable)
        fitting = (
            member
            if force
            else self.menu.shrunk(member, min(2 * self.menu.unit_seconds, affordable) if self._timed else np.inf)
        )
        if fitting is None or (fitting.max_rows and not may_shrink):
            return False
        if {member.key_at(depth), fitting.key_at(depth)} & self._tried:
            return False
        job = Job(fitting, depth, self.ensemble.footings[depth - 1].below if depth else None, on_probation=True)
        if self.budget.seconds is not None:
            job.seconds = max(seconds, min(1.5 * self.menu.cost(fitting), 1.5 * seconds, affordable), 0.05)
            job.patience = 2 + max(0.35 * self.budget.seconds, 2 * job.seconds)
        self.trainer.start(job)
        self._open[job] = trial
        self._tried |= {member.key_at(depth), fitting.key_at(depth)}
        self._n_started += 1
        return True

    def _spare_seconds(self, n_units: int, apart_from: Job | None = None) -> float:
        """What each of this many more units may take, after the members under way have had theirs."""
        left, slots = self.budget.seconds_left(), self.budget.slots
        owed = sum(
            (len(job.folds) - len(job.outputs) - 0.5)
            * (
                job.seconds_spent / len(job.outputs)
                if job.outputs
                else min(self.menu.cost(job.member), job.seconds or 0)
            )
            for job in self.trainer.jobs
            if job is not apart_from and not (apart_from and job.on_probation)
        )
        return 0.9 * (left - owed / slots) / np.ceil((n_units + (apart_from is None)) / slots)

    def _review(self, job: Job) -> None:
        """After its first fold, decide whether a member is worth the others."""
        first = job.outputs[0]
        if len(self.ensemble.pools[0]) >= FEWEST_MEMBERS and len(first.rows):
            mixed, alone = self.ensemble.gain(first.prediction, first.rows, is_calibrated=False)
            is_poor = alone < HOPELESS * max(1, np.sqrt(TELLING_ROWS / len(first.rows)))
            # There are always more trials, so one must help at once. A quick start may yet serve the correction.
            if mixed <= 0 and (self._open[job] is not None or (is_poor and not self.menu.is_quick(job.member))):
                return self.trainer.drop(job, Dropped("hopeless after one fold"))
        if job.seconds is not None:
            spare = self._spare_seconds(len(job.folds) - 1, apart_from=job)
            # A learner that trains in steps can be cut short; any other needs all of its time.
            if spare < first.seconds * (0.5 if first.steps else 0.9) and (
                self.ensemble.pools[0] or len(self._open) > 1
            ):
                return self.trainer.drop(job, Dropped("too slow for the time left"))
            job.seconds = max(0.05, min(job.seconds, spare))
        job.on_probation = False

    def _settle(self, job: Job, dropped_as: str = "dropped") -> None:
        """Enter a member that is over in the ensemble, the leaderboard, the study and the run folder."""
        self.menu.observe(job)
        self.log.progress = self.budget.used(self._n_started)
        trial, candidate, gain = self._open.pop(job), None, None
        if job.error is None:
            candidate = Candidate.of(job, self.trainer.data)
            if self.ensemble.latency and not self.ensemble.latency.admits(candidate):
                job.error = Dropped(f"it takes {self.ensemble.latency.of(candidate):.2g} ms to predict a row")
                candidate = None
                self._first_error = self._first_error or AutoForestError(
                    "No member predicts a row within max_predict_ms."
                )
        if candidate:
            rows = covered(candidate.oof)
            gain = self.ensemble.gain(candidate.oof[rows], rows)[0]
            row = self.log.finished(candidate)
            self._n_scored_trials += trial is not None
            # The best of many trials on the same rows looks better than it is, above all on a small table.
            if trial is None or self.ensemble.is_convinced_by(candidate.oof[rows], rows, self._n_scored_trials):
                self.ensemble.add(candidate)
                self._unblended = True
            else:
                candidate = None
            self._failures[job.member.learner] = -MOST_FAILURES
        elif isinstance(job.error, Dropped):
            row = self.log.record(job.member, job.depth, dropped_as, job.seconds_spent, cause=str(job.error))
        else:
            assert job.error is not None
            row = self.log.record(job.member, job.depth, "failed", job.seconds_spent, cause=cause(job.error))
            self._failures[job.failed_stage or job.member.learner] += (
                MOST_FAILURES if isinstance(job.error, TimeoutError) else 1
            )
            if self._first_error is None:
                self._first_error = AutoForestError(
                    f"No member could be fitted; {job.member} failed first: {cause(job.error)}"
                )
                self._first_error.__cause__ = job.error
        told = self.trials.tell(trial, row, gain)
        if self.folder:
            self.folder.add(told, candidate, self.trials.name)

    def _blend(self) -> None:
        started = time.monotonic()
        self.ensemble.blend()
        self._unblended = False
        if self.ensemble.best:
            self.log.best(self.ensemble.best)
        if self.folder:
            self.folder.mirror(self.ensemble)
        took = time.monotonic() - started
        self.budget.reserve, self._next_blend = 2 * took, time.monotonic() + 16 * took

    def _finish_open_jobs(self) -> None:
        while self.trainer.jobs and self.budget.seconds_left() > 0:
            for job in self.trainer.advance(self.budget.deadline):
                job.on_probation = False
        for job in [job for job in self._open if job.is_over]:
            self._settle(job)
