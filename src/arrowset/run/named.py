"""`cache_file_name`: the whole result in one Arrow file, which says in its metadata what it was computed from."""

import json
import os
from pathlib import Path
from typing import Any

import pyarrow as pa

from arrowset.cache.locks import lock
from arrowset.cache.staging import staged_file
from arrowset.cache.store import remove_unused
from arrowset.errors import DamagedDataError
from arrowset.run.build import Build
from arrowset.schema.fields import export
from arrowset.table.files import ArrowFile, write_file
from arrowset.table.view import View

_NOTE = b"arrowset.result"


def through_named_file(build: Build, key: str | None, reuse: bool) -> View:
    """The result of `build`, from the named file if that holds the result under `key`, and else written to it."""
    path = os.path.abspath(os.path.expanduser(build.options.cache_file_name or ""))
    with lock(build.root, path):
        found = _read(path) if reuse and key else None
        if found and found[1]["key"] == key and build.accepts(found[1]):
            return View.from_files([found[0]])
        result = build.temporary(unlinked=True) if key is None else build.cached(key, reuse)
        note = {"key": key, **{name: build.manifest[name] for name in ("num_rows", "token", "inputs", "random")}}
        _write(path, result, note)
        del result
        if key is not None:
            remove_unused(build.root, key)
        return View.from_files([ArrowFile(path, _token(note))])


def _token(note: dict[str, Any]) -> str:
    return f"{note['key']}:{note['token']}"


def _read(path: str) -> tuple[ArrowFile, dict[str, Any]] | None:
    try:
        file = ArrowFile(path)
        note = json.loads((pa.ipc.open_stream(file.buffer).schema.metadata or {})[_NOTE])
    except (FileNotFoundError, DamagedDataError, KeyError, ValueError):
        return None
    file.token = _token(note)
    return (file, note) if file.table.num_rows == note["num_rows"] else None


def _write(path: str, result: View, note: dict[str, Any]) -> None:
    schema = export(result.table(range(0))).schema
    schema = schema.with_metadata({**(schema.metadata or {}), _NOTE: json.dumps(note)})
    with staged_file(Path(path)) as staged:
        write_file(staged, map(export, result.batches()), schema)
