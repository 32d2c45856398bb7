"""Features whose values are files, stored as `{"bytes": ..., "path": ...}`, of which either may be None."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa

from arrowset.errors import ArgumentError, CastError
from arrowset.schema.base import Feature, FeatureType
from arrowset.schema.scalars import Value

FILE_LAYOUT = {"bytes": Value("binary"), "path": Value("string")}
_URL = re.compile(r"\w+://\S+")
_STORAGE = pa.struct({"bytes": pa.binary(), "path": pa.string()})


def read_file(stored: Mapping[str, Any], token_per_repo_id: Mapping[str, Any] | None = None) -> bytes:
    """The content of a stored file: its bytes, or else what its path or URL holds."""
    content: bytes | None = stored["bytes"]
    path = stored["path"]
    if content is not None:
        return content
    if "://" not in path:
        return Path(path).read_bytes()
    import fsspec

    tokens = [token for repo, token in (token_per_repo_id or {}).items() if f"hf://datasets/{repo}@" in path]
    with fsspec.open(path, **({"hf": {"token": tokens[0]}} if tokens else {})) as file:
        return bytes(file.read())


class FileFeature(Feature):
    """The base of `Image`, `Audio` and the kinds of file that are not decoded."""

    decode: bool

    def __call__(self) -> pa.DataType:
        return _STORAGE

    def encode_example(self, value: Any) -> dict[str, Any]:
        """The stored form of a path, of a file's bytes, of a dict of those two, or of a decoded value."""
        if isinstance(value, str):
            return {"bytes": None, "path": value}
        if isinstance(value, os.PathLike):
            return {"bytes": None, "path": os.path.abspath(value)}
        if isinstance(value, bytes | bytearray):
            return {"bytes": bytes(value), "path": None}
        if isinstance(value, Mapping) and value.keys() <= FILE_LAYOUT.keys():
            if value.get("bytes") is None and value.get("path") is None:
                raise CastError(f"{self._type} needs the 'bytes' or the 'path' of a file, but both are None.")
            return {"bytes": value.get("bytes"), "path": value.get("path") and os.fspath(value["path"])}
        return self._encode_decoded(value)

    def _encode_decoded(self, value: Any) -> dict[str, Any]:
        raise CastError(f"{self._type} cannot store a {type(value).__name__}. Give a path or a file's bytes.")

    def resembles(self, value: Any) -> bool:
        """Whether a value that overwrites a column of such files is one of them, and not a caption, say."""
        if isinstance(value, str | os.PathLike):
            return os.path.isfile(value) or bool(_URL.fullmatch(os.fspath(value)))
        return isinstance(value, Mapping) and bool(value) and value.keys() <= FILE_LAYOUT.keys()

    def _check_decodes(self) -> None:
        if not self.decode:
            raise ArgumentError(f"This feature does not decode. Use {self._type}(decode=True).")

    def flatten(self) -> FeatureType:
        """The feature itself if it decodes, and else its two fields."""
        return self if self.decode else dict(FILE_LAYOUT)


@dataclass(eq=False, repr=False)
class OtherFile(FileFeature):
    """A feature of `datasets` that we do not decode, such as Video or Pdf. It is saved again as it was found."""

    name: str
    arguments: dict[str, Any]
    decode = False

    @property
    def _type(self) -> str:
        return self.name

    def options(self) -> dict[str, Any]:
        return self.arguments

    def flatten(self) -> FeatureType:
        return self if self.arguments.get("decode", True) else dict(FILE_LAYOUT)

    def __repr__(self) -> str:
        return f"{self.name}({', '.join(f'{key}={value!r}' for key, value in self.arguments.items())})"
