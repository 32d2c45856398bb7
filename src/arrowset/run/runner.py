"""Running an operation or a source: in memory, through the cache, or into a file that the caller names."""

import logging
from contextlib import closing
from dataclasses import replace

from arrowset.cache.contents import hashing_for
from arrowset.cache.fingerprint import fingerprint, survey
from arrowset.cache.packages import own_version
from arrowset.cache.store import TEMPORARY, folders_of, place_of, root_of
from arrowset.config import cache_root, is_caching_enabled
from arrowset.run.build import Build
from arrowset.run.change import Op, Source
from arrowset.run.inline import outcomes, with_progress
from arrowset.run.job import Job, OpJob, SourceJob, label_of
from arrowset.run.merge import merge_in_memory
from arrowset.run.named import through_named_file
from arrowset.run.options import RunOptions
from arrowset.run.pieces import MemoryPiece
from arrowset.run.witness import current_rank
from arrowset.table.view import View

__all__ = ["RunOptions", "current_rank", "run_op", "run_source"]

logger = logging.getLogger(__name__)

_DEFAULTS = RunOptions()


def run_op(op: Op, view: View, options: RunOptions = _DEFAULTS) -> View:
    """The result of `op` over `view`. The columns that it keeps are not copied."""
    job = OpJob(op, view, on_workers=options.on_workers, resumable=not _stays_in_memory(view, options))
    is_whole = options.cache_file_name is not None or options.new_fingerprint is not None
    reads = view if is_whole else view.project(list(dict.fromkeys(op.reads(view))))
    return _beside(view, job, options, (op.batch_rows(view), view.names, reads))


def run_source(source: Source, options: RunOptions = _DEFAULTS, beside: View | None = None) -> View:
    """The rows of `source`, widened to one schema. One that is made from a view is kept `beside` it, as by `run_op`."""
    if beside is not None:
        return _beside(beside, SourceJob(source), options, beside if options.new_fingerprint else ())
    view = _through_cache(SourceJob(source), options, str(cache_root(options.cache_dir)), ())
    return view.in_memory() if options.keep_in_memory else view


def _stays_in_memory(view: View, options: RunOptions) -> bool:
    return options.keep_in_memory or not (options.cache_file_name or options.cache_dir or view.files)


def _beside(view: View, job: Job, options: RunOptions, subject: object) -> View:
    """Keep the result where `view` is: in memory, in temporary files, or in the same cache."""
    in_memory = _stays_in_memory(view, options)
    if in_memory and not options.on_workers:
        return _in_memory(job, options)
    folders = folders_of(file.path for file in view.files)
    root = str(cache_root(options.cache_dir or root_of(folders)))
    is_temporary = any(place and place[1] == TEMPORARY for place in map(place_of, folders))
    if in_memory or (is_temporary and options.cache_file_name is None):
        with hashing_for(root):
            result = Build(job, options, root, survey(job.work), {}).temporary(unlinked=in_memory)
        return result.in_memory(sharing=view) if in_memory else result
    return _through_cache(job, options, root, subject)


def _through_cache(job: Job, options: RunOptions, root: str, subject: object) -> View:
    reuse = is_caching_enabled() if options.load_from_cache_file is None else options.load_from_cache_file
    with hashing_for(root) as hashed:
        found = survey(job.work)
        if options.new_fingerprint is not None:
            found = replace(found, digest=options.new_fingerprint, problem=None)
        is_kept = found.problem is None and (reuse or is_caching_enabled() or options.cache_file_name is not None)
        key = fingerprint((own_version(), found.digest, subject)) if is_kept else None
        build = Build(job, options, root, found, dict(hashed))
        if found.problem and reuse:
            logger.warning(
                "%s is computed again on every call, since %s. To cache it, create that object inside the function, "
                "give its class a __fingerprint__ method, or pass new_fingerprint.",
                *(label_of(job.work, options.desc), found.problem),
            )
        if options.cache_file_name is not None:
            return through_named_file(build, key, reuse)
        return build.temporary(unlinked=options.keep_in_memory) if key is None else build.cached(key, reuse)


def _in_memory(job: Job, options: RunOptions) -> View:
    with job.progress(options.desc, 0) as bar, closing(outcomes(job, range(job.total))) as units:
        pieces = [
            MemoryPiece(change, outcome[0].start, job.dtype)
            for outcome in units
            for change in with_progress(job, outcome, bar.advance)
        ]
    return merge_in_memory(pieces, job.source)
