"""Reading the files of a plan: into views through the cache, or as sources for streams."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, chain
from typing import Any

from arrowset.errors import ArgumentError, DamagedDataError, DataFilesNotFoundError, listed
from arrowset.io.datafile import DataFile
from arrowset.io.download import DownloadConfig, download_all
from arrowset.io.info import DatasetInfo
from arrowset.io.readers import FORMATS, has_option, load_source, make_source
from arrowset.io.readers.source import FileSource, empty_table
from arrowset.io.resolve.detect import MEDIA_FORMATS, belongs_to, detect_format, is_archive
from arrowset.io.resolve.plan import Plan
from arrowset.io.resolve.trees import is_wanted
from arrowset.io.splits import ReadInstruction, SplitDict, SplitInfo
from arrowset.run.runner import RunOptions
from arrowset.schema.features import Features
from arrowset.schema.fields import features_of
from arrowset.table.concat import concat_rows
from arrowset.table.view import View

Files = dict[str, list[DataFile]]


@dataclass(frozen=True)
class Loader:
    """A plan, with the caller's `features` and reader `options`, which win over those of the dataset card."""

    plan: Plan
    features: Features | None
    options: Mapping[str, Any]
    download: DownloadConfig

    def views(self, wanted: Sequence[str], run: RunOptions, check_sizes: bool) -> tuple[dict[str, View], DatasetInfo]:
        """The splits by name, with the same features, and their info. Some that were not `wanted` may be absent."""
        format, files = self._files(wanted, run)
        views = {split: load_source(self._source(format, files, [split]), run) for split in files}
        schemas = [view.schema for view in views.values()]
        if not all(schema.equals(schemas[0], check_metadata=True) for schema in schemas):
            # Only the reader can widen without loss: `007` in a CSV file is gone once it has been read as a number.
            whole = load_source(self._source(format, files, list(files)), run)
            stops = accumulate(view.num_rows for view in views.values())
            views = {
                split: whole.slice(stop - view.num_rows, stop)
                for (split, view), stop in zip(views.items(), stops, strict=True)
            }
        if check_sizes and not self.options:
            self._check_sizes(views)
        return views, self._info(format, views)

    def stream(self, instruction: ReadInstruction) -> tuple[FileSource, DatasetInfo]:
        """The source of one split, or of several end to end, and its info."""
        if "[" in str(instruction):
            raise ArgumentError(
                f"A stream cannot be sliced as in {instruction}. Call skip(n) or take(n) on it instead."
            )
        format, files = self._files(instruction.split_names, None)
        info = replace(self.plan.info.copy(), builder_name=format, features=self._features)
        source = self._source(format, files, instruction.split_names)
        if source.declared is not None and source.columns is not None:
            info.features = features_of(View.from_table(empty_table(source.declared)).project(source.columns).schema)
        return source, info

    @property
    def _features(self) -> Features | None:
        return self.plan.info.features if self.features is None else self.features

    def _source(self, format: str, files: Files, splits: Sequence[str]) -> FileSource:
        of_card = {name: value for name, value in self.plan.options.items() if has_option(format, name)}
        if unknown := self.plan.options.keys() - of_card.keys():
            warnings.warn(
                f"The card's {listed(unknown)} are no options for {format} files, and are ignored.", stacklevel=4
            )
        options = {**of_card, **self.options}
        if format in MEDIA_FORMATS and not self._features:  # A split that lacks a class must number the rest alike.
            options["all_names"] = [file.plain_name for file in chain(*files.values())]
        return make_source(
            format, [file for split in splits for file in files[split]], features=self._features, **options
        )

    def _files(self, splits: Sequence[str], run: RunOptions | None) -> tuple[str, Files]:
        """The format, and the files of `splits` with archives opened up. For a `run`, they are downloaded."""
        splits = splits if self._features else list(self.plan.files)  # Otherwise each has a say in the features.
        format = self.plan.format or detect_format(chain(*self.plan.files.values()))
        files = self._of_format(format, {split: self.plan.files[split] for split in splits})
        if run is not None:
            local = iter(download_all([*chain(*files.values())], self.download, run.cache_dir))
            files = {split: [next(local) for _ in each] for split, each in files.items()}
        files = {split: [inner for file in each for inner in _unpacked(file)] for split, each in files.items()}
        found = list(chain(*files.values()))
        format = self.plan.format or (detect_format(found) if any(file.member for file in found) else format)
        if format is None:
            raise DataFilesNotFoundError(
                f"No file in {self.plan.where} has a known format: {listed((file.name for file in found), 3)}. "
                f"Pass the files as data_files, with one of these as the first argument: {listed(FORMATS)}."
            )
        return format, self._of_format(format, files)

    def _of_format(self, format: str | None, files: Files) -> Files:
        """A builder that the caller named gets every file, except that media folders hold much that is not media."""
        if format is None or (self.plan.format and format not in MEDIA_FORMATS):
            return files
        metadata = self.options.get("metadata_filenames")
        chosen = {split: [file for file in each if belongs_to(format, file, metadata)] for split, each in files.items()}
        for split in (split for split, each in chosen.items() if not each):
            raise DataFilesNotFoundError(
                f"Split {split!r} of {self.plan.where} has no {format} files, only "
                f"{listed((file.name for file in files[split]), 3)}. Choose the files with data_files=."
            )
        return chosen

    def _check_sizes(self, views: Mapping[str, View]) -> None:
        for split, declared in (self.plan.info.splits or {}).items():
            if split in views and declared.num_examples not in (0, views[split].num_rows):
                raise DamagedDataError(
                    f"Split {split!r} of {self.plan.where} has {views[split].num_rows:,} rows, but its card says "
                    f'{declared.num_examples:,}. If the card is out of date, pass verification_mode="no_checks".'
                )

    def _info(self, format: str, views: Mapping[str, View]) -> DatasetInfo:
        info = replace(self.plan.info, builder_name=format, features=None)
        measured = {
            split: SplitInfo(
                split, int(view.row_bytes() * view.num_rows), view.num_rows, dataset_name=info.dataset_name
            )
            for split, view in views.items()
        }
        known = {**(info.splits or {}), **measured}
        info.splits = SplitDict({split: known[split] for split in self.plan.files if split in known})
        info.download_size = sum(file.size for file in chain(*self.plan.files.values()))
        info.dataset_size = sum(split.num_bytes for split in info.splits.values())
        info.size_in_bytes = info.download_size + info.dataset_size
        return info


def _unpacked(file: DataFile) -> list[DataFile]:
    return [member for member in file.members() if is_wanted(str(member.member))] if is_archive(file) else [file]


def select_rows(views: Mapping[str, View], instruction: ReadInstruction) -> View:
    """The rows that a split expression picks."""
    terms = instruction.to_absolute({split: view.num_rows for split, view in views.items()})
    return concat_rows([views[split].slice(rows.start, rows.start + len(rows)) for split, rows in terms])
