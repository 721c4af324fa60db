"""Score a CSV file with an exported model, and print a line of JSON for each row. Needs only onnxruntime and numpy.

automl-forest export churn.model --out churn.onnx
python score.py churn.onnx customers.csv
"""

import csv
import json
import os
import sys
from itertools import islice
from pathlib import Path

import numpy as np

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # Or onnxruntime reports its use to Microsoft.
import onnxruntime


def tensor(cells, kind):
    """An empty cell is a gap. Dates are written as in ISO 8601, and durations in seconds."""
    if kind == "category":
        return np.array(cells, object)
    if kind == "date":
        return (np.array(cells, "datetime64[ms]") - np.datetime64("1970-01-01")) / np.timedelta64(1, "s")
    return np.array([float({"": "nan", "true": 1, "false": 0}.get(cell.lower(), cell)) for cell in cells])


model_path, table_path = sys.argv[1:]
session = onnxruntime.InferenceSession(model_path)
inputs = json.loads(session.get_modelmeta().custom_metadata_map["inputs"])
outputs = [output.name for output in session.get_outputs()]

with Path(table_path).open(newline="", encoding="utf-8-sig") as file:
    reader = csv.DictReader(file)
    while rows := list(islice(reader, 500)):
        feed = {name: tensor([row[each["column"]] for row in rows], each["kind"]) for name, each in inputs.items()}
        for answers in zip(*(output.tolist() for output in session.run(outputs, feed))):
            print(json.dumps(dict(zip(outputs, answers))))
