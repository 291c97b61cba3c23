"""Replacing a file whole or not at all."""

import os
import stat
import subprocess
import sys

import pytest

from rkcnn_nb.io.atomic import atomic_write

requires_posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX files")


def write_file(path, content=b"new"):
    with atomic_write(path) as file:
        file.write(content)


def test_atomic_write_keeps_old_file_on_full_disk(tmp_path, monkeypatch):
    def raise_disk_full(_):
        raise OSError(28, "No space left on device")

    write_file(tmp_path / "a.csv", b"old")
    monkeypatch.setattr(os, "fsync", raise_disk_full)
    with pytest.raises(OSError, match=r"No space.*a\.csv"):
        write_file(tmp_path / "a.csv")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"old"]


@requires_posix
def test_atomic_write_preserves_links_and_permissions(tmp_path):
    plain, target, link = (tmp_path / name for name in ("plain", "target", "link"))
    plain.touch()
    write_file(target, b"old")
    assert target.stat().st_mode == plain.stat().st_mode
    target.chmod(0o640)
    link.symlink_to(target)
    write_file(link)
    assert link.is_symlink() and target.read_bytes() == b"new"
    assert stat.S_IMODE(target.stat().st_mode) == 0o640


@requires_posix
def test_atomic_write_writes_to_pipe_in_place(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with open(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        write_file(pipe)
        assert reader.read() == b"new" and pipe.is_fifo()


@requires_posix
def test_atomic_write_keeps_order_of_redirected_stdout(tmp_path):
    module = sys.modules[atomic_write.__module__].__file__
    script = (
        "import runpy, sys; print('before')\n"
        "with runpy.run_path(sys.argv[1])['atomic_write']('/dev/stdout') as file:\n"
        "    file.write(b'table ')\n"
        "print('after')"
    )
    with (tmp_path / "log").open("w") as log:
        subprocess.run([sys.executable, "-c", script, module], stdout=log, check=True)
    assert (tmp_path / "log").read_text().split() == ["before", "table", "after"]
