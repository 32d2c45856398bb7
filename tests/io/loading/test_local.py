import bz2
import gzip
import io
import lzma
import os
import subprocess
import sys
import zipfile

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from PIL import Image as Pillow

import arrowset
from arrowset import Dataset, DatasetDict, load_dataset
from arrowset.errors import ArgumentError, DamagedDataError, DataFilesNotFoundError, LimitError, ParseError


def csv(*values):
    return "n\n" + "".join(f"{value}\n" for value in values)


def zipped(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


@pytest.mark.parametrize(
    "names",
    [
        ["b.csv", "a.csv", "sub/c.csv", ".hidden.csv", "__pycache__/d.csv", ".git/e.csv", "notes.txt"],
        ["train.csv", "my_test.csv", "dev-1.csv", "contest.csv", "training2.csv"],
        ["train/a.csv", "train/test.csv", "x-eval/deep/b.csv", "valid.csv"],
        ["data/zeta-00000-of-00001.csv", "data/test-00000-of-00002.csv", "data/test-00001-of-00002.csv", "train.csv"],
    ],
)
@pytest.mark.filterwarnings("ignore:.*no split")
def test_splits_and_format_are_detected_as_datasets_does(hf, same, write, names):
    folder = str(write({name: csv(index) for index, name in enumerate(names)}))
    expected = hf.load_dataset(folder)
    same(load_dataset(folder), expected)
    assert arrowset.get_dataset_split_names(folder) == list(expected)
    assert {split: list(stream) for split, stream in load_dataset(folder, streaming=True).items()} == {
        split: list(dataset) for split, dataset in expected.items()
    }


@pytest.mark.parametrize(
    "arguments",
    [
        {"data_files": "a/train.csv"},
        {"data_files": ["b/x.csv", "a/*.csv"]},
        {"data_files": {"fit": "**/*.csv", "rest": ["b/x.csv", "b/x.csv"]}},
        {"data_dir": "a"},
        {"data_dir": "a", "data_files": "te*.csv"},
        {"data_dir": "a", "split": "train[:25%]+test[-1:]"},
        {"data_dir": "a", "split": "all"},
        {"data_dir": "a", "split": {"x": "train[3:1]", "y": "train[8:99]"}},
    ],
)
@pytest.mark.parametrize("path", ["csv", "."])
def test_arguments_choose_the_rows_that_datasets_chooses(hf, same, write, monkeypatch, tmp_path, path, arguments):
    monkeypatch.chdir(write({"a/train.csv": csv(*range(10)), "a/test.csv": csv(20, 21), "b/x.csv": csv(30)}))
    path = os.getcwd() if path == "." else path
    same(load_dataset(path, **arguments), hf.load_dataset(path, cache_dir=str(tmp_path / "hf"), **arguments))


def test_lists_of_splits_single_files_and_info(write):
    folder = write({"train.csv": csv(1, 2, 3), "test [1].csv": csv(4)})
    first, second = load_dataset(folder, split=[arrowset.Split.TEST, arrowset.ReadInstruction("train", to=2)])
    assert (first[:], second[:]) == ({"n": [4]}, {"n": [1, 2]})
    assert (first.info.builder_name, first.info.config_name, first.info.splits["train"].num_examples) == (
        "csv",
        "default",
        3,
    )
    assert load_dataset(folder / "test [1].csv", split="train")[:] == {"n": [4]}
    assert Dataset.from_csv(folder / "train.csv", split="dev").split == "dev"
    assert DatasetDict.from_text({"x": folder / "train.csv"})["x"][0] == {"text": "n"}
    assert [row["n"] for row in load_dataset(folder, split="test+train", streaming=True)] == [4, 1, 2, 3]


def test_data_that_belongs_to_no_split_is_reported_and_code_names_no_split(write):
    assert list(load_dataset(write({"a.csv": csv(1), "test_model.py": ""}))) == ["train"]
    with pytest.warns(UserWarning, match=r"no split.*a\.csv"):
        assert list(load_dataset(write({"test.csv": csv(2)}))) == ["test"]


def test_parquet_options_pass_through(write):
    path = write({"x": ""}) / "a.parquet"
    pq.write_table(pa.table({"n": [1, 2], "m": [3, 4]}), path)
    assert Dataset.from_parquet(path, columns=["m"], filters=[("n", ">", 1)])[:] == {"m": [4]}
    assert Dataset.from_json(write({"a.json": '{"rows": [{"n": 1}]}'}) / "a.json", field="rows")[:] == {"n": [1]}


def test_the_splits_of_one_load_share_their_widened_features(write):
    folder = write({"train.csv": "id,x\n+7,1\n10,2\n", "test.csv": "id,x,late\nA7,0.5,hi\n"})
    splits = load_dataset(folder)
    assert splits["train"].features == splits["test"].features == load_dataset(folder, split="train").features
    assert splits["train"][:] == {"id": ["+7", "10"], "x": [1.0, 2.0], "late": [None, None]}
    assert splits["test"][:] == {"id": ["A7"], "x": [0.5], "late": ["hi"]}


@pytest.mark.parametrize("streaming", [False, True])
@pytest.mark.parametrize("metadata", [False, True])
def test_image_folders_have_the_same_labels_in_every_split(write, streaming, metadata):
    picture = io.BytesIO()
    Pillow.new("L", (1, 1)).save(picture, "png")
    files = dict.fromkeys(["train/cat/1.png", "train/dog/1.png", "test/dog/1.png"], picture.getvalue())
    if metadata:
        files["train/metadata.csv"] = "file_name,label\ncat/1.png,0\ndog/1.png,1\n"
        files["test/metadata.csv"] = "file_name,label\ndog/1.png,1\n"
    splits = load_dataset(write({**files, "train/notes.md": "x"}), streaming=streaming)
    assert {split: [row["label"] for row in rows] for split, rows in splits.items()} == {"train": [0, 1], "test": [1]}


PACKERS = {
    "gz": lambda data: gzip.compress(data[:3]) + gzip.compress(data[3:]),
    "bz2": bz2.compress,
    "xz": lzma.compress,
    "zst": lambda data: pa.compress(data, "zstd", asbytes=True),
    "zip": lambda data: zipped({"inner/a.csv": data, "__MACOSX/inner/._a.csv": b"\0\1", "README.md": "About"}),
}


@pytest.mark.parametrize("suffix", PACKERS)
def test_packed_files_load_and_a_cut_one_is_named(write, suffix):
    packed = PACKERS[suffix](csv(*range(5000)).encode())
    folder = write({f"a.csv.{suffix}": packed})
    assert load_dataset(folder, split="train")[:] == {"n": list(range(5000))}
    assert len(list(load_dataset("csv", data_dir=folder, split="train", streaming=True))) == 5000
    write({f"a.csv.{suffix}": packed[: len(packed) // 2]})
    with pytest.raises(ParseError, match=rf"a\.csv\.{suffix}"):
        load_dataset(folder)


def test_an_archive_is_never_extracted(write, tmp_path):
    folder = write({"a.zip": zipped({"../../escape.csv": csv(1), f"{tmp_path}/absolute.csv": csv(2)})})
    assert load_dataset(folder, split="train")[:] == {"n": [1, 2]}
    assert [path.name for path in tmp_path.parent.rglob("*") if path.name in ("escape.csv", "absolute.csv")] == []
    assert os.listdir(folder) == ["a.zip"]


CARD = """---
configs:
- config_name: en
  data_files:
  - split: train
    path: en/*.csv
  sep: ";"
- config_name: de
  data_dir: de
  default: true
dataset_info:
- config_name: en
  features:
  - name: n
    dtype: int8
  - name: label
    dtype:
      class_label:
        names:
          '0': neg
          '1': pos
  splits:
  - name: train
    num_examples: 2
---
About
"""
WITH_CARD = {"README.md": CARD, "en/a.csv": "n;label\n1;1\n2;0\n", "de/test.csv": csv(3)}


def test_a_card_gives_configs_options_and_features(hf, same, write):
    folder = str(write(WITH_CARD))
    assert arrowset.get_dataset_config_names(folder) == hf.get_dataset_config_names(folder) == ["en", "de"]
    for name in (None, "en"):
        same(load_dataset(folder, name), hf.load_dataset(folder, name))
    assert load_dataset(folder, "en", split="train").features["label"].names == ["neg", "pos"]
    with pytest.raises(ValueError, match="'en', 'de'"):
        load_dataset(folder, "fr")


def test_rows_are_checked_against_the_card(write):
    folder = write({**WITH_CARD, "en/b.csv": "n;label\n3;0\n"})
    with pytest.raises(DamagedDataError, match="3 rows, but its card says 2"):
        load_dataset(folder, "en")
    assert len(load_dataset(folder, "en", verification_mode="no_checks", split="train")) == 3


@pytest.mark.parametrize(
    ("block", "error"),
    [
        ("configs: [", ParseError),
        ("configs: [{data_files: a.csv}]", ParseError),
        ("configs: [{config_name: a, data_files: 7}]", ParseError),
        ("configs: [{config_name: a, data_files: ../other/a.csv}]", ParseError),
        ("configs: [{config_name: a, data_dir: ../other}]", ParseError),
        ("x: !!python/name:os.getcwd", ParseError),
        ("x: &a [*a, *a]", LimitError),
    ],
)
def test_a_bad_card_is_named(write, monkeypatch, block, error):
    monkeypatch.setattr("arrowset.io.resolve.card._MOST_NODES", 1000)
    write({"a.csv": csv(1)}, "other")
    with pytest.raises(error, match=r"README\.md"):
        load_dataset(write({"README.md": f"---\n{block}\n---\n", "a.csv": csv(1)}))


def test_mistakes_are_explained(write, tmp_path):
    folder = write({"a.csv": csv(1)})
    Dataset.from_dict({"n": [1]}).save_to_disk(tmp_path / "saved")
    for error, message, path, arguments in [
        (DataFilesNotFoundError, r"b\*\.csv", "csv", {"data_files": [folder / "a.csv", folder / "b*.csv"]}),
        (DataFilesNotFoundError, "empty", "csv", {"data_files": []}),
        (DataFilesNotFoundError, "no data files", "csv", {"data_dir": folder / "none"}),
        (DataFilesNotFoundError, "known format", write({"a.xyz": ""}, "odd"), {}),
        (FileNotFoundError, "does not exist", folder / "none", {}),
        (ArgumentError, "data_files=", "csv", {}),
        (ArgumentError, "'train'", folder, {"split": "test"}),
        (ArgumentError, "skip", folder, {"split": "train[:1]", "streaming": True}),
        (ArgumentError, "force_redownload", folder, {"download_mode": "again"}),
        (ArgumentError, "load_from_disk", tmp_path / "saved", {}),
        (RuntimeError, "script", write({"old.py": "raise SystemExit", "a.csv": csv(1)}, "old"), {}),
    ]:
        with pytest.raises(error, match=message):
            load_dataset(path, **arguments)


def test_the_cache_follows_the_content(write):
    def load(**options):
        return load_dataset(folder, split="train", **options)

    folder = write({"a.csv": csv(1)})
    first = load()
    os.utime(folder / "a.csv", ns=(0, 0))
    assert load().cache_files == first.cache_files != load(download_mode="force_redownload").cache_files
    write({"a.csv": csv(2)})
    os.utime(folder / "a.csv", ns=(0, 0))
    assert (load()[:], first[:]) == ({"n": [2]}, {"n": [1]})
    assert load(keep_in_memory=True).cache_files == []


def test_workers_give_the_same_rows(write):
    folder = write({f"{index}.csv": csv(index) for index in range(4)})
    assert load_dataset(folder, split="train", num_proc=2)[:] == {"n": [0, 1, 2, 3]}


def test_local_files_need_no_network_library(write):
    script = """
import sys, arrowset
arrowset.load_dataset(sys.argv[1]).save_to_disk(sys.argv[1] + "-saved")
arrowset.load_from_disk(sys.argv[1] + "-saved")
print(*{"fsspec", "huggingface_hub", "aiohttp", "yaml"} & set(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", script, write({"a.csv": csv(1)})], text=True).split() == []


@pytest.mark.parametrize("trust", [False, True])
def test_trust_remote_code_changes_nothing(tmp_path, trust):
    (tmp_path / "train.csv").write_text(csv(1))
    assert load_dataset(tmp_path, split="train", trust_remote_code=trust)["n"] == [1]


def test_a_config_may_give_features_and_keys_that_are_no_options(hf, write, tmp_path):
    card = "---\nconfigs:\n- config_name: default\n  data_files: a.csv\n  language: en\n"
    folder = write({"a.csv": csv(1), "README.md": card + "  features:\n  - name: n\n    dtype: int8\n---\n"})
    with pytest.warns(UserWarning, match="'language'"):
        ours = load_dataset(folder, split="train")
    assert ours.features == hf.load_dataset(str(folder), split="train", cache_dir=tmp_path / "hf").features
