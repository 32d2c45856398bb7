"""Telling local paths from URLs, and naming either without its secrets."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

PathLike = str | os.PathLike[str]
StorageOptions = Mapping[str, Any] | None

_SCHEME = re.compile(r"(?!file://|local://)[a-zA-Z][\w+.-]+(://|::[\w+.:-]+://)")
_LOCAL_SCHEME = re.compile(r"^(file|local)://")
_USER = re.compile(r"(?<=://)[^/\s]*@")
_QUERY = re.compile(r"(https?://[^\s?]*)\?[^\s'\"]*")


def is_url(location: PathLike) -> bool:
    """Whether `location` needs fsspec to be reached."""
    return isinstance(location, str) and _SCHEME.match(location) is not None


def local_path(location: PathLike) -> Path:
    """The absolute path of a location that is not a URL."""
    return Path(os.path.abspath(os.path.expanduser(_LOCAL_SCHEME.sub("", os.fspath(location)))))


def join(folder: PathLike, name: str) -> str:
    """The location of `name` inside a local or remote folder."""
    return f"{os.fspath(folder).rstrip('/')}/{name}"


def public(text: PathLike) -> str:
    """`text` without the user, password and query of each URL in it. A signed URL keeps its key in the query."""
    return _QUERY.sub(r"\1", _USER.sub("", os.fspath(text)))


def read_bytes(location: PathLike, storage_options: StorageOptions = None) -> bytes:
    """The content of a small file."""
    if not is_url(location):
        return local_path(location).read_bytes()
    from arrowset.io.remote import Remote

    return Remote(str(location), storage_options).read_bytes()
