"""What is known about a dataset besides its rows: the content of `dataset_info.json`."""

import copy
import dataclasses
import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Self

from arrowset.errors import ArgumentError
from arrowset.io.atomic import atomic_file
from arrowset.io.locations import PathLike, join, read_bytes
from arrowset.io.splits import SplitDict
from arrowset.schema.features import Features

INFO_FILE = "dataset_info.json"
_PROSE = ("description", "citation", "homepage", "license")


@dataclass(eq=False, repr=False)
class Version:
    """A version of a dataset, `major.minor.patch`. It compares with its string."""

    version_str: str
    description: str | None = None
    major: int = dataclasses.field(init=False)
    minor: int = dataclasses.field(init=False)
    patch: int = dataclasses.field(init=False)

    def __post_init__(self) -> None:
        if not re.fullmatch(r"\d+\.\d+\.\d+", self.version_str):
            raise ArgumentError(f"{self.version_str!r} is not a version. Write three numbers, as in 1.0.0.")
        self.major, self.minor, self.patch = map(int, self.version_str.split("."))

    def __repr__(self) -> str:
        return f"{self.major}.{self.minor}.{self.patch}"

    def __eq__(self, other: object) -> bool:
        return str(self) == str(other)

    def __lt__(self, other: "Version | str") -> bool:
        that = Version(str(other))
        return (self.major, self.minor, self.patch) < (that.major, that.minor, that.patch)

    def __hash__(self) -> int:
        return hash(str(self))


@dataclass
class SupervisedKeysData:
    """The columns that hold the input and the label."""

    input: str = ""
    output: str = ""


@dataclass(repr=False)
class DatasetInfo:
    """The description, origin, features and split sizes of a dataset."""

    description: str = ""
    citation: str = ""
    homepage: str = ""
    license: str = ""
    features: Features | None = None
    post_processed: Any = None
    supervised_keys: Any = None
    builder_name: str | None = None
    dataset_name: str | None = None
    config_name: str | None = None
    version: Any = None
    splits: Any = None
    download_checksums: dict[str, Any] | None = None
    download_size: int | None = None
    post_processing_size: int | None = None
    dataset_size: int | None = None
    size_in_bytes: int | None = None

    def __post_init__(self) -> None:
        if self.features is not None and not isinstance(self.features, Features):
            self.features = Features.from_dict(self.features)
        if isinstance(self.version, Mapping):
            self.version = Version(self.version["version_str"], self.version.get("description"))
        elif isinstance(self.version, str):
            self.version = Version(self.version)
        if self.splits is not None and not isinstance(self.splits, SplitDict):
            self.splits = SplitDict.from_split_dict(self.splits)
        if isinstance(self.supervised_keys, Mapping):
            self.supervised_keys = SupervisedKeysData(**self.supervised_keys)
        elif isinstance(self.supervised_keys, tuple | list):
            self.supervised_keys = SupervisedKeysData(*self.supervised_keys)

    def __repr__(self) -> str:
        return f"DatasetInfo({', '.join(f'{name}={value!r}' for name, value in vars(self).items() if value)})"

    def copy(self) -> Self:
        """A copy that shares nothing with this one."""
        return copy.deepcopy(self)

    def update(self, other_dataset_info: "DatasetInfo", ignore_none: bool = True) -> None:
        """Take over the fields of another info, except by default those that are None."""
        given = vars(other_dataset_info.copy())
        vars(self).update({name: value for name, value in given.items() if value is not None or not ignore_none})

    @classmethod
    def from_merge(cls, dataset_infos: Iterable["DatasetInfo | None"]) -> "DatasetInfo":
        """The info of several datasets put together: their own if all agree, else their distinct texts, joined."""
        infos = [info for info in dataset_infos if info is not None]
        if infos and all(info == infos[0] for info in infos[1:]):
            return infos[0].copy()
        merged = cls()
        for name in _PROSE:
            setattr(merged, name, "\n\n".join(dict.fromkeys(getattr(info, name) for info in infos)).strip())
        return merged

    @classmethod
    def from_dict(cls, dataset_info_dict: Mapping[str, Any]) -> Self:
        """Build one from its JSON form. Unknown keys are left out."""
        return cls(**{name: value for name, value in dataset_info_dict.items() if name in cls.__dataclass_fields__})

    def to_dict(self) -> dict[str, Any]:
        """The JSON form, without the fields that are None."""
        plain: dict[str, Any] = _plain(dataclasses.replace(self, features=None))
        if self.features is not None:
            plain["features"] = self.features.to_dict()
        return dict(sorted(plain.items()))

    @classmethod
    def from_directory(cls, dataset_info_dir: PathLike, storage_options: dict[str, Any] | None = None) -> Self:
        """Read the `dataset_info.json` of a folder."""
        return cls.from_dict(json.loads(read_bytes(join(dataset_info_dir, INFO_FILE), storage_options)))

    def write_to_directory(
        self, dataset_info_dir: PathLike, pretty_print: bool = False, storage_options: dict[str, Any] | None = None
    ) -> None:
        """Write `dataset_info.json` into a folder, and LICENSE if there is a licence."""
        contents = {INFO_FILE: json.dumps(self.to_dict(), indent=4 if pretty_print else None), "LICENSE": self.license}
        for name, text in contents.items():
            if text:
                with atomic_file(join(dataset_info_dir, name), storage_options) as file:
                    file.write(text.encode())


def _plain(value: Any) -> Any:
    if dataclasses.is_dataclass(value):
        return {name: _plain(item) for name, item in vars(value).items() if item is not None}
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    return value
