"""A stream's state: its position, and enough to tell that it belongs to this stream."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import xxhash

from arrowset.errors import ArgumentError
from arrowset.feed.stream.stage import Position, Stage
from arrowset.feed.stream.stages.nodes import Share
from arrowset.feed.stream.stages.pack import to_text
from arrowset.feed.stream.stages.shuffle import Seeded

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


def _hash(text: str) -> str:
    return xxhash.xxh3_64_hexdigest(text.encode())
