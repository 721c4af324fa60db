"""The embedding in ONNX."""

import numpy as np

from automl_forest.contract.tensor import Array
from automl_forest_plugins.forests.onnx import with_ranks
from automl_forest_plugins.onnx_trees import reached

from .embedding import EForestEmbedding


def embedding(model: EForestEmbedding, X: Array) -> Array:
    meetings = []
    for forest, landmarks in zip(model.forests_, model.landmarks_):
        ranked, nodes = with_ranks(forest, X)
        leaves = reached(ranked, nodes, np.arange(len(nodes.left)) - nodes.roots[nodes.trees]).astype(np.int32)
        places = landmarks.astype(np.min_scalar_type(landmarks.max()))
        meetings.append((leaves[:, :, None] == places).sum(axis=1, dtype=np.int32))
    return sum(meetings) / sum(map(len, model.landmarks_)) @ model.projection_
