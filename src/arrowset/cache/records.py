"""The small JSON files of the cache, which appear whole or not at all."""

import json
import os
from typing import Any


def fresh_name() -> str:
    """A name that no other process will choose. It draws on no generator that the user may have seeded."""
    return os.urandom(8).hex()


def write_record(path: str, record: dict[str, Any]) -> None:
    """Create or replace the record at `path`."""
    draft = f"{path}.{fresh_name()}.draft"
    with open(draft, "wb") as file:
        file.write(json.dumps(record).encode())
    os.replace(draft, path)


def read_record(path: str) -> dict[str, Any] | None:
    """The record at `path`, or None if it is missing or damaged."""
    try:
        with open(path, "rb", buffering=0) as file:
            record = json.loads(file.readall())
    except (FileNotFoundError, NotADirectoryError, ValueError):
        return None
    return record if isinstance(record, dict) else None
