"""Opens a file that is compressed as its name says."""

import bz2
import gzip
import lzma
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal

import pyarrow as pa

from automl_forest.contract.errors import AutoForestError, listing

_OPENERS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}


def split_suffix(path: Path) -> tuple[str, str]:
    """The suffixes of the format and of the compression, in lower case: ``(".csv", ".gz")``."""
    suffix = path.suffix.lower()
    return (Path(path.stem).suffix.lower(), suffix) if suffix in (*_OPENERS, ".zip", ".zst") else (suffix, "")


@contextmanager
def open_bytes(path: Path, mode: Literal["r", "w"], name: Path | None = None) -> Iterator[Any]:
    """``name`` is the path's final name, if it is a temporary one."""
    name = name or path
    compression = split_suffix(name)[1]
    if compression == ".zip":
        with zipfile.ZipFile(path, mode, zipfile.ZIP_DEFLATED) as archive:
            member = name.stem if mode == "w" else _only_member(archive)
            with archive.open(member, mode, force_zip64=True) as file:
                yield file
    elif compression == ".zst":
        stream = pa.CompressedInputStream if mode == "r" else pa.CompressedOutputStream
        with path.open(f"{mode}b") as raw, stream(raw, "zstd") as file:
            yield file
    else:
        with _OPENERS.get(compression, open)(path, f"{mode}b") as file:
            yield file


def _only_member(archive: zipfile.ZipFile) -> str:
    # macOS adds hidden files to the archives that it makes.
    names = [name for name in archive.namelist() if not name.endswith("/") and not Path(name).name.startswith(".")]
    if len(names) != 1:
        raise AutoForestError(f"it holds {len(names)} files ({listing(names)}); unpack the one that is meant.")
    return names[0]
