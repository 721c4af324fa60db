from .estimator import LadderClassifier as LadderClassifier
