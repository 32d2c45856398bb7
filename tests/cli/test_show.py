import io
from contextlib import redirect_stdout
from unittest.mock import patch

import pytest

from arrowset import Dataset, DatasetDict
from arrowset.cli.main import main


def run(*arguments):
    """The exit status, and the output or the error line."""
    with (
        patch("sys.argv", ["arrowset", *map(str, arguments)]),
        redirect_stdout(io.StringIO()) as output,
        pytest.raises(SystemExit) as exit,
    ):
        main()
    return (1, exit.value.code) if exit.value.code else (0, output.getvalue())


def test_show_prints_columns_rows_and_lengths(tmp_path):
    (tmp_path / "a.csv").write_text("text,n\nshort,1\n" + "long" * 100 + ",2\n")
    code, output = run("show", tmp_path / "a.csv", "--rows", 1)
    assert code == 0
    assert "train: 2 rows" in output and "Value('int64')" in output
    assert "'short'" in output and "longlong" not in output
    assert "text: 5 to 400 characters" in output and output.count("#" * 40) == 2


def test_show_makes_control_characters_harmless(tmp_path):
    nasty = "\x1b]0;title\x07\x9b2J\r\n\u202e"
    split = Dataset.from_dict({nasty: [nasty + "三"], "nested": [{nasty: [nasty]}], "ids": [None]})
    DatasetDict({"a\x1b": split, "empty": split.select([])}).save_to_disk(tmp_path)
    code, output = run("show", tmp_path)
    assert code == 0 and output.replace("\n", "").isprintable()
    assert "\\x1b]0;title" in output and "三" in output and "empty: 0 rows" in output
    code, output = run("show", tmp_path, "--split", "x")
    assert code == 1 and output.strip().isprintable()


def test_verify_names_each_damaged_file(tmp_path):
    Dataset.from_dict({"text": ["abc"] * 3}).save_to_disk(tmp_path, num_shards=3)
    assert run("verify", tmp_path) == (0, f"{tmp_path} matches its checksums.\nRead 3 rows in 3 data files.\n")
    first, second, third = sorted(tmp_path.glob("*.arrow"))
    for path in (first, third):
        path.write_bytes(path.read_bytes().replace(b"abc", b"abd"))
    code, output = run("verify", tmp_path)
    assert code == 1 and [path.name in output for path in (first, second, third)] == [True, False, True]


def test_verify_says_when_there_are_no_checksums(hf, tmp_path):
    hf.Dataset.from_dict({"n": [1]}).save_to_disk(str(tmp_path))
    code, output = run("verify", tmp_path)
    assert code == 0 and "has no checksums" in output
