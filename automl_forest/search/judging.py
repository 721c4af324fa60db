"""Policy: what becomes of a member after its first fold, and after its last."""

from dataclasses import dataclass

import numpy as np

from automl_forest.contract.errors import AutoForestError
from automl_forest.data.dataset import Dataset
from automl_forest.data.scoring import Scorer, covered
from automl_forest.ensemble.calibration import Calibration
from automl_forest.ensemble.candidate import Candidate
from automl_forest.ensemble.outcome import Outcome
from automl_forest.ensemble.stack import Stack
from automl_forest.search.budget import Budget
from automl_forest.search.costs import Costs
from automl_forest.search.latency import Latency, TooSlowToPredict
from automl_forest.search.pruning import Gain, has_enough_members, is_hopeless
from automl_forest.search.records import HOPELESS, Attempt
from automl_forest.search.state import State
from automl_forest.training.job import Job
from automl_forest.training.residuals import residual_task, with_residuals


class Dropped(Exception):
    """The search gave up on a member that had not failed."""


class Unfinished(Exception):
    """The search ended while a member was being trained."""


@dataclass(frozen=True)
class Verdict:
    """How a member ended. It has a candidate only if that is to join the pool."""

    outcome: Outcome
    gain: float | None = None
    candidate: Candidate | None = None
    error: BaseException | None = None
    scored: Candidate | None = None
    """What it came to, whether or not that joins the pool."""


@dataclass(frozen=True)
class Judge:
    """Holds members against the best blend."""

    data: Dataset
    scorer: Scorer
    budget: Budget
    costs: Costs
    latency: Latency | None

    def is_hopeless(self, attempt: Attempt, state: State) -> bool:
        """After its first fold."""
        job, settings = attempt.job, self.budget.settings
        best = state.best if self.budget.is_timed else attempt.best_at_start
        if best is None or attempt.proposal.is_required or not has_enough_members(best.levels[0], settings):
            return False
        is_drawn, is_quick = attempt.proposal.is_drawn, self.costs.is_quick(job.member)
        return is_hopeless(*self._first_fold(job, best), best, is_drawn, is_quick, self.data, settings)

    def verdict(self, attempt: Attempt, state: State) -> Verdict:
        job, settings = attempt.job, self.budget.settings
        if job.error:
            return _verdict_on(job, job.error)
        try:
            candidate = Candidate.of(job, self.data)
            score = self.scorer.score(self.data, candidate.oof)
            if self.latency:
                self.latency.check(candidate)
        except (AutoForestError, TooSlowToPredict) as error:
            return _verdict_on(job, error)
        outcome = Outcome.scored(job, score)
        if state.best is None:
            return Verdict(outcome, 0.0, candidate, scored=candidate)
        rows = covered(candidate.oof)
        oof = candidate.oof_above(_below(job, state.best), self.data)
        gain = Gain.of(oof[rows], rows, state.best, self.data, settings)
        # The best of many trials on the same rows looks better than it is, above all on a small table.
        must_beat_luck = attempt.proposal.is_drawn and has_enough_members(state.pools[0], settings)
        is_admitted = not must_beat_luck or gain.beats_luck(n_rivals=state.n_scored_trials + 1)
        has_layer = job.depth < len(state.pools)
        return Verdict(outcome, gain.at_best, candidate if is_admitted and has_layer else None, scored=candidate)

    def worth(self, job: Job, verdict: Verdict, state: State) -> float | None:
        """None if it never had a fair chance. A member that the reference holds is worth 0."""
        reference = state.reference
        if not verdict.scored and verdict.outcome.cause != HOPELESS:
            return None
        if reference is None:
            return 0.0 if verdict.scored else None
        if verdict.scored:
            rows = covered(verdict.scored.oof)
            prediction = verdict.scored.oof_above(_below(job, reference), self.data)[rows]
        else:
            rows, prediction = self._first_fold(job, reference)
        gain = Gain.of(prediction, rows, reference, self.data, self.budget.settings).at_best
        return gain / self.costs.relative(job.member) if gain > 0 else gain

    def _first_fold(self, job: Job, best: Stack) -> tuple[np.ndarray, np.ndarray]:
        """Its rows, and their predictions as they would enter a blend."""
        data, rows, prediction = self.data, job.outputs[0].rows, job.outputs[0].prediction
        if job.baseline is not None:
            return rows, with_residuals(_below(job, best)[rows], prediction, residual_task(data))
        if data.is_classification and len(rows):
            return rows, Calibration.fit(prediction, data.y[rows], data.weights(rows))(prediction)
        return rows, prediction


def _below(job: Job, best: Stack) -> np.ndarray:
    """The blend that a member of a residual layer would move."""
    return best.levels[: max(1, job.depth)][-1].oof


def _verdict_on(job: Job, error: BaseException) -> Verdict:
    if isinstance(error, Unfinished):
        outcome = Outcome(job.member, job.depth, "unfinished", job.seconds_spent, cause=str(error))
    elif isinstance(error, Dropped | TooSlowToPredict):
        outcome = Outcome(job.member, job.depth, "dropped", job.seconds_spent, cause=str(error))
    else:
        outcome = Outcome.failed(job.member, job.depth, job.seconds_spent, error)
    return Verdict(outcome, error=error)
