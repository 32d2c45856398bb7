"""Finding the result of a job in the cache, or building it there."""

import errno
import logging
import os
from contextlib import suppress
from functools import cached_property
from typing import Any

from arrowset.cache.contents import have_changed, mapped_digest
from arrowset.cache.fingerprint import Survey
from arrowset.cache.inputs import Inputs, as_left, first_changed, merge_inputs
from arrowset.cache.locks import lock
from arrowset.cache.randomness import Draws
from arrowset.cache.records import write_record
from arrowset.cache.store import TEMPORARY, Entry, entry_names, folders_of, remove_unused
from arrowset.errors import DamagedDataError
from arrowset.run.change import assemble
from arrowset.run.job import Job, label_of
from arrowset.run.merge import merge_files
from arrowset.run.options import RunOptions
from arrowset.run.parts import Part, committed_parts, files_of, gaps, has_files
from arrowset.run.pieces import Folder
from arrowset.run.schedule import run_on_workers
from arrowset.run.task import Task
from arrowset.run.witness import RANDOM, RANKS
from arrowset.table.files import ArrowFile
from arrowset.table.selection import Indices
from arrowset.table.view import View

logger = logging.getLogger(__name__)


class Build:
    """One call's way to the result of `job`, with the cache at `root`.

    `hashed` are the signatures that the files in the key had. `manifest` describes the result, once there is one.
    """

    def __init__(self, job: Job, options: RunOptions, root: str, found: Survey, hashed: dict[str, str]) -> None:
        self.job, self.options, self.root = job, options, root
        self.manifest: dict[str, Any] = {}
        self._found, self._hashed = found, hashed
        self._label = label_of(job.work, options.desc)

    @cached_property
    def _draws(self) -> Draws:
        return Draws(self._found.generators)

    @cached_property
    def _known(self) -> dict[str, str]:
        mode = "split" if self.options.on_workers else "serial"  # The same seed gives other draws on workers.
        seeds = {} if self.job.work.threads else self._draws.seeds()
        known = {RANDOM + name: f"{mode}-{seed}" for name, seed in seeds.items()}
        return {**known, RANKS: f"{self.options.executor}-{self.options.processes}"}

    def cached(self, key: str, reuse: bool) -> View:
        """The result under `key`. Of all who want it at once, one computes it."""
        if reuse and (view := self._find(key)) is not None:
            return view
        with lock(self.root, key, on_wait=self._say_waiting):
            if reuse and (view := self._find(key)) is not None:
                return view
            entry, parts = (self._resume(key) if reuse else None) or (None, [])
            remove_unused(self.root, key, finished=False)
            entry = entry or Entry.create(self.root, key)
            view = self._compute(entry, parts)
            remove_unused(self.root, key)
            if self.manifest["void"]:
                entry.discard()  # A function that returns nothing is run for its effects, so it must run every time.
            return view

    def temporary(self, *, unlinked: bool = False) -> View:
        """The result, in files that last as long as this process, or with `unlinked` only while they are open."""
        entry = Entry.temporary(self.root)
        view = self._compute(entry, [])
        if unlinked:
            entry.discard()
        return view

    def accepts(self, manifest: dict[str, Any]) -> bool:
        """Whether a stored result still holds. If so, the random generators are left as computing it would."""
        inputs = manifest["inputs"]
        if inputs and self.options.new_fingerprint is None:
            if changed := first_changed(inputs, self._known):
                logger.info("%s is computed again, since its input %r has changed.", self._label, changed)
                return False
            self._draws.restore(manifest["random"])
        return True

    def _say_waiting(self) -> None:
        logger.warning("Waiting for another process, which is computing %s.", self._label)

    def _find(self, key: str) -> View | None:
        names = entry_names(self.root, key)
        for name in names:
            entry = Entry(self.root, key, name)
            manifest = entry.manifest()
            if manifest is None or manifest["filled_from"] != self._digest_of(manifest["filled"]):
                continue
            try:
                view = self._open(entry, manifest)
            except (DamagedDataError, FileNotFoundError):
                logger.warning("The cached files in %s are damaged, and are built again.", entry.folder)
                continue
            if self.accepts(manifest):
                with suppress(OSError):  # The cache may be read-only.
                    entry.keep_only(manifest["sizes"])
                    entry.touch()
                    if len(names) > 1:
                        remove_unused(self.root, key)
                self.manifest = manifest
                return view
        return None

    def _resume(self, key: str) -> tuple[Entry, list[Part]] | None:
        for name in entry_names(self.root, key)[:1]:
            entry = Entry(self.root, key, name)
            parts = committed_parts(entry.folder) if os.path.isdir(entry.folder) and not entry.manifest() else None
            inputs = _inputs_of(parts or [])
            states = {name: state for part in parts or [] for name, state in part.get("random", {}).items()}
            kept = [part for part in parts or [] if not part.get("stateful")]
            # Draws go on from the last part, so they allow no gaps before it.
            if kept and (kept == parts or not states) and self.accepts({"inputs": inputs, "random": states}):
                kept[0]["inputs"] = inputs  # An input is noted once, perhaps in a part that is dropped.
                write_record(entry.path(kept[0]["name"]), kept[0])
                entry.keep_only(files_of(kept))
                return entry, kept
        return None

    def _compute(self, entry: Entry, parts: list[Part]) -> View:
        try:
            parts = sorted(parts + self._run(entry, parts), key=lambda part: part["span"])
            manifest = merge_files(parts, Folder(entry.folder, self.job.dtype), self.job.source)
        except BaseException as error:
            if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
                error.add_note(f"The cache is in {self.root}. Run `arrowset cache prune`, or set ARROWSET_CACHE.")
            self._keep_committed(entry)
            raise
        self.manifest = manifest = manifest | self._provenance(entry, parts, manifest["filled"])
        view = self._open(entry, manifest)
        entry.finish(manifest)
        entry.keep_only(manifest["sizes"])
        return view

    def _provenance(self, entry: Entry, parts: list[Part], filled: list[str]) -> dict[str, Any]:
        """The half of a manifest that says what the result came from."""
        source, inputs = self.job.source, _inputs_of(parts)
        drawn = [key.removeprefix(RANDOM) for key in inputs if key.startswith(RANDOM)]
        if drawn and self.options.on_workers:
            self._draws.advance(drawn)
        is_sound = not have_changed(self._hashed)
        if not is_sound:
            inputs["source:edited while it was read"] = "never reused"
        is_pure = self.job.work.threads and is_sound and entry.key != TEMPORARY and not self.options.new_fingerprint
        return {
            # A function may give other values each time that it runs, so only a pure result is named by its key.
            "token": entry.key + self._digest_of(filled) if is_pure else entry.name,
            "void": source is not None and all(part["void"] for part in parts),
            "origin": self._label,
            "sources": [] if source is None else folders_of(file.path for file in source.files),
            "filled_from": self._digest_of(filled),
            "inputs": as_left(inputs),
            "random": self._draws.states(drawn) if drawn else {},
        }

    def _run(self, entry: Entry, done: list[Part]) -> list[Part]:
        job, spans = self.job, gaps(done, self.job.total)
        task = Task(job, self.root, entry.folder, self._found, self._known)
        with job.progress(self.options.desc, sum(job.weight(range(*part["span"])) for part in done)) as bar:
            if self.options.on_workers and spans:
                task.seeds = {} if job.work.threads else self._draws.seeds()
                return run_on_workers(task, spans, self.options, bar.advance)
            if not job.work.threads:
                task.draws = self._draws
            return [part for span in spans for part in task(span, bar.advance)]

    def _keep_committed(self, entry: Entry) -> None:
        with suppress(OSError):
            parts = committed_parts(entry.folder)
            if parts and entry.key != TEMPORARY and not have_changed(self._hashed):
                entry.keep_only(files_of(parts))
            else:
                entry.discard()

    def _digest_of(self, names: list[str]) -> str:
        """Columns that were filled from the source are inputs too, though the operation never read them."""
        return self.job.source.project(names).digest(mapped_digest) if names and self.job.source is not None else ""

    def _open(self, entry: Entry, manifest: dict[str, Any]) -> View:
        num_rows, token = manifest["num_rows"], manifest["token"]
        files = [ArrowFile(entry.path(name), token, entry) for name in manifest["files"]]
        new = View.from_files(files) if files else None
        rows: Indices | range = range(manifest["first"], manifest["first"] + num_rows)
        if manifest["index"]:
            rows = Indices.from_file(ArrowFile(entry.path(manifest["index"]), f"{token}:rows", entry))
        counts = {len(rows), num_rows if new is None else new.num_rows}
        if counts != {num_rows} or not has_files(entry.folder, manifest["sizes"]):
            raise DamagedDataError(f"The files in {entry.folder} are not as they were written. Run the call again.")
        return assemble(manifest["names"], num_rows, new, self.job.source, rows)


def _inputs_of(parts: list[Part]) -> Inputs:
    inputs: Inputs = {}
    for part in parts:
        merge_inputs(inputs, part["inputs"])
    return inputs
