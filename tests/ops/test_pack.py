"""`Dataset.pack` against plain Python, and `Packing.step` as a stream drives it."""

import random
from itertools import accumulate, chain, pairwise

import pyarrow as pa
import pytest

import arrowset
from arrowset import Dataset
from arrowset.ops.pack import Packing


def random_documents(rng):
    """Every token differs, so that each can be traced."""
    lengths = [rng.choice([0, 1, 2, 3, 5, 8, 16, 21]) for _ in range(rng.choice([1, 5, 80]))]
    return [list(range(start, stop)) for start, stop in pairwise(accumulate([1, *lengths, 1]))]


def parts(packed):
    """Each row as the list of its documents or pieces."""
    return [
        [ids[start:stop] for start, stop in pairwise(accumulate([0, *lengths]))]
        for ids, lengths in zip(packed["input_ids"], packed["document_lengths"], strict=True)
    ]


@pytest.mark.parametrize("seed", range(30))
def test_split_joins_the_documents_and_cuts_them(seed):
    rng = random.Random(seed)
    documents, length, separator = random_documents(rng), rng.choice([1, 8, 16]), rng.choice([None, 0])
    dataset = Dataset.from_dict({"text": [""] * len(documents), "input_ids": documents})
    options = {"separator": separator, "position_ids": True, "document_lengths": True}
    packed = dataset.pack(length, **options)[:]

    ended = [document + [0] * (separator == 0) for document in documents if document]
    tokens, firsts = list(chain(*ended)), {document[0] for document in ended}
    rows = [tokens[start : start + length] for start in range(0, len(tokens), length)]
    assert list(packed) == ["input_ids", "position_ids", "document_lengths"]
    assert packed["input_ids"] == rows
    for row, pieces, places in zip(rows, parts(packed), packed["position_ids"], strict=True):
        assert [piece[0] for piece in pieces] == [token for at, token in enumerate(row) if at == 0 or token in firsts]
        assert places == [place for piece in pieces for place in range(len(piece))]
    assert dataset.pack(length, drop_last=True, **options)[:]["input_ids"] == rows[: len(tokens) // length]


@pytest.mark.parametrize("seed", range(30))
def test_best_fit_cuts_only_documents_that_are_too_long(seed):
    rng = random.Random(seed)
    documents, length = random_documents(rng), rng.choice([1, 8, 16])
    dataset = Dataset.from_dict({"input_ids": documents, "odd": [[id % 2 == 1 for id in ids] for ids in documents]})
    packed = dataset.pack(length, "best_fit", document_lengths=True, batch_size=rng.choice([1, 7, 1000]))[:]
    pieces = [ids[start : start + length] for ids in documents for start in range(0, len(ids), length)]
    assert sorted(chain(*parts(packed))) == pieces
    assert all(0 < len(row) <= length for row in packed["input_ids"])
    assert packed["odd"] == [[id % 2 == 1 for id in ids] for ids in packed["input_ids"]]


def test_best_fit_wastes_little():
    rng = random.Random(0)
    documents = [[1] * rng.randint(1, 100) for _ in range(3000)]
    rows = len(Dataset.from_dict({"input_ids": documents}).pack(256, "best_fit"))
    assert sum(map(len, documents)) / (rows * 256) > 0.99


@pytest.mark.parametrize("seed", range(10))
def test_splitting_does_not_depend_on_where_tables_end(seed):
    rng = random.Random(seed)
    table = pa.table({"input_ids": random_documents(rng)})
    packing, carry, rows = Packing(8, separator=0, position_ids=True), None, []
    for start, stop in pairwise([0, *sorted(rng.choices(range(len(table)), k=6)), len(table)]):
        finished, carry = packing.step(carry, table[start:stop], start)
        assert sum(map(len, carry["input_ids"].to_pylist())) < 8
        rows += finished.to_pylist()
    assert rows + packing.finish(carry).to_pylist() == list(Dataset(table).pack(8, separator=0, position_ids=True))


def test_what_each_column_gets_beside_a_separator():
    columns = {
        "labels": [[-100, 6], [-100], None, [9]],
        "input_ids": [[5, 6], [7], None, [9]],
        "attention_mask": [[1, 1], [1], None, [1]],
        "special_tokens_mask": [[0, 0], [0], None, [1]],
        "weights": [[0.0, 0.5], [0.25], None, [1.0]],
    }
    dataset = Dataset.from_dict(columns)
    packed = dataset.pack(10, separator=9)
    assert packed.features == dataset.features
    assert packed[0] == {
        "input_ids": [5, 6, 9, 7, 9, 9],
        "labels": [-100, 6, 9, -100, -100, 9],
        "attention_mask": [1] * 6,
        "special_tokens_mask": [0, 0, 1, 0, 1, 1],
        "weights": [0.0, 0.5, 0.5, 0.25, 0.25, 1.0],
    }


def test_a_dataset_on_disk_is_packed_into_the_cache(tmp_path):
    Dataset.from_dict({"input_ids": [[1, 2, 3], [4], [5, 6]]}).save_to_disk(tmp_path)
    dataset = arrowset.load_from_disk(tmp_path)
    assert dataset.select([2, 0]).pack(2)[:] == {"input_ids": [[5, 6], [1, 2], [3]]}
    assert dataset.pack(2).cache_files == dataset.pack(2).cache_files != []
    assert dataset.select([]).pack(2)[:] == dataset.select([]).pack(2, "best_fit")[:] == {"input_ids": []}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"length": 0}, "length must be"),
        ({"strategy": "first_fit"}, "'split', 'best_fit'"),
        ({"separator": "</s>"}, "token id"),
        ({"columns": "ids"}, "'ids' is not in the dataset"),
        ({"columns": "text"}, "'text' holds string"),
        ({"columns": ["input_ids", "tags"]}, "Row 1 has 2 items in 'input_ids' but 1 in 'tags'"),
        ({"columns": "holes"}, "Row 1 of column 'holes' has a null"),
    ],
)
def test_errors(arguments, message):
    columns = {"text": ["a", "b"], "input_ids": [[1], [2, 3]], "tags": [[1], [1]], "holes": [[1], [None]]}
    with pytest.raises(ValueError, match=message):
        Dataset.from_dict(columns).pack(**{"length": 4} | arguments)
