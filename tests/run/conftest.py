import pytest

import arrowset
from tests.scripts import Log


@pytest.fixture
def log(tmp_path):
    return Log(tmp_path / "calls.log")


@pytest.fixture
def numbers():
    """Makes a dataset in the cache, whose column "x" counts from 0."""

    def count(length):
        yield from ({"x": x} for x in range(length))

    return lambda length=10: arrowset.Dataset.from_generator(count, gen_kwargs={"length": length})
