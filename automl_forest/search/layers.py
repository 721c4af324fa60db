"""When a search opens an upper layer on trial, and whether that layer stays."""

from automl_forest.contract.errors import AutoForestError
from automl_forest.contract.recipe import Member
from automl_forest.ensemble.depth import Audit, leaders, stands_out
from automl_forest.ensemble.log import Log
from automl_forest.search.budget import Budget
from automl_forest.search.ensemble import FEWEST_MEMBERS, Ensemble
from automl_forest.training.trainer import Trainer

FEWEST_ROWS = 2_000
MOST_FEEDERS = 8
CHANCES = 6
"""A layer that is still unproven after this many members gets no more trials."""


class Layers:
    def __init__(self, ensemble: Ensemble, trainer: Trainer, budget: Budget, log: Log, most: int) -> None:
        self._ensemble, self._trainer, self._budget, self._log = ensemble, trainer, budget, log
        can_stack = len(trainer.data) >= FEWEST_ROWS and len(trainer.data.plan.folds) > 2 and not ensemble.latency
        self._most = most if can_stack else 1
        self._audit: Audit | None = None

    @property
    def n_open(self) -> int:
        """How many a trial may choose from."""
        n_proven = self._ensemble.n_proven
        n_chances_taken = sum(row["layer"] > n_proven for row in self._log.rows)
        return len(self._ensemble.pools) if n_chances_taken < CHANCES else n_proven

    def open_next(self) -> list[Member]:
        """Open a layer on trial, if there is time to audit it too, and give the members to start it with."""
        ensemble, best = self._ensemble, self._ensemble.best
        is_ready = len(ensemble.pools) == ensemble.n_proven and len(ensemble.pools[-1]) >= FEWEST_MEMBERS
        if not (best and is_ready and best.weights.any() and self._can_afford(n_audits=4)):
            return []
        heaviest = sorted(zip(best.weights, best.candidates), key=lambda pair: -pair[0])
        ensemble.open_layer([candidate for weight, candidate in heaviest[:MOST_FEEDERS] if weight])
        return list(leaders(best))

    def needs_audit(self) -> bool:
        """Whether the layer on trial looks better than the one below."""
        ensemble, tallest = self._ensemble, self._ensemble.tallest
        if tallest is None or tallest is ensemble.best or not self._can_afford(n_audits=1.5):
            return False
        return stands_out(tallest, ensemble.data, ensemble.scorer)

    def audit(self, unit_seconds: float | None) -> None:
        """Keep the layer on trial, or close it and open no other. This needs all the workers."""
        ensemble = self._ensemble
        assert ensemble.tallest is not None
        self._audit = self._audit or Audit(self._trainer, ensemble.scorer)
        try:
            confirmed = self._audit.confirms(ensemble.tallest, unit_seconds, self._budget.deadline)
        except AutoForestError:
            confirmed = False
        if confirmed:
            ensemble.n_proven += 1
        else:
            self._log.say("note", f"Layer {ensemble.n_proven + 1} was not confirmed on unseen rows.")
            ensemble.close_layer()
            self._most = ensemble.n_proven

    def _can_afford(self, n_audits: float) -> bool:
        best = self._ensemble.best
        if best is None or self._ensemble.n_proven >= self._most:
            return False
        # An audit fits the leaders of two layers again, on fewer and smaller folds.
        work = 0.8 * sum(best.candidates[at].seconds for at in (-best.weights).argsort(kind="stable")[:2])
        return self._budget.seconds_left() * self._budget.slots > n_audits * work
