import os
import stat
from pathlib import Path

import pytest

from automl_forest import AutoForestError
from automl_forest.model.files import check_writable, replacing


def write(path, text):
    with replacing(path) as partial:
        partial.write_text(text)


def locked(*_, **__):
    raise PermissionError


@pytest.mark.skipif(os.name == "nt", reason="needs POSIX modes and links")
def test_a_mode_and_a_link_are_kept(tmp_path):
    real, link = tmp_path / "real", tmp_path / "link"
    link.symlink_to(real)
    write(link, "old")
    for mode in (0o600, 0o664):
        real.chmod(mode)
        write(link, "new")
        assert link.is_symlink() and real.read_text() == "new" and stat.S_IMODE(real.stat().st_mode) == mode
    with pytest.raises(AutoForestError, match="would overwrite"):
        check_writable(link, [real])
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(AutoForestError, match="must be a file"):
        write(tmp_path / "pipe", "")


def test_a_locked_file_is_refused_at_the_start(tmp_path, monkeypatch):
    write(tmp_path / "out.csv", "old")
    monkeypatch.setattr(Path, "open", locked)
    with pytest.raises(AutoForestError, match="open in another program"):
        check_writable(tmp_path / "out.csv")


def test_a_file_that_is_locked_later_does_not_cost_the_result(tmp_path, monkeypatch):
    write(out := tmp_path / "out.csv", "old")
    replace = Path.replace
    monkeypatch.setattr(Path, "replace", lambda self, to: (locked if to == out.resolve() else replace)(self, to))
    with pytest.raises(AutoForestError, match=r"the result is in .*-out\.csv"):
        write(out, "new")
    assert sorted(path.read_text() for path in tmp_path.iterdir()) == ["new", "old"]
