"""Blends a search's pools. It reads no state, so it can run as a task beside the loop."""

from collections.abc import Sequence
from dataclasses import dataclass

from automl_forest.data.dataset import Dataset
from automl_forest.data.scoring import Scorer
from automl_forest.ensemble.candidate import Candidate
from automl_forest.ensemble.depth import stands_out
from automl_forest.ensemble.stack import Stack
from automl_forest.search.settings import SearchSettings
from automl_forest.search.state import Blend, Pool


@dataclass(frozen=True)
class Blender:
    """Chooses each layer's weights anew, and the candidates that can be forgotten."""

    data: Dataset
    scorer: Scorer
    settings: SearchSettings

    def blend(self, pools: Sequence[Pool], judges_top: bool) -> Blend:
        levels: list[Stack] = []
        forgotten: list[Candidate] = []
        for pool, above in zip(pools, [*pools[1:], Pool()]):
            if not pool.candidates:
                break
            levels.append(self._blend_layer(pool, levels[-1] if levels else None))
            needed = levels[-1].without_unused(above.input.sources if above.input else ()).candidates
            forgotten += self._weakest(pool.candidates, needed)
        if len(levels) < len(pools):
            return Blend(levels, forgotten)
        if self._is_modest(levels[-1]):
            return Blend(levels, forgotten, top_is_modest=True)
        return Blend(levels, forgotten, judges_top and stands_out(levels[-1], self.data, self.scorer))

    def best_without_blending(self, latest: Stack | None, pool: Pool) -> Stack:
        """The latest blend, unless one member is better on its own."""
        best = min(pool.candidates, key=lambda candidate: self.data.total_loss(candidate.oof))
        if latest and self.data.total_loss(latest.oof) <= self.data.total_loss(best.oof):
            return latest
        return Stack.blend([best], self.data, self.scorer)

    def _blend_layer(self, pool: Pool, lower: Stack | None) -> Stack:
        return Stack.blend(pool.candidates, self.data, self.scorer, lower, pool.input, self.settings.corrects)

    def _is_modest(self, top: Stack) -> bool:
        """Out of fold a residual layer tends to look worse than it is, so a gain there need not stand out.

        The residuals that it learns from were made by models that saw the rows which score it, and lean against them.
        """
        if top.lower is None or not top.is_residual or not top.weights.any():
            return False
        before, after = self.data.total_loss(top.lower.oof), self.data.total_loss(top.oof)
        return (1 - self.settings.modest_gain) * before < after < before

    def _weakest(self, candidates: Sequence[Candidate], needed: Sequence[Candidate]) -> list[Candidate]:
        if len(candidates) <= self.settings.pool_size:
            return []
        idle = [candidate for candidate in candidates if candidate not in needed]
        idle.sort(key=lambda candidate: self.data.total_loss(candidate.oof))
        return idle[max(0, self.settings.pool_size - len(needed)) :]
