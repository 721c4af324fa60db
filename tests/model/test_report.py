import base64
import os
import re
import shutil
import subprocess
from xml.etree import ElementTree

import numpy as np
import pytest
from support import regressor, search, table

from automl_forest import Learner

X, value, label = table()
MARKUP = "<b id=injected>$x^$</b>"


@pytest.fixture(scope="module")
def model():
    broken = Learner("broken", classifier=lambda: 1 / 0)
    return search(learners=["linear", broken]).fit(
        X.rename(columns={"a": MARKUP}), np.where(label == "yes", "<i>$a^$", "no")
    )


def test_the_page_is_complete_and_self_contained(model):
    page = model.report()
    for part in (
        "Layer 1",
        "Score against time",
        "Confusion",
        "Calibration",
        "held-out rows",
        "ZeroDivisionError",
        "3 levels",
    ):
        assert part in page
    assert MARKUP not in page and not re.search(r'(src|href)="(?!data:)', page)
    pictures = [ElementTree.fromstring(base64.b64decode(each)) for each in re.findall(r"base64,([^\"]+)", page)]
    assert "<i>$a^$" in "".join(pictures[1].itertext())


def test_a_plain_regression_cascade():
    page = regressor().fit(X, value).report()
    assert "Residuals" in page and "split gains" in page


def test_the_notebook_summary(model):
    assert "Out-of-fold log_loss" in model._repr_mimebundle_()["text/html"]
    assert "Out-of-fold" not in search()._repr_mimebundle_()["text/html"]


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_a_browser_shows_names_as_text(model, tmp_path):
    model.report(page := tmp_path / "report.html")
    flags = [
        "--headless",
        "--disable-gpu",
        "--no-first-run",
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-sync",
        "--disable-quic",
    ]
    flags += ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    command = ["chromium", *flags, f"--user-data-dir={tmp_path}/profile", "--dump-dom", page.as_uri()]
    seen = subprocess.run(command, capture_output=True, text=True, timeout=120).stdout
    assert "&lt;b id=injected&gt;" in seen and '<b id="injected">' not in seen and seen.count("<img") == 3
