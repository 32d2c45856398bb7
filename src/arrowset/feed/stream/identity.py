"""A name for a stream, by which a state is known to belong to it."""

from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from functools import partial
from numbers import Number
from pathlib import PurePath
from types import CodeType, MethodType
from typing import Any

import pyarrow as pa
import xxhash

from arrowset.cache.fingerprint import fingerprint
from arrowset.feed.stream.stage import Stage
from arrowset.feed.stream.stages.generated import Generated
from arrowset.feed.stream.stages.shuffle import Seeded
from arrowset.feed.stream.stages.sources import Data, Files
from arrowset.formats.spec import Format
from arrowset.ops.expression import is_expression
from arrowset.tokenizer.pipeline import Pipeline


def identify(stage: Stage) -> str:
    """A name for the stream that is the same in every process, and for a copy of its files."""
    return xxhash.xxh3_64_hexdigest(ascii(_describe(stage)).encode())


def _describe(value: Any) -> object:
    """What is fixed about `value`. Of a function that is its own code, for what it refers to may change as it runs."""
    if value is None or isinstance(value, str | bytes | Number | range | PurePath):
        return str(value)
    if isinstance(value, Data | Files):
        return value.identity
    if isinstance(value, tuple):
        return list(map(_describe, value))
    if isinstance(value, Mapping):
        return [(str(key), _describe(item)) for key, item in value.items()]
    if is_dataclass(value) and type(value).__module__.startswith("arrowset") and not isinstance(value, Pipeline):
        return _describe_fields(value)
    if isinstance(value, pa.Schema) or is_expression(value):
        return str(value)
    return fingerprint(value) if isinstance(value, Pipeline) else _describe_code(value)


def _describe_fields(value: Any) -> object:
    if isinstance(value, Format):
        return value.type
    if isinstance(value, Generated):
        arguments = (pair for shard in value.shards for pair in shard.items())
        return _describe(
            (value.generator, *((name, *each) if type(each) is list else each for name, each in arguments))
        )
    names = [field.name for field in fields(value) if field.repr]
    if isinstance(value, Seeded) and value.drawn:
        names.remove("seed")
    return type(value).__name__, [_describe(getattr(value, name)) for name in names]


def _describe_code(value: Any) -> object:
    if isinstance(value, CodeType):
        return value.co_code, value.co_names, _describe(value.co_consts)
    if isinstance(value, partial):
        return _describe((value.func, value.args, value.keywords))
    if isinstance(value, MethodType):
        return value.__name__, _describe(value.__self__)
    if isinstance(getattr(value, "__code__", None), CodeType) and not value.__module__.startswith("arrowset"):
        return _describe((value.__code__, value.__defaults__))
    return getattr(value, "__qualname__", type(value).__qualname__)
