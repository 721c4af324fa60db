"""Estimates of the share of all rows that are positive, from out-of-fold chances of having a label."""

import numpy as np
from scipy.special import betaincinv

RISK = 1e-4
"""That a bin's true share lies under its bound. It is small because many bins are compared."""


def best_bin(scores: np.ndarray, known: np.ndarray) -> float:
    """Above a high score nearly all rows are positive, so the labelled share there is that of all positives.

    The bin is the one whose labelled share has the highest exact binomial lower bound.
    """
    cuts = np.sort(scores[known])
    n_known = len(cuts) - np.searchsorted(cuts, cuts)
    n_all = len(scores) - np.searchsorted(np.sort(scores), cuts)
    best = np.argmax(betaincinv(n_known, n_all - n_known + 1, RISK))
    return min(1.0, known.mean() * n_all[best] / n_known[best])


def elkan_noto(scores: np.ndarray, known: np.ndarray) -> float:
    """Takes the positives' mean score as their chance of a label. It runs high where the classes overlap."""
    return min(1.0, known.mean() / scores[known].mean())


PRIORS = {"best_bin": best_bin, "elkan_noto": elkan_noto}
