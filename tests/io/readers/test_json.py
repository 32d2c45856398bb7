import datetime
import json
import math
import os
import random
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest

from arrowset import Dataset, Features, Json, List, Value, load_dataset
from arrowset.errors import CastError, ColumnError, LimitError, ParseError
from arrowset.io.readers import limits
from arrowset.io.readers.positions import counts_in

LAYOUTS = {
    "lines": (lambda rows: "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows), {}),
    "windows": (lambda rows: "\ufeff" + "".join(json.dumps(row) + "\r\n\r\n" for row in rows), {}),
    "array": (lambda rows: json.dumps(rows, separators=(",", ":")), {}),
    "indented": (lambda rows: "\n" + json.dumps(rows, indent=2, ensure_ascii=False), {}),
    "objects": (lambda rows: "\n".join(json.dumps(row, indent=1) for row in rows), {}),
    "field": (lambda rows: json.dumps({"a": [{"data": "]"}], "data": rows, "z": 1}, indent=1), {"field": "data"}),
}
CLEAN = [
    {"id": 1, "text": "héllo\n世界", "x": 0.5, "tags": ["a"], "meta": {"n": 1, "ok": True}},
    {"id": 2, "text": None, "x": 2, "tags": [], "meta": {"n": 2, "ok": False}},
]
CHAT = [{"messages": [{"role": "user", "content": "hi"}, {"role": "tool", "calls": [{"n": 1}]}]}]


def lines(*rows):
    return LAYOUTS["lines"][0](rows)


@pytest.mark.parametrize(
    ("content", "options"),
    [
        (lines(*CLEAN), {}),
        (lines(*CHAT), {}),
        (json.dumps(CLEAN), {}),
        (json.dumps(CLEAN[0], indent=2), {}),
        ('["a", "b"]', {}),
        ('{"a": 1}{"a": 2} {"a": 3}', {}),
        (json.dumps({"data": CLEAN}), {"field": "data"}),
        ('{"data": {"a": [1, 2], "b": ["x", "y"]}}', {"field": "data"}),
        ('{"data": ["x", "y"]}', {"field": "data"}),
        ('{"a": "café"}'.encode("latin-1"), {"encoding": "latin-1"}),
        (
            lines({"a": 1, "b": "2"}),
            {"features": lambda d: d.Features(c=d.Value("bool"), b=d.Value("int8"), a=d.Value("string"))},
        ),
        (lines({"a": "y"}), {"features": lambda d: d.Features(a=d.ClassLabel(names=["x", "y"]))}),
        (lines({"a": {"k": 1}}), {"features": lambda d: d.Features(a=d.Value("string"))}),
    ],
)
def test_equals_datasets(same_as_datasets, content, options):
    same_as_datasets("json", content, **options)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(
    "values",
    [
        ["2024-05-01T09:30:00+05:30", "2024-05-01"],
        [{"at": ["2024-05-01 09:30:00"]}],
        [4e-13, 0.1234567890123456, 1e300, math.inf, math.nan],
        [2**64 - 1, 1],
        [2**53 + 1, 0.5],
        [10**30],
        [7, "7", "false", False, None],
        [{"role": "user"}, {"role": "tool", "name": None}, {}],
        [{"a": None, "b": 1}, {"a": 1, "b": None}],
        [{"a": 'x": null', "b": 1}, {"a": ": null"}, None],
        [[None, None, 1], [], None],
        ['\\"}],', "\\", "[{"],
    ],
    ids=str,
)
def test_values_are_exact(load, layout, values):
    write, options = LAYOUTS[layout]
    assert repr(list(load("json", write([{"a": value} for value in values]), **options)["a"])) == repr(values)


def test_a_null_key_is_not_an_absent_key(load):
    rows = [{"m": {"a": 1, "b": 2}, "top": None}, {"m": {"a": 1}, "top": 1}]
    assert list(load("jsonl", lines(*rows))) == rows


def test_small_files_are_not_run_together(load):
    assert list(load("jsonl", '{"a": 1}', "", '{"a": 2}\n')["a"]) == [1, 2]
    with pytest.raises(ParseError, match=r"part1.jsonl, line 1"):
        load("jsonl", '{"a": 1}', '{"a":', "2}")


def test_dates_stay_text_in_a_long_file(load):
    rows = [{"at": "2024-05-01", "n": number} for number in range(3000)] + [{"at": None, "n": 0.5, "to": "2025-01-01"}]
    assert load("jsonl", lines(*rows))[-2:] == {
        "at": ["2024-05-01", None],
        "n": [2999, 0.5],
        "to": [None, "2025-01-01"],
    }


@pytest.mark.parametrize(
    ("early", "late", "feature"),
    [(None, "x", Value("string")), ([], [1], List(Value("int64"))), (1, 0.5, Value("float64")), (7, "7", Json())],
)
def test_types_widen_late(load, block_size, early, late, feature):
    block_size(8192)
    dataset = load("jsonl", lines(*[{"a": early}] * 5000), lines({"a": late, "b": 1}))
    assert dataset.features == Features(a=feature, b=Value("int64"))
    assert (dataset[0], dataset[-1]) == ({"a": early, "b": None}, {"a": late, "b": 1})


def test_declared_features(load):
    features = Features(at=Value("timestamp[s, tz=UTC]"), m={"a": Value("int8"), "b": Value("int8")})
    dataset = load(
        "jsonl", lines({"at": "2024-05-01T09:30:00+05:30", "m": {"a": 1}}, {"m": {"b": 2}}), features=features
    )
    assert dataset[0] == {"at": datetime.datetime(2024, 5, 1, 4, tzinfo=datetime.UTC), "m": {"a": 1, "b": None}}
    assert list(load("jsonl", lines({"a": "7"}), features=Features(a=Json()))) == [{"a": "7"}]
    with pytest.raises(CastError, match=r"part0.jsonl, line 3: Column 'a': "):
        load("jsonl", '{"a": 1}\n\n{"a": 300}\n{"a": 2}\n', features=Features(a=Value("int8")))
    with pytest.raises(CastError, match=r"line 2: .*'b'"):
        load("jsonl", lines({"a": 1}, {"a": 1, "b": 2}), features=Features(a=Value("int8")))


def test_columns(load):
    assert load("jsonl", lines(*CLEAN, *CHAT), columns=["x", "id"])[:] == {"x": [0.5, 2, None], "id": [1, 2, None]}
    with pytest.raises(ColumnError, match="'nope'"):
        load("jsonl", lines(*CLEAN), columns=["nope"])


def test_a_stream_tells_a_late_column_from_a_misspelt_one(stream, block_size, monkeypatch):
    block_size(64)
    early, late = lines(*[{"a": 1}] * 50), lines({"a": 2, "b": 3})
    assert stream("jsonl", early, late, columns=["a", "b"])[-2:] == [{"a": 1, "b": None}, {"a": 2, "b": 3}]
    for columns in (["nope"], ["a", "nope"]):
        with pytest.raises(ColumnError, match="'nope'"):
            stream("jsonl", early, late, columns=columns)
    monkeypatch.setattr(limits, "SEARCHED_BYTES", 128)
    with pytest.raises(ColumnError, match=r"'b'.*features="):
        stream("jsonl", early + late, columns=["b"])
    assert (
        stream("jsonl", early + late, columns=["b"], features=Features(a=Value("int8"), b=Value("int8")))[-1]["b"] == 3
    )


@pytest.mark.parametrize("size", [1, 7, 8, 57, 63, 64, 65, 1000, (1 << 18) + 9])
def test_counting_brackets_never_falls_short(size):
    rng = np.random.default_rng(size)
    text, bounds = rng.integers(0, 2, size, np.uint8), np.unique([0, size, *rng.integers(0, size, 5)])
    widened = [text[start // 64 * 64 : -(-stop // 64) * 64].sum() for start, stop in pairwise(bounds)]
    assert counts_in(text, lambda part: part == 1, bounds).tolist() == widened


def test_large_blocks_keep_nested_keys_as_written(load):
    plain, odd = {"m": {"a": "x" * 200}}, {"m": {"b": 1}}
    for rows in ([odd, *[plain] * 12_000], [*[plain] * 12_000, odd], [plain] * 12_000):
        assert load("jsonl", lines(*rows) * 2).to_list()[: len(rows)] == rows


@pytest.mark.parametrize(("content", "options"), [("", {}), ("\n", {}), (" [ ] ", {}), ('{"d": []}', {"field": "d"})])
def test_files_without_rows(load, content, options):
    assert len(load("json", content, **options)) == 0


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ('{"a": 1}\n{"a": \n{"a": 3}\n', {}, 'line 2: this is not JSON.*on_bad_lines="skip"'),
        ('{"a": \n{"a": 2}\n{"a": 3}\n', {}, "line 1: this is not JSON"),
        ('{"a": 1}\n{"a":\n2}\n', {}, "line 2: this is not JSON"),
        ('{"a": 1}\n{"a": 2', {}, "line 2: this is not JSON"),
        ('{"a": 1}\nnull\n', {}, "line 2: a row must be a JSON object"),
        ('{"a": 1}\n{"b": {"k": 1, "k": 2}}\n', {}, "line 2: the key 'k' appears twice"),
        ('{"a": 1}\n{"a": 1e999}\n', {}, "line 2: the number 1e999 is too large"),
        ('[\n{"a": 1},\n{"a":\n tru}\n]', {}, "line 4: this is not JSON"),
        ('[\n{"a": 1}\n{"a": 2}]', {}, "line 2: a comma is missing"),
        ('[\n{"a": 1},\n]', {}, "line 3: a value is missing"),
        ('[\n{"a": "x\ny"}]', {}, "line 2: this is not JSON"),
        ('[\n{"a": 1},\n{"a": 2', {}, "line 3: the file ends"),
        ('[{"a": 1}]\n[{"a": 2}]', {}, "line 2: more follows"),
        ('{"v": 1, "rows": []}', {"field": "data"}, "no field 'data'.*'v', 'rows'"),
        ('{"data": [{"a": 1}], "v": [1', {"field": "data"}, "the file ends"),
        ('{"data": 5}', {"field": "data"}, "neither a list of rows"),
        (b'{"a": "x"}\n{"a": "caf\xe9"}\n', {}, "line 2: the byte 0xe9 is not UTF-8.*encoding="),
        ('{"a": 1}'.encode("utf-16"), {}, "encoding="),
    ],
)
@pytest.mark.parametrize("size", [3, 1 << 20])
def test_errors_name_file_line_and_remedy(load, block_size, size, content, options, message):
    block_size(size)
    with pytest.raises(ParseError, match=rf"part0\.json.*{message}"):
        load("json", content, **options)


def test_half_a_surrogate_pair_names_its_line(load):
    with pytest.raises(CastError, match=r"part0.jsonl, line 2: .*surrogate"):
        load("jsonl", '{"a": "x"}\n{"a": "\\ud83d"}\n')


def test_skipped_lines_are_counted(load):
    with pytest.warns(UserWarning, match=r"skipped 2 bad lines \(lines 1, 3\)"):
        dataset = load("jsonl", '{"a": \n{"a": 2}\n{oops}\n{"a": 4}\n', on_bad_lines="skip")
    assert list(dataset["a"]) == [2, 4]


@pytest.mark.parametrize("depth", [40, 400, 1_000_000])
@pytest.mark.parametrize("opening", ["[", '["]",'])
def test_deep_nesting_is_refused(load, depth, opening):
    with pytest.raises(LimitError, match=r"line 2: .*32 levels"):
        load("jsonl", '{"b": 1}\n{"a": ' + opening * depth + "1" + "]" * depth + "}\n")
    with pytest.raises(LimitError, match=r"line 2: .*32 levels"):
        load("json", '[{"b": 1},\n{"a": ' + opening * depth + "1" + "]" * depth + "}]")


def test_only_a_record_has_a_size_limit(load, block_size, monkeypatch):
    block_size(64)
    monkeypatch.setattr(limits, "MAX_RECORD_BYTES", 1000)
    document = json.dumps({"other": [{"b": 1}] * 300, "data": [{"a": 1}] * 300})
    assert len(load("json", document, field="data")) == 300
    with pytest.raises(LimitError, match=r"line 1: this record is larger.*field="):
        load("json", document)


def random_maker(rng, depth=0):
    """A maker of values that mostly have one type."""
    text = lambda: "".join(rng.choices('a"\\[]{},:\n é', k=rng.randrange(6)))  # noqa: E731
    makers = [lambda: rng.randrange(9), lambda: rng.choice([1, 0.5]), text, lambda: "2024-05-01", lambda: True]
    if depth < 2:
        inner = random_maker(rng, depth + 1)
        makers += [lambda: [inner() for _ in range(rng.randrange(3))], lambda: {"k": inner(), "l": 1}] * 2
    usual, rare = (
        rng.choice(makers),
        rng.choice([*makers, lambda: 2**60 + 1, lambda: {"k": None}, lambda: {"k": None, "l": 1}, lambda: None]),
    )
    return lambda: usual() if rng.random() < 0.9 else rare()


@pytest.mark.parametrize("seed", range(48))
def test_what_was_written_is_read_wherever_blocks_end(load, stream, block_size, seed):
    rng = random.Random(seed)
    makers = {name: random_maker(rng) for name in "abc"}
    rows = [{name: make() for name, make in makers.items()} for _ in range(15)]
    write, options = list(LAYOUTS.values())[seed % len(LAYOUTS)]
    block_size(rng.choice([1, 30, 200, 10_000]))
    cut = rng.randrange(15)
    files = write(rows[:cut]), write(rows[cut:])
    dataset = load("json", *files, **options)
    assert list(dataset) == stream("json", *files, **options) == rows
    assert dataset.features == Dataset.from_list(rows).features


@pytest.mark.skipif("XQUAD_DIR" not in os.environ, reason="XQUAD_DIR does not name the folder of XQuAD")
def test_xquad():
    paths = sorted(Path(os.environ["XQUAD_DIR"]).glob("*.json"))
    dataset = load_dataset("json", data_files=list(map(str, paths)), field="data", split="train")
    assert list(dataset) == [row for path in paths for row in json.loads(path.read_bytes())["data"]]
