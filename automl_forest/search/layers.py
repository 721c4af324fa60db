"""Policy: when a search opens an upper layer, and when that unproven layer is audited."""

from automl_forest.data.dataset import Dataset
from automl_forest.ensemble.candidate import Candidate
from automl_forest.ensemble.depth import AUDIT_MEMBERS
from automl_forest.search.budget import Budget
from automl_forest.search.pruning import has_enough_members
from automl_forest.search.settings import SearchSettings
from automl_forest.search.state import State


def can_stack(data: Dataset, settings: SearchSettings) -> bool:
    return len(data) >= settings.fewest_stacked_rows and len(data.plan.folds) > 2


def n_layers_for_trials(state: State, settings: SearchSettings) -> int:
    has_chances_left = state.n_settled_at[state.n_proven] < settings.layer_chances
    return len(state.pools) if has_chances_left else state.n_proven


def sources_of_next_layer(state: State, budget: Budget) -> list[Candidate]:
    """The members that a new layer would read, or none if it is not the time for one."""
    settings = budget.settings
    if state.best is None or state.has_unproven_layer or state.n_proven >= state.max_layers:
        return []
    is_mature = budget.share_used(state.n_started) > settings.layers_open_at
    if (
        is_mature
        and has_enough_members(state.pools[-1], settings)
        and _has_time_for(settings.audits_to_open, state, budget)
    ):
        return state.best.by_weight()[: settings.most_sources]
    return []


def is_ready_for_audit(state: State, budget: Budget) -> bool:
    """Whether an unproven layer looks better than the one below, and there is time to make sure."""
    if state.blend is None or not state.blend.top_stands_out:
        return False
    is_blended = state.has_unproven_layer and len(state.blend.levels) == len(state.pools)
    return is_blended and _has_time_for(budget.settings.audits_to_begin, state, budget)


def _has_time_for(n_audits: float, state: State, budget: Budget) -> bool:
    assert state.best is not None
    audit_seconds = budget.settings.audit_cost * sum(each.seconds for each in state.best.by_weight()[:AUDIT_MEMBERS])
    cores = min(budget.cores(), budget.settings.most_cores_per_member)
    return budget.seconds_to_train(state.blend_seconds) * cores > n_audits * audit_seconds
