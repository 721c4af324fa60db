"""What runs inside a worker process. It reads calls from its input, and writes how they went to its output."""

import os
import pickle
import shutil
import signal
import sys
import threading
import time
import traceback
import warnings
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from importlib import import_module
from pathlib import Path
from typing import IO, Any

import cloudpickle
import psutil

from automl_forest.contract.errors import cause

MAPPED_FILES = 16


@dataclass(eq=False)
class Shared:
    """A value in a file. Workers map its arrays, so there is one copy in memory."""

    path: Path


def send(pipe: IO[bytes], message: bytes) -> None:
    """Messages travel as bytes, so that one which cannot be pickled or unpickled leaves the pipe in step."""
    pickle.dump(message, pipe)
    pipe.flush()


def serve(parent_pid: str, folder: str, *modules: str) -> None:
    """Import the modules while the parent is still preparing the data, and then answer its calls."""
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, signal.SIG_IGN)  # They are for the parent to handle.
    threading.Thread(target=_follow_parent, args=(int(parent_pid), folder), daemon=True).start()
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # What a learner prints must not pass for a reply.
    warnings.simplefilter("ignore")
    for module in modules:
        import_module(module)
    with suppress(EOFError, BrokenPipeError):
        send(replies, b"ready")
        while True:
            send(replies, _answer(pickle.load(sys.stdin.buffer)))
    _leave(folder)


def _answer(request: bytes) -> bytes:
    """The call's result and its error, of which one is None."""
    try:
        function, arguments, n_threads = pickle.loads(request)
        arguments = [_mapped(each.path) if isinstance(each, Shared) else each for each in arguments]
        return cloudpickle.dumps((function(*arguments, n_threads=n_threads), None))
    except BaseException as error:
        return cloudpickle.dumps((None, _portable(error)))


@lru_cache(MAPPED_FILES)
def _mapped(path: Path) -> Any:
    import joblib

    return joblib.load(path, "r")


def _portable(error: BaseException) -> BaseException:
    """The error in a form that can be pickled, with its traceback as a note."""
    try:
        copy = pickle.loads(cloudpickle.dumps(error))
    except Exception:
        copy = RuntimeError(cause(error))
    copy.add_note("In the worker:\n" + "".join(traceback.format_exception(error)))
    return copy


def _follow_parent(pid: int, folder: str) -> None:
    with suppress(psutil.NoSuchProcess):
        parent = psutil.Process(pid)
        while parent.is_running() and parent.status() != psutil.STATUS_ZOMBIE:
            time.sleep(0.2)
    _leave(folder)


def _leave(folder: str) -> None:
    """A parent that was killed cannot clean up, so its workers do."""
    shutil.rmtree(folder, ignore_errors=True)
    os._exit(1)
