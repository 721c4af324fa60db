"""Learns the portfolio from the record, and writes it as the data that the portfolio plugin reads.

python benchmarks/portfolio.py DATA RECORD plugins/automl_forest_plugins/portfolio/portfolio.json

For each size of table and each budget, it adds again and again the configuration that most lowers the tables' losses
for what it costs, as TabRepo does (Salinas and Erickson, 2023). A blend's weights are chosen out of fold, and its loss
is taken over those rows and the test rows together, which halves the noise.
"""

import argparse
import json
from pathlib import Path

import numpy as np
from candidates import candidates
from record import development_tables

SHARES = np.array([0, 0.05, 0.1, 0.2, 0.35, 0.5, 0.75, 1], np.float32)
OVERHEADS = {"short": 0.35, "long": 2.0}
"""The seconds that are added to a fit's cost: the longer the budget, the less that cost matters."""
LENGTHS = {"short": 14, "long": 22}
LARGEST_GAIN = 0.05
"""So that no one table decides."""
DECAY = 0.85
"""Each start promises this share of what the one before it does, for the same cost."""


class Ensemble:
    """A growing blend on one table. It holds each configuration's residuals or true-class probabilities."""

    def __init__(self, table):
        data, test = table.prepared.data, table.test
        recorded = dict(enumerate(map(table.load, candidates(table.size))))
        recorded = {at: each for at, each in recorded.items() if each}
        self.seconds = {at: each.seconds for at, each in recorded.items()}
        self._terms = {
            at: np.vstack([data.loss.linear_term(data.y, each.oof), data.loss.linear_term(test.y, each.test)])
            for at, each in recorded.items()
        }
        self._data, self._chosen = data, []
        losses = [self._loss(term) for term in self._terms.values()]
        self._loss_with_none, self._blend = np.quantile(losses, 0.75), None

    def gain(self, at):
        """The share of the loss that this configuration would save."""
        if at not in self._terms:
            return 0.0
        before = self._loss_with_none if self._blend is None else self._loss(self._blend)
        return min(1 - self._loss(self._mixed_with(at)) / before, LARGEST_GAIN if self._chosen else 1)

    def add(self, at):
        if at in self._terms:
            self._chosen.append(at)
            for each in [at, *self._chosen]:  # The earlier ones may now deserve more again.
                self._blend = self._mixed_with(each)

    def _mixed_with(self, at):
        if self._blend is None:
            return self._terms[at]
        mixes = self._blend + SHARES[:, None, None] * (self._terms[at] - self._blend)
        return mixes[np.argmin(self._loss(mixes[:, : len(self._data)]))]

    def _loss(self, terms):
        return self._data.loss.of_linear_term(self._data.y, terms).mean(axis=-1)


def learn(tables, budget):
    """The starts for tables of one size, in order."""
    ensembles, offered = [Ensemble(table) for table in tables], candidates(tables[0].size)
    seconds = {
        at: [each.seconds[at] for each in ensembles if at in each.seconds] or [np.inf] for at in range(len(offered))
    }
    costs = {at: OVERHEADS[budget] + np.median(each) for at, each in seconds.items()}
    chosen = []
    for _ in range(LENGTHS[budget]):
        gains = {at: np.mean([each.gain(at) for each in ensembles]) for at in costs if at not in chosen}
        chosen.append(max(gains, key=lambda at: gains[at] / costs[at]))
        for each in ensembles:
            each.add(chosen[-1])
    # A search divides a promise by the cost on its own table, so on a usual table it keeps this order.
    promises = np.array([DECAY**rank * costs[at] for rank, at in enumerate(chosen)])
    return [
        {"learner": start.learner, "promise": round(promise, 3), "stages": list(start.stages), "params": start.params}
        for start, promise in zip((offered[at] for at in chosen), (promises / promises.max()).tolist())
    ]


def learn_all(tables):
    return {
        f"{size} table, {budget} budget": learn([table for table in tables if table.size == size], budget)
        for size in ("small", "large")
        for budget in OVERHEADS
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data")
    parser.add_argument("record")
    parser.add_argument("out", type=Path)
    options = parser.parse_args()
    portfolio = learn_all(development_tables(options.data, options.record))
    lists = [
        f' "{name}": [\n' + ",\n".join(f"  {json.dumps(start)}" for start in starts) + "\n ]"
        for name, starts in portfolio.items()
    ]
    options.out.write_text("{\n" + ",\n".join(lists) + "\n}\n")  # A line for each start.


if __name__ == "__main__":
    main()
