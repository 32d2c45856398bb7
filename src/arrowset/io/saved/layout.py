"""The files of a saved dataset, and what its small JSON files say."""

import json
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any, Self, TypeAlias

import xxhash

from arrowset.errors import ArgumentError, ArgumentTypeError, DamagedDataError
from arrowset.formats.spec import Format
from arrowset.io.info import INFO_FILE, DatasetInfo
from arrowset.io.splits import NamedSplit
from arrowset.schema.fields import features_of
from arrowset.table.view import View

FORMAT_VERSION = 1
STATE_FILE = "state.json"
DICT_FILE = "dataset_dict.json"
MANIFEST_FILE = "arrowset.json"
# `datasets` drops this key from the state when it saves over our folder, and leaves a manifest that no longer applies.
_MANIFEST_KEY = "_arrowset"

# Gives the bytes of a file by its path inside a folder, or None if there is no such file.
ReadFile: TypeAlias = Callable[[str], bytes | None]


@dataclass(frozen=True)
class Saved:
    """All that is saved of one dataset."""

    view: View
    info: DatasetInfo
    split: NamedSplit | None
    format: Format


@dataclass(frozen=True)
class Shard:
    """One data file, as the manifest records it."""

    filename: str
    size: int
    rows: int
    xxh3_128: str


def plain_name(name: object) -> str:
    """`name`, if it names an entry directly inside a folder."""
    if not isinstance(name, str) or name in ("", ".", "..") or set(name) & set("/\\\0"):
        raise ArgumentError(f"{name!r} cannot name a file or a split inside a saved dataset")
    return name


def format_state(format: Format) -> dict[str, Any]:
    """The part of the state that records a format."""
    try:
        json.dumps(format.kwargs)
    except TypeError as error:
        raise ArgumentTypeError(
            f"The dataset's format cannot be saved as JSON ({error}). Save dataset.with_format(None) instead."
        ) from error
    return {
        "_format_columns": format.columns,
        "_format_kwargs": format.kwargs,
        "_format_type": format.type,
        "_output_all_columns": format.output_all_columns,
    }


def side_files(saved: Saved, shards: list[Shard]) -> dict[str, bytes]:
    """The JSON files of a dataset, in the order to write them: the state, which makes it visible, comes last."""
    info = replace(saved.info, features=features_of(saved.view.schema)).to_dict()
    # `datasets` keys its cache by the fingerprint, so that has to follow the content.
    content = json.dumps([info.get("features"), [shard.xxh3_128 for shard in shards]])
    state = {
        _MANIFEST_KEY: FORMAT_VERSION,
        "_data_files": [{"filename": shard.filename} for shard in shards],
        "_fingerprint": xxhash.xxh3_64_hexdigest(content.encode()),
        **format_state(saved.format),
        "_split": None if saved.split is None else str(saved.split),
    }
    manifest = {"format_version": FORMAT_VERSION, "files": [asdict(shard) for shard in shards]}
    return {MANIFEST_FILE: to_json(manifest), INFO_FILE: to_json(info), STATE_FILE: to_json(state)}


def to_json(value: object) -> bytes:
    return json.dumps(value, indent=2).encode()


@dataclass(frozen=True)
class Folder:
    """Reads the JSON files of a saved dataset. `where` names the folder in messages."""

    where: str
    read: ReadFile

    def __truediv__(self, name: str) -> Self:
        return type(self)(f"{self.where}/{name}", lambda inner: self.read(f"{name}/{inner}"))

    def parse(self, name: str, interpret: Callable[[Any], Any]) -> Any:
        """What `interpret` makes of a JSON file, or None if there is no such file."""
        content = self.read(name)
        try:
            return None if content is None else interpret(json.loads(content))
        except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
            raise DamagedDataError(
                f"{self.where}/{name} is damaged ({type(error).__name__}: {error}). Restore it, or save the data again."
            ) from error

    def split_names(self) -> list[str] | None:
        """The splits of a saved dict, or None if this is not one."""
        names: list[str] | None = self.parse(DICT_FILE, lambda content: [*map(plain_name, content["splits"])])
        return names

    def state(self) -> "State | None":
        """The state of a saved dataset, or None if this is not one."""
        state: State | None = self.parse(STATE_FILE, State.of)
        return state

    def shards(self, state: "State") -> Mapping[str, Shard]:
        """What the manifest records of each data file. That is nothing if `datasets` saved the folder."""
        if not state.has_manifest:
            return {}
        version = self.parse(MANIFEST_FILE, lambda content: int(content["format_version"]))
        if version is not None and version > FORMAT_VERSION:
            raise ArgumentError(
                f"{self.where} is saved in format version {version}, and this release of arrowset reads up to version "
                f"{FORMAT_VERSION}. Run: pip install --upgrade arrowset"
            )
        return self.parse(MANIFEST_FILE, _shards_of) or {}

    def own_files(self) -> list[str]:
        """The files that belong to the dataset or dict saved here, and that a new save may therefore remove."""
        names = []
        if (splits := self._salvage(Folder.split_names, DICT_FILE)) is not None:
            names += [DICT_FILE, *(f"{split}/{name}" for split in splits for name in (self / split).own_files())]
        state = self._salvage(Folder.state, STATE_FILE)
        recorded = self._salvage(lambda folder: folder.parse(MANIFEST_FILE, _shards_of), MANIFEST_FILE)
        if state is not None or recorded is not None:
            data = {*(state.filenames if state else ()), *(recorded or ())}
            names += [STATE_FILE, INFO_FILE, MANIFEST_FILE, *(name for name in data if name.endswith(".arrow"))]
        return names

    def _salvage(self, read: Callable[[Self], Any], name: str) -> Any:
        """Saving again is the remedy for a damaged file, so that must not stop it."""
        try:
            return read(self)
        except DamagedDataError:
            return [] if name == DICT_FILE else None


def _shards_of(manifest: Mapping[str, Any]) -> dict[str, Shard]:
    fields = Shard.__dataclass_fields__
    return {plain_name(entry["filename"]): Shard(*(entry[key] for key in fields)) for entry in manifest["files"]}


@dataclass(frozen=True)
class State:
    """The content of `state.json`."""

    filenames: list[str]
    split: NamedSplit | None
    format: dict[str, Any]  # The arguments of `Format.of`, which may need a framework and so runs only on opening.
    has_manifest: bool

    @classmethod
    def of(cls, state: Mapping[str, Any]) -> Self:
        format = {
            **(state.get("_format_kwargs") or {}),
            "type": state.get("_format_type"),
            "columns": state.get("_format_columns"),
            "output_all_columns": bool(state.get("_output_all_columns")),
        }
        split = NamedSplit(state["_split"]) if state.get("_split") else None
        filenames = [plain_name(entry["filename"]) for entry in state["_data_files"]]
        return cls(filenames, split, format, _MANIFEST_KEY in state)
