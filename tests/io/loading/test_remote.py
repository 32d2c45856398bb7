import gzip
import io
import logging
import multiprocessing
import pickle
import subprocess
import sys
import traceback

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from arrowset import Dataset, DatasetDict, DownloadConfig, Features, Image, load_dataset, load_from_disk
from arrowset.cache.upkeep import prune, summaries
from arrowset.errors import DamagedDataError, DataFilesNotFoundError, RemoteError
from arrowset.io.atomic import atomic_file
from tests.io.loading.test_local import csv, zipped
from tests.scripts import start, write

SIGNATURE = "X-Amz-Signature=s3cr%2Ft%3D"
ROWS = list(range(20_000))


def values(builder, url, **options):
    return [row["n"] for row in load_dataset(builder, data_files=url, split="train", **options)]


def parquet(numbers):
    buffer = io.BytesIO()
    pq.write_table(pa.table({"n": numbers}), buffer, row_group_size=5000)
    return buffer.getvalue()


def everything_in(folder):
    return b"".join(bytes(path) + (path.read_bytes() if path.is_file() else b"") for path in folder.rglob("*"))


@pytest.mark.parametrize("streaming", [False, True])
@pytest.mark.parametrize("has_ranges", [True, False])
@pytest.mark.parametrize("name", ["a.csv", "a.csv.gz", "a.zip", "a.parquet"])
def test_a_url_loads_across_dropped_connections(web, monkeypatch, name, has_ranges, streaming):
    monkeypatch.setattr("arrowset.io.remote._BLOCK_BYTES", 8192)
    text = csv(*ROWS).encode()
    web.files = {
        "a.csv": text,
        "a.csv.gz": gzip.compress(text),
        "a.zip": zipped({"a.csv": text}),
        "a.parquet": parquet(ROWS),
    }
    web.has_ranges, web.drops, web.failures = has_ranges, 2, 3
    assert values("parquet" if "parquet" in name else "csv", f"{web.url}/{name}", streaming=streaming) == ROWS
    assert web.drops == 0


@pytest.mark.parametrize("has_etags", [True, False])
def test_a_changed_file_is_never_served_stale(web, cache_dir, has_etags):
    web.has_etags, web.files["a.csv"] = has_etags, csv(1).encode()
    assert values("csv", f"{web.url}/a.csv") == values("csv", f"{web.url}/a.csv") == [1]
    assert web.count("GET", "a.csv") == (1 if has_etags else 2)
    web.files["a.csv"] = csv(2).encode()
    assert values("csv", f"{web.url}/a.csv") == [2]
    assert [entry.origin for entry in summaries(str(cache_dir))].count("Download") == 1


def test_downloads_are_pruned_once_their_reader_has_ended(web, cache_dir, tmp_path):
    web.files["a.csv"] = csv(1).encode()
    source = "import arrowset, sys; arrowset.load_dataset(sys.argv[1]); print(flush=True); input()"
    with start(write(tmp_path / "main.py", source), f"{web.url}/a.csv", stdin=subprocess.PIPE) as reader:
        reader.stdout.readline()
        assert "Download" not in [entry.origin for entry in prune(str(cache_dir), max_size=0)]
        reader.kill()
    assert "Download" in [entry.origin for entry in prune(str(cache_dir), max_size=0)]
    assert values("csv", f"{web.url}/a.csv") == [1] and web.count("GET", "a.csv") == 2


def test_a_remote_stream_works_after_a_fork_and_after_pickling(web):
    web.files["a.csv"] = csv(1, 2).encode()
    stream = load_dataset(f"{web.url}/a.csv", split="train", streaming=True)
    rows = list(stream)
    assert list(pickle.loads(pickle.dumps(stream))) == rows == [{"n": 1}, {"n": 2}]
    child = multiprocessing.get_context("fork").Process(target=lambda: sys.exit(list(stream) != rows), daemon=True)
    child.start()
    child.join(30)
    assert child.exitcode == 0


def test_a_stream_notices_that_its_file_was_replaced(web):
    web.files["a.csv"] = csv(1).encode()
    stream = load_dataset(f"{web.url}/a.csv", split="train", streaming=True)
    web.files["a.csv"] = csv(2).encode()
    with pytest.raises(DamagedDataError, match="changed"):
        list(stream)


def test_a_url_is_not_asked_when_only_local_files_are_allowed(web):
    with pytest.raises(RemoteError, match="local_files_only"):
        values("csv", f"{web.url}/a.csv", download_config=DownloadConfig(local_files_only=True))
    assert not web.requests


def test_a_member_of_a_remote_archive_can_be_named(web):
    web.files["a.zip"] = zipped({"a.csv": csv(1), "b.csv": csv(2)})
    assert values("csv", f"zip://b.csv::{web.url}/a.zip") == [2]


def test_signatures_and_passwords_reach_no_log_error_or_cache(web, caplog, cache_dir):
    caplog.set_level(logging.DEBUG)
    web.query, web.files = SIGNATURE, {"a.csv": csv(*ROWS).encode(), "bad.csv": b"a,b\n1,2\n1,2,3\n"}
    base = web.url.replace("://", "://user:s3cr3t@")
    web.drops = 1
    assert values("csv", f"{base}/a.csv?{SIGNATURE}") == ROWS
    shown = []
    for name, query, failures, error in [
        ("none.csv", SIGNATURE, 0, DataFilesNotFoundError),
        ("bad.csv", SIGNATURE, 0, ValueError),
        ("a.csv", SIGNATURE + "x", 0, RemoteError),
        ("a.csv", SIGNATURE, 99, RemoteError),
    ]:
        web.failures = failures
        with pytest.raises(error, match=name) as caught:
            values("csv", f"{base}/{name}?{query}")
        shown += traceback.format_exception(caught.value)
    assert "s3cr" not in f"{caplog.text}{shown}{everything_in(cache_dir)}"


@pytest.fixture(scope="module")
def s3_server():
    from moto.server import ThreadedMotoServer

    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    yield server.get_host_and_port()[1]
    server.stop()


@pytest.fixture
def s3(s3_server, only_reach, request):
    """The file system, the URL of an empty bucket, and the options that reach it."""
    import fsspec

    only_reach(s3_server)
    options = {"key": "dummy-key", "secret": "dummy-s3cr3t", "endpoint_url": f"http://127.0.0.1:{s3_server}"}
    fs = fsspec.filesystem("s3", use_listings_cache=False, **options)
    bucket = f"s3://bucket{len(fs.ls(''))}"
    fs.mkdir(bucket)
    return fs, bucket, options


def test_an_object_store_is_read_by_pattern_and_by_folder(s3, caplog, cache_dir):
    caplog.set_level(logging.DEBUG)
    fs, bucket, options = s3
    fs.pipe({f"{bucket}/set/train.parquet": parquet([1]), f"{bucket}/set/test.parquet": parquet([2])})
    assert values("parquet", f"{bucket}/set/*.parquet", storage_options=options) == [2, 1]
    assert values("parquet", f"{bucket}/**/tr*", storage_options={"s3": options}, streaming=True) == [1]
    fs.pipe(f"{bucket}/set/test.parquet", parquet([3]))
    assert load_dataset(f"{bucket}/set", storage_options=options)["test"][:] == {"n": [3]}
    assert load_dataset("parquet", data_dir=f"{bucket}/set", storage_options=options)["train"][:] == {"n": [1]}
    with pytest.raises(DataFilesNotFoundError):
        values("parquet", f"{bucket}/none.parquet", storage_options=options)
    assert "s3cr3t" not in f"{caplog.text}{everything_in(cache_dir)}"


def test_saving_to_an_object_store_replaces_only_the_earlier_dataset(hf, s3):
    fs, bucket, options = s3
    url = f"{bucket}/saved"
    fs.pipe(f"{url}/notes.txt", b"mine")
    DatasetDict(a=Dataset.from_dict({"n": [0]})).save_to_disk(url, storage_options=options)
    assert load_from_disk(url, storage_options=options)["a"][:] == {"n": [0]}
    fs.pipe(f"{url}/data-00000-of-00009-0123abcd.arrow", b"left by a killed save")
    for numbers in ([1, 2, 3], [4, 5]):
        Dataset.from_dict({"n": numbers}).save_to_disk(url, num_shards=len(numbers), storage_options=options)
        assert load_from_disk(url, storage_options=options, verify=True)[:] == {"n": numbers}
    assert hf.load_from_disk(url, storage_options=options)[:] == {"n": [4, 5]}
    assert len(fs.find(url)) == 6 and fs.cat(f"{url}/notes.txt") == b"mine"


def test_a_failed_write_to_an_object_store_leaves_the_old_output(s3, tmp_path):
    fs, bucket, options = s3
    Dataset.from_dict({"n": [1]}).save_to_disk(bucket, storage_options=options)
    before = fs.cat(bucket, recursive=True, on_error="omit")
    with pytest.raises(KeyError), atomic_file(f"{bucket}/state.json", options) as file:
        file.write(b"half")
        raise KeyError
    pictures = [{"bytes": b"x", "path": None}] * 99 + [{"bytes": None, "path": str(tmp_path / "gone.png")}]
    broken = Dataset.from_dict({"image": pictures}, features=Features(image=Image()))
    with pytest.raises(FileNotFoundError, match="gone"):
        broken.save_to_disk(bucket, num_shards=2, storage_options=options)
    assert fs.cat(bucket, recursive=True, on_error="omit") == before
