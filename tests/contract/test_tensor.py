"""A Tensor against numpy, as onnxruntime runs it."""

import os

import numpy as np
import pytest
from scipy.special import expit

from automl_forest import NotExportable, Tensor
from automl_forest.contract.graph import Graph
from automl_forest.contract.tensor import repeat
from automl_forest.data.target import Target
from automl_forest.model.export.file import serialise
from automl_forest_plugins.tabular.onnx import _bits

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import onnxruntime

ROWS = np.random.default_rng(0).normal(0, 3, (7, 4)).astype(np.float32)


def run(function, rows):
    flat = Tensor(Graph(), "x", rows[0].copy())
    output = function(flat.reshape(-1, rows.shape[1]))
    content = serialise([flat], {"y": output}, {}, Target("regression", 1))
    return onnxruntime.InferenceSession(content).run(None, {"x": rows.ravel()})[0]


@pytest.mark.parametrize(
    "function",
    [
        lambda x: 2 - x / 3 * np.float32(1.5),
        lambda x: x * np.float64(0.1) + [1, 2, 3, 4],
        lambda x: x @ np.arange(8.0).reshape(4, 2),
        lambda x: x // 2 + x % 3,
        lambda x: np.abs(x) ** 1.7 + np.tanh(x) + np.log1p(np.square(x)) + expit(x),
        lambda x: ((x > 0) & ~(x >= 2)) | (x != x[:, :1]),
        lambda x: np.where(np.isnan(np.sqrt(x)), 0, np.clip(np.round(x, 1), -1, 4)),
        lambda x: x[:, ::-1][:, 1:][:, [-1, 0]][:, None, -2:],
        lambda x: x[:, np.array([True, False, True, False])].T[1],
        lambda x: np.column_stack([x[:, 2], x[:, :0], x > 0, x.argmax(axis=1)]),
        lambda x: x.mean(axis=1, keepdims=True) + x.max(axis=1)[:, None] + (x > 0).sum(axis=1, keepdims=True),
    ],
)
def test_it_computes_what_numpy_does(function):
    with np.errstate(invalid="ignore"):
        np.testing.assert_allclose(run(function, ROWS), function(ROWS), rtol=1e-6, atol=1e-6, strict=True)


def test_a_loop_runs_until_every_row_is_done():
    def halved(x):
        return repeat(lambda x: (x[:, 0] > 2, [np.where(x > 1, x / 2, x)]), [x], most=50)[0]

    assert run(halved, np.array([[40.0], [0.3], [3.0]])).ravel().tolist() == [0.625, 0.3, 0.75]


def test_the_bits_of_a_float_are_computed_exactly():
    powers = (2.0 ** np.arange(-149, 128)).astype(np.float32)
    sizes = np.concatenate([powers, np.nextafter(powers[1:], 0), np.nextafter(powers, np.inf), np.abs(ROWS.ravel())])
    values = np.column_stack([sizes, -sizes])
    assert np.array_equal(run(_bits, values), values.view(np.uint32))


@pytest.mark.parametrize("function", [np.sort, np.arctan, len, bool, np.asarray, lambda x: np.add(x, 1, out=x)])
def test_what_it_cannot_record_is_refused(function):
    with pytest.raises(NotExportable, match="a Tensor"):
        function(Tensor(Graph(), "x", ROWS[:1]))
