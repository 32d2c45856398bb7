import os

import pytest

from arrowset.cache import contents
from arrowset.cache.contents import file_digest, is_settled
from tests.scripts import wait_until

LARGE = 1 << 19


@pytest.fixture
def hashings(monkeypatch):
    paths, original = [], contents._hash_path
    monkeypatch.setattr(contents, "_hash_path", lambda path: paths.append(path) or original(path))
    return paths


def test_a_file_is_hashed_once_and_again_when_touched(tmp_path, hashings):
    path = tmp_path / "data"
    path.write_bytes(bytes(LARGE))
    wait_until(lambda: is_settled(path.stat()))
    digests = {file_digest(path), file_digest(path)}
    assert len(hashings) == 1
    path.touch()
    assert digests == {file_digest(path)}


@pytest.mark.parametrize("settle", [False, True])
def test_an_edit_that_keeps_size_and_mtime_shows(tmp_path, settle):
    path = tmp_path / "data"
    path.write_bytes(bytes(LARGE))
    times = (path.stat().st_atime_ns, path.stat().st_mtime_ns)
    digests = set()
    for value in range(3 if settle else 100):
        with path.open("r+b") as file:
            file.write(bytes([value]))
        os.utime(path, ns=times)
        if settle:
            wait_until(lambda: is_settled(path.stat()))
        assert file_digest(path) not in digests
        digests.add(file_digest(path))
