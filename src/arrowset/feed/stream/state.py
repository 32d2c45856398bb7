"""A stream's state: its position, and enough to tell that it belongs to this stream."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import fields, is_dataclass, replace
from functools import partial
from numbers import Number
from pathlib import PurePath
from types import CodeType, MethodType
from typing import Any

import pyarrow as pa
import xxhash

from arrowset.cache.fingerprint import fingerprint
from arrowset.errors import ArgumentError
from arrowset.feed.stream.generated import Generated
from arrowset.feed.stream.regroup import to_text
from arrowset.feed.stream.select import Share
from arrowset.feed.stream.shuffle import Seeded
from arrowset.feed.stream.sources import Data, Files
from arrowset.feed.stream.stage import Position, Stage
from arrowset.formats.spec import Format
from arrowset.ops.expression import is_expression
from arrowset.tokenizer.pipeline import Pipeline

_VERSION = 1


def save(name: str, seeds: Sequence[str], epoch: int, worker: tuple[int, int], position: Position) -> dict[str, Any]:
    """The state at `position`. `name` is from `identify`, and `worker` is a number and a count of workers."""
    state = {
        "version": _VERSION,
        "stream": name,
        "epoch": epoch,
        "worker": worker,
        "seeds": seeds,
        "position": position,
    }
    text = json.dumps(state, default=to_text, sort_keys=True)
    return {**json.loads(text), "checksum": _hash(text)}


def check(state: Mapping[str, Any], name: str) -> None:
    """Raise unless `state` was saved by the stream with this `name`."""
    if not isinstance(state, Mapping) or state.get("version") != _VERSION or "stream" not in state:
        raise ArgumentError(f"This is not the state of a stream (version {_VERSION}): {repr(state)[:200]}.")
    text = json.dumps({key: value for key, value in state.items() if key != "checksum"}, default=repr, sort_keys=True)
    if state.get("checksum") != _hash(text):
        raise ArgumentError("This state has been changed since `state_dict` returned it, so it cannot be used.")
    if state["stream"] != name:
        raise ArgumentError(
            "This state was saved by another stream. The data, the operations, their functions and seeds, and the "
            "node must all be the same. To start this stream from its beginning, do not load a state."
        )


def with_seeds(stage: Stage, state: Mapping[str, Any]) -> Stage:
    """`stage`, with the seeds that the stream of `state` drew for itself in place of its own."""
    seeds = dict(zip(drawn_seeds(stage), state["seeds"], strict=True))
    return _reseeded(stage, seeds) if seeds else stage


def drawn_seeds(stage: Stage) -> list[str]:
    """The seeds that were not the user's, as text, since some readers of JSON round long integers."""
    return [str(each.seed) for each in stage.walk() if isinstance(each, Seeded) and each.drawn]


def _reseeded(stage: Stage, seeds: Mapping[str, str]) -> Stage:
    if isinstance(stage, Share):
        stage = replace(stage, whole=_reseeded(stage.whole, seeds))
    if isinstance(stage, Seeded) and stage.drawn:
        stage = replace(stage, seed=int(seeds.get(str(stage.seed), stage.seed)))
    return stage.over(lambda each: _reseeded(each, seeds))


def identify(stage: Stage) -> str:
    """A name for the stream that is the same in every process, and for a copy of its files."""
    return _hash(ascii(_describe(stage)))


def _hash(text: str) -> str:
    return xxhash.xxh3_64_hexdigest(text.encode())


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
