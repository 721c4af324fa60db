from .embedding import EForestEmbedding as EForestEmbedding
from .estimator import EForest as EForest
from .rules import Rule as Rule
