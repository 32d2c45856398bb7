"""What every part of `Dataset` shares: the view, the format, and the description."""

from dataclasses import replace
from functools import cached_property
from typing import Any, Self

from arrowset.api.description import Described
from arrowset.cache.fingerprint import fingerprint
from arrowset.formats.reader import Reader
from arrowset.formats.spec import PLAIN, Format
from arrowset.io.info import DatasetInfo
from arrowset.io.splits import NamedSplit
from arrowset.run.change import Op
from arrowset.run.runner import RunOptions, run_op
from arrowset.schema.features import Features
from arrowset.schema.fields import features_of
from arrowset.table.view import View


class DatasetBase(Described):
    """A view of rows, and the format in which they are read. Only the format and the description ever change."""

    _view: View
    _format: Format

    @classmethod
    def _of(
        cls, view: View, info: DatasetInfo | None = None, split: NamedSplit | str | None = None, format: Format = PLAIN
    ) -> Self:
        dataset = cls.__new__(cls)
        dataset._view, dataset._format = view, format
        dataset._describe(info, split)
        return dataset

    def _derive(self, view: View) -> Self:
        """A dataset like this one over `view`. New columns join those of the format."""
        format = self._format
        if format.columns is not None and view.schema is not self._view.schema:
            added = [name for name in view.names if name not in self._view]
            format = replace(format, columns=(*(name for name in format.columns if name in view), *added))
        return self._of(view, self._info_to_share(), self._split, format)

    def _run(self, op: Op, options: RunOptions) -> Self:
        return self._derive(run_op(op, self._view, options))

    @cached_property
    def _reader(self) -> Reader:
        return Reader(self._view, self._format)

    def _set_format(self, format: Format) -> None:
        format.check(self._view.names)
        self._format = format
        vars(self).pop("_reader", None)

    def __len__(self) -> int:
        return self._view.num_rows

    @property
    def features(self) -> Features:
        """The type of each column. This is a copy: to change a type, use `cast`."""
        return features_of(self._view.schema)

    @property
    def _fingerprint(self) -> str:
        return fingerprint(self)

    def __fingerprint__(self) -> object:
        return self._view, self._format

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_reader"}
