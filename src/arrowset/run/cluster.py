"""Workers on the user's Ray cluster. Ray runs a call again elsewhere if its process or node is lost.

A job runs as Ray tasks, whose processes are warm. One that asks for resources runs on actors instead, so that a model
stays with its GPU and is freed when the job ends. Only the function and the records of parts pass through Ray: data
goes through the cache folder, which all nodes share.
"""

import os
import sys
from collections.abc import Mapping, Sequence
from numbers import Real
from types import ModuleType
from typing import Any

from arrowset.cache.packages import own_source
from arrowset.errors import ArgumentError, WorkerError
from arrowset.extras import require
from arrowset.progress import disable_progress_bars
from arrowset.run.callee import Callee, open_reply
from arrowset.run.options import RunOptions
from arrowset.run.shipping import forget_users_modules, pack
from arrowset.run.task import Task

_RETRIES = 3
_RAYS_OWN_NAMES = {"num_cpus": "CPU", "num_gpus": "GPU"}
_RAYS_OWN_OPTIONS = {"CPU": "num_cpus", "GPU": "num_gpus", "memory": "memory"}


def joined_ray() -> Any:
    """The `ray` module, connected to a cluster that is already running."""
    ray = require("ray")
    if not ray.is_initialized():
        remedy = "Start one with `ray start --head`, set RAY_ADDRESS, or call ray.init() first."
        if os.environ.get("RAY_ADDRESS") == "local":
            raise WorkerError(f"RAY_ADDRESS=local asks for a new Ray cluster, and arrowset starts none. {remedy}")
        try:
            ray.init(address=os.environ.get("RAY_ADDRESS") or "auto")
        except ConnectionError as error:
            raise WorkerError(f"There is no Ray cluster to join. {remedy}") from error
    return ray


def ray_crew(task: Task, options: RunOptions, most: int) -> "RayWorkers":
    """Workers for `task`: `num_proc` of them, or else as many as the cluster has room for."""
    needs = _needs(options.resources or {})
    room = node_room(needs)
    count = options.num_proc if options.num_proc not in (None, "auto", 0) else sum(room.values())
    if not count:
        raise ArgumentError(
            f"No node of the Ray cluster has the resources {needs}. It has {joined_ray().cluster_resources()} in all. "
            "Ask for less, or pass num_proc to wait for nodes that an autoscaler will add."
        )
    sources = task.job.source.files if task.job.source is not None else []
    check_nodes(list(room), task.folder, list({os.path.dirname(file.path): file.path for file in sources}.values()))
    return RayWorkers(task, min(int(count), most), needs if options.resources else None)


def _needs(resources: Mapping[str, float]) -> dict[str, float]:
    needs = {"CPU": 1.0}
    for name, amount in resources.items():
        if not isinstance(amount, Real) or amount < 0:
            raise ArgumentError(f'resources gives amounts, as in {{"CPU": 2, "GPU": 1}}, but {name!r} is {amount!r}.')
        needs[_RAYS_OWN_NAMES.get(name, name)] = float(amount)
    return needs


def node_room(needs: Mapping[str, float]) -> dict[str, int]:
    """For each node that can hold a worker with these needs, how many it can."""
    room = {}
    for node in joined_ray().nodes():
        fits = (int(node["Resources"].get(name, 0) / amount) for name, amount in needs.items() if amount)
        if node["Alive"] and (count := min(fits, default=1)):
            room[node["NodeID"]] = count
    return room


def check_nodes(nodes: Sequence[str], folder: str | None, files: Sequence[str]) -> None:
    """Raise unless each node can write to `folder`, sees `files`, and has this arrowset."""
    ray, source = joined_ray(), own_source()

    def problem() -> str | None:  # Nested, so that it goes by value to a node that lacks arrowset.
        if folder is not None and not (os.path.isdir(folder) and os.access(folder, os.W_OK)):
            return (
                f"cannot write to {folder}. Set ARROWSET_CACHE or cache_dir to a folder that all nodes share, "
                "under the same path."
            )
        if missing := [file for file in files if not os.path.isfile(file)]:
            return f"cannot see {missing[0]}. Keep the dataset in a folder that all nodes share, under the same path."
        try:
            from arrowset.cache.packages import own_source
        except ImportError as error:
            return f"cannot import arrowset ({error}). Install it on every node."
        return None if own_source() == source else "has another version of arrowset. Install the same on every node."

    pinned = ray.util.scheduling_strategies.NodeAffinitySchedulingStrategy
    probe = ray.remote(num_cpus=0)(problem)
    answers = {node: probe.options(scheduling_strategy=pinned(node, soft=True)).remote() for node in nodes}
    addresses = {node["NodeID"]: node["NodeManagerAddress"] for node in ray.nodes()}
    for node, answer in answers.items():
        if found := ray.get(answer):
            raise WorkerError(f"The Ray node {node[:8]} at {addresses[node]} {found}")


class _Host:
    """A job in a Ray worker. The user's modules are the job's own during a call, and as they were after it."""

    def __init__(self, data: bytes) -> None:
        self._callee = Callee(data)
        self._modules: dict[str, ModuleType] = {}

    def call(self, rank: int, *arguments: Any) -> bytes:
        disable_progress_bars()
        others = forget_users_modules()
        sys.modules.update(self._modules)
        try:
            return self._callee.call(rank, *arguments)
        finally:
            self._modules = forget_users_modules()
            sys.modules.update(others)


_latest_job: dict[Any, _Host] = {}


def _call_in_task(references: list[Any], rank: int, *arguments: Any) -> bytes:
    """The parcel comes as a reference in a list, which Ray leaves for us to fetch once."""
    [reference] = references
    if reference.hex() not in _latest_job:
        _latest_job.clear()
        _latest_job[reference.hex()] = _Host(require("ray").get(reference))
    return _latest_job[reference.hex()].call(rank, *arguments)


class RayWorkers:
    """Runs calls of `function`, `count` at a time: on actors that hold `needs`, or else as tasks of one CPU."""

    def __init__(self, function: Any, count: int, needs: Mapping[str, float] | None) -> None:
        self._ray = ray = joined_ray()
        self._parcel = pack(function)
        self._data = ray.put(self._parcel.data)
        self._count = count
        self._calls: dict[Any, int] = {}
        self._task = ray.remote(max_retries=_RETRIES)(_call_in_task)
        self._actors = {}
        if needs is not None:
            own = {option: needs[name] for name, option in _RAYS_OWN_OPTIONS.items() if name in needs}
            custom = {name: amount for name, amount in needs.items() if name not in _RAYS_OWN_OPTIONS}
            actor = ray.remote(**own, resources=custom, max_restarts=-1, max_task_retries=_RETRIES)(_Host)
            self._actors = {rank: actor.remote(self._data) for rank in range(count)}

    def __len__(self) -> int:
        return self._count

    def submit(self, rank: int, *arguments: Any) -> None:
        if self._actors:
            self._calls[self._actors[rank].call.remote(rank, *arguments)] = rank
        else:
            self._calls[self._task.remote([self._data], rank, *arguments)] = rank

    def receive(self) -> tuple[int, Any]:
        """Wait for a call to end. Idle actors are let go, since one that waits for room may need theirs."""
        for rank in self._actors.keys() - self._calls.values():
            self._ray.kill(self._actors.pop(rank))
        [call], _ = self._ray.wait(list(self._calls))
        rank = self._calls.pop(call)
        try:
            reply = self._ray.get(call)
        except self._ray.exceptions.RayError as error:
            raise WorkerError(f"Ray gave up on a task, which has up to {_RETRIES + 1} tries: {error}") from error
        return rank, open_reply(reply, self._parcel.classes)

    def close(self) -> None:
        for actor in self._actors.values():
            self._ray.kill(actor)
        for call in () if self._actors else self._calls:
            self._ray.cancel(call, force=True)
