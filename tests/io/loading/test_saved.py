import io
import json
import os
import pickle
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image as Pillow

import arrowset
from arrowset import Dataset, DatasetDict, load_from_disk
from arrowset.errors import ArgumentError, DamagedDataError
from arrowset.io.saved.read import NoChecksumsWarning

DATA = "data-00000-of-00001.arrow"


def numbers(count=100, start=0):
    return Dataset.from_dict({"n": list(range(start, start + count))})


def rich(library, picture):
    features = library.Features(
        text=library.Value("string"),
        label=library.ClassLabel(names=["no", "yes"]),
        grid=library.Array2D((2, 2), "float32"),
        extra=library.Json(),
        image=library.Image(),
        nested={"images": library.List(library.Image())},
    )
    columns = {
        "text": ["a", None, "ü"],
        "label": [0, 1, -1],
        "grid": [[[1, 2], [3, 4]]] * 3,
        "extra": [{"a": 1}, [1, "x"], {"b": None}],
        "image": [picture, None, picture],
        "nested": [{"images": [picture]}, {"images": []}, {"images": [picture, picture]}],
    }
    info = library.DatasetInfo(description="About", license="CC0", version="1.2.3", features=features)
    return library.Dataset.from_dict(columns, features=features, info=info, split=library.Split.TEST)


@pytest.mark.parametrize("ours_saves", [True, False])
def test_each_library_opens_what_the_other_saved(hf, tmp_path, ours_saves):
    writer, reader = (arrowset, hf) if ours_saves else (hf, arrowset)
    picture = tmp_path / "picture.png"
    Pillow.new("RGB", (2, 3), "red").save(picture)
    source = rich(writer, str(picture)).select([2, 0, 1]).with_format("numpy", ["label", "grid"], True, dtype="float64")
    writer.DatasetDict(a=source, b=source.select([])).save_to_disk(str(tmp_path / "out"), num_shards={"a": 2})
    expected = rich(reader, str(picture)).features
    picture.unlink()
    opened = reader.load_from_disk(str(tmp_path / "out"))
    first = opened["a"]
    assert (len(first), len(opened["b"])) == (3, 0)
    assert first.features == opened["b"].features == expected
    assert first.format == source.format
    assert (first.info.description, first.info.license, first.info.version, first.split) == (
        "About",
        "CC0",
        "1.2.3",
        "test",
    )
    rows = first.with_format(None)[:]
    assert (rows["text"], rows["label"], rows["extra"]) == (
        ["ü", "a", None],
        [-1, 0, 1],
        [{"b": None}, {"a": 1}, [1, "x"]],
    )
    assert rows["image"][0].size == rows["nested"][0]["images"][1].size == (2, 3)
    assert first[0]["grid"].dtype == np.float64


def test_a_dataset_saved_in_format_version_1_opens():
    opened = load_from_disk(Path(__file__).with_name("saved-v1"), verify=True)
    assert opened["train"][:] == {"text": ["one", None, "三"], "label": [1, 0, 1], "ids": [[1, 2], [], [3]]}
    assert opened["train"].features["label"].names == ["no", "yes"]
    assert opened["train"].info.description == "Saved in format version 1."
    assert (len(opened["test"]), opened["test"].format["type"]) == (1, "numpy")


@settings(max_examples=25)
@given(st.lists(st.none() | st.lists(st.text(max_size=3), max_size=2), min_size=1, max_size=30), st.data())
def test_any_selection_comes_back_from_any_number_of_shards(tmp_path, values, data):
    rows = data.draw(st.lists(st.integers(0, len(values) - 1), max_size=40))
    shards = data.draw(st.integers(1, max(min(len(rows), 5), 1)))
    Dataset.from_dict({"v": values}).select(rows).save_to_disk(tmp_path / "out", num_shards=shards)
    assert load_from_disk(tmp_path / "out", verify=True)[:] == {"v": [values[row] for row in rows]}
    assert len(os.listdir(tmp_path / "out")) == shards + 3


def test_a_large_shuffled_dataset_keeps_its_order_within_the_shard_size(tmp_path):
    Dataset.from_dict({"n": np.arange(6_000_000)}).shuffle(0).save_to_disk(tmp_path, max_shard_size="40MB")
    saved = load_from_disk(tmp_path, verify=True).with_format("numpy")[:]["n"]
    assert (saved == np.random.default_rng(0).permutation(6_000_000)).all()
    assert [path.stat().st_size < 40e6 for path in tmp_path.glob("*.arrow")] == [True, True]


@pytest.mark.parametrize(
    "options",
    [{"num_shards": 0}, {"num_shards": 101}, {"max_shard_size": "big"}, {"num_shards": 1, "max_shard_size": 1}],
)
def test_bad_shard_arguments_are_refused(tmp_path, options):
    with pytest.raises(ArgumentError):
        numbers().save_to_disk(tmp_path / "out", **options)
    assert not os.listdir(tmp_path)


def test_a_transform_cannot_be_saved(tmp_path):
    with pytest.raises(TypeError, match="with_format"):
        numbers().with_transform(dict).save_to_disk(tmp_path)


def test_a_newer_format_is_a_clear_error(tmp_path):
    numbers().save_to_disk(tmp_path)
    (tmp_path / "arrowset.json").write_text('{"format_version": 2, "files": "anything"}')
    with pytest.raises(ArgumentError, match=r"format version 2.*upgrade"):
        load_from_disk(tmp_path)


@pytest.mark.parametrize("name", [DATA, "state.json", "dataset_info.json", "arrowset.json"])
def test_a_truncated_file_is_named_and_saving_again_mends_it(tmp_path, name):
    numbers().save_to_disk(tmp_path)
    os.truncate(tmp_path / name, (tmp_path / name).stat().st_size - 8)
    with pytest.raises(DamagedDataError, match=name):
        load_from_disk(tmp_path)
    numbers(5).save_to_disk(tmp_path, num_shards=2)
    assert len(load_from_disk(tmp_path)) == 5 and not (tmp_path / DATA).exists()


def test_a_missing_shard_is_named(tmp_path):
    numbers().save_to_disk(tmp_path)
    (tmp_path / DATA).unlink()
    with pytest.raises(DamagedDataError, match=f"{DATA} is missing"):
        load_from_disk(tmp_path)


def test_a_flipped_bit_fails_verification_and_never_meets_a_stale_cache(tmp_path):
    numbers().save_to_disk(tmp_path / "out")
    assert load_from_disk(tmp_path / "out").map(lambda row: {"m": row["n"]})[99]["m"] == 99
    with (tmp_path / "out" / DATA).open("r+b") as file:
        file.seek(-16, io.SEEK_END)
        file.write(b"\x62")
    assert load_from_disk(tmp_path / "out").map(lambda row: {"m": row["n"]})[99]["m"] == 98
    with pytest.raises(DamagedDataError, match=f"{DATA} does not match its checksum"):
        load_from_disk(tmp_path / "out", verify=True)


def test_our_manifest_lapses_when_datasets_saves_over_the_folder(hf, tmp_path):
    numbers().save_to_disk(tmp_path)
    hf.Dataset.from_dict({"x": ["a"]}).save_to_disk(str(tmp_path))
    with pytest.warns(NoChecksumsWarning):
        assert load_from_disk(tmp_path, verify=True)[:] == {"x": ["a"]}


def test_datasets_never_serves_its_own_stale_cache_for_a_folder_that_we_saved_again(hf, tmp_path):
    for start in (0, 5):
        numbers(2, start).save_to_disk(tmp_path)
        assert hf.load_from_disk(str(tmp_path)).map(lambda row: {"m": row["n"]})[0]["m"] == start


def test_label_names_edited_in_the_info_file_apply(tmp_path):
    numbers(2).cast_column("n", arrowset.ClassLabel(names=["old", "b"])).save_to_disk(tmp_path)
    info = tmp_path / "dataset_info.json"
    info.write_text(info.read_text().replace("old", "new"))
    assert load_from_disk(tmp_path).features["n"].names == ["new", "b"]


def test_names_that_lead_out_of_the_folder_are_refused(tmp_path):
    numbers().save_to_disk(tmp_path / "other")
    numbers().save_to_disk(tmp_path / "out")
    state = tmp_path / "out" / "state.json"
    state.write_text(json.dumps({**json.loads(state.read_text()), "_data_files": [{"filename": f"../other/{DATA}"}]}))
    with pytest.raises(DamagedDataError, match=r"state\.json"):
        load_from_disk(tmp_path / "out")
    numbers().save_to_disk(tmp_path / "out")
    assert len(load_from_disk(tmp_path / "other")) == 100
    with pytest.raises(ArgumentError):
        DatasetDict({"../x": numbers()}).save_to_disk(tmp_path / "dict")


@pytest.mark.parametrize("others", [{}, {"notes.txt": "mine"}])
def test_saving_over_the_source_works_and_open_readers_keep_their_data(write, others):
    folder = write(others)
    numbers().save_to_disk(folder)
    opened = load_from_disk(folder)
    opened.select([7, 3]).save_to_disk(folder)
    assert load_from_disk(folder)[:] == {"n": [7, 3]}
    assert opened[:] == pickle.loads(pickle.dumps(opened))[:] == numbers()[:]


def test_saving_replaces_only_the_earlier_dataset(write):
    mine = {"notes.txt": "a", "train/mine.arrow": "b", ".git/HEAD": "c", "data-00009-of-00010.arrow.bak": "d"}
    folder = write(mine)
    (folder / "empty").mkdir()
    DatasetDict(train=numbers(), test=numbers()).save_to_disk(folder)
    numbers().save_to_disk(folder, num_shards=3)
    assert len(load_from_disk(folder)) == 100 and not (folder / "test").exists()
    DatasetDict(dev=numbers(1)).save_to_disk(folder)
    assert list(load_from_disk(folder)) == ["dev"]
    assert {name: (folder / name).read_text() for name in mine} == mine
    assert set(os.listdir(folder)) == {name.split("/")[0] for name in mine} | {"empty", "dev", "dataset_dict.json"}


def test_a_state_file_of_the_users_own_is_not_overwritten(write):
    folder = write({"state.json": '{"step": 7}'})
    with pytest.raises(ArgumentError, match=r"state\.json is not part of"):
        numbers().save_to_disk(folder)
    assert os.listdir(folder) == ["state.json"]
    DatasetDict(a=numbers()).save_to_disk(folder)
    assert list(load_from_disk(folder)) == ["a"] and (folder / "state.json").read_text() == '{"step": 7}'


def test_a_linked_split_stops_the_save_before_anything_changes(tmp_path):
    DatasetDict(a=numbers()).save_to_disk(tmp_path / "out")
    (tmp_path / "out/a").rename(tmp_path / "elsewhere")
    (tmp_path / "out/a").symlink_to(tmp_path / "elsewhere")
    with pytest.raises(FileExistsError, match="link"):
        DatasetDict(a=numbers(1)).save_to_disk(tmp_path / "out")
    assert len(load_from_disk(tmp_path / "out")["a"]) == 100


def test_nothing_is_written_into_an_opened_folder(tmp_path):
    numbers().save_to_disk(tmp_path / "in")
    before = sorted(tmp_path.rglob("*"))
    load_from_disk(tmp_path / "in").map(lambda row: {"m": 1}).filter(lambda row: row["n"] % 2).shuffle(0).sort("n")
    assert sorted(tmp_path.rglob("*")) == before


def test_keep_in_memory_needs_no_file(tmp_path):
    numbers().save_to_disk(tmp_path)
    opened = load_from_disk(tmp_path, keep_in_memory=True)
    os.truncate(tmp_path / DATA, 0)
    assert opened.cache_files == [] and opened[99] == {"n": 99}


def test_the_wrong_kind_of_folder_is_file_not_found(tmp_path):
    numbers().save_to_disk(tmp_path / "one")
    DatasetDict(a=numbers()).save_to_disk(tmp_path / "dict")
    for load, name in [(DatasetDict.load_from_disk, "one"), (Dataset.load_from_disk, "dict"), (load_from_disk, "no")]:
        with pytest.raises(FileNotFoundError, match=name):
            load(tmp_path / name)


@pytest.mark.parametrize("others", [{}, {"notes.txt": "mine"}])
def test_a_reader_sees_one_whole_version_while_another_saves(write, others):
    folder = write(others)
    versions = [DatasetDict(a=numbers(size), b=numbers(size)) for size in (4, 5)]
    versions[0].save_to_disk(folder)
    writer = threading.Thread(target=lambda: [version.save_to_disk(folder) for version in versions * 30])
    writer.start()
    while writer.is_alive():
        opened = load_from_disk(folder)
        assert len(opened["a"]) == len(opened["b"])
    writer.join()


@pytest.mark.parametrize("on_limit", ["SIG_IGN", "SIG_DFL"], ids=["full disk", "killed"])
def test_a_save_that_hits_a_size_limit_leaves_the_old_dataset(tmp_path, on_limit):
    numbers().save_to_disk(tmp_path / "out")
    script = f"""
import resource, signal, sys, arrowset
big = arrowset.load_from_disk(sys.argv[1]).repeat(10_000)
signal.signal(signal.SIGXFSZ, signal.{on_limit})
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))
big.save_to_disk(sys.argv[1])
"""
    result = subprocess.run([sys.executable, "-c", script, tmp_path / "out"], capture_output=True, text=True)
    assert result.returncode < 0 if on_limit == "SIG_DFL" else "File too large" in result.stderr
    assert load_from_disk(tmp_path / "out", verify=True)[:] == numbers()[:]
    if on_limit == "SIG_DFL":
        numbers().save_to_disk(tmp_path / "out")
    assert os.listdir(tmp_path) == ["out"]
