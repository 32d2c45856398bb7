"""`arrowset prepare`, from files to a folder that `datasets` opens."""

import csv
import json
import re
import signal
import sys
from itertools import chain
from unittest import mock

import pytest

from arrowset import load_from_disk
from arrowset.cli.main import main
from tests.scripts import start, write
from tests.tokenizer.oracles import BERT, GPT2, theirs

TEXTS = ["A fine, if slow, film.", 'She said "no"\nand left.', "Très bien", "ok " * 30 + "then"]


@pytest.fixture(autouse=True)
def reviews(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_csv("reviews.csv")


def write_csv(name, encoding="utf-8", **dialect):
    with open(name, "w", newline="", encoding=encoding) as file:
        csv.writer(file, **dialect).writerows([("stars", "text"), *enumerate(TEXTS)])


def prepare(arguments, tokenizer=GPT2):
    """What the command exits with: 0, or the message."""
    command = ["arrowset", "prepare", "--out", "out", *arguments.split(), "--tokenizer", tokenizer]
    with mock.patch.object(sys, "argv", command), pytest.raises(SystemExit) as exit:
        main()
    return exit.value.code


def saved(arguments, tokenizer=GPT2):
    assert prepare(arguments, tokenizer) == 0
    return load_from_disk("out")


def test_the_main_job(hf, capsys):
    assert prepare("reviews.csv") == 0
    expected = theirs(GPT2)(TEXTS)
    tokens = sum(map(len, expected["input_ids"]))
    assert re.fullmatch(rf"Saved 4 rows, {tokens} tokens, to out in [\d.]+ seconds\.\n", capsys.readouterr().out)
    assert hf.load_from_disk("out")[:] == {"stars": [0, 1, 2, 3], "text": TEXTS, **expected}


def test_several_files_and_the_options_of_a_row(tmp_path):
    for name in ("a.jsonl", "b.jsonl"):
        (tmp_path / name).write_text("".join(json.dumps({"body": text}) + "\n" for text in TEXTS))
    expected = theirs(BERT)(TEXTS * 2, TEXTS * 2, truncation=True, padding="max_length", max_length=16)
    options = "--column body --pair-column body --drop-text --max-length 16 --pad"
    assert saved(f"a.jsonl b.jsonl {options}", BERT)[:] == saved(f"*.jsonl {options}", BERT)[:] == expected


def test_the_options_of_a_file():
    write_csv("export.dat", "latin-1", delimiter="\t")
    assert saved(r"export.dat --format csv --sep \t --encoding latin-1")[:]["text"] == TEXTS


def test_a_folder_keeps_its_splits(tmp_path):
    (tmp_path / "data").mkdir()
    write_csv("data/train.csv")
    write_csv("data/test.csv")
    assert {name: len(split) for name, split in saved("data").items()} == {"train": 4, "test": 4}


def test_packing():
    documents = [[*ids, 50256] for ids in theirs(GPT2)(TEXTS)["input_ids"]]
    packed = saved("reviews.csv --pack 16 --eos")[:]
    assert list(packed) == ["input_ids", "attention_mask"]
    assert list(chain(*packed["input_ids"])) == list(chain(*documents))
    assert {len(row) for row in saved("reviews.csv --pack 16 --drop-last")["input_ids"]} == {16}
    positions = saved("reviews.csv --pack 40 --eos --best-fit --position-ids")["position_ids"]
    assert sum(row.count(0) for row in positions) == 4


@pytest.mark.parametrize(
    ("arguments", "tokenizer", "message"),
    [
        ("absent.csv", GPT2, "absent.csv"),
        ("reviews.csv absent.csv", GPT2, "absent.csv"),
        ("reviews.csv --column body", GPT2, "'body' is not in the dataset. Its columns are: 'stars', 'text'"),
        ("reviews.csv --column stars", GPT2, "'stars' holds int64, not text"),
        ("reviews.csv", "./absent.json", "no tokenizer at ./absent.json"),
        ("reviews.csv", "reviews.csv", "not a valid tokenizer.json"),
        ("reviews.csv notes.txt", GPT2, "--format"),
        ("reviews.csv --out=", GPT2, "is empty"),
        ("reviews.csv --out reviews.csv", GPT2, "is a file"),
        ("reviews.csv --eos", GPT2, "--pack"),
        ("reviews.csv --pad", GPT2, "padding token"),
    ],
)
def test_a_mistake_gets_one_line_and_leaves_nothing(tmp_path, arguments, tokenizer, message):
    (line,) = prepare(arguments, tokenizer).splitlines()
    assert message in line
    assert [path.name for path in tmp_path.iterdir()] == ["reviews.csv"]


@pytest.mark.parametrize(("number", "status"), [(signal.SIGTERM, 143), (signal.SIGINT, 1)])
def test_a_signal_during_the_save_leaves_no_staged_files_and_no_traceback(tmp_path, number, status):
    source = f"""
        import signal, sys
        from arrowset.cli.main import main
        signal.signal(signal.SIGINT, signal.default_int_handler)
        sys.addaudithook(
            lambda event, about: event == "open" and str(about[0]).endswith(".d/state.json")
            and signal.raise_signal({int(number)})
        )
        main()
    """
    process = start(write(tmp_path / "main.py", source), "prepare", "reviews.csv", "--tokenizer", GPT2, "--out", "out")
    assert "Traceback" not in process.communicate()[1] and process.returncode == status
    assert sorted(path.name for path in tmp_path.iterdir()) == ["main.py", "reviews.csv"]
