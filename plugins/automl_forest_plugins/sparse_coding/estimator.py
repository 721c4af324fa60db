"""Learning a dictionary of atoms, and describing rows by a few of them."""

from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from numbers import Integral, Real
from typing import Any, ClassVar, Literal, Self

import numpy as np
from joblib import effective_n_jobs
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import check_array, check_random_state
from sklearn.utils._param_validation import Interval, StrOptions
from sklearn.utils.validation import check_is_fitted, validate_data

from automl_forest.contract.native_pools import one_blas_thread
from automl_forest.contract.storable import Storable
from automl_forest_plugins.inputs import check_rows
from automl_forest_plugins.threads import blocks, map_on_threads

from .feature_sign import MAX_ATOMS, feature_sign
from .lagrange_dual import best_atoms
from .smooth import conjugate_gradients

BLOCK_ROWS = 128
FORGETTING = 8
"""Step t keeps ``(1 - 1 / t) ** FORGETTING`` of the earlier batches, whose codes came from worse atoms."""


@dataclass(eq=False, repr=False)
class SparseCoding(Storable, ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """Describes each row as a weighted sum of a few learned atoms.

    Minimises ``|x - s @ atoms|**2 / 2 + alpha * sum(penalty(s))`` over the codes s and over atoms of
    norm at most 1, taking turns between the two.

    Parameters
    ----------
    n_atoms : The size of the dictionary.
    alpha : The weight of the penalty. More gives sparser codes.
    penalty : ``"l1"`` is ``|s|``, ``"epsilon_l1"`` is ``sqrt(s**2 + epsilon)`` and ``"log"`` is
        ``log(1 + s**2)``. Only the first gives exact zeros.
    epsilon : How far ``"epsilon_l1"`` rounds off the corner at zero.
    max_iter : The number of turns.
    batch_size : The rows that one turn encodes. A table no longer than this is used whole.
    standardize : Whether to centre the columns and divide them all by one number, for a mean variance of 1.
    lift : With `standardize`, a constant column of this value is added. Atoms then stand for places
        and not only for directions, which matters when there are few columns.
    split_sign : Whether `transform` gives each atom's positive and negative weights separate columns.
    n_jobs : Threads, -1 for all cores. The result does not depend on it.
    random_state : The seed for the first atoms and the batches.

    Attributes
    ----------
    atoms_ : One atom per row.
    mean_, scale_ : What is subtracted from the rows, and what they are then divided by.
    """

    n_atoms: int = 64
    _: KW_ONLY
    alpha: float = 0.5
    penalty: Literal["l1", "epsilon_l1", "log"] = "l1"
    epsilon: float = 0.01
    max_iter: int = 15
    batch_size: int = 1024
    standardize: bool = True
    lift: float = 2.0
    split_sign: bool = True
    n_jobs: int | None = -1
    random_state: int | np.random.RandomState | None = None

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "n_atoms": [Interval(Integral, 1, MAX_ATOMS, closed="both")],
        "alpha": [Interval(Real, 0, None, closed="neither")],
        "penalty": [StrOptions({"l1", "epsilon_l1", "log"})],
        "epsilon": [Interval(Real, 0, None, closed="neither")],
        "max_iter": [Interval(Integral, 1, None, closed="left")],
        "batch_size": [Interval(Integral, 1, None, closed="left")],
        "standardize": ["boolean"],
        "lift": [Interval(Real, 0, None, closed="left")],
        "split_sign": ["boolean"],
        "n_jobs": [Integral, None],
        "random_state": ["random_state"],
    }

    def fit(self, X: ArrayLike, y: Any = None, X_unlabeled: ArrayLike | None = None) -> Self:
        """Learn the atoms from `X` and from `X_unlabeled`, whose rows may be of other classes."""
        self._validate_params()
        rows = validate_data(self, X, dtype=[np.float64, np.float32])
        if X_unlabeled is not None:
            extra = check_array(X_unlabeled, dtype=rows.dtype, ensure_min_samples=0, input_name="X_unlabeled")
            if extra.shape[1] != rows.shape[1]:
                raise ValueError(f"X_unlabeled has {extra.shape[1]} features, but X has {rows.shape[1]}.")
            validate_data(self, X_unlabeled, reset=False, skip_check_array=True)  # the same column names
            rows = np.vstack([rows, extra])
        self.mean_, self.scale_ = np.zeros(self.n_features_in_), 1.0
        if self.standardize:
            self.mean_ = rows.mean(axis=0, dtype=np.float64)
            self.scale_ = float(np.sqrt(rows.var(axis=0, dtype=np.float64).mean())) or 1.0
        with one_blas_thread():  # the matrices are small, and our own threads share the rows
            self._learn(rows, check_random_state(self.random_state))
        self.n_iter_ = self.max_iter
        return self

    def encode(self, X: ArrayLike) -> np.ndarray:
        """The signed codes, one column per atom."""
        rows = check_rows(self, X, "atoms_", dtype=np.float64, finite=True)
        codes = np.zeros((len(rows), len(self.atoms_)))
        self._improve(rows, codes)
        return codes

    def transform(self, X: ArrayLike) -> np.ndarray:
        """The codes as features: with `split_sign`, their positive parts and then their negative parts."""
        codes = self.encode(X)
        return np.hstack([codes, -codes]).clip(min=0) if self.split_sign else codes

    def inverse_transform(self, X: ArrayLike) -> np.ndarray:
        """The rows that the output of `transform` describes."""
        check_is_fitted(self)
        codes = check_array(X)
        if codes.shape[1] != self._n_features_out:
            raise ValueError(f"Expected the {self._n_features_out} columns of transform, got {codes.shape[1]}.")
        if self.split_sign:
            codes = np.subtract(*np.hsplit(codes, 2))
        return codes @ self.components_ * self.scale_ + self.mean_

    def objective(self, X: ArrayLike) -> float:
        """The minimised objective, as a mean over the rows of `X`."""
        codes = self.encode(X)
        errors = self._scaled(np.asarray(X)) - codes @ self.atoms_
        if self.penalty == "log":
            penalties = np.log1p(codes**2)
        else:
            penalties = np.sqrt(codes**2 + (self.epsilon if self.penalty == "epsilon_l1" else 0))
        return float(np.vdot(errors, errors) / 2 + self.alpha * penalties.sum()) / len(codes)

    @property
    def components_(self) -> np.ndarray:
        """The atoms without the lifted column."""
        return self.atoms_[:, : self.n_features_in_]

    def _learn(self, rows: np.ndarray, random: np.random.RandomState) -> None:
        def atoms_from(examples: np.ndarray, count: int) -> np.ndarray:
            atoms = examples[np.resize(random.permutation(len(examples)), count)]
            # A little noise parts repeated rows, and gives blank ones a direction.
            atoms = atoms + random.normal(scale=0.01 * (np.abs(atoms).mean() or 1), size=atoms.shape)
            return atoms / np.linalg.norm(atoms, axis=1, keepdims=True)

        whole = len(rows) <= self.batch_size
        batches = np.resize(random.permutation(len(rows)), (self.max_iter, min(len(rows), self.batch_size)))
        self._adopt(atoms_from(self._scaled(rows[batches[0]]), self.n_atoms))
        codes = np.zeros((batches.shape[1], self.n_atoms))
        usage, target = np.zeros_like(self._gram), np.zeros_like(self.atoms_)
        for step, chosen in enumerate(batches, start=1):
            if not whole:  # otherwise these are the same rows again, and their codes a good start
                codes.fill(0)
            self._improve(rows[chosen], codes)
            batch = self._scaled(rows[chosen])
            memory = 0 if whole else (1 - 1 / step) ** FORGETTING
            usage, target = memory * usage + codes.T @ codes, memory * target + codes.T @ batch
            atoms = best_atoms(usage, target, self.atoms_, tolerance=1e-2)
            if (unused := usage.diagonal() == 0).any():
                atoms[unused] = atoms_from(batch - codes @ atoms, unused.sum())
            self._adopt(atoms)

    def _adopt(self, atoms: np.ndarray) -> None:
        self.atoms_, self._gram = atoms, atoms @ atoms.T

    def _improve(self, rows: np.ndarray, codes: np.ndarray) -> None:
        def solve(block: slice) -> None:
            correlations = self._scaled(rows[block]) @ self.atoms_.T
            if self.penalty == "l1":
                feature_sign(self._gram, correlations, float(self.alpha), codes[block])
            else:
                shape = (float(self.alpha), self.penalty == "log", float(self.epsilon))
                conjugate_gradients(self._gram, correlations, *shape, codes[block])

        n_threads = effective_n_jobs(self.n_jobs) if len(rows) > BLOCK_ROWS else 1
        map_on_threads(solve, blocks(len(rows), BLOCK_ROWS), n_threads)

    def _scaled(self, rows: np.ndarray) -> np.ndarray:
        n_constants = 1 if self.standardize and self.lift else 0
        scaled = np.full((len(rows), self.n_features_in_ + n_constants), float(self.lift))
        scaled[:, : self.n_features_in_] = (rows - self.mean_) / self.scale_
        return scaled

    @cached_property
    def _gram(self) -> np.ndarray:
        return self.atoms_ @ self.atoms_.T

    @property
    def _n_features_out(self) -> int:
        return len(self.atoms_) * (2 if self.split_sign else 1)
