from .estimator import PUClassifier as PUClassifier
