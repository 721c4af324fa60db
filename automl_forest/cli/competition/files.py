"""Finds a competition's files, and keeps them from being overwritten."""

import hashlib
import re
from pathlib import Path

from automl_forest.contract.errors import AutoForestError, listing
from automl_forest.model.files import File

TABLE_NAME = re.compile(r"[^.~].*\.((csv|tsv|txt)(\.(gz|bz2|xz|zip|zst))?|parquet|pq|xlsx)$", re.IGNORECASE)
NAMES = {
    "train": [r"^train\.", "train"],
    "test": [r"^test\.", "test"],
    "sample": ["sample.*sub|sub.*sample", ".submission", "^submission", r"^sample\."],
}
"""What each file may be called, the likeliest first."""


def find_file(folder: Path, role: str, given: File | None) -> Path | None:
    if given is not None:
        return folder / given if (folder / given).exists() else Path(given)
    if not folder.is_dir():
        raise AutoForestError(f"There is no folder {folder}.")
    tables = [path for path in sorted(folder.iterdir()) if TABLE_NAME.match(path.name) and not _is_marked(path)]
    matches = ([path for path in tables if re.search(pattern, path.name.lower())] for pattern in NAMES[role])
    best = next(filter(None, matches), [])
    if len(best) > 1 or (not best and role != "sample"):
        seen = listing(path.name for path in best or tables) or "no table"
        raise AutoForestError(f"Cannot tell which is the {role} file in {folder} ({seen}); name it with --{role}.")
    return best[0] if best else None


def mark_submission(out: Path, folder: Path) -> None:
    """Where the next run would mistake our submission for one of its files, leave a checksum that tells them apart."""
    _checksum_path(out).unlink(missing_ok=True)
    if not folder.is_dir() or not out.parent.samefile(folder):
        return
    try:
        is_mistakable = any((found := find_file(folder, role, None)) and found.samefile(out) for role in NAMES)
    except AutoForestError:
        is_mistakable = True
    if is_mistakable:
        _checksum_path(out).write_text(_checksum(out))


def _is_marked(path: Path) -> bool:
    return _checksum_path(path).is_file() and _checksum_path(path).read_text() == _checksum(path)


def _checksum_path(path: Path) -> Path:
    return path.with_name(f".{path.name}.sha256")


def _checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
