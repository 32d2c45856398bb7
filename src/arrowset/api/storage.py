"""The methods of `Dataset` and `DatasetDict` that save them, open what was saved, and publish them."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Self

from arrowset.api.base import DatasetBase
from arrowset.errors import ArgumentError, ArgumentTypeError, DatasetNotFoundError, listed
from arrowset.io.locations import PathLike, public
from arrowset.io.saved.layout import Saved, plain_name
from arrowset.io.saved.read import open_saved
from arrowset.io.saved.write import Parts, save
from arrowset.io.shards import Shards

if TYPE_CHECKING:
    from huggingface_hub import CommitInfo


class StorageMethods(DatasetBase):
    """Saving, opening and publishing one dataset."""

    def save_to_disk(
        self,
        dataset_path: PathLike,
        max_shard_size: int | str | None = None,
        num_shards: int | None = None,
        num_proc: int | None = None,
        storage_options: dict[str, Any] | None = None,
    ) -> None:
        """Write the dataset to a folder or an object store, in a layout that `datasets` also opens.

        The save is atomic, replaces a dataset that is already there, even this one, and leaves other files alone. It
        runs on threads, so `num_proc` is not needed.
        """
        save({None: self._to_save(max_shard_size, num_shards)}, dataset_path, storage_options)

    def _to_save(self, max_shard_size: int | str | None, num_shards: int | None) -> tuple[Saved, Shards]:
        saved = Saved(self._view, self._info, self._split, self._format)
        return saved, Shards(self._view, max_shard_size, num_shards, embed=True)

    @classmethod
    def _of_saved(cls, saved: Saved, keep_in_memory: bool | None) -> Self:
        return cls._of(saved.view.in_memory() if keep_in_memory else saved.view, saved.info, saved.split, saved.format)

    @classmethod
    def load_from_disk(
        cls,
        dataset_path: PathLike,
        keep_in_memory: bool | None = None,
        storage_options: dict[str, Any] | None = None,
        *,
        verify: bool = False,
    ) -> Self:
        """Open a saved dataset. `verify=True` also reads every byte and compares the checksums."""
        opened = open_saved(dataset_path, storage_options, verify)
        if isinstance(opened, dict):
            raise DatasetNotFoundError(f"{public(dataset_path)} holds a DatasetDict. Use arrowset.load_from_disk.")
        return cls._of_saved(opened, keep_in_memory)

    def push_to_hub(
        self,
        repo_id: str,
        config_name: str = "default",
        set_default: bool | None = None,
        split: str | None = None,
        data_dir: str | None = None,
        commit_message: str | None = None,
        commit_description: str | None = None,
        private: bool | None = None,
        token: str | None = None,
        revision: str | None = None,
        create_pr: bool | None = False,
        max_shard_size: int | str | None = None,
        num_shards: int | None = None,
        embed_external_files: bool = True,
        num_proc: int | None = None,
    ) -> "CommitInfo":
        """Publish the dataset as one split of a Hub repository, in one commit. Its other splits and configs stay."""
        from arrowset.io.hub.push import Push, push

        name = str(split or self._split or "train")
        shards = Shards(self._view, max_shard_size, num_shards, embed_external_files)
        commit = (commit_message, commit_description, private, revision, create_pr)
        return push({name: shards}, Push(repo_id, config_name, set_default, data_dir, *commit, False), token)


class DictStorageMethods(dict[Any, Any]):
    """Saving, opening and publishing the splits of a dataset together."""

    def save_to_disk(
        self,
        dataset_dict_path: PathLike,
        max_shard_size: int | str | None = None,
        num_shards: Mapping[str, int] | None = None,
        num_proc: int | None = None,
        storage_options: dict[str, Any] | None = None,
    ) -> None:
        """Write every split to a folder or an object store, in one atomic step. `num_shards` is given by split."""
        counts = self._shard_counts(num_shards)
        parts: Parts = {
            plain_name(str(name)): split._to_save(max_shard_size, counts.get(name)) for name, split in self.items()
        }
        save(parts, dataset_dict_path, storage_options)

    def _shard_counts(self, num_shards: Mapping[str, int] | None) -> Mapping[str, int]:
        for name, split in self.items():
            if not isinstance(split, StorageMethods):
                raise ArgumentTypeError(f"Split {name!r} must be a Dataset, but is of type {type(split).__name__}.")
        if num_shards is not None and not (
            isinstance(num_shards, Mapping) and all(name in self for name in num_shards)
        ):
            raise ArgumentError(f"num_shards must be a dict with a number for some of the splits {listed(self)}.")
        return num_shards or {}

    @classmethod
    def load_from_disk(
        cls,
        dataset_dict_path: PathLike,
        keep_in_memory: bool | None = None,
        storage_options: dict[str, Any] | None = None,
        *,
        verify: bool = False,
    ) -> Self:
        """Open a saved dict. `verify=True` also reads every byte and compares the checksums."""
        from arrowset.api.load import load_from_disk

        opened = load_from_disk(dataset_dict_path, keep_in_memory, storage_options, verify=verify)
        if not isinstance(opened, dict):
            raise DatasetNotFoundError(f"{public(dataset_dict_path)} holds one Dataset. Use arrowset.load_from_disk.")
        return cls(opened)

    def push_to_hub(
        self,
        repo_id: str,
        config_name: str = "default",
        set_default: bool | None = None,
        data_dir: str | None = None,
        commit_message: str | None = None,
        commit_description: str | None = None,
        private: bool | None = None,
        token: str | None = None,
        revision: str | None = None,
        create_pr: bool | None = False,
        max_shard_size: int | str | None = None,
        num_shards: Mapping[str, int] | None = None,
        embed_external_files: bool = True,
        num_proc: int | None = None,
    ) -> "CommitInfo":
        """Publish the splits as one config of a Hub repository, in one commit. They replace that config's splits."""
        from arrowset.io.hub.push import Push, push

        counts = self._shard_counts(num_shards)
        splits = {
            str(name): Shards(split._view, max_shard_size, counts.get(name), embed_external_files)
            for name, split in self.items()
        }
        commit = (commit_message, commit_description, private, revision, create_pr)
        return push(splits, Push(repo_id, config_name, set_default, data_dir, *commit, True), token)
