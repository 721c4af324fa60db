"""Policy: when a search opens an upper layer, and when that unproven layer is audited."""

from automl_forest.data.dataset import Dataset
from automl_forest.ensemble.depth import AUDIT_MEMBERS
from automl_forest.ensemble.stacking import LayerInput
from automl_forest.search.budget import Budget
from automl_forest.search.pruning import has_enough_members
from automl_forest.search.settings import SearchSettings
from automl_forest.search.space import SearchSpace
from automl_forest.search.state import State


def can_stack(data: Dataset, settings: SearchSettings) -> bool:
    return len(data) >= settings.fewest_stacked_rows and len(data.plan.folds) > 2 and data.monotone is None


def n_layers_for_trials(state: State, settings: SearchSettings) -> int:
    has_chances_left = state.n_settled_at[state.n_proven] < settings.layer_chances
    return len(state.pools) if has_chances_left else state.n_proven


def is_time_for_another(state: State, budget: Budget) -> bool:
    """The later a layer opens, the better the blend that it starts from."""
    return budget.share_used(state.n_started) > budget.settings.layers_open_at


def input_of_next_layer(state: State, budget: Budget, space: SearchSpace, data: Dataset) -> LayerInput | None:
    """What a new layer would read, or None if there cannot be one now."""
    settings, best = budget.settings, state.best
    if best is None or state.has_unproven_layer or state.n_proven >= state.max_layers:
        return None
    if not has_enough_members(state.pools[-1], settings):
        return None
    sources = best.by_weight()[: settings.most_sources]
    # A model's upper layers are all of one kind. Residuals take a regressor; with none, they learn the target anew.
    is_residual = best.is_residual if best.lower else any(map(space.can_regress, space.learners))
    if not sources or not (is_residual or _has_time_for(settings.audits_to_open, state, budget)):
        return None
    return LayerInput.of(sources, data, baseline=best.oof if is_residual else None)


def is_ready_for_audit(state: State, budget: Budget) -> bool:
    """Whether an unproven layer looks better than the one below, and there is time to make sure."""
    if state.blend is None or not state.blend.top_stands_out:
        return False
    is_blended = state.has_unproven_layer and len(state.blend.levels) == len(state.pools)
    return is_blended and _has_time_for(budget.settings.audits_to_begin, state, budget)


def _has_time_for(n_audits: float, state: State, budget: Budget) -> bool:
    assert state.best is not None
    leaders = state.best.levels[0].by_weight()[:AUDIT_MEMBERS]
    audit_seconds = budget.settings.audit_cost * sum(each.seconds for each in leaders)
    cores = min(budget.cores(), budget.settings.most_cores_per_member)
    return budget.seconds_to_train(state.blend_seconds) * cores > n_audits * audit_seconds
