"""Backward elimination of fold models: the one that adds the least distance for its cost goes first."""

from collections.abc import Callable, Iterator

import numpy as np

RIDGE_SHARE = 1e-3

Distances = Callable[[np.ndarray], np.ndarray]
"""Of several choices of folds. A choice is a row, with each fold's share in the mean of its member."""


def eliminate(
    members: np.ndarray, costs: np.ndarray, distances: Distances, fewest: np.ndarray
) -> Iterator[tuple[np.ndarray, float]]:
    """Ever smaller masks of the folds, from all of them, each with its distance.

    ``members`` gives each fold's member, and ``costs`` what it needs, folds by parts. Each member keeps its
    ``fewest`` folds.
    """
    belongs = (members[:, None] == np.arange(len(fewest))).astype(float)

    def distances_of(masks: np.ndarray) -> np.ndarray:
        return distances(masks / np.maximum(masks @ belongs, 1)[:, members])

    kept = np.ones(len(members), bool)
    distance = distances_of(kept[None])[0]
    while True:
        yield kept, float(distance)
        may_go = np.flatnonzero(kept & ((kept @ belongs)[members] > fewest[members]))
        if not len(may_go) or kept.sum() == 1:
            return
        masks = kept & (may_go[:, None] != np.arange(len(kept)))
        after = distances_of(masks)
        n_users = np.count_nonzero(costs[kept], axis=0)
        savings = costs[may_go] @ (1 / np.maximum(n_users, 1))
        best = np.argmin((after - distance) / np.maximum(savings, 1e-30))
        kept, distance = masks[best], after[best]


def with_fixed_weights(products: np.ndarray) -> Distances:
    """Given the inner products of the changes that each fold would make if it stood for its whole member."""
    return lambda shares: ((shares @ products) * shares).sum(axis=1)


def with_best_weights(products: np.ndarray, members: np.ndarray) -> Distances:
    """Given those of each fold's deviation from the target. The members get least-squares weights that sum to one."""

    def distances(shares: np.ndarray) -> np.ndarray:
        used = np.flatnonzero(shares.any(axis=0))
        means = shares[:, None, used] * (members[used] == np.unique(members[used])[:, None])
        of_members = means @ products[np.ix_(used, used)] @ means.transpose(0, 2, 1)
        is_present, diagonal = means.any(axis=2).astype(float), np.arange(means.shape[1])
        of_members[:, diagonal, diagonal] *= 1 + RIDGE_SHARE
        of_members[:, diagonal, diagonal] += 1e-12 + (1 - is_present)
        return 1 / np.linalg.solve(of_members, is_present[..., None]).sum(axis=(1, 2))

    return distances
