import datetime
import random

import pyarrow as pa
import pyarrow.compute as pc
import pytest

from arrowset import Dataset, load_from_disk
from arrowset.ops import distinct, firsts, sort

VALUES = {
    "small": (pa.int8(), lambda rng: rng.randrange(-128, 128)),
    "large": (pa.int64(), lambda rng: rng.choice([-(2**63), 2**63 - 9, 0]) + rng.randrange(8)),
    "unsigned": (pa.uint64(), lambda rng: rng.getrandbits(64)),
    "float": (pa.float32(), lambda rng: rng.choice([0.0, -0.0, float("nan"), -float("inf"), rng.gauss(0, 1)])),
    "double": (pa.float64(), lambda rng: rng.choice([1, -1, 1e300]) * (1 + rng.randrange(50) * 2e-16)),
    "flag": (pa.bool_(), lambda rng: rng.random() < 0.5),
    "text": (pa.string(), lambda rng: "".join(rng.choices("a\0é", k=rng.randrange(12)))),
    "url": (pa.large_string(), lambda rng: f"https://example.com/{rng.randrange(500)}"),
    "day": (pa.date32(), lambda rng: datetime.date(1960 + rng.randrange(20), 1, 1)),
}


def table_of(kind, nulls, count=2500):
    rng = random.Random(kind)
    arrow_type, draw = VALUES[kind]
    keys = [None if nulls and rng.random() < 0.1 else draw(rng) for _ in range(count)]
    return pa.table({"key": pa.array(keys, arrow_type), "tie": rng.choices(range(3), k=count), "row": range(count)})


@pytest.mark.parametrize("kind", VALUES)
@pytest.mark.parametrize("nulls", [None, "at_start", "at_end"])
@pytest.mark.parametrize("beyond_memory", [False, True])
def test_equals_arrows_stable_sort(kind, nulls, beyond_memory, monkeypatch):
    if beyond_memory:
        monkeypatch.setattr(sort, "RUN_BYTES", 30_000)
    table = table_of(kind, nulls).slice(7)
    for keys in ([("key", False)], [("key", True)], [("key", True), ("tie", False)], [("tie", True), ("key", False)]):
        ours = Dataset(table).sort(*map(list, zip(*keys, strict=True)), nulls or "at_end")
        spec = [(name, "descending" if reverse else "ascending", nulls or "at_end") for name, reverse in keys]
        assert ours["row"] == table["row"].take(pc.sort_indices(table, sort_keys=spec)).to_pylist()


def test_a_sort_beyond_memory_feeds_a_cached_map(tmp_path, monkeypatch):
    monkeypatch.setattr(sort, "RUN_BYTES", 30_000)
    Dataset(table_of("url", None)).save_to_disk(tmp_path / "saved")
    ds = load_from_disk(tmp_path / "saved")
    for reverse in (False, True):
        result = ds.sort("key", reverse).map(lambda row: {"copy": row["key"]})
        assert result["copy"] == sorted(ds["key"], reverse=reverse)
        assert result[5]["key"] == result[5]["copy"]


@pytest.mark.parametrize("columns", ["key", ["key", "tie"], ["key", "nested"]])
@pytest.mark.parametrize("colliding", [False, True])
def test_drop_duplicates_keeps_the_first(columns, colliding, monkeypatch):
    monkeypatch.setattr(sort, "RUN_BYTES", 30_000)
    monkeypatch.setattr(distinct, "_MOST_ROWS", 100)
    if colliding:
        monkeypatch.setattr(distinct, "xxh3_64_intdigest", lambda key: len(key) % 3)
    ds = Dataset(table_of("text", True)).map(lambda row: {"nested": [{"n": row["tie"]}]}).shuffle(0)
    first = {}
    for row in ds:
        first.setdefault((row["key"], row["tie"] if columns != "key" else 0), row["row"])
    assert ds.drop_duplicates(columns)["row"] == list(first.values())
    assert len(ds.take(0).drop_duplicates(columns)) == 0


@pytest.mark.parametrize("in_memory", [40_000, 1 << 28])
@pytest.mark.parametrize(
    "values",
    [
        [n % 3 - 1 for n in range(10_000)],
        [n % 3 * 2 for n in range(10_000)] + [1],
        [0, 1] * 5000 + [2],
        [None if n % 7 == 0 else f"t{n * n % 997}" for n in range(10_000)],
        [f"{n * n % 499}" * 40 for n in range(10_000)],
        [str(n) for n in range(9000)] + ["", None, "7", "", "é", None] * 200,
        [(n - 5000) << 40 for n in range(9000)] + [None, 0, 1] * 200,
        [n * n % 499 / 2 for n in range(10_000)],
    ],
    ids=["labels", "gaps", "late label", "short text", "long text", "text ids", "integer ids", "floats"],
)
def test_unique_keeps_the_order_of_first_appearance(values, in_memory, monkeypatch):
    monkeypatch.setattr(distinct, "_BYTES_IN_MEMORY", in_memory)
    monkeypatch.setattr(distinct, "_MOST_ROWS", 100)
    monkeypatch.setattr(firsts, "_BLOCK_ROWS", 100)
    ds = Dataset.from_dict({"value": values})
    for each in (ds, ds.shuffle(0)):
        assert each.unique("value") == list(dict.fromkeys(each["value"])) == each.drop_duplicates()["value"]
