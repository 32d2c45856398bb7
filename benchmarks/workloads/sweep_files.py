"""Every way into and out of files, and the `arrowset` command, over every shape of data."""

import csv
import sqlite3
import subprocess
import sys
import tarfile
from collections.abc import Callable
from contextlib import closing
from functools import cache, partial
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.harness import Bench, workload
from benchmarks.shapes import Shape, shapes

GPT2 = "openai-community/gpt2"
# Of `Shape.few`: the peer writes text some 25 times as fast as it makes Python rows.
_TEXT_ROWS = 25
# A process costs the peer a second, and several with transformers, so the command gets the shapes that differ most.
_PREPARED = ("100 rows", "10 million rows", "500 columns")
_SHOWN = (*_PREPARED, "long documents", "images")


def brief(dataset: Any) -> Any:
    """What is compared, and read inside the timed call: the size, the columns and a cell of the last row."""
    if isinstance(dataset, dict):
        return {name: brief(split) for name, split in dataset.items()}
    last = dataset.select_columns("text")[-1] if "text" in dataset.column_names else None
    return len(dataset), sorted(dataset.column_names), last


def connect(path: Path) -> Any:
    return closing(sqlite3.connect(path))


def is_flat(shape: Shape) -> bool:
    """`datasets` cannot write lists or dicts to SQL."""
    return not any(pa.types.is_nested(kind) for kind in shape.table.schema.types)


def exports(shape: Shape) -> dict[str, tuple[Callable[[Any], Any], Callable[[Any], Any]]]:
    """Each call, and what to compare of its result."""
    out = shape.bench.folder / "out"
    csv.field_size_limit(1 << 30)

    def to_sql(ds: Any) -> int:
        with connect(out) as connection:
            return ds.take(min(5 * shape.few, len(ds))).to_sql("rows", connection)

    def part(ds: Any, size: int) -> Any:
        return ds.take(min(size * shape.few, len(ds)))

    def ids_in_csv(_: Any) -> list[str]:
        with out.open(newline="", encoding="utf-8") as file:
            return [row[0] for row in csv.reader(file)]

    def saved(_: Any) -> Any:
        return brief(shape.bench.libraries[1].load_from_disk(str(out)))

    def last_of(frame: Any) -> Any:
        return frame.shape, frame["text"].to_list()[-1]

    return {
        "to_pandas": (lambda ds: ds.to_pandas(), last_of),
        "to_pandas, batched": (lambda ds: [len(frame) for frame in part(ds, 10).to_pandas(batched=True)], list),
        "to_polars": (lambda ds: ds.to_polars(), last_of),
        "to_dict": (lambda ds: part(ds, 10).to_dict(), lambda columns: columns["text"]),
        "to_csv": (lambda ds: part(ds, _TEXT_ROWS).to_csv(out), ids_in_csv),
        "to_json": (lambda ds: part(ds, _TEXT_ROWS).to_json(out), lambda _: out.read_bytes().count(b"\n")),
        "to_parquet": (lambda ds: ds.to_parquet(out), lambda _: pq.read_table(out, columns=["id", "text"])),
        "to_sql": (to_sql, int),
        "save_to_disk": (lambda ds: ds.save_to_disk(out), saved),
    }


def write_input(shape: Shape, format: str) -> Path:
    """The table as a file, or the images as a folder. Parquet and Arrow files keep the shape's chunks."""
    dataset, path = shape.open(shape.bench.libraries[0]), shape.bench.folder / f"input.{format}"
    chunk = 100 if "chunks" in shape.name else None
    if format == "arrow":
        with pa.ipc.new_stream(path, shape.table.schema) as writer:
            writer.write_table(shape.table, chunk or 100_000)
    elif format == "text":
        column = shape.table["body" if "body" in shape.table.column_names else "text"]
        path.write_text("\n".join(column.to_pylist()), encoding="utf-8")
    elif format == "sql":
        with connect(path) as connection:
            dataset.take(min(5 * shape.few, len(dataset))).to_sql("rows", connection)
    elif format == "imagefolder":
        for row in shape.table.to_pylist():
            (folder := path / f"class{row['label']}").mkdir(parents=True, exist_ok=True)
            (folder / f"{row['id']}.png").write_bytes(row["image"]["bytes"])
    elif format == "webdataset":
        with tarfile.open(path, "w") as archive:
            for row in shape.table.to_pylist():
                for suffix, data in (("png", row["image"]["bytes"]), ("cls", b"%d" % row["label"])):
                    member = tarfile.TarInfo(f"{row['id']}.{suffix}")
                    member.size = len(data)
                    archive.addfile(member, pa.BufferReader(data))
    else:
        getattr(dataset, f"to_{format}")(path, batch_size=chunk)
    return path


def loads(shape: Shape) -> dict[str, tuple[str, Callable[[Any, str], Any]]]:
    """Each call that this shape has files for, with their format."""

    def by_builder(format: str) -> Callable[[Any, str], Any]:
        key = "data_dir" if format == "imagefolder" else "data_files"
        return lambda lib, path: lib.load_dataset(format, **{key: path}, split="train")

    def from_sql(lib: Any, path: str) -> Any:
        with connect(Path(path)) as connection:
            return lib.Dataset.from_sql("SELECT * FROM rows", connection)

    if shape.name.startswith("after"):
        return {}
    others = {"images": ["imagefolder", "webdataset"], "5,000 chunks": []}.get(shape.name, ["csv", "json", "text"])
    calls = {f"load_dataset, {format}": (format, by_builder(format)) for format in ["parquet", "arrow", *others]}
    if shape.name == "100 rows":  # They are `load_dataset` with other arguments, so only their fixed cost differs.
        for format in ("csv", "json", "parquet", "text"):
            calls[f"from_{format}"] = format, lambda lib, path, at=f"from_{format}": getattr(lib.Dataset, at)(path)
    return calls | ({"from_sql": ("sql", from_sql)} if "csv" in others else {})


def sweep_exports(shape: Shape) -> None:
    for name, (call, check) in exports(shape).items():
        row = f"{shape.name}: {name}"
        is_text = name in ("to_csv", "to_json")  # It has no place for the bytes of images.
        if shape.bench.wants(row) and not (is_text and shape.name == "images") and (name != "to_sql" or is_flat(shape)):
            shape.bench.both(row, call, setup=shape.open, check=check)


def sweep_storage(shape: Shape) -> None:
    bench, out = shape.bench, shape.bench.folder / "out"

    def splits(lib: Any) -> Any:
        dataset = shape.open(lib)
        return lib.DatasetDict(train=dataset.skip(len(dataset) // 10), test=dataset.take(len(dataset) // 10))

    def saved(save: Callable[[Any], Any], lib: Any) -> Callable[[], Any]:
        save(lib).save_to_disk(path := str(bench.folder / f"{save.__name__}-{lib.__name__}"))
        return partial(lib.load_from_disk, path)

    bench.both(f"{shape.name}: load_from_disk", lambda load: brief(load()), setup=partial(saved, shape.open))
    bench.both(
        f"{shape.name}: DatasetDict.save_to_disk",
        lambda splits: splits.save_to_disk(out),
        setup=splits,
        check=lambda _: brief(bench.libraries[1].load_from_disk(str(out))),
    )
    bench.both(f"{shape.name}: DatasetDict.load_from_disk", lambda load: brief(load()), setup=partial(saved, splits))


def sweep_loads(shape: Shape) -> None:
    written = cache(partial(write_input, shape))
    for name, (format, call) in loads(shape).items():
        shape.bench.both(
            f"{shape.name}: {name}",
            lambda pair, call=call: brief(call(*pair)),
            setup=lambda library, format=format: (library, str(written(format))),
        )


@workload("sweep of files")
def files(bench: Bench):
    for shape in shapes(bench):
        sweep_exports(shape)
        sweep_storage(shape)
        sweep_loads(shape)


# What a user of `datasets` would write in the place of each subcommand. Like it, each prints the number of rows.
SCRIPTS = {
    "prepare": """
from transformers import AutoTokenizer
tokenizer = AutoTokenizer.from_pretrained(sys.argv[2])
ds = datasets.load_dataset("parquet", data_files=sys.argv[1], split="train")
ds.map(lambda texts: tokenizer(texts), input_columns="text", batched=True).save_to_disk(sys.argv[3])
print(f"{len(ds):,} rows")
""",
    "show": """
ds = datasets.load_from_disk(sys.argv[1])
print(f"{len(ds):,} rows", ds.features, ds[:5], sorted(map(len, ds["text"][:100_000]))[::10_000])
""",
    "verify": """
ds = datasets.load_from_disk(sys.argv[1])
ds.data.validate(full=True)
print(f"{len(ds):,} rows")
""",
    "cache": """
for path in datasets.config.HF_DATASETS_CACHE.rglob("dataset_info.json"):
    info = datasets.DatasetInfo.from_directory(str(path.parent))
    print(info.dataset_size, path.stat().st_mtime, f"{info.splits['train'].num_examples:,}", info.builder_name)
""",
}


def sweep_command(shape: Shape) -> None:
    bench, (arrowset, datasets) = shape.bench, shape.bench.libraries
    source, out = bench.folder / "input.parquet", bench.folder / "out"

    def compare(name: str, rows: int, ours: list[Any], theirs: list[Any]) -> None:
        def run(*command: Any) -> bool:
            return f"{rows:,} " in subprocess.check_output([sys.executable, *map(str, command)], text=True)

        start = f"import os, sys; os.environ['HF_DATASETS_CACHE'] = {str(bench.folder / 'datasets')!r}; import datasets"
        mine = bench.time(partial(run, "-m", "arrowset", name, *ours), runs=2)
        peer = bench.time(partial(run, "-c", start + SCRIPTS[name], *theirs), runs=2)
        assert mine.result and peer.result, f"{shape.name}: {name} did not print {rows:,} rows"
        bench.record(f"{shape.name}: {name}", mine, peer)

    for name in ("show", "verify"):
        if bench.wants(f"{shape.name}: {name}"):
            for library in bench.libraries:
                shape.open(library)
            compare(name, len(shape.table), [shape.folder(arrowset)], [shape.folder(datasets)])
    if shape.name in _PREPARED and bench.wants(f"{shape.name}: prepare"):
        rows = min(5 * shape.few, len(shape.table))
        shape.open(arrowset).take(rows).to_parquet(source)
        compare("prepare", rows, [source, "--tokenizer", GPT2, "--out", out], [source, GPT2, out])
    if shape.name == "100 rows" and bench.wants(f"{shape.name}: cache"):
        for number in range(50):
            shape.open(arrowset).add_column("n", [number] * 100).to_parquet(path := bench.folder / f"{number}.parquet")
            for library in bench.libraries:
                library.load_dataset("parquet", data_files=str(path))
        compare("cache", 100, [], [])


@workload("sweep of the command")
def command(bench: Bench):
    for shape in shapes(bench):
        if shape.name in _SHOWN:
            sweep_command(shape)
