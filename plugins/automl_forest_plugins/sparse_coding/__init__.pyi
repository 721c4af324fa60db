from .estimator import SparseCoding as SparseCoding
