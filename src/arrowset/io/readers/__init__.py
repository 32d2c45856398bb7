"""Reading data files: one module or package a format, each a `Source` for the runner and for streams."""

from collections.abc import Mapping, Sequence
from dataclasses import fields, replace
from importlib import import_module
from typing import Any

from arrowset.arguments import as_names
from arrowset.errors import ArgumentError, ColumnError, listed
from arrowset.io.datafile import DataFile
from arrowset.io.readers.source import FileSource
from arrowset.io.readers.suffixes import format_of
from arrowset.run.runner import RunOptions, run_source
from arrowset.schema.fields import schema_of
from arrowset.table.view import View

__all__ = ["FORMATS", "format_of", "has_option", "load_source", "make_source"]

# Imported on use, since each brings a part of pyarrow with it.
_READERS = {
    "csv": "csv.source.CsvSource",
    "json": "json.source.JsonSource",
    "text": "text.TextSource",
    "parquet": "parquet.ParquetSource",
    "arrow": "arrow.ArrowSource",
    "webdataset": "webdataset.WebDatasetSource",
    "imagefolder": "folder.ImageFolderSource",
    "audiofolder": "folder.AudioFolderSource",
}
FORMATS = tuple(_READERS)
_NOT_OPTIONS = ("files", "declared", "eager")


def make_source(
    format: str,
    files: Sequence[DataFile],
    *,
    features: Mapping[str, Any] | None = None,
    columns: Sequence[str] | None = None,
    filters: Any = None,
    **builder_options: Any,
) -> FileSource:
    """The reader of `files`. The options are checked now, and no file is opened yet."""
    reader = _reader(format)
    options = _checked(format, reader, builder_options if filters is None else {**builder_options, "filters": filters})
    if columns is not None:
        options["columns"] = tuple(dict.fromkeys(as_names(columns)))
    return reader(files=tuple(files), declared=None if features is None else schema_of(features), **options)


def has_option(format: str, name: str) -> bool:
    """Whether the reader of `format` knows an option of this name."""
    reader = _reader(format)
    return name in (*_options(reader), *reader.fixed, *reader.hints)


def _reader(format: str) -> type[FileSource]:
    if format not in _READERS:
        raise ArgumentError(f"There is no reader for {format!r}. The formats are: {listed(FORMATS)}.")
    module, name = _READERS[format].rsplit(".", 1)
    reader: type[FileSource] = getattr(import_module(f"{__name__}.{module}"), name)
    return reader


def _options(reader: type[FileSource]) -> list[str]:
    return [field.name for field in fields(reader) if field.name not in _NOT_OPTIONS and field.name[0] != "_"]


def _checked(format: str, reader: type[FileSource], given: Mapping[str, Any]) -> dict[str, Any]:
    known = _options(reader)
    for name, value in given.items():
        if name in reader.fixed and repr(value) not in map(repr, reader.fixed[name]):
            raise ArgumentError(f"{name}={value!r} is not supported for {format} files. Leave it out.")
        if not has_option(format, name):
            advice = "Call filter() on the dataset." if name == "filters" else f"Its options are: {listed(known)}."
            raise ArgumentError(f"The {format} reader has no option {name!r}. {advice}")
    return {name: value for name, value in given.items() if name in known}


def load_source(source: FileSource, options: RunOptions) -> View:
    """All the rows of `source`, through the cache."""
    view = replace(source, eager=True).read_whole(lambda each: run_source(each, options))
    if absent := [name for name in source.columns or () if name not in view.names and view.num_rows]:
        raise ColumnError(f"No row of the files has the columns {listed(absent)}. Leave out columns= to see all.")
    return view
