"""Keeps what went wrong in a search, to say it once at the end."""

from automl_forest.contract.errors import AutoForestError, MetricError, caused_by
from automl_forest.contract.recipe import Member
from automl_forest.search.judging import Verdict
from automl_forest.search.latency import TooSlowToPredict
from automl_forest.search.state import State
from automl_forest.training.stage_cache import StageError


def culprit(member: Member, error: BaseException) -> tuple[str, BaseException]:
    """The stage, the metric or the learner that a failure is laid to, and its own error."""
    if isinstance(error, StageError):
        return error.stage, error.error
    return "The metric" if isinstance(error, MetricError) else member.learner, error


class Failures:
    """The first error of each learner and stage, with the member that met it."""

    def __init__(self) -> None:
        self._first: dict[str, tuple[Member, BaseException]] = {}
        self._was_any_too_slow = False

    def hear(self, verdict: Verdict) -> None:
        member = verdict.outcome.member
        if isinstance(verdict.error, TooSlowToPredict):
            self._was_any_too_slow = True
        if verdict.error and verdict.outcome.status == "failed":
            name, error = culprit(member, verdict.error)
            self._first.setdefault(name, (member, error))

    def of_those_that_never_worked(self, state: State) -> dict[str, BaseException]:
        fitted = [record.outcome.member for record in state.records if record.outcome.seconds]
        worked = {name for member in fitted for name in (member.learner, *member.stages)}
        return {name: error for name, (_, error) in self._first.items() if name not in worked}

    def reason_for_no_model(self, time_limit: float | None) -> AutoForestError:
        if self._was_any_too_slow:
            return AutoForestError("No member predicts a row within max_predict_ms.")
        if not self._first:
            return AutoForestError(f"No learner finished within the time limit of {time_limit} s; allow more time.")
        member, first_error = next(iter(self._first.values()))
        return caused_by(first_error, f"No member could be fitted; {member} failed first")
