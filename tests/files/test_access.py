"""Replacing a file."""

from tests.helpers.systems import symlink
from webnn_py.files import atomic_write


def test_a_write_goes_through_a_link_and_keeps_it(tmp_path):
    target, link = tmp_path / "target", tmp_path / "link"
    target.write_bytes(b"old")
    symlink(target, link)
    with atomic_write(link) as file:
        file.write(b"new")
    assert link.is_symlink()
    assert target.read_bytes() == b"new"
