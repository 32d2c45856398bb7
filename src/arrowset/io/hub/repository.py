"""Listing and fetching the files of a dataset repository.

A revision is resolved to one commit first, so all files of a load belong together. The listing is kept in the cache:
it spares requests while the commit stays the same, and stands in for the Hub when that cannot be reached.
"""

import json
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote

import xxhash
from huggingface_hub import HfApi, constants, errors, hf_hub_download, try_to_load_from_cache
from huggingface_hub.hf_api import RepoFile

from arrowset.config import cache_root
from arrowset.errors import DatasetNotFoundError, RemoteError
from arrowset.io.atomic import atomic_file
from arrowset.io.datafile import DataFile
from arrowset.io.download import DownloadConfig, is_offline
from arrowset.io.locations import PathLike
from arrowset.io.network import attempt
from arrowset.io.remote import Remote, RemoteFile
from arrowset.io.resolve.trees import ListedTree


@dataclass(frozen=True)
class HubFile(RemoteFile):
    """A file at one commit. Copies go to the cache of huggingface_hub, which other libraries share."""

    repo_id: str
    commit: str
    path: str

    def check_unchanged(self) -> None:
        """A commit never changes."""

    def cached(self, config: DownloadConfig) -> str | None:
        """The path of a whole copy that is already here."""
        cache = None if config.cache_dir is None else Path(config.cache_dir)
        found = try_to_load_from_cache(self.repo_id, self.path, cache, self.commit, "dataset")
        return found if isinstance(found, str) and Path(found).stat().st_size == self.size else None

    def download(self, config: DownloadConfig, cache_dir: PathLike | None) -> str:
        if (found := self.cached(config)) and not config.force_download:
            return found
        if is_offline(config):
            raise RemoteError(f"{self.path} of {self.repo_id} is not in the cache, and offline mode is on.")

        def fetch(force: bool) -> str:
            return hf_hub_download(
                self.repo_id,
                self.path,
                repo_type="dataset",
                revision=self.commit,
                cache_dir=None if config.cache_dir is None else Path(config.cache_dir),
                force_download=force,
                token=config.token,
                user_agent=config.user_agent,
            )

        path = attempt(lambda: fetch(config.force_download), self.remote.url, config.token)
        return self.cached(config) or attempt(lambda: fetch(True), path, config.token)  # Mends a copy cut short.


def hub_tree(repo_id: str, revision: str | None, config: DownloadConfig, cache_dir: PathLike | None) -> ListedTree:
    """The files of a repository at a branch, tag or commit."""
    listing = _listing(repo_id, revision or "main", config, cache_dir)
    repo_id, commit = listing["id"], listing["commit"]
    options = {"token": config.token, "endpoint": constants.ENDPOINT}
    files = {}
    for path, (size, blob) in listing["files"].items():
        remote = Remote(f"hf://datasets/{repo_id}@{commit}/{path}", options)
        file = HubFile(remote, size, blob, repo_id, commit, path)
        stored = (is_offline(config) and file.cached(config)) or file  # So that a stream, too, can work offline.
        files[path] = DataFile(f"hf://datasets/{repo_id}/{path}", size, stored)
    return ListedTree(f"hf://datasets/{repo_id}", files)


def _listing(repo_id: str, revision: str, config: DownloadConfig, cache_dir: PathLike | None) -> dict[str, Any]:
    key = xxhash.xxh3_128_hexdigest(f"{constants.ENDPOINT} {repo_id} {quote(revision)}".encode())
    path = cache_root(cache_dir) / "downloads" / key / "listing"
    known: dict[str, Any] | None = json.loads(path.read_bytes()) if path.exists() else None
    if is_offline(config):
        if known is None:
            raise RemoteError(f"{repo_id} is not in the cache, and offline mode is on. Load it once while online.")
        return known
    api = HfApi(token=config.token)
    try:
        listing = attempt(lambda: _ask(api, repo_id, revision, known), f"hf://datasets/{repo_id}", config.token)
    except RemoteError as error:
        if known is None:
            raise
        warnings.warn(f"{error} Using the cached commit {known['commit'][:8]} of {repo_id}.", stacklevel=5)
        return known
    if listing != known:
        with atomic_file(path) as file:
            file.write(json.dumps(listing).encode())
    return listing


def _ask(api: HfApi, repo_id: str, revision: str, known: dict[str, Any] | None) -> dict[str, Any]:
    try:
        found = api.dataset_info(repo_id, revision=revision, timeout=constants.HF_HUB_ETAG_TIMEOUT)
        if known and known["commit"] == found.sha:
            return known
        entries = list(api.list_repo_tree(found.id, recursive=True, revision=found.sha, repo_type="dataset"))
    except errors.RevisionNotFoundError:
        raise DatasetNotFoundError(f"The dataset {repo_id} on the Hub has no revision {revision!r}.") from None
    except errors.GatedRepoError:
        raise DatasetNotFoundError(f"{repo_id} is gated. Ask for access on its Hub page, and pass token=.") from None
    except errors.RepositoryNotFoundError:
        raise DatasetNotFoundError(
            f"{repo_id} is neither a local path nor a dataset on the Hub. If it is private, log in or pass token=."
        ) from None
    files = {entry.path: [entry.size, entry.blob_id] for entry in entries if isinstance(entry, RepoFile)}
    return {"id": found.id, "commit": found.sha, "files": files}
