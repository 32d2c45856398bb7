"""Folders of images or sounds. A file's label is the name of its folder, unless a metadata file describes it.

A row holds the path of a local file, and the content of any other, so that it never depends on a server or an archive.
"""

import os
import posixpath
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from typing import Any, ClassVar

import pyarrow as pa

from arrowset.errors import ArgumentError, ParseError, listed
from arrowset.io.datafile import DataFile
from arrowset.io.locations import is_url
from arrowset.io.readers import format_of, make_source
from arrowset.io.readers.filters import as_expression, filtered
from arrowset.io.readers.source import FileSource, Span
from arrowset.io.readers.suffixes import is_metadata
from arrowset.schema.arrays import Typed, list_array, list_parts, struct_array, struct_parts, validity
from arrowset.schema.audio import Audio
from arrowset.schema.containers import AnyList, List
from arrowset.schema.fields import feature_of, field_of
from arrowset.schema.image import Image
from arrowset.schema.media import FileFeature
from arrowset.schema.scalars import ClassLabel, family_of
from arrowset.table.gather import join

_FILE_KEY = re.compile(r"(?:(.+)_)?file_name(s?)", re.DOTALL)
_ROWS_WITH_CONTENT = 64


@dataclass(frozen=True, kw_only=True)
class FolderSource(FileSource):
    """The reader of both kinds of folder."""

    drop_labels: bool | None = None
    drop_metadata: bool | None = None
    metadata_filenames: Sequence[str] | None = None
    filters: Any = None
    all_names: Sequence[str] | None = None
    """The names of the files of all splits, from which the classes are taken."""

    hints = ("decode_num_threads",)
    format: ClassVar[str]
    column: ClassVar[str]
    feature: ClassVar[FileFeature]

    def __post_init__(self) -> None:
        as_expression(self.filters)

    def _is_metadata(self, name: str) -> bool:
        return is_metadata(name, self.metadata_filenames)

    @cached_property
    def _planned_files(self) -> Sequence[DataFile]:
        """The metadata files, and the media files that no metadata file is beside or above."""
        used = set() if self.drop_metadata else {file.name for file in self.files if self._is_metadata(file.plain_name)}
        described = tuple({name[: name.rfind("/") + 1] for name in used})
        return [
            file
            for file in self.files
            if file.name in used or (format_of(file.name) == self.format and not file.name.startswith(described))
        ]

    @cached_property
    def _classes(self) -> ClassLabel | None:
        names = self.all_names or [file.plain_name for file in self.files]
        has_metadata = any(map(self._is_metadata, names))
        media = [name for name in names if format_of(name) == self.format]
        classes = sorted(set(map(_folder_name, media)))
        if self.drop_labels is None:
            wanted = not has_metadata and len(classes) > 1 and len({name.count("/") for name in media}) == 1
        else:
            wanted = not self.drop_labels and (not has_metadata or bool(self.drop_metadata))
        if self.declared is not None:
            wanted = "label" in self.declared.names
        return ClassLabel(names=classes) if wanted else None

    @cached_property
    def _by_name(self) -> dict[str, DataFile]:
        return {posixpath.normpath(file.name): file for file in self.files}

    def _tables(self, spans: Sequence[Span]) -> Iterator[pa.Table]:
        for describes, group in groupby(spans, lambda span: self._is_metadata(span.file.plain_name)):
            files = [span.file for span in group]
            if describes:
                yield from (table for file in files for table in self._shape_file(file, self._described(file)))
            else:
                yield from self._shape_file(files[0], [self._labelled(files)])

    def _labelled(self, files: list[DataFile]) -> pa.Table:
        fields, columns = [field_of(self.column, self.feature)], [pa.array(map(_stored, files), self.feature())]
        if self._classes is not None:
            names = [_folder_name(file.name) for file in files]
            declared = self.declared is not None  # Its classes may have another order.
            fields.append(pa.field("label", pa.string()) if declared else field_of("label", self._classes))
            columns.append(pa.array(names if declared else self._classes.str2int(names), fields[-1].type))
        return filtered(pa.Table.from_arrays(columns, schema=pa.schema(fields)), self.filters)

    def _described(self, metadata: DataFile) -> Iterator[pa.Table]:
        format = format_of(metadata.name)
        if format not in ("csv", "json", "parquet"):
            raise ArgumentError(f"{metadata.name}: a metadata file must be CSV, JSON Lines or Parquet.")
        source = make_source(format, [metadata]).looking_ahead(self.declared)
        by_path = all(map(_has_lasting_path, self.files))
        for table in (table for piece in range(len(source.weights())) for table in source.read(piece)):
            table = filtered(table, self.filters)
            step = len(table) if by_path else _ROWS_WITH_CONTENT
            for start in range(0, len(table), max(step, 1)):
                yield self._with_files(metadata, table.slice(start, step))

    def _with_files(self, metadata: DataFile, table: pa.Table) -> pa.Table:
        if not _names_files(pa.struct(table.schema)):
            raise ParseError(
                f"{metadata.name}: no column is called file_name, file_names, *_file_name or *_file_names. "
                f"Rename one of {listed(table.column_names)}, or pass drop_metadata=True."
            )
        columns = {field.name: Typed(feature_of(field), join([table[field.name]])) for field in table.schema}
        columns = self._resolve_fields(metadata, columns)
        schema = pa.schema([field_of(name, column.feature) for name, column in columns.items()])
        # Any other file feature would take its paths from the metadata unchecked.
        declared = {path for path in _file_paths(self.declared or []) if path[0] in table.column_names}
        if unchecked := _file_paths(table.schema) | (declared - _file_paths(schema)):
            raise ParseError(f"{metadata.name}: {min(unchecked)[0]!r} holds files. Name them in a *_file_name column.")
        return pa.Table.from_arrays([column.array for column in columns.values()], schema=schema)

    def _resolve_fields(self, metadata: DataFile, fields: dict[str, Typed]) -> dict[str, Typed]:
        resolved: dict[str, Typed] = {}
        for name, values in fields.items():
            key = _FILE_KEY.fullmatch(name)
            new_name = (key[1] or self.column + key[2]) if key else name
            if new_name in resolved:
                raise ParseError(f"{metadata.name}: two columns would be called {new_name!r}. Rename one of them.")
            resolved[new_name] = self._resolve(metadata, values, key is not None)
        return resolved

    def _resolve(self, metadata: DataFile, values: Typed, are_names: bool) -> Typed:
        """`values`, with the files in place of their names."""
        feature, array = values
        if isinstance(feature, AnyList) and (are_names or _names_files(array.type)):
            offsets, items = list_parts(array)
            inner = self._resolve(metadata, Typed(feature.feature, items), are_names)
            return Typed(List(inner.feature), list_array(offsets, inner.array, validity(array)))
        if are_names:
            if family_of(feature) not in ("string", "null"):
                raise ParseError(f"{metadata.name}: file names must be strings, but some are {feature}.")
            files = [None if name is None else _stored(self._named(metadata, name)) for name in array.to_pylist()]
            return Typed(self.feature, pa.array(files, self.feature()))
        if isinstance(feature, dict):
            parts = {name: Typed(feature[name], part) for name, part in struct_parts(array).items()}
            parts = self._resolve_fields(metadata, parts)
            arrays = struct_array({name: part.array for name, part in parts.items()}, len(array), validity(array))
            return Typed({name: part.feature for name, part in parts.items()}, arrays)
        return values

    def _named(self, metadata: DataFile, name: str) -> DataFile:
        """The file that a metadata file names. It must lie in that file's folder or below."""
        relative = posixpath.normpath(name.replace("\\", "/"))
        folder = posixpath.dirname(metadata.name)
        if not (relative.startswith(("/", "../")) or relative == ".." or "://" in name or "\0" in name):
            if found := self._by_name.get(posixpath.normpath(posixpath.join(folder, relative))):
                return found
            root = os.path.dirname(metadata.local or "") if _has_lasting_path(metadata) else None
            if root is None or not os.path.isfile(path := os.path.join(root, relative)):
                raise ParseError(
                    f"{metadata.name}: the file {name!r} is not among the data files. Add it, or drop its row."
                )
            if os.path.realpath(path).startswith(os.path.join(os.path.realpath(root), "")):
                return DataFile.of(path)
        raise ParseError(
            f"{metadata.name}: {name!r} lies outside this file's folder. Move it there, and name it from there."
        )


def _names_files(kind: pa.DataType) -> bool:
    fields = map(kind.field, range(kind.num_fields))
    return any(_FILE_KEY.fullmatch(field.name) or _names_files(field.type) for field in fields)


def _file_paths(schema: Iterable[pa.Field]) -> set[tuple[str, ...]]:
    """The keys that lead to each file feature."""

    def walk(feature: Any, path: tuple[str, ...]) -> set[tuple[str, ...]]:
        if isinstance(feature, dict):
            return {found for name, child in feature.items() for found in walk(child, (*path, name))}
        if isinstance(feature, AnyList):
            return walk(feature.feature, path)
        return {path} if isinstance(feature, FileFeature) else set()

    return walk({field.name: feature_of(field) for field in schema}, ())


def _folder_name(name: str) -> str:
    return posixpath.basename(posixpath.dirname(name))


def _has_lasting_path(file: DataFile) -> bool:
    return file.local is not None and not is_url(file.name)


def _stored(file: DataFile) -> dict[str, Any]:
    if _has_lasting_path(file):
        return {"bytes": None, "path": file.local}
    with file.open() as stream:
        return {"bytes": stream.read(), "path": posixpath.basename(file.plain_name)}


class ImageFolderSource(FolderSource):
    """Reads folders of images."""

    format, column, feature = "imagefolder", "image", Image()


class AudioFolderSource(FolderSource):
    """Reads folders of sounds."""

    format, column, feature = "audiofolder", "audio", Audio()
