"""Publishing splits to the Hub as Parquet files and a card, in one commit.

The files are uploaded one at a time and become visible only with the commit, so a failed push changes nothing, and
the disk never holds more than one shard. The commit names its parent. If someone else got in first, the card is
worked out again from theirs.
"""

import glob
import posixpath
import re
import tempfile
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from huggingface_hub import CommitInfo, CommitOperationAdd, CommitOperationDelete, HfApi, errors

from arrowset.errors import ArgumentError, RemoteError
from arrowset.io.download import DownloadConfig
from arrowset.io.hub.repository import hub_tree
from arrowset.io.network import attempt
from arrowset.io.resolve.card import CARD_FILE, DEFAULT_CONFIG, Card
from arrowset.io.resolve.detect import data_among, detect_format, detect_splits
from arrowset.io.resolve.plan import read_card
from arrowset.io.resolve.trees import ListedTree
from arrowset.io.shards import Shards
from arrowset.io.splits import check_split_name
from arrowset.io.writers.parquet import write_parquet
from arrowset.progress import Progress
from arrowset.schema.card import to_card
from arrowset.schema.features import Features
from arrowset.schema.fields import features_of
from arrowset.table.view import View

T = TypeVar("T")

_PARQUET_OPTIONS = {"write_page_index": True, "use_content_defined_chunking": True}
_MOST_CONFLICTS = 5
_CONFLICT = (409, 412)
_INSTEAD = "Push all splits together as a DatasetDict, or use another config_name."


@dataclass(frozen=True)
class Push:
    """The arguments of `push_to_hub`. With `whole_config`, splits that are not among those pushed are removed."""

    repo_id: str
    config_name: str
    set_default: bool | None
    data_dir: str | None
    commit_message: str | None
    commit_description: str | None
    private: bool | None
    revision: str | None
    create_pr: bool | None
    whole_config: bool

    @property
    def folder(self) -> str:
        return (self.data_dir or ("data" if self.config_name == DEFAULT_CONFIG else self.config_name)).strip("/")

    def pattern(self, split: str) -> str:
        return f"{self.folder}/{split}-*"


def push(splits: Mapping[str, Shards], request: Push, token: str | None) -> CommitInfo:
    """Upload `splits` and commit them. Returns what the Hub says of the commit."""
    features = _shared_features({check_split_name(split): shards.view for split, shards in splits.items()})
    if request.config_name == "data" or not re.fullmatch(r"[^<>:/\\|?*\[\]]+", request.config_name):
        raise ArgumentError(f"{request.config_name!r} cannot name a config, since it also names a folder.")
    repository = _Repository(request, token)
    sizes: dict[str, dict[str, Any]] = {split: {"name": split} for split in splits}
    _updated_card(*repository.read()[:2], request, features, sizes)  # Fails now, and not after the upload.
    additions: list[CommitOperationAdd] = []
    with Progress("Uploading", sum(shards.view.num_rows for shards in splits.values())) as progress:
        for split, shards in splits.items():
            sizes[split] |= {"num_bytes": 0, "num_examples": shards.view.num_rows}
            for index in range(shards.count):
                with tempfile.NamedTemporaryFile(suffix=".parquet") as file:
                    size = write_parquet(shards.tables(index), shards.view.schema, file.name, _PARQUET_OPTIONS)
                    sizes[split]["num_bytes"] += size
                    name = f"{request.folder}/{split}-{shards.suffix(index)}.parquet"
                    additions.append(repository.upload(name, Path(file.name)))
                progress.advance(len(shards.rows(index)))
    for _ in range(_MOST_CONFLICTS):
        tree, card, parent = repository.read()
        obsolete = _obsolete(tree, card, request, list(splits)) - {addition.path_in_repo for addition in additions}
        card = _updated_card(tree, card, request, features, sizes)
        changes = [
            *additions,
            *map(CommitOperationDelete, sorted(obsolete)),
            CommitOperationAdd(CARD_FILE, card.to_bytes()),
        ]
        if commit := repository.commit(changes, parent):
            return commit
    raise RemoteError(f"{request.repo_id} kept changing while we tried to commit to it. Push again later.")


def _shared_features(views: Mapping[str, View]) -> Features:
    if not views:
        raise ArgumentError("There are no splits to push.")
    (first, features), *others = ((split, features_of(view.schema)) for split, view in views.items())
    for split, other in others:
        if other != features:
            raise ArgumentError(f"Splits need equal features, but {first!r} has {features} and {split!r} has {other}.")
    return features


class _Repository:
    """The repository and branch that are pushed to. They are created if need be."""

    def __init__(self, request: Push, token: str | None) -> None:
        self._request = request
        self._token = token
        self._api = HfApi(token=token)
        self._id = request.repo_id
        self._id = self._call(self._create)
        self._target: dict[str, Any] = {
            "repo_type": "dataset",
            "revision": request.revision,
            "create_pr": request.create_pr,
        }

    def _call(self, action: Callable[[], T], again: bool = True) -> T:
        return attempt(action, f"hf://datasets/{self._id}", self._token, again)

    def _create(self) -> str:
        api, revision = self._api, self._request.revision
        try:
            repo_id = api.dataset_info(self._id).id
        except errors.RepositoryNotFoundError:
            repo_id = api.create_repo(
                self._id, repo_type="dataset", private=self._request.private, exist_ok=True
            ).repo_id
        if (
            revision
            and not revision.startswith("refs/")
            and not api.revision_exists(repo_id, revision, repo_type="dataset")
        ):
            api.create_branch(repo_id, branch=revision, repo_type="dataset", exist_ok=True)
        return str(repo_id)

    def read(self) -> tuple[ListedTree, Card, str | None]:
        """The files and the card at the head of the branch, and its commit."""
        head = self._call(lambda: self._api.dataset_info(self._id, revision=self._request.revision).sha)
        config = DownloadConfig(token=self._token)
        tree = hub_tree(self._id, head, config, None)
        return tree, read_card(tree, config, None), head

    def upload(self, name: str, path: Path) -> CommitOperationAdd:
        """Send a file ahead of the commit, after which the local one may go."""
        addition = CommitOperationAdd(name, path)
        self._call(lambda: self._api.preupload_lfs_files(self._id, [addition], **self._target))
        if addition.path_or_fileobj != b"":  # The Hub wants this one inside the commit.
            return CommitOperationAdd(name, path.read_bytes())
        return addition

    def commit(self, changes: list[Any], parent: str | None) -> CommitInfo | None:
        """Commit on top of `parent`. Returns None if the branch has moved on."""

        def send() -> CommitInfo | None:
            try:
                commit: CommitInfo = self._api.create_commit(
                    self._id,
                    changes,
                    commit_message=self._request.commit_message or "Upload dataset",
                    commit_description=self._request.commit_description,
                    parent_commit=parent,
                    **self._target,
                )
            except errors.HfHubHTTPError as error:
                if error.response.status_code in _CONFLICT:
                    return None
                raise
            return commit

        return self._call(send, again=False)


def _obsolete(tree: ListedTree, card: Card, request: Push, splits: list[str]) -> set[str]:
    """The shards that an earlier push wrote for what is now replaced. Other files are never deleted."""
    if request.whole_config:
        splits = [*splits, *(card.data_files(card.by_config("configs").get(request.config_name, {})) or ())]
    names = (name for split in splits for name in tree.match(request.pattern(split)))
    return {name for name in names if re.search(r"-\d{5}-of-\d{5}(-\w+)?\.parquet$", name)}


def _updated_card(
    tree: ListedTree, card: Card, request: Push, features: Features, sizes: Mapping[str, dict[str, Any]]
) -> Card:
    name = request.config_name
    configs = _configs(tree, card, request)
    infos = card.by_config("dataset_info")
    earlier = _paths_of(tree, card, configs[name]) if name in configs and not request.whole_config else {}
    kept = [split for split in earlier if split not in sizes]
    formats = {detect_format(tree.match(path).values()) for split in kept for path in earlier[split]}
    if formats - {None, "parquet"}:
        raise ArgumentError(f"The other splits of {request.repo_id} are not Parquet files. {_INSTEAD}")
    if kept and (declared := card.info(name).features) not in (None, features):
        raise ArgumentError(
            f"The other splits of {request.repo_id} have the features {declared}, and this one has {features}. "
            + _INSTEAD
        )
    paths = {**earlier, **{split: [request.pattern(split)] for split in sizes}}
    data_files = [{"split": split, "path": each[0] if len(each) == 1 else each} for split, each in paths.items()]
    was_default = configs.get(name, {}).get("default", False)
    configs[name] = {"config_name": name, "data_files": data_files}
    if request.set_default and name != DEFAULT_CONFIG and DEFAULT_CONFIG in configs:
        raise ArgumentError(f"set_default needs the config named {DEFAULT_CONFIG!r} to be renamed or removed first.")
    if request.set_default or was_default:
        configs = {key: {k: v for k, v in config.items() if k != "default"} for key, config in configs.items()}
        configs[name]["default"] = True
    recorded = {entry["name"]: entry for entry in infos.get(name, {}).get("splits") or ()} | dict(sizes)
    infos[name] = {"config_name": name, "features": to_card(features)}
    if all(split in recorded for split in paths):
        splits = [recorded[split] for split in paths]
        infos[name] |= {"splits": splits, "dataset_size": sum(split.get("num_bytes", 0) for split in splits)}
    return Card(
        card.where, {**card.metadata, "dataset_info": [*infos.values()], "configs": [*configs.values()]}, card.text
    )


def _configs(tree: ListedTree, card: Card, request: Push) -> dict[str, dict[str, Any]]:
    """The card's configs. If it has none, the one that the files imply is spelled out, so that a push hides no data."""
    if configs := card.by_config("configs"):
        return configs
    format = detect_format(tree.match("**").values())
    if format is None or (request.config_name == DEFAULT_CONFIG and format != "parquet"):
        return {}
    data_files = [{"split": split, "path": paths} for split, paths in _paths_of(tree, card, {}).items()]
    return {DEFAULT_CONFIG: {"config_name": DEFAULT_CONFIG, "data_files": data_files}}


def _paths_of(tree: ListedTree, card: Card, config: Mapping[str, Any]) -> dict[str, list[str]]:
    """The paths or patterns of each split of a config, from the root of the repository."""
    folder = str(config.get("data_dir") or "")
    if given := card.data_files(config):
        return {split: [posixpath.join(folder, path) for path in paths] for split, paths in given.items()}
    files = data_among(tree.match(folder))
    paths = {file.name: glob.escape(path) for path, file in files.items()}
    return {split: [paths[file.name] for file in members] for split, members in detect_splits(files).items() if members}
