"""Finds the code that ``--features`` names."""

import runpy
from pathlib import Path
from typing import Any

from automl_forest.contract.errors import AutoForestError, cause


def load_features(option: str) -> Any:
    """The file is run, not imported. So the model keeps the code itself, and predicts without the file."""
    file, _, name = option.rpartition(":")
    if not file or not name.isidentifier():
        raise AutoForestError(f"--features takes FILE.py:NAME, as in features.py:add_title, not {option!r}.")
    if not Path(file).is_file():
        raise AutoForestError(f"--features names the file {file}, which does not exist.")
    try:
        defined = runpy.run_path(file, run_name="__features__")
    except Exception as error:
        raise AutoForestError(f"Running {file} raised {cause(error).rstrip('.')}.") from error
    if defined.get(name) is None:
        raise AutoForestError(f"{file} defines no {name!r}.")
    return defined[name]
