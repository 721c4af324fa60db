"""The kernel decorator's cache, tried on a small package of its own."""

import os
import subprocess
import sys

import pytest

KERNEL = """
from automl_forest_plugins.compiled import lean_kernel
from helper import START, step

@lean_kernel
def answer(start):
    return step(start)

if __name__ == "__main__":
    print(answer(START), len(answer.stats.cache_hits))
"""
HELPER = """
from collections import namedtuple
from automl_forest_plugins.compiled import inlined

{name} = namedtuple("{name}", "value")
START = {name}(1)

@inlined
def step(start):
    return start.value + {step}
"""


@pytest.fixture
def package(tmp_path):
    folder = tmp_path / "package"
    folder.mkdir()
    (folder / "main.py").write_text(KERNEL)
    (folder / "helper.py").write_text(HELPER.format(name="Old", step=1))
    return folder


def run(package, home):
    """The kernel's answer, and whether it came from the cache."""
    environment = os.environ | {"HOME": str(home), "XDG_CACHE_HOME": str(home), "NUMBA_CACHE_DIR": ""}
    command = [sys.executable, "-B", package / "main.py"]
    answer, hits = subprocess.check_output(command, env=environment, text=True).split()
    return int(answer), hits == "1"


def test_a_change_in_a_helper_renews_the_cache(package, tmp_path):
    assert run(package, tmp_path) == (2, False)
    (package / "helper.py").write_text(HELPER.format(name="Renamed", step=5))
    assert run(package, tmp_path) == (6, False)


def test_a_read_only_install_caches_elsewhere_or_not_at_all(package, tmp_path):
    # A file in the place of a folder stops even root from writing there.
    (package / "__pycache__").touch()
    assert run(package, home=package / "__pycache__") == (2, False)
    assert run(package, home=tmp_path) == (2, False)
    assert run(package, home=tmp_path) == (2, True)
