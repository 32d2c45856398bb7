"""Dataset cards: the YAML block at the top of a README.md, which names the configs, their files and their features."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Self

from arrowset.errors import ArgumentError, LimitError, ParseError, listed
from arrowset.io.info import DatasetInfo
from arrowset.schema.card import from_card
from arrowset.schema.features import Features

CARD_FILE = "README.md"
DEFAULT_CONFIG = "default"
_BLOCK = re.compile(r"\s*---[ \t]*\r?\n(.*?\n)??---[ \t]*(?:\r?\n|\Z)", re.DOTALL)
_MOST_NODES = 5_000_000


@dataclass
class Card:
    """`metadata` is the YAML block and `text` is the rest. `where` names the file in messages."""

    where: str
    metadata: dict[str, Any] = field(default_factory=dict)
    text: str = ""

    @classmethod
    def parse(cls, where: str, content: bytes) -> Self:
        whole = content.decode("utf-8-sig", "surrogateescape")
        block = _BLOCK.match(whole)
        if not block:
            return cls(where, {}, whole)
        import yaml

        try:
            metadata = yaml.safe_load(block[1] or "") or {}
        except (yaml.YAMLError, RecursionError) as error:
            raise ParseError(f"{where}: the YAML block at its top is malformed. {error}") from error
        _check_size(where, metadata)
        card = cls(where, metadata if isinstance(metadata, dict) else {}, whole[block.end() :])
        if not all(isinstance(config, dict) and "config_name" in config for config in card.entries("configs")):
            raise ParseError(f"{where}: each entry under `configs` needs a `config_name`.")
        return card

    def to_bytes(self) -> bytes:
        import yaml

        block = yaml.safe_dump(self.metadata, sort_keys=False, allow_unicode=True)
        return f"---\n{block}---\n{self.text}".encode("utf-8", "surrogateescape")

    def entries(self, key: str) -> list[Any]:
        """What stands under `configs` or `dataset_info`, where a lone entry may be written without a list."""
        value = self.metadata.get(key) or []
        return value if isinstance(value, list) else [value]

    def by_config(self, key: str) -> dict[str, dict[str, Any]]:
        """The same entries, by the name of their config."""
        entries = (entry for entry in self.entries(key) if isinstance(entry, dict))
        return {str(entry.get("config_name", DEFAULT_CONFIG)): entry for entry in entries}

    def default_config(self) -> str | None:
        """The config that is loaded when none is named, if there is one."""
        configs = self.by_config("configs")
        marked = [name for name, config in configs.items() if config.get("default")]
        if marked or len(configs) == 1:
            return (marked or list(configs))[0]
        return DEFAULT_CONFIG if DEFAULT_CONFIG in configs or not configs else None

    def config_names(self) -> list[str]:
        """Every config, in the card's order."""
        return list(self.by_config("configs")) or [DEFAULT_CONFIG]

    def choose(self, name: str | None) -> str:
        """The config that `name` asks for."""
        chosen = name or self.default_config()
        if chosen is None or chosen not in self.config_names():
            problem = f"There is no config {name!r}" if name else "A config name is missing"
            raise ArgumentError(f"{problem}. Pass one of these as the second argument: {listed(self.config_names())}.")
        return chosen

    def info(self, config: str) -> DatasetInfo:
        """What the card says of a config's features and sizes."""
        entry = self.by_config("dataset_info").get(config, {})
        try:
            stated = self.by_config("configs").get(config, {}).get("features") or entry.get("features")
            features = Features(from_card(stated)) if stated else None
            return DatasetInfo.from_dict({**entry, "features": features})
        except (KeyError, TypeError, ValueError, AttributeError) as error:
            raise ParseError(f"{self.where}: `dataset_info` of config {config!r} cannot be used ({error}).") from error

    def data_files(self, config: Mapping[str, Any]) -> dict[str, list[str]] | None:
        """The patterns of each split in one entry of `configs`, if it gives any."""
        given = config.get("data_files")
        if given is None:
            return None
        try:
            entries: list[Any] = [given] if isinstance(given, str) else list(given)
            if all(isinstance(entry, str) for entry in entries):
                entries = [{"split": "train", "path": entries}]
            return {str(entry["split"]): [self.inside(path) for path in _as_list(entry["path"])] for entry in entries}
        except (KeyError, TypeError) as error:
            raise ParseError(
                f"{self.where}: `data_files` must be a path, a list of paths, or a list of `split` and `path` pairs."
            ) from error

    def inside(self, path: str) -> str:
        """`path`, if it stays within the dataset. A card may come from anyone, and must not reach other files."""
        if re.search(r"^[/~]|://|(^|/)\.\.(/|$)", path):
            raise ParseError(f"{self.where} names {path!r}, which is outside the dataset. Pass data_files= instead.")
        return path


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _check_size(where: str, metadata: object) -> None:
    """YAML aliases let a few lines stand for a structure without end."""
    pending = [metadata]
    seen = 0
    while pending:
        node = pending.pop()
        children = list(node.values()) if isinstance(node, dict) else node if isinstance(node, list) else []
        pending += children
        seen += len(children)
        if seen > _MOST_NODES:
            raise LimitError(f"{where}: the YAML block expands to more than {_MOST_NODES:,} values.")
