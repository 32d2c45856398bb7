"""What the names of files say: which split each belongs to, and which format the dataset has."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from arrowset.io.datafile import DataFile
from arrowset.io.readers.suffixes import format_of, is_metadata

_KEYWORDS = {
    "train": "train|training",
    "validation": "validation|valid|dev|val",
    "test": "test|testing|eval|evaluation",
}
_GAP = r"[-._ 0-9]"
_SHARDED = re.compile(r"data/(\w+(?:\.\w+)*)-\d{5}-of-\d{5}[^/]*\.[^/]*")
_IN_FOLDER_NAME = rf"(?:^|/|{_GAP})(?:{{}})(?:{_GAP}[^/]*)?/"
_IN_FILE_NAME = rf"(?:^|/|{_GAP})(?:{{}}){_GAP}[^/]*$"
_PREFERRED = ("text", "csv", "json", "arrow", "parquet")  # A tie goes to the later one.
MEDIA_FORMATS = ("imagefolder", "audiofolder")


def detect_splits(files: Mapping[str, DataFile]) -> dict[str, list[DataFile]]:
    """The files by split: from names like `data/x-00000-of-00002.*`, else folder names, else file names, else train."""
    sharded: dict[str, list[DataFile]] = {}
    for name, file in files.items():
        if match := _SHARDED.fullmatch(name):
            sharded.setdefault(match[1], []).append(file)
    if sharded:
        return {split: sharded[split] for split in [*_KEYWORDS, *sorted(sharded)] if split in sharded}
    for template in (_IN_FOLDER_NAME, _IN_FILE_NAME):
        searches = {split: re.compile(template.format(words)).search for split, words in _KEYWORDS.items()}
        found = {split: [file for name, file in files.items() if search(name)] for split, search in searches.items()}
        if any(found.values()):
            return {split: members for split, members in found.items() if members}
    return {"train": list(files.values())}


def data_among(files: Mapping[str, DataFile]) -> dict[str, DataFile]:
    """The files of the prevailing format, so that a `test_model.py` beside the data makes no split."""
    format = detect_format(files.values())
    return {name: file for name, file in files.items() if format is None or belongs_to(format, file)}


def is_archive(file: DataFile) -> bool:
    return file.member is None and file.name.lower().endswith(".zip")


def detect_format(files: Iterable[DataFile]) -> str | None:
    """The format that most of the files have. Metadata files count only where there is nothing else."""
    formats = [(is_metadata(file.plain_name), found) for file in files if (found := format_of(file.name))]
    counts = Counter(found for describes, found in formats if not describes) or Counter(f for _, f in formats)
    return max(counts, key=lambda name: (counts[name], name in _PREFERRED and _PREFERRED.index(name) + 1), default=None)


def belongs_to(format: str, file: DataFile, metadata_names: Sequence[str] | None = None) -> bool:
    """Whether a file that lies in the folder of a dataset of this format is part of it."""
    return (
        format_of(file.name) == format
        or is_archive(file)
        or (format in MEDIA_FORMATS and is_metadata(file.plain_name, metadata_names))
    )
