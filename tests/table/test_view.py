import pickle
import random
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pytest

from arrowset.table import stored
from arrowset.table.concat import concat_rows
from arrowset.table.files import ArrowFile, write_file
from arrowset.table.permutation import Permutation
from arrowset.table.pylist import to_list
from arrowset.table.selection import Cycle, as_array
from arrowset.table.view import View


def table_of(rows):
    types = {"n": pa.int64(), "text": pa.string(), "ids": pa.list_(pa.int32())}
    values = [{"n": n, "text": None if n % 7 == 0 else str(n), "ids": [n] * (n % 3)} for n in rows]
    return pa.Table.from_pylist(values, pa.schema(types))


def random_rows(rng, count):
    start, stop = sorted(rng.choices(range(count + 1), k=2))
    return rng.choice(
        [
            range(start, stop),
            range(count)[:: rng.choice([-1, -3, 2])],
            np.array(rng.choices(range(count), k=rng.choice([2, 300])), np.uint32),
            np.array(sorted(rng.sample(range(count), count // 2)), np.int64),
        ]
    )


@pytest.mark.parametrize("seed", range(60))
def test_selections_compose_over_any_chunks(seed, tmp_path):
    rng = random.Random(seed)
    cuts = [0, *sorted(rng.choices(range(100), k=rng.choice([0, 2, 40]))), 100]
    tables = [table_of(range(start, stop)) for start, stop in pairwise(cuts)]
    write_file(tmp_path / "rows", tables, tables[0].schema)
    view = View.from_files([ArrowFile(tmp_path / "rows")]) if seed % 2 else View.from_table(pa.concat_tables(tables))
    expected = list(range(100))
    digests = {}
    while expected and len(digests) < 6:
        count = len(expected)
        step = rng.choice([random_rows(rng, count), Cycle(count, count + 9), Permutation(count, seed), "twice"])
        if isinstance(step, str):
            view, expected = concat_rows([view, view.slice(1, count)]), expected + expected[1:]
        else:
            rows = as_array(step.resolve(range(len(step))) if hasattr(step, "resolve") else step)
            view, expected = view.select(step), [expected[row] for row in rows]
        assert view.table().equals(table_of(expected))
        assert pickle.loads(pickle.dumps(view)).table().equals(table_of(expected))
        stored, selection = view.locate("n")
        assert [stored.data[selection.at(at)].as_py() for at in range(min(len(expected), 9))] == expected[:9]
        assert digests.setdefault(view.digest(lambda file: file.path), expected) == expected


@pytest.mark.long
@pytest.mark.parametrize("value", [b"x" * (1 << 20), [1] * (1 << 20)], ids=["bytes", "items"])
@pytest.mark.parametrize("chunks", [1, 2])
def test_a_gather_may_pass_32_bit_offsets(value, chunks):
    array = pa.array([value, value[:5]], pa.binary() if isinstance(value, bytes) else pa.list_(pa.int8()))
    view = View.from_table(pa.table({"v": pa.chunked_array([array] * chunks)}))
    values = view.column("v", np.array([0, 2 * chunks - 2] * 1100 + [1]))
    values.validate()
    assert (len(values), values[-2].as_py(), values[-1].as_py()) == (2201, value, value[:5])


@pytest.mark.parametrize("step", ["select", "permute", "cycle", "append", "slide"])
def test_a_loop_of_steps_does_not_pile_up(step):
    view, expected = View.from_table(table_of(range(50))), list(range(50))
    for turn in range(1100):
        if step in ("append", "slide"):
            start = int(step == "slide")
            view = concat_rows([view.slice(start, view.num_rows), View.from_table(table_of([turn]))])
            expected = [*expected[start:], turn]
        elif step == "cycle":
            view, expected = view.select(Cycle(50, 99)).slice(1, 51), expected[1:] + expected[:1]
        else:
            order = Permutation(50, turn)
            rows = order.resolve(range(50))
            view, expected = view.select(order if step == "permute" else rows), [expected[row] for row in rows]
    assert view.table().equals(table_of(expected))
    assert pickle.loads(pickle.dumps(view)).table().equals(table_of(expected))
    assert view.digest(str)
    assert view.locate("n")[0].data.num_chunks < 20


def test_batches_of_the_few_long_rows_stay_small(monkeypatch):
    monkeypatch.setattr(stored, "_LARGE_BYTES", 1000)
    view = View.from_table(pa.table({"text": ["x" * (10_000 if n % 100 == 0 else 1) for n in range(10_000)]}))
    assert view.rows_in(100_000) > 900
    assert view.select(np.arange(0, 10_000, 100)).rows_in(100_000) <= 10


def test_booleans_convert_from_any_offset():
    flags = [n * n % 7 < 3 for n in range(40)]
    for start in range(20):
        for stop in range(start, 41):
            assert to_list(pa.array(flags)[start:stop]) == flags[start:stop]
