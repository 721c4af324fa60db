"""What runs inside a worker process."""

import os
import shutil
import signal
import threading
import time
import warnings
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

import joblib
import psutil


@dataclass(eq=False)
class Shared:
    """A value in a file. Workers map its arrays, so there is one copy in memory."""

    path: Path


def start(parent_pid: int, folder: Path) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent to handle.
    warnings.simplefilter("ignore")
    threading.Thread(target=_follow_parent, args=(parent_pid, folder), daemon=True).start()


def warm_up() -> int:
    """Do the slow imports while the parent is still preparing the data."""
    import_module("automl_forest.training.members")
    return os.getpid()


def run(function: Callable[..., Any], *arguments: Any) -> Any:
    return function(*(joblib.load(each.path, "r") if isinstance(each, Shared) else each for each in arguments))


def _follow_parent(pid: int, folder: Path) -> None:
    """A parent that is killed cannot clean up, so its workers do. It may be gone before they have started."""
    with suppress(psutil.NoSuchProcess):
        parent = psutil.Process(pid)
        while parent.is_running() and parent.status() != psutil.STATUS_ZOMBIE:
            time.sleep(0.2)
    shutil.rmtree(folder, ignore_errors=True)
    os._exit(1)
