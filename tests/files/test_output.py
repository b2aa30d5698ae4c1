import errno
import sys

import pytest

from fillin import FillinError
from fillin.files.streams import replacing


@pytest.mark.parametrize(
    ("trouble", "raised"),
    [(KeyboardInterrupt(), KeyboardInterrupt), (OSError(errno.ENOSPC, "No space"), FillinError)],
)
def test_trouble_leaves_the_old_file_and_nothing_else(file, trouble, raised):
    path = file("old")

    def write():
        with replacing(path) as stream:
            stream.write(b"half of the new")
            raise trouble

    with pytest.raises(raised):
        write()
    assert [(each, each.read_text()) for each in path.parent.iterdir()] == [(path, "old")]


@pytest.mark.posix
def test_a_link_and_the_permissions_are_kept(file):
    path = file("old")
    path.chmod(0o600)
    link = path.with_name("link.csv")
    link.symlink_to(path)
    with replacing(link) as stream:
        stream.write(b"new")
    assert (link.is_symlink(), path.read_text(), path.stat().st_mode & 0o777) == (
        True,
        "new",
        0o600,
    )


def test_a_cell_cannot_steer_the_terminal(capsys, monkeypatch):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    with replacing("-") as stream:
        stream.write(b"a\t\x1b[2J\r\n")
    assert capsys.readouterr().out == "a\t\\x1b[2J\n"
