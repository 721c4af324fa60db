"""Keeps what went wrong in a search, to say it once at the end."""

from automl_forest.contract.errors import AutoForestError, MetricError, cause
from automl_forest.search.latency import TooSlowToPredict
from automl_forest.search.state import State
from automl_forest.training.job import Job
from automl_forest.training.stage_cache import StageError


def culprit(job: Job) -> tuple[str, BaseException]:
    """The stage, the learner or the metric that a failure is laid to, and its own error."""
    assert job.error is not None
    if isinstance(job.error, StageError):
        return job.error.stage, job.error.error
    return "The metric" if isinstance(job.error, MetricError) else job.member.learner, job.error


class Failures:
    """The first failed job of each learner and stage."""

    def __init__(self) -> None:
        self._first: dict[str, Job] = {}
        self._was_any_too_slow = False

    def hear(self, job: Job, has_failed: bool) -> None:
        self._was_any_too_slow |= isinstance(job.error, TooSlowToPredict)
        if has_failed:
            self._first.setdefault(culprit(job)[0], job)

    def notes(self, state: State) -> list[tuple[str, bool]]:
        """One for each that never worked, with whether to warn. Timeouts may only mean that the limit was short."""
        working = [record.outcome.member for record in state.records if record.outcome.seconds]
        worked = {name for member in working for name in (member.learner, *member.stages)}
        return [
            (
                f"{name} failed ({cause(error).rstrip('.')}); the leaderboard has the traceback.",
                not isinstance(error, TimeoutError),
            )
            for name, error in map(culprit, self._first.values())
            if name not in worked
        ]

    def reason_for_no_model(self, time_limit: float | None) -> AutoForestError:
        if self._was_any_too_slow:
            return AutoForestError("No member predicts a row within max_predict_ms.")
        for job in self._first.values():
            assert job.error is not None
            error = AutoForestError(f"No member could be fitted; {job.member} failed first: {cause(job.error)}")
            error.__cause__ = job.error
            return error
        return AutoForestError(f"No learner finished within the time limit of {time_limit} s; allow more time.")
