"""Writing a file so that a crash or a full disk leaves the old one whole."""

import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from uuid import uuid4

from automl_forest.contract.errors import AutoForestError

PARTIAL = ".partial-"

File = str | os.PathLike[str]


def check_writable(path: File, inputs: Iterable[File | None] = ()) -> Path:
    """Refuse, before any work is done, an output that cannot be written or that is one of the inputs."""
    path = Path(path)
    folder = path.resolve().parent
    if (path.exists() and not path.is_file()) or not folder.is_dir() or not os.access(folder, os.W_OK):
        raise AutoForestError(f"Cannot write {path}: it must be a file in a folder that exists and is writable.")
    if path.exists():
        if any(each and Path(each).exists() and path.samefile(each) for each in inputs):
            raise AutoForestError(f"The output would overwrite the input {path}; give it another name.")
        try:
            path.open("ab").close()
        except PermissionError:
            raise AutoForestError(f"Cannot write {path}: it is read-only, or open in another program.") from None
    return path


@contextmanager
def replacing(path: File) -> Iterator[Path]:
    """A temporary path, which takes the place of ``path`` if the block ends well. A link or a mode is kept."""
    path = Path(path)
    path = (path if path.is_file() else check_writable(path)).resolve()
    tag = uuid4().hex[:8]
    partial = path.with_name(f"{PARTIAL}{tag}-{path.name}")
    try:
        if path.exists():
            partial.touch(0o600)  # The old file may be private.
        yield partial
        with partial.open("rb+") as file:
            os.fsync(file.fileno())
        if path.exists():
            shutil.copymode(path, partial)
            with suppress(AttributeError, OSError):  # Only some users of some systems may.
                os.chown(partial, path.stat().st_uid, path.stat().st_gid)
        try:
            partial.replace(path)
        except PermissionError:  # Windows, while a spreadsheet has the file open
            spare = partial.replace(path.with_name(f"{tag}-{path.name}"))
            raise AutoForestError(f"{path} is open in another program, so the result is in {spare}.") from None
    finally:
        partial.unlink(missing_ok=True)
