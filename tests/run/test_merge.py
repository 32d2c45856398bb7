"""Whatever each batch writes, keeps or drops, and however the parts fall, the rows come out as a model says."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from arrowset.run import merge, parts
from arrowset.run.change import NO_COLUMNS, Change
from arrowset.run.runner import RunOptions, run_op, run_source
from arrowset.table.selection import Indices, Range
from tests.scripts import garbage


@dataclass(frozen=True)
class Tables:
    pieces: list
    threads: bool = False

    def weights(self):
        return [1] * len(self.pieces)

    def read(self, piece):
        yield from map(pa.table, self.pieces[piece])


@dataclass(frozen=True)
class Scripted:
    """Each step gives a batch's rows (None for all), the columns that it keeps, and a value for each that it writes."""

    steps: list
    size: int = 3
    threads: bool = False

    def reads(self, source):
        return []

    def batch_rows(self, source):
        return self.size

    def __call__(self, batch, start):
        rows, kept, written = self.steps[start // self.size]
        count = batch.num_rows if rows is None else len(rows)
        new = pa.table({name: [value] * count for name, value in written.items()}) if written else NO_COLUMNS
        return Change(
            new, tuple(dict.fromkeys([*kept, *written])), count, None if rows is None else np.array(rows, int)
        )


def source_of(length):
    return run_source(Tables([[{"a": list(range(length)), "b": [-x for x in range(length)]}]]))


STEPS = st.tuples(
    st.none() | st.lists(st.integers(0, 2), max_size=4),
    st.sampled_from([["a", "b"], ["a", "b"], ["a"], []]),
    st.dictionaries(st.sampled_from("bc"), st.sampled_from([None, 7, 0.5])),
).filter(lambda step: step[1] or step[2])


@settings(max_examples=100)
@given(st.lists(STEPS, min_size=1, max_size=5), st.booleans(), st.booleans(), st.booleans(), st.booleans())
def test_any_changes_merge(cache_dir, steps, in_memory, threads, many_parts, keep_tiny):
    source = source_of(3 * len(steps)).select(np.arange(3 * len(steps))[::-1])
    given_rows = source.table().to_pylist()
    expected = [
        {**{name: given_rows[3 * number + row][name] for name in kept}, **written}
        for number, (rows, kept, written) in enumerate(steps)
        for row in (range(3) if rows is None else rows)
    ]
    names = list(dict.fromkeys(name for _, kept, written in steps for name in [*kept, *written]))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(parts, "_COMMIT_SECONDS", 0 if many_parts else 100)
        patch.setattr(merge, "_TINY_FILE_BYTES", 0 if keep_tiny else 1 << 20)
        for _ in ("computed", "cached"):
            result = run_op(Scripted(steps, threads=threads), source, RunOptions(keep_in_memory=in_memory))
            assert result.names == names
            assert result.table().to_pylist() == [{name: row.get(name) for name in names} for row in expected]
    assert not garbage(cache_dir)


def test_kept_columns_are_the_sources_own():
    source = source_of(6)
    result = run_op(Scripted([([0, 2], ["a"], {"c": 1})] * 2), source)
    stored, selection = result.locate("a")
    assert stored is source.locate("a")[0]
    assert isinstance(selection, Indices) and selection.file and selection.array.dtype == np.uint32
    assert selection.array.tolist() == [0, 2, 3, 5]


def test_adjacent_rows_need_no_index():
    _, selection = run_op(Scripted([([1, 2], ["a"], {}), ([0], ["a"], {})]), source_of(6)).locate("a")
    assert isinstance(selection, Range) and selection.rows == range(1, 4)


def test_a_column_that_is_filled_from_the_source_follows_the_source():
    op = Scripted([(None, ["a"], {}), (None, [], {"a": 7})])
    for values in ([1] * 6, [2] * 6):
        assert run_op(op, run_source(Tables([[{"a": values}]]))).column("a").to_pylist() == [*values[:3], 7, 7, 7]


def test_tiny_parts_are_joined_and_large_ones_stay(monkeypatch):
    monkeypatch.setattr(parts, "_COMMIT_SECONDS", 0)
    monkeypatch.setattr(merge, "_TINY_FILE_BYTES", 5000)
    view = run_source(Tables([[{"a": [1] * length}] for length in (1, 2, 3, 1000, 2000, 4, 5)], threads=True))
    assert [file.table.num_rows for file in view.files] == [6, 1000, 2000, 9]
    assert view.locate("a")[0].data.num_chunks == 4


@pytest.mark.parametrize("options", [RunOptions(), RunOptions(keep_in_memory=True), RunOptions(num_proc=2)])
@pytest.mark.parametrize("threads", [False, True])
def test_a_source_widens_across_tables_and_pieces(options, threads):
    view = run_source(Tables([[{"a": [None]}, {"a": [1]}], [], [{"b": ["x"], "a": [0.5]}]], threads), options)
    assert view.table().to_pydict() == {"a": [None, 1.0, 0.5], "b": [None, None, "x"]}
    assert bool(view.files) != options.keep_in_memory


def test_more_schemas_than_open_files():
    view = run_source(Tables([[{f"c{number % 40}": [number]} for number in range(100)]]))
    assert view.column("c3").drop_null().to_pylist() == [3, 43, 83]


@pytest.mark.parametrize("pieces", [[], [[]]])
def test_a_source_without_tables_is_empty(pieces):
    view = run_source(Tables(pieces))
    assert (view.names, view.num_rows) == ([], 0)


def test_an_empty_view_gets_its_schema_from_one_call():
    result = run_op(Scripted([(None, ["a"], {"c": 1})]), source_of(3).slice(0, 0))
    assert (result.names, result.num_rows) == (["a", "c"], 0)


def test_an_error_on_a_thread_reaches_the_caller():
    with pytest.raises(IndexError):
        run_op(Scripted([(None, ["a"], {})], threads=True), source_of(60))
