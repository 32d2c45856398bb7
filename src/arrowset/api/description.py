"""The description and split name that datasets and streams carry along."""

from typing import Any

from arrowset.io.info import DatasetInfo
from arrowset.io.splits import NamedSplit
from arrowset.schema.features import Features

_BLANK = DatasetInfo()


def _of_info(name: str) -> Any:
    return property(lambda self: getattr(self.info, name), doc=f"The `{name}` of `info`.")


class Described:
    """Derived datasets share one `DatasetInfo`, until a caller asks for it and so may change it."""

    _info: DatasetInfo
    _split: Any
    _owns_info = False

    def _describe(self, info: DatasetInfo | None, split: NamedSplit | str | None) -> None:
        self._info, self._split = info or _BLANK, split

    def _info_to_share(self) -> DatasetInfo:
        return self._info.copy() if self._owns_info else self._info

    @property
    def features(self) -> Features | None:
        """The type of each column, where it is known."""
        return self._info.features

    @property
    def info(self) -> DatasetInfo:
        """The description, origin and features."""
        if not self._owns_info:
            self._info, self._owns_info = self._info.copy(), True
            self._info.features = self.features
        return self._info

    @property
    def split(self) -> NamedSplit | str | None:
        """The name of the split that the rows come from."""
        return self._split  # type: ignore[no-any-return]

    builder_name = _of_info("builder_name")
    citation = _of_info("citation")
    config_name = _of_info("config_name")
    dataset_size = _of_info("dataset_size")
    description = _of_info("description")
    download_checksums = _of_info("download_checksums")
    download_size = _of_info("download_size")
    homepage = _of_info("homepage")
    license = _of_info("license")
    size_in_bytes = _of_info("size_in_bytes")
    supervised_keys = _of_info("supervised_keys")
    version = _of_info("version")
