"""Replacing a file: who may read the new one, and its draft."""

import os
import stat

import pytest

from webnn_py.files import access, atomic_write

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs POSIX modes")


@pytest.fixture
def path(tmp_path):
    before = os.umask(0o022)
    (tmp_path / "f").write_bytes(b"old")
    yield tmp_path / "f"
    os.umask(before)


def mode_of(path):
    return stat.S_IMODE(path.stat().st_mode)


def replace(path):
    with atomic_write(path) as file:
        file.write(b"new")


@pytest.mark.parametrize("mode", [0o600, 0o400, 0o640, 0o666, 0o755], ids=oct)
def test_the_mode_stays_and_the_draft_is_never_more_readable(path, monkeypatch, mode):
    drafts = []

    def open_and_look(*arguments, **options):
        file = open(*arguments, **options)  # noqa: SIM115
        drafts.append(os.fstat(file.fileno()).st_mode)
        return file

    monkeypatch.setattr(access, "open", open_and_look, raising=False)
    path.chmod(mode)
    replace(path)
    assert [draft & 0o444 & ~mode for draft in drafts] == [0]
    assert (mode_of(path), path.read_bytes()) == (mode, b"new")


def test_a_new_file_follows_the_umask(path):
    path.unlink()
    replace(path)
    assert mode_of(path) == 0o644


def test_a_link_gives_the_mode_of_its_target(path):
    path.chmod(0o600)
    path.with_name("link").symlink_to(path)
    replace(path.with_name("link"))
    assert (mode_of(path), path.read_bytes()) == (0o600, b"new")


def test_the_owner_and_group_stay_or_the_new_group_gets_nothing(path, monkeypatch):
    if os.geteuid() != 0:
        pytest.skip("only root can give a file away")
    os.chown(path, 1234, 5678)
    path.chmod(0o640)
    replace(path)
    assert (path.stat().st_uid, path.stat().st_gid, mode_of(path)) == (1234, 5678, 0o640)

    def refuse(*_):
        raise PermissionError

    monkeypatch.setattr(os, "chown", refuse)
    replace(path)
    assert mode_of(path) == 0o600
