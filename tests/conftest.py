import sys

import pytest

from automl_forest.cli import commands
from automl_forest.runtime.threads import Threads


@pytest.fixture
def command(monkeypatch, capsys, tmp_path):
    """Runs the command line in this process and in an empty folder. Returns its output, or raises SystemExit."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["automl-forest", *map(str, arguments)])
        try:
            commands.main()
        except SystemExit as stop:
            if stop.code:
                raise
        return capsys.readouterr().out

    return run


@pytest.fixture
def in_threads(monkeypatch):
    """Spares a test the start-up of worker processes."""
    monkeypatch.setattr("automl_forest.runtime.processes.Processes", lambda n_jobs, memory, _: Threads(n_jobs, memory))
