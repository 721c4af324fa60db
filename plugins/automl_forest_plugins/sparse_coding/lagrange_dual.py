"""The dictionary step (Lee et al., 2006): least squares under norm limits, solved in the dual."""

import numpy as np
from scipy.linalg import lapack

ANCHOR = 1e-4
"""A faint pull towards the old atoms, which settles those that the codes leave undetermined."""
MAX_STEPS = 100
MAX_HALVINGS = 30


def best_atoms(usage: np.ndarray, target: np.ndarray, atoms: np.ndarray, tolerance: float = 1e-6) -> np.ndarray:
    """The atoms B of norm at most 1 that minimise ``|X - S @ B|**2``.

    `usage` is ``S.T @ S``, `target` is ``S.T @ X`` and `atoms` is the previous B. Newton's method
    finds one multiplier per atom, and stops when each squared norm is right to within `tolerance`.
    """
    anchor = ANCHOR * (usage.diagonal() + 1e-3 * (usage.diagonal().mean() or 1))
    usage, target = usage + np.diag(anchor), target + anchor[:, None] * atoms

    def dual(multipliers: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        root, _ = lapack.dtrtri(np.linalg.cholesky(usage + np.diag(multipliers)), lower=True)
        halfway = root @ target
        return -np.vdot(halfway, halfway) - multipliers.sum(), root.T @ halfway, root.T @ root

    # These multipliers would be exact if the old atoms were already the best.
    multipliers = np.einsum("ij,ij->i", target - usage @ atoms, atoms).clip(min=0)
    value, atoms, inverse = dual(multipliers)
    for _ in range(MAX_STEPS):
        gram = atoms @ atoms.T
        gradient = gram.diagonal() - 1
        if np.where(multipliers > 0, np.abs(gradient), gradient).max() <= tolerance:
            break
        curvature = 2 * gram * inverse + np.diag(1e-12 * inverse.diagonal())
        # Multipliers that are headed for zero go there by themselves, or clipping would spoil the step.
        free = multipliers * curvature.diagonal() + gradient > 0
        step = -multipliers
        step[free] = np.linalg.solve(curvature[np.ix_(free, free)], gradient[free])
        for halvings in range(MAX_HALVINGS):
            trial = (multipliers + step / 2**halvings).clip(min=0)
            outcome = dual(trial)
            if outcome[0] > value:
                break
        else:
            break
        multipliers, (value, atoms, inverse) = trial, outcome
    return atoms / np.linalg.norm(atoms, axis=1, keepdims=True).clip(min=1)
