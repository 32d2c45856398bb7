"""What a file's name says of its content."""

import os
from collections.abc import Sequence

from arrowset.io.datafile import CODECS

# Without PostScript: Pillow hands that to an interpreter.
_IMAGES = """apng avif blp bmp bw cur dcx dds dib fit fits flc fli ftc ftu gbr gif icb icns ico iim im j2c j2k jfif jp2
    jpc jpe jpeg jpf jpg jpx msp pbm pcd pcx pgm png pnm ppm psd pxr ras rgb rgba sgi tga tif tiff vda vst webp xbm
    xpm"""
_SOUNDS = """aif aiff au avr caf flac htk ircam mat4 mat5 mp3 mpc2k nist ogg opus paf pvf rf64 sd2 sds svx voc w64 wav
    wavex wve xi"""
_SUFFIXES = {
    "csv": "csv tsv",
    "json": "json jsonl ndjson",
    "text": "txt",
    "parquet": "parquet geoparquet gpq",
    "arrow": "arrow feather",
    "webdataset": "tar",
    "imagefolder": _IMAGES,
    "audiofolder": _SOUNDS,
}
_METADATA = ("metadata.csv", "metadata.jsonl", "metadata.parquet")
_FORMATS = {f".{suffix}": name for name, suffixes in _SUFFIXES.items() for suffix in suffixes.split()}


def format_of(file_name: str) -> str | None:
    """The format for a name such as `train.jsonl.gz`, or None if no reader takes it."""
    stem, suffix = os.path.splitext(file_name.lower())
    return _FORMATS.get(os.path.splitext(stem)[1] if suffix in CODECS else suffix)


def is_metadata(plain_name: str, names: Sequence[str] | None = None) -> bool:
    """Whether a file describes the images or sounds beside it. `names` take the place of the usual ones."""
    return os.path.basename(plain_name) in (names or _METADATA)
