"""The shapes of data that the sweeps take every call through.

Each table has an integer `id`, a `label` of three classes and a short `text`, and then whatever makes its shape.
"""

import io
import shutil
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from benchmarks.harness import Bench

# Calls that make a Python object of every value get this many values, so that the peer finishes.
_PYTHON_VALUES = 200_000


@dataclass
class Shape:
    """One table, which is built and saved only when a row needs it."""

    bench: Bench
    name: str
    build: Callable[[Bench], pa.Table]
    values_a_row: int
    prepare: Callable[["Shape", Any], Any] = lambda shape, dataset: dataset
    _opened: dict[Any, Any] = field(default_factory=dict)

    @cached_property
    def table(self) -> pa.Table:
        return self.build(self.bench)

    @cached_property
    def few(self) -> int:
        """How many rows to give a call that makes a Python object of every value."""
        return min(self.table.num_rows, max(self.bench.scaled(_PYTHON_VALUES) // self.values_a_row, 100))

    def folder(self, library: Any) -> Path:
        """Where `open` saves the table, as `library` itself saves it."""
        return self.bench.folder / f"input-{library.__name__}"

    def open(self, library: Any) -> Any:
        """The table as a `Dataset` of `library`, on disk."""
        if library not in self._opened:
            library.Dataset(self.table, fingerprint="shape").save_to_disk(self.folder(library))
            self._opened[library] = self.prepare(self, library.load_from_disk(str(self.folder(library))))
        return self._opened[library]


def shapes(bench: Bench) -> Iterator[Shape]:
    """Each shape in turn. The scratch folder is emptied between them."""
    for description in (
        ("100 rows", lambda bench: pa.table(base(100)), 3),
        ("10 million rows", plain(10_000_000), 10),
        ("500 columns", wide, 500),
        ("chat messages", chat, 20),
        ("nulls", nulls, 15),
        ("long documents", long_documents, 100),
        ("images", images, 500),
        ("5,000 chunks", plain(500_000), 10, in_small_chunks),
        ("after 20 maps and filters", plain(50_000), 20, lambda shape, dataset: twenty_steps(dataset)),
    ):
        yield Shape(bench, *description)
        shutil.rmtree(bench.folder)
        bench.folder.mkdir()


def base(rows: int) -> dict[str, Any]:
    generator = np.random.default_rng(0)
    text = pc.binary_join_element_wise("item", pa.array(generator.integers(rows, size=rows)).cast(pa.string()), " ")
    return {"id": np.arange(rows), "label": generator.integers(3, size=rows), "text": text}


def plain(rows: int) -> Callable[[Bench], pa.Table]:
    return lambda bench: pa.table(base(bench.scaled(rows)))


def wide(bench: Bench) -> pa.Table:
    rows = bench.scaled(20_000)
    extra = np.random.default_rng(0).random((497, rows))
    return pa.table(base(rows) | {f"x{at}": values for at, values in enumerate(extra)})


def chat(bench: Bench) -> pa.Table:
    roles = ("user", "assistant")
    chats = [
        [{"role": roles[turn % 2], "content": line[turn::4]} for turn in range(1 + at % 4)]
        for at, line in enumerate(bench.lines(megabytes=30))
    ]
    return pa.table(base(len(chats)) | {"messages": chats})


def nulls(bench: Bench) -> pa.Table:
    rows = bench.scaled(500_000)
    columns, absent = base(rows), np.random.default_rng(1).random(rows) < 0.3
    columns["score"] = pa.array(np.arange(rows) / 4, mask=absent)
    columns["note"] = pc.if_else(pa.array(absent), columns["text"], None)
    columns["tags"] = pa.ListArray.from_arrays(np.arange(rows + 1) * 2, np.arange(2 * rows), mask=pa.array(absent))
    return pa.table(columns)


def long_documents(bench: Bench) -> pa.Table:
    lines = bench.lines(megabytes=60)
    documents = [" ".join(lines[at : at + 60]) for at in range(0, len(lines), 60)]
    return pa.table(base(len(documents)) | {"body": documents})


def images(bench: Bench) -> pa.Table:
    from PIL import Image

    rows, generator = bench.scaled(5000), np.random.default_rng(0)
    encoded = []
    for _ in range(rows):
        Image.fromarray(generator.integers(256, size=(32, 32, 3), dtype=np.uint8)).save(png := io.BytesIO(), "PNG")
        encoded.append(png.getvalue())
    arrowset = bench.libraries[0]
    return arrowset.Dataset(pa.table(base(rows) | {"image": encoded})).cast_column("image", arrowset.Image()).data.table


def in_small_chunks(shape: Shape, dataset: Any) -> Any:
    file = shape.bench.folder / "chunks.arrow"
    if not file.exists():
        with pa.ipc.new_stream(file, shape.table.schema) as writer:
            writer.write_table(shape.table, max_chunksize=100)
    return type(dataset).from_file(str(file))


def twenty_steps(dataset: Any) -> Any:
    for step in range(10):
        dataset = dataset.map(lambda rows, n=step: {f"n{n}": [value + n for value in rows["id"]]}, batched=True)
        dataset = dataset.filter(lambda ids, n=step: [at % 53 != n for at in ids], input_columns="id", batched=True)
    return dataset
