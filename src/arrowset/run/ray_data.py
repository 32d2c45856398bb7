"""Views to and from Ray Data. The rows move between Ray's workers and shared files, and not through this process."""

import json
from collections.abc import Iterator
from functools import partial
from typing import Any

import pyarrow as pa

from arrowset.cache.store import Entry
from arrowset.extras import require
from arrowset.run.change import Change
from arrowset.run.cluster import check_nodes, joined_ray, node_room
from arrowset.run.merge import merge_files
from arrowset.run.parts import PartWriter
from arrowset.run.pieces import Folder
from arrowset.schema.fields import adopt
from arrowset.table.files import ArrowFile
from arrowset.table.view import View

_BLOCK_BYTES = 128 << 20


def to_ray_data(view: View) -> Any:
    """A Ray dataset whose read tasks each open a slice of `view`."""
    joined_ray()
    data = require("ray.data")
    check_nodes(list(node_room({"CPU": 1})), None, [file.path for file in view.files])

    class Arrowset(data.Datasource):  # type: ignore[name-defined,misc]
        def estimate_inmemory_data_size(self) -> int:
            return int(view.row_bytes() * view.num_rows)

        def get_read_tasks(self, parallelism: int, *_: Any, **__: Any) -> list[Any]:
            step = min(view.rows_in(_BLOCK_BYTES), -(-view.num_rows // parallelism) or 1)
            slices = [view.slice(start, start + step) for start in range(0, view.num_rows or 1, step)]
            return [data.ReadTask(partial(_blocks, part), _metadata(part), view.schema) for part in slices]

    return _in_order(data.read_datasource(Arrowset()))


def _metadata(view: View) -> Any:
    size = int(view.row_bytes() * view.num_rows)
    return require("ray.data.block").BlockMetadata(view.num_rows, size, exec_stats=None, input_files=None)


def _blocks(view: View) -> Iterator[pa.Table]:
    yield view.table()


def _in_order(dataset: Any) -> Any:
    dataset.context.execution_options.preserve_order = True
    return dataset


def from_ray_data(dataset: Any, root: str) -> View:
    """The rows of a Ray dataset in order, in temporary files of the cache at `root`."""
    entry = Entry.temporary(root)
    try:
        check_nodes(list(node_room({"CPU": 1})), entry.folder, [])
        records = dataset.map_batches(_write, fn_args=[entry.folder], batch_format="pyarrow", batch_size=None)
        parts = [json.loads(record["part"]) for record in _in_order(records).take_all()]
        if not parts and (schema := dataset.schema()):
            is_arrow = isinstance(schema.base_schema, pa.Schema)
            columns = schema.base_schema if is_arrow else zip(schema.names, schema.types, strict=True)
            parts = [_part_of(pa.schema(columns).empty_table(), entry.folder)]
        result = merge_files(parts, Folder(entry.folder, "int64"), None)
    except BaseException:
        entry.discard()
        raise
    entry.keep_only(result["sizes"])
    files = [ArrowFile(entry.path(name), entry.name, entry) for name in result["files"]]
    return View.from_files(files) if files else View.of([], 0)


def _write(table: pa.Table, folder: str) -> dict[str, list[str]]:
    return {"part": [json.dumps(_part_of(table, folder))]}


def _part_of(table: pa.Table, folder: str) -> dict[str, Any]:
    writer = PartWriter(folder, 0, "int64", lambda _: {})
    table = adopt(table)
    writer.add(Change(table, tuple(table.schema.names), table.num_rows), 0)
    writer.reach(1)
    writer.commit()
    return writer.parts[0]
