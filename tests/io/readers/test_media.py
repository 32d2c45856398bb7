"""WebDataset archives, and folders of images and sounds."""

import gzip
import io
import json
import os
import pickle
import shutil
import tarfile

import numpy as np
import PIL.Image
import pytest
import soundfile

from arrowset import Audio, ClassLabel, Features, Image, Value, load_dataset
from arrowset.errors import LimitError, ParseError
from arrowset.io.readers import limits


def png(shade=0):
    PIL.Image.new("L", (2, 2), shade).save(out := io.BytesIO(), "png")
    return out.getvalue()


def npy(array):
    np.save(out := io.BytesIO(), array)
    return out.getvalue()


def tar(*members):
    with tarfile.open(fileobj=(out := io.BytesIO()), mode="w") as archive:
        for name, content in members:
            header = tarfile.TarInfo(name)
            if isinstance(content, str):
                header.type, header.linkname, content = tarfile.SYMTYPE, content, b""
            header.size = len(content)
            archive.addfile(header, io.BytesIO(content))
    return out.getvalue()


def test_webdataset_equals_datasets(same_as_datasets, block_size):
    block_size(300)
    columns = {
        "png": png(9),
        "cls": b"3",
        "txt": "é".encode(),
        "a.json": b'{"k": [1]}',
        "npy": npy(np.eye(2)),
        "bin": b"\0",
    }
    columns["json.gz"] = gzip.compress(b"[1.5]")
    same_as_datasets("tar", tar(*((f"d/{row}.{name}", data) for row in range(5) for name, data in columns.items())))


def test_webdataset_keeps_late_columns(load):
    archive = tar(*((f"{row}.cls", b"1") for row in range(9)), ("._9.txt", b"\xff"), ("9.txt", b"x"))
    dataset = load("tar.gz", gzip.compress(archive), columns=["__key__", "cls", "txt"])
    assert dataset[-2:] == {"__key__": ["8", "9"], "cls": [1, None], "txt": [None, "x"]}


def test_webdataset_neither_unpickles_nor_extracts(load, tmp_path):
    pickled = pickle.dumps({"a": 1})
    row = load("tar", tar((f"{tmp_path}/out.pickle", pickled), (f"{tmp_path}/out.pth", pickled)))[0]
    assert row["pickle"] == row["pth"] == pickled
    assert os.listdir(tmp_path) == ["part0.tar"]


@pytest.mark.parametrize(
    ("archive", "message"),
    [
        (tar(("0.npy", npy(np.array([{}], object)))), "'0.npy' cannot be decoded"),
        (tar(("0.json", b"{")), "'0.json' cannot be decoded"),
        (tar(("0.txt", b"a"), ("0.txt", b"b")), "appears twice"),
        (tar(("0.txt", "other.txt")), "is a link"),
        *((tar(("0.txt", b"a"), ("1.txt", b"b" * 600))[:size], "not a whole tar") for size in (1024, 1100, 1600)),
    ],
    ids=range(7),
)
def test_bad_webdataset(load, archive, message):
    with pytest.raises(ParseError, match=f"part0.tar: .*{message}"):
        load("tar", archive)


@pytest.mark.parametrize("member", [("0.bin", bytes(2000)), ("0.bin.gz", gzip.compress(bytes(2000)))], ids=range(2))
def test_a_sample_past_the_limit(load, monkeypatch, member):
    monkeypatch.setattr(limits, "MAX_RECORD_BYTES", 1000)
    with pytest.raises(LimitError, match="larger than the limit"):
        load("tar", tar(member))


def jsonl(*rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


CLASSES = {"train/cat/0.png": png(0), "train/dog/1.png": png(1), "test/dog/2.png": png(2)}
IMAGES = {"a.png": png(0), "sub/b.png": png(1)}
CSV = {**IMAGES, "metadata.csv": "n,file_name,text\n1,sub/b.png,x\n2,a.png,y\n"}


@pytest.fixture
def folder(write, tmp_path):
    def folder(files):
        for name, content in files.items():
            write(f"data/{name}", content)
        return str(tmp_path / "data")

    return folder


@pytest.mark.parametrize(
    ("files", "options"),
    [
        (CLASSES, {}),
        (CLASSES, {"drop_labels": True}),
        (IMAGES, {}),
        (IMAGES, {"drop_labels": False}),
        (CSV, {}),
        (CSV, {"drop_metadata": True}),
        (CSV, {"filters": [("n", "=", 2)]}),
        ({**IMAGES, "metadata.jsonl": jsonl({"in_file_name": "a.png", "file_names": ["a.png", "sub/b.png"]})}, {}),
        ({**IMAGES, "metadata.jsonl": jsonl({"turns": [{"n": 1, "file_name": "a.png"}]})}, {}),
    ],
)
def test_image_folders_equal_datasets(hf, folder, files, options):
    path = folder(files)
    ours, theirs = (load("imagefolder", data_dir=path, **options) for load in (load_dataset, hf.load_dataset))
    assert list(ours) == list(theirs)
    for split, dataset in ours.items():
        assert list(dataset) == list(theirs[split])
        assert repr(dataset.features) == repr(theirs[split].features).replace("large_string", "string")


def test_declared_classes_keep_their_order(folder):
    features = Features(image=Image(), label=ClassLabel(names=["dog", "cat"]))
    splits = load_dataset("imagefolder", data_dir=folder(CLASSES), features=features)
    assert (list(splits["train"]["label"]), list(splits["test"]["label"])) == ([1, 0], [0])


def test_a_stream_has_the_classes_of_all_splits(folder):
    stream = load_dataset("imagefolder", data_dir=folder(CLASSES), split="test", streaming=True)
    assert [row["label"] for row in stream] == [1]


def test_a_split_without_metadata_keeps_its_rows(folder):
    files = {f"train/{name}": content for name, content in CSV.items()} | {"test/c.png": png(7)}
    splits = load_dataset("imagefolder", data_dir=folder(files))
    assert list(splits["train"]["text"]) == ["x", "y"]
    assert [(row["image"].getpixel((0, 0)), row["text"]) for row in splits["test"]] == [(7, None)]


def test_metadata_types_come_from_all_rows(folder, block_size):
    block_size(64)
    path = folder({**IMAGES, "metadata.csv": "file_name,code\n" + "a.png,1.50\n" * 30 + "sub\\b.png,A7\n"})
    assert load_dataset("imagefolder", data_dir=path, split="train")[-2:]["code"] == ["1.50", "A7"]


def test_a_zipped_folder_is_read_in_place(folder, tmp_path):
    archive = shutil.make_archive(str(tmp_path / "all"), "zip", folder(CSV))
    dataset = load_dataset("imagefolder", data_files=archive, split="train")
    assert [(row["image"].getpixel((0, 0)), row["text"]) for row in dataset] == [(1, "x"), (0, "y")]


def test_audio_folder(folder):
    soundfile.write(out := io.BytesIO(), np.full(80, 0.5), 8000, format="wav")
    dataset = load_dataset(folder({"no/a.wav": out.getvalue(), "yes/b.wav": out.getvalue()}), split="train")
    assert dataset.features == Features(audio=Audio(), label=ClassLabel(names=["no", "yes"]))
    assert list(dataset[1]["audio"]["array"]) == [0.5] * 80


@pytest.mark.parametrize("name", ["../secret.png", "sub/../../secret.png", "..\\secret.png", "{}", "file://{}", "link"])
def test_metadata_cannot_reach_outside_its_folder(folder, write, name):
    secret = write("secret.png", png())
    path = folder({**IMAGES, "metadata.jsonl": jsonl({"file_name": name.format(secret)})})
    os.symlink(secret, f"{path}/link")
    with pytest.raises(ParseError, match="outside this file's folder"):
        load_dataset("imagefolder", data_dir=path)


def test_features_cannot_turn_other_metadata_into_paths(folder, write):
    path = folder({**IMAGES, "metadata.jsonl": jsonl({"file_name": "a.png", "mask": write("secret.png", png())})})
    with pytest.raises(ParseError, match="'mask' holds files"):
        load_dataset("imagefolder", data_dir=path, features=Features(image=Image(), mask=Image()))
    assert len(load_dataset("imagefolder", data_dir=path, features=Features(image=Image(), mask=Value("string")))) == 1


@pytest.mark.parametrize(("metadata", "message"), [("file_name\nc.png\n", "'c.png' is not"), ("a\n1\n", "no column")])
def test_bad_metadata(folder, metadata, message):
    with pytest.raises(ParseError, match=f"metadata.csv: .*{message}"):
        load_dataset("imagefolder", data_dir=folder({**IMAGES, "metadata.csv": metadata}))
