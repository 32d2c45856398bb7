"""Workers, cache hits and Ray. Where the aim is a time and not a ratio, the peer is that time."""

import json
import shutil
import time
from functools import cache

from benchmarks.harness import Timing, workload
from benchmarks.sealed_ray import can_seal, run_sealed, two_nodes

FRESH = {"load_from_cache_file": False}


def numbers(bench, count):
    """The numbers up to `count`, saved and opened."""
    import numpy as np

    import arrowset

    path = bench.folder / f"numbers-{count}"
    arrowset.Dataset.from_dict({"x": np.arange(count)}).save_to_disk(path)
    return path


def spin(row):
    return {"y": sum(step * step % 7 for step in range(row["x"] % 3, 5000))}


@workload("cache and workers")
def two_workers(bench):
    import arrowset

    dataset = arrowset.load_from_disk(numbers(bench, bench.scaled(20_000)))
    dataset.select(range(2)).map(spin, num_proc=2, **FRESH)
    two, one = (lambda count=count: dataset.map(spin, num_proc=count, **FRESH)["y"][:] for count in (2, 1))
    bench.compare("CPU-bound map, two workers", two, one, target=1.8, peer_name="one worker")

    def first_call():
        began = time.time()
        return min(dataset.select(range(2)).map(lambda _: {"at": time.time()}, num_proc=2, **FRESH)["at"]) - began

    start = Timing(sorted(first_call() for _ in range(9))[4], 0, None)
    bench.record("a warm pool starts work", start, Timing(0.05, 0, None), peer_name="50 ms", note="median of 9")


@workload("cache and workers")
def small_jobs(bench):
    path = numbers(bench, 100)

    def opened(library):
        return library.load_from_disk(str(path))

    bench.both("map of 100 rows", lambda ds: ds.map(lambda row: {"y": row["x"] + 1}, **FRESH)["y"][:], setup=opened)
    bench.both("filter of 100 rows", lambda ds: ds.filter(lambda row: row["x"] % 2, **FRESH)["x"][:], setup=opened)
    bench.both("map of 100 rows, num_proc=2", lambda ds: ds.map(spin, num_proc=2, **FRESH)["y"][:], setup=opened)


@workload("cache and workers")
def cache_hits(bench):
    import pyarrow.compute as pc

    import arrowset

    for count in (100, bench.scaled(50_000_000)):
        dataset = arrowset.load_from_disk(numbers(bench, count)).with_format("numpy")

        def pipeline(dataset=dataset):
            doubled = dataset.map(lambda batch: {"y": batch["x"] * 2}, batched=True, batch_size=100_000)
            return doubled.filter(pc.bit_wise_and(pc.field("x"), 1) == 1)[-1]

        pipeline()
        name = f"cache hits of a map and a filter, {count:,} rows"
        bench.record(name, bench.time(pipeline), Timing(0.02, 0, None), peer_name="20 ms")


@workload("Ray")
def on_ray(bench):
    if not can_seal():
        print("Ray is left out: it only runs in a network namespace, and none can be made here.")
        return
    import pyarrow as pa
    import pyarrow.parquet as pq
    from transformers import AutoTokenizer

    AutoTokenizer.from_pretrained("openai-community/gpt2").save_pretrained(bench.folder / "gpt2")
    lines = bench.lines(megabytes=20)
    (bench.folder / "text").mkdir()
    for part in range(8):
        pq.write_table(pa.table({"text": lines[part::8]}), bench.folder / "text" / f"{part}.parquet")
    call = f"import pathlib, sys, {__name__} as here; here.time_on_cluster(pathlib.Path(sys.argv[1]))"
    run_sealed("-c", call, str(bench.folder), timeout=600)
    for name, (ours, peer) in json.loads((bench.folder / "times.json").read_text()).items():
        note = "two warm nodes of one CPU, from files to files; Ray Data tokenizes with transformers"
        bench.record(name, Timing(ours, 0, None), Timing(peer, 0, None), target=2, peer_name="Ray Data", note=note)


def describe(row):
    words = row["text"].split()
    return {"text": row["text"], "words": len(words), "longest": max(map(len, words), default=0)}


@cache
def tokenizer_at(path):
    from transformers import AutoTokenizer

    return AutoTokenizer.from_pretrained(path)


def encode(batch, path):
    import pyarrow as pa

    return pa.table({"text": batch["text"], **tokenizer_at(path)(batch["text"].to_pylist())})


def time_on_cluster(folder):
    """Each side reads Parquet files, transforms the rows and writes them. A first run warms the workers."""
    import pyarrow.compute as pc
    import pyarrow.parquet as pq
    import ray

    import arrowset

    def total(column):
        return pc.sum(pc.list_flatten(column) if hasattr(column.type, "value_type") else column).as_py()

    def compare(column, ours, theirs):
        text, output = folder / "text", folder / column
        for is_warm in (False, True):
            shutil.rmtree(output, ignore_errors=True)
            began = time.perf_counter()
            options = {"split": "train", "executor": "ray", "download_mode": "force_redownload"}
            result = ours(arrowset.load_dataset("parquet", data_files=str(text / "*.parquet"), **options))
            middle = time.perf_counter()
            rows = ray.data.read_parquet(str(text))
            theirs(rows if is_warm else rows.limit(4000).repartition(4)).write_parquet(str(output))
            times = middle - began, time.perf_counter() - middle
        assert total(result.with_format("arrow")[:][column]) == total(pq.read_table(output)[column])
        return times

    gpt2, options = str(folder / "gpt2"), {"executor": "ray", **FRESH}
    with two_nodes():
        times = {
            "Python map on Ray": compare("words", lambda ds: ds.map(describe, **options), lambda ds: ds.map(describe)),
            "tokenize on Ray": compare(
                "input_ids",
                lambda ds: ds.tokenize(gpt2, "text", **options),
                lambda ds: ds.map_batches(encode, fn_args=[gpt2], batch_format="pyarrow", batch_size=1000),
            ),
        }
    (folder / "times.json").write_text(json.dumps(times))
