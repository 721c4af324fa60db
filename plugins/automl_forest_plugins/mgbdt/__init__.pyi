from .estimators import MGBDTAutoencoder as MGBDTAutoencoder
from .estimators import MGBDTClassifier as MGBDTClassifier
from .estimators import MGBDTRegressor as MGBDTRegressor
from .features import MGBDTFeatures as MGBDTFeatures
