import random

import pytest

from arrowset.errors import ArgumentError, ParseError

TEXT = "one\r\n two \n\nthree\u2028é\x0c\rfour\n\n\n\nfive\n\n\nsix"


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"keep_linebreaks": True},
        {"sample_by": "paragraph"},
        {"sample_by": "document"},
        {"encoding": "latin-1"},
        {"encoding": "ascii", "encoding_errors": "ignore"},
        {"features": lambda library: library.Features(line=library.Value("string"))},
    ],
)
def test_equals_datasets(same_as_datasets, options):
    same_as_datasets("txt", TEXT, "last\n", **options)


def test_marks_and_empty_files(load):
    assert list(load("txt", "\ufeffa\n", "", "\ufeffb")["text"]) == ["a", "b"]
    assert list(load("txt", "a".encode("utf-16"), encoding="utf-16")["text"]) == ["a"]
    assert list(load("txt", "", "a", sample_by="document")["text"]) == ["", "a"]
    assert load("txt", "")[:] == {"text": []}


@pytest.mark.parametrize("content", [b"a\r\nb\r\ncaf\xe9\n", b"a\nb\n\xc3\n\xa9\n"])
@pytest.mark.parametrize("size", [2, 1000])
def test_other_encodings_are_not_guessed(load, block_size, size, content):
    block_size(size)
    with pytest.raises(ParseError, match=r"part0.txt, line 3: .*encoding="):
        load("txt", content)


def test_wrong_options(load):
    with pytest.raises(ParseError, match=r"part0.txt: .*'ascii'"):
        load("txt", "é", encoding="ascii")
    with pytest.raises(ArgumentError, match="'paragraph'"):
        load("txt", "a", sample_by="word")


@pytest.mark.parametrize("seed", range(20))
def test_rows_do_not_depend_on_where_blocks_end(stream, block_size, seed):
    rng = random.Random(seed)
    text = "".join(rng.choices(["a", "é", "世", "\n", "\r", "\r\n"], k=60))
    plain = text.replace("\r\n", "\n").replace("\r", "\n")
    block_size(rng.randrange(1, 12))

    def read(**options):
        return [row["text"] for row in stream("txt", text, **options)]

    assert read() == plain.splitlines()
    assert read(keep_linebreaks=True, encoding_errors="replace") == plain.splitlines(keepends=True)
    assert read(sample_by="paragraph") == [part for part in plain.split("\n\n") if part]
    assert read(sample_by="document") == [plain]
