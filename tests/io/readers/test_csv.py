import csv
import datetime
import gzip
import io
import random
import warnings

import pytest

from arrowset import ClassLabel, Features, Value, load_dataset
from arrowset.errors import ArgumentError, CastError, ColumnError, LimitError, ParseError
from arrowset.io.readers import limits

CLEAN = 'id,text,score,ok\n1,"a, b",0.5,True\n2,"say ""hi""\nagain",-1e-3,false\n3,héllo 世界,7,TRUE\n'
ROWS = [
    {"id": 1, "text": "a, b", "score": 0.5, "ok": True},
    {"id": 2, "text": 'say "hi"\nagain', "score": -0.001, "ok": False},
    {"id": 3, "text": "héllo 世界", "score": 7.0, "ok": True},
]


@pytest.mark.parametrize(
    ("content", "options"),
    [
        (CLEAN, {}),
        ("a;b\n1,5;x\n2,25;y\n", {"sep": ";", "decimal": ","}),
        ('a,b\n"1,234",x\n"12,345,678",y\n', {"thousands": ","}),
        ("1,x\n2,y\n", {"names": ["a", "b"]}),
        ("1,x\n2,y\n", {"header": None}),
        ("p,q\n1,x\n", {"column_names": ["a", "b"], "header": 0}),
        ("title\n\na,b\n1,x\n", {"skiprows": 2}),
        ("title,\n\na,b\n1,x\n", {"header": 1}),
        ("a,b\nunit,unit\n1,x\n2,y\n3,z\n", {"skiprows": [1, 3]}),
        ("a,b\n1,x\n2,y\n3,z\n", {"nrows": 2}),
        (CLEAN, {"usecols": ["score", "id"]}),
        (CLEAN, {"usecols": [1]}),
        ('a\tb\n"x\t1\ny"\t2\n', {"delimiter": "\t", "quoting": 3}),
        ("a,b\n'x,1',2\n", {"quotechar": "'"}),
        ('a,b\n"x\\"y",p\\,q\n', {"escapechar": "\\"}),
        ('# note\na,b\n"#x",1#rest\n#2,y\n', {"comment": "#"}),
        ('a, b\n1, "x, y"\n', {"skipinitialspace": True}),
        ('a  b\n 1 "x y"\n2\tz \n', {"sep": r"\s+"}),
        ("a::b\n1::x:y\n", {"sep": "::", "engine": "python"}),
        ("a,b\n?,0.5\nx,?\n", {"na_values": "?"}),
        ("a,b\n-999,x\n-999.0,y\n0.5,z\n", {"na_values": [-999]}),
        ("a,b\nNA,\nx,1\n", {"keep_default_na": False}),
        ("a,b\nyes,1\nno,2\n", {"true_values": ["yes"], "false_values": ["no"]}),
        ("a,b\n1|2,x\n3,y\n", {"converters": {"a": len}}),
        (",a\n0,x\n1,y\n", {}),
        ("text\nso; so\ngood\n", {}),
        ("a,a,,a.1\n1,2,3,4\n", {}),
        ('size,b\n5" wide,1\n"x",2\n', {}),
        ("a,b\n 1,2.5 \n3 , -1\n", {}),
        ("a\ncafé\n".encode("cp1252"), {"encoding": "cp1252"}),
        (CLEAN.encode("utf-16"), {"encoding": "utf-16"}),
        (b"a\nx\xffy\n", {"encoding_errors": "replace"}),
        ("a,b\n007,1\n1.50,0\n", {"features": lambda d: d.Features(a=d.Value("string"), b=d.Value("float32"))}),
        (
            "a,b\npos,1\nneg,0\n",
            {"features": lambda d: d.Features(dict.fromkeys("ab", d.ClassLabel(names=["neg", "pos"])))},
        ),
    ],
)
def test_equals_datasets(same_as_datasets, content, options):
    same_as_datasets("csv", content, **options)


@pytest.mark.parametrize(
    ("cells", "dtype", "values"),
    [
        (["None", "NA", "fox", ""], "string", ["None", "NA", "fox", None]),
        (["None", "NA"], "string", None),
        (["1", "NA", "null", "2"], "int64", [1, None, None, 2]),
        (["9007199254740993", ""], "int64", [9007199254740993, None]),
        (["18446744073709551615", "1"], "uint64", [2**64 - 1, 1]),
        (["1", "0.5", "4e-13", "0.1234567890123456", "1e300"], "float64", [1, 0.5, 4e-13, 0.1234567890123456, 1e300]),
        (["true", "", "FALSE", "NA"], "bool", [True, None, False, None]),
        (["0", "1", "-0"], "int64", [0, 1, 0]),
        (["", ""], "null", [None, None]),
        *(
            (cells.split(), "string", None)
            for cells in [
                "02134 10001",
                "1 -05",
                "0.5 00.5",
                "1 0x1F",
                "1 +4915112345678",
                "1 1_000",
                "1.5 1e999",
                "1.5 nan(1)",
                "1 true",
                "0.5 9007199254740993",
                "-1 18446744073709551615",
                "1 123456789012345678901234567890",
                "1 ١٢٣",
                "2024-05-01 2024-05-02",
                "1.50 NA A7",
            ]
        ),
    ],
)
@pytest.mark.parametrize("size", [4, 1 << 20])
def test_a_column_loses_nothing(load, block_size, size, cells, dtype, values):
    block_size(size)
    for order in (1, -1):
        dataset = load("csv", "a,b\n" + "".join(f"{cell},x\n" for cell in cells[::order]))
        assert dataset.features["a"] == Value(dtype)
        assert list(dataset["a"]) == (values or cells)[::order]


def test_late_text_in_the_same_file_or_the_next(load, stream, block_size):
    block_size(256)
    digits = "a,b\n" + "1.50,1\n" * 500
    expected = [{"a": "1.50", "b": 1}] * 500 + [{"a": "A7", "b": 0.5}]
    assert list(load("csv", digits + "A7,0.5\n")) == expected
    assert list(load("csv", digits, "a,b\nA7,0.5\n")) == expected
    with pytest.raises(ParseError, match=r"part0.csv, line 502: column 'a'.*'A7'.*features="):
        stream("csv", digits + "A7,0.5\n")
    assert stream("csv", digits + "A7,0.5\n", features=Features(a=Value("string"), b=Value("float64"))) == expected


def test_splits_share_their_types(write):
    splits = load_dataset("csv", data_files={"a": write("a.csv", "x\n1.50\n"), "b": write("b.csv", "x\nA7\n")})
    assert (splits["a"][0], splits["b"][0]) == ({"x": "1.50"}, {"x": "A7"})


def test_late_values_and_columns(load, stream, block_size):
    block_size(2048)
    files = "a,b\n" + "1,\n" * 5000 + "2,7\n", "c,a\nx,3\n"
    expected = [{"a": 2, "b": 7, "c": None}, {"a": 3, "b": None, "c": "x"}]
    assert list(load("csv", *files))[-2:] == stream("csv", *files)[-2:] == expected


@pytest.mark.parametrize(
    "content",
    [
        "\ufeff" + CLEAN,
        CLEAN.rstrip(),
        *(CLEAN.replace("\n", end).replace(f"{end}again", "\nagain") for end in ("\r\n", "\r", "\r\r\n", "\n \n")),
        "\n\n" + CLEAN + "\n\n",
    ],
)
def test_marks_line_ends_and_blank_lines(load, content):
    assert list(load("csv", content)) == ROWS


def test_tabs_and_compression_follow_the_name(load):
    assert list(load("tsv.gz", gzip.compress(b"a\tb\nx,y\t1\n"))) == [{"a": "x,y", "b": 1}]


def test_files_without_rows(load):
    assert len(load("csv", "")) == 0
    header_only = load("csv", "a,b\n")
    assert (len(header_only), header_only.column_names) == (0, ["a", "b"])
    assert list(load("csv", "", "a,b", "a,b\n1,2\n")) == [{"a": 1, "b": 2}]


def test_rows_of_separators(load):
    content = 'a,b\n1,2\n,\n"",\n,\n'
    with pytest.warns(UserWarning, match="left out 2 empty rows.*skip_blank_lines=False"):
        assert list(load("csv", content)["a"]) == [1, None]
    assert list(load("csv", content, skip_blank_lines=False)["a"]) == [1, None, None, None]


def test_decimal_commas_are_reported(load):
    with pytest.warns(UserWarning, match="column 'a'.*'1,5'.*decimal="):
        assert list(load("csv", "a;b\n1,5;x\n2;y\n", sep=";")["a"]) == ["1,5", "2"]
    assert list(load("csv", "a;b\n1,5;x\n1.234;y\n", sep=";", decimal=",")["a"]) == ["1,5", "1.234"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a,b\n1,2,3\n4,5\n", 'line 2: found 3 fields, but the header has 2. Quote.*on_bad_lines="skip"'),
        ('a,b\n"x\ny",2\n3\n', "line 4: found 1 field, but the header has 2"),
        ('a,b\n1,2\n3,"open\n4,5\n', "line 3: a quote is never closed"),
        ('a,b\n1,"open\n2,"x"\n', "line 2: a quoted field goes on"),
        ('a,b\r\n1,2\r\n"Hi" he said,2\r\n', "line 3: .*quoting=3"),
        ("a;b\n1;2\n", 'line 1: .*sep=";"'),
        ('"a";"b"\n1;2\n', 'line 1: .*sep=";"'),
        ("a\tb\n1\t2\n", r'line 1: .*sep="\\t"'),
        ("sep=;\na;b\n", 'skiprows=1 and sep=";"'),
        ("a，b\n1，2\n", 'sep="，"'),
        ("Report\na,b\n1,2\n", "line 2: .*skiprows="),
        ("Report,,\n,,\na,b,c\n1,2,3\n", "line 1: .*skiprows="),
        ("Report\na;b\n1;2\n", 'line 1: .*skiprows= and sep=";"'),
        ("Who,,What,\nid,name,day,price\n1,x,y,2\n", "line 1: .*skiprows="),
        ("By: me\nOn: Monday\na,b,c\n1,2,3\n", "line 3: .*skiprows="),
        ("# made today\na,b\n1,2\n", 'comment="#"'),
        ("a, b\n1, x\n", "skipinitialspace=True"),
        (b"a,b\n1,x\n2,caf\xe9\n", "line 3: the byte 0xe9 is not UTF-8.*encoding="),
        (CLEAN.encode("utf-16"), "line 1: .*encoding="),
        (CLEAN.encode("utf-16-le"), "line 1: .*encoding="),
    ],
)
@pytest.mark.parametrize("size", [3, 1 << 20])
def test_errors_name_file_line_and_remedy(load, block_size, size, content, message):
    block_size(size)
    with pytest.raises(ParseError, match=message) as caught:
        load("csv", content)
    assert "part0.csv, line" in str(caught.value)


def test_skipped_lines_are_counted(load):
    with pytest.warns(UserWarning, match=r"skipped 3 bad lines \(lines 2, 4, 5\)"):
        dataset = load("csv", 'a,b\n1,2,3\n4,5\n6\n7,"open\n8,9\n', on_bad_lines="skip")
    assert list(dataset) == [{"a": 4, "b": 5}, {"a": 8, "b": 9}]


def test_declared_features(load):
    features = Features(day=Value("date32"), n=Value("int8"), ok=Value("bool"))
    dataset = load("csv", "n,other,day,ok\n007,x,2024-05-01,1\nNA,y,,0\n", features=features)
    assert list(dataset) == [
        {"day": datetime.date(2024, 5, 1), "n": 7, "ok": True},
        {"day": None, "n": None, "ok": False},
    ]
    with pytest.raises(CastError, match=r"part0.csv, line 4: Column 'a': "):
        load("csv", "a\n0\n\n9\n1\n", features=Features(a=ClassLabel(num_classes=2)))
    with pytest.raises(ColumnError, match="'b'"):
        load("csv", "a\n1\n", features=Features(b=Value("int8")))


def test_columns(load, stream):
    assert load("csv", CLEAN, columns=["ok", "id"])[0] == {"ok": True, "id": 1}
    for read in (load, stream):
        with pytest.raises(ColumnError, match=r"'nope'.*'id', 'text'"):
            read("csv", CLEAN, columns=["nope"])


@pytest.mark.parametrize(
    "options",
    [{"index_col": 0}, {"seperator": ";"}, {"quoting": 2}, {"encoding": "nope"}, {"filters": [("a", "=", 1)]}],
)
def test_an_option_works_or_raises(load, options):
    with pytest.raises(ArgumentError, match=next(iter(options))):
        load("csv", CLEAN, **options)


def test_a_record_past_the_limit(load, block_size, monkeypatch):
    block_size(64)
    monkeypatch.setattr(limits, "MAX_RECORD_BYTES", 1000)
    with pytest.raises(LimitError, match="line 3: this record is larger"):
        load("csv", 'a,b\n1,2\n3,"' + "4,5\n" * 1000)
    with pytest.raises(LimitError, match="line 2: this record is larger"):
        load("csv", 'a,b\n3,"' + '4,""5\n' * 1000)


POOLS = [["1", "-7", "", "NA"], ["1", "2.50", ""], ["true", "False"], ["3", "3", "3", "007"], ["", "", "", "5", "x"]]


@pytest.mark.parametrize("seed", range(25))
def test_what_was_written_is_read_wherever_blocks_end(load, stream, block_size, seed):
    rng = random.Random(seed)
    pools = rng.sample(POOLS, 3)
    texts = ["x" + "".join(rng.choices('ab,"\n\r é世', k=rng.randrange(8))) for _ in range(30)]
    rows = [[*map(rng.choice, pools), text] for text in texts]

    def written(rows):
        out = io.StringIO()
        csv.writer(out, quoting=seed % 2).writerows([list("abct"), *rows])
        return out.getvalue()

    whole = load("csv", written(rows))
    assert list(whole["t"]) == texts
    cut = rng.randrange(30)
    block_size(rng.choice([1, 7, 40]))
    parts = load("csv", written(rows[:cut]), written(rows[cut:]))
    assert (parts.features, list(parts)) == (whole.features, list(whole))
    try:
        assert stream("csv", written(rows[:cut]), written(rows[cut:])) == list(whole)
    except ParseError as error:
        assert "without streaming" in str(error)


def test_line_ends_and_zero_bytes_inside_long_fields(load, block_size):
    rng = random.Random(0)
    texts = ["x" + "".join(rng.choices(["a" * 8, "\r\n", "\0", ",", '"'], k=20)) for _ in range(2000)]
    csv.writer(out := io.StringIO()).writerows([["text", "n"], *([text, 1] for text in texts)])
    block_size(4000)
    assert list(load("csv", out.getvalue())["text"]) == texts


def test_a_wide_table_types_each_column_on_its_own(load, block_size):
    block_size(4096)
    rows = [["1", "2.50"] * 20 for _ in range(200)]
    rows[0][2], rows[90][4], rows[150][5], rows[199][6] = "007", "0.5", "A7", "NA"
    dataset = load("csv", "".join(",".join(row) + "\n" for row in rows), header=None)
    kinds = [feature.dtype for feature in dataset.features.values()]
    assert kinds == ["int64", "float64", "string", "float64", "float64", "string", *["int64", "float64"] * 17]
    assert list(dataset[199].values())[:8] == [1, 2.5, "1", 2.5, 1, "2.50", None, 2.5]


@pytest.mark.parametrize("seed", range(4))
def test_both_parsers_agree_on_any_text(stream, seed):
    """`comment` sends every block to the parser in Python."""
    rng = random.Random(seed)
    features = Features(a=Value("string"), b=Value("string"))

    def outcome(content, **options):
        try:
            with warnings.catch_warnings(action="ignore"):
                return stream("csv", content, features=features, names=["a", "b"], **options)
        except ParseError as error:
            return str(error)

    for _ in range(100):
        cells = ["x", "x", "", '"x"', '"x\n,"', '""', '"""x"', 'x"', '"', '"x"x', '"x" ', " ", "\0", "\ufeff"]
        lines = [",".join(rng.choices(cells, k=rng.choice([1, *[2] * 12, 3]))) for _ in range(rng.randrange(1, 5))]
        content = "".join(line + rng.choice(["\n", "\r\n", "\r"]) for line in lines)[: rng.choice([None, -1])]
        expected = outcome(content, comment="#")
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(limits, "BLOCK_BYTES", rng.choice([2, 9, 1000]))
            assert outcome(content) == expected, repr(content)
