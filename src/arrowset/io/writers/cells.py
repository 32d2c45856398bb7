"""The text of each value of a column: plain for scalars, and JSON for anything. Every digit is kept."""

import functools
import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from arrowset.errors import CastError
from arrowset.io.writers.strings import TEXT, Escapes, joined, or_else, scalar, texts_of
from arrowset.schema.arrays import from_numpy, list_array, list_parts, struct_parts, to_numpy, validity
from arrowset.schema.base import FeatureType
from arrowset.schema.containers import AnyList, layout_of
from arrowset.schema.fields import feature_of
from arrowset.schema.media import FILE_LAYOUT, FileFeature
from arrowset.schema.scalars import Json, family_of
from arrowset.table.gather import join

_escape = Escapes(
    lambda data: (data ^ 2 <= 0x20) | (data == ord("\\")),  # The flip puts the quote next to the control codes.
    {char: json.dumps(char)[1:-1] for char in (*map(chr, range(0x20)), '"', "\\")},
)
# In JSON text these can only be spacing, as a string has them escaped.
_on_one_line = Escapes(lambda data: (data == ord("\n")) | (data == ord("\r")), {"\n": " ", "\r": " "})
_NOT_FINITE = texts_of(["NaN", "Infinity", "-Infinity"])
_SUFFIXES = texts_of(["", ".0"])
# From here on Arrow writes an exponent, so that a whole number reads back as a float without a ".0".
_EXPONENT_FROM = 1e10
# Token ids and the like are looked up, which takes half the time of formatting them.
_SMALL_INTEGERS = 1 << 18


def columns_of(table: pa.Table) -> Iterator[tuple[str, FeatureType, pa.Array]]:
    """The name, the feature and the one array of each column of a batch."""
    for field, column in zip(table.schema, table.columns, strict=True):
        array = join([column])
        if isinstance(array, pa.ChunkedArray):
            raise CastError(f"A batch of column {field.name!r} holds more than 2 GB. Pass a smaller batch_size.")
        yield field.name, feature_of(field), array


@contextmanager
def naming(column: str) -> Iterator[None]:
    """Say which column it was that could not become text."""
    try:
        yield
    except pa.ArrowInvalid as error:
        raise CastError(
            f"Column {column!r} cannot be written as text ({error}). "
            "If it holds binary data, remove it or use to_parquet."
        ) from None


@functools.cache
def _small_integers() -> pa.Array:
    return from_numpy(np.arange(_SMALL_INTEGERS)).cast(TEXT)


def plain_text(array: pa.Array) -> pa.Array:
    """The text of scalars, without quotes. A float always shows that it is one, and bytes must be UTF-8."""
    if pa.types.is_integer(array.type) and len(array) > _SMALL_INTEGERS // 2:
        values = to_numpy(array)
        if values.min() >= 0 and values.max() < _SMALL_INTEGERS:
            return _small_integers().take(array)
    if not pa.types.is_floating(array.type):
        return array.cast(TEXT)
    wide = array.cast(pa.float64())  # The short form of a float32 would read back as another number.
    texts, numbers = wide.cast(TEXT), to_numpy(wide)
    with np.errstate(invalid="ignore"):
        whole = (np.trunc(numbers) == numbers) & (np.abs(numbers) < _EXPONENT_FROM)
    if whole.any():
        texts = joined(texts, _SUFFIXES.take(from_numpy(whole.view(np.uint8))))
    return texts


@dataclass(frozen=True)
class JsonCells:
    """Renders JSON. Floats are rounded to `decimals`, and times cut to `unit`, only if those are given."""

    decimals: int | None = None
    epoch: bool = False
    unit: str | None = None

    def parts(self, feature: FeatureType, array: pa.Array) -> list[str | pa.Array]:
        """What to join for each value. Quotes and brackets stay apart where they can, which saves a copy."""
        if array.null_count == len(array):
            return [pa.repeat(scalar("null"), len(array))]
        parts = self._parts(FILE_LAYOUT if isinstance(feature, FileFeature) else layout_of(feature), array)
        return [or_else(joined(*parts), "null")] if array.null_count else parts

    def texts(self, feature: FeatureType, array: pa.Array) -> pa.Array:
        """The JSON text of each value, `null` included."""
        parts = self.parts(feature, array)
        return parts[0] if len(parts) == 1 else joined(*parts)

    def _parts(self, feature: FeatureType, array: pa.Array) -> list[str | pa.Array]:
        if isinstance(feature, AnyList):
            bounds, items = list_parts(array)
            lists = list_array(bounds, self.texts(feature.feature, items), validity(array), large=True)
            return ["[", pc.binary_join(lists, scalar(",")), "]"]
        if isinstance(feature, dict):
            fields = {name: self.parts(feature[name], child) for name, child in struct_parts(array).items()}
            parts = [*members(fields), "}"]
            if array.null_count or not fields:
                return [*parts, pc.if_else(array.is_valid(), scalar(""), pa.nulls(len(array), TEXT))]
            return parts
        if isinstance(feature, Json):
            return [_on_one_line(array.cast(TEXT))]
        kind = family_of(feature)
        if kind == "float":
            return [_floats(array if self.decimals is None else pc.round(array.cast(pa.float64()), self.decimals))]
        if kind in ("timestamp", "date", "duration"):
            return self._times(array, kind)
        if kind in ("string", "binary"):
            return ['"', _escape(plain_text(array)), '"']
        return ['"', plain_text(array), '"'] if kind in ("time", "decimal") else [plain_text(array)]

    def _times(self, array: pa.Array, kind: str) -> list[str | pa.Array]:
        if unit := self.unit or ("ms" if self.epoch else None):
            wanted = pa.duration(unit) if kind == "duration" else pa.timestamp(unit, getattr(array.type, "tz", None))
            array = array.cast(wanted, safe=False)
        if self.epoch or kind == "duration":
            return [plain_text(array.cast(pa.int64()))]
        texts = plain_text(array)
        return ['"', pc.binary_replace_slice(texts, 10, 11, "T") if pa.types.is_timestamp(array.type) else texts, '"']


def members(fields: dict[str, list[str | pa.Array]]) -> list[str | pa.Array]:
    """The parts of an object with these fields, but for its closing brace."""
    parts: list[str | pa.Array] = ["{"]
    for name, value in fields.items():
        parts += [("," if len(parts) > 1 else "") + json.dumps(name, ensure_ascii=False) + ":", *value]
    return parts


def _floats(array: pa.Array) -> pa.Array:
    texts, numbers = plain_text(array), to_numpy(array)
    finite = np.isfinite(numbers)
    if finite.all():
        return texts
    names = _NOT_FINITE.take(from_numpy(np.where(np.isnan(numbers), 0, np.where(numbers > 0, 1, 2))))
    return pc.if_else(pc.or_(from_numpy(finite), array.is_null()), texts, names)


def nested_as_json(table: pa.Table) -> pa.Table:
    """`table` with JSON text in the place of lists and dicts, for outputs that have only scalars."""
    columns = {}
    for name, feature, array in columns_of(table):
        with naming(name):
            columns[name] = array
            if pa.types.is_nested(array.type):
                columns[name] = pc.if_else(
                    array.is_valid(), JsonCells().texts(feature, array), pa.nulls(len(array), TEXT)
                )
    return pa.table(columns)
