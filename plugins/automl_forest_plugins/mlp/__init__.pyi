from .estimators import MLPClassifier as MLPClassifier
from .estimators import MLPRegressor as MLPRegressor
