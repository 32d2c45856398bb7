"""The `Image` feature. Pillow decodes an image only when its row is read."""

import io
import os
import sys
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np

from arrowset.errors import CastError
from arrowset.extras import require
from arrowset.schema.media import FileFeature, read_file

_PNG_MODES = ("1", "L", "LA", "P", "RGB", "RGBA")
_ORIENTATION = 0x0112
_PIXEL_TYPES = (np.uint8, np.uint16, np.int32)


def is_image_type(kind: type) -> bool:
    """Whether `kind` is a Pillow image class. There can be none before Pillow is imported."""
    module = sys.modules.get("PIL.Image")
    return module is not None and issubclass(kind, module.Image)


def copy_of_image(image: Any) -> Any:
    """A copy of a Pillow image that still knows its file. One whose pixels have not been read yet is left as it is."""
    if getattr(image, "tile", None):
        return image
    twin = image.copy()
    twin.format = image.format
    vars(twin).update({name: value for name, value in vars(image).items() if name in ("arrowset_source", "filename")})
    return twin


@dataclass(eq=False)
class Image(FileFeature):
    """An image file, read as a Pillow image: upright, and converted to `mode` if one is given."""

    mode: str | None = None
    decode: bool = True
    id: str | None = field(default=None, repr=False)
    dtype: ClassVar[str] = "PIL.Image.Image"

    def decode_example(self, value: dict[str, Any], token_per_repo_id: dict[str, Any] | None = None) -> Any:
        """The Pillow image of a stored file."""
        self._check_decodes()
        image = self._open(value, token_per_repo_id)
        image.arrowset_source = value
        return image

    def resembles(self, value: Any) -> bool:
        if isinstance(value, np.ndarray):
            return value.dtype == np.uint8 and _has_image_shape(value)
        return is_image_type(type(value)) or super().resembles(value)

    def _open(self, stored: dict[str, Any], token_per_repo_id: dict[str, Any] | None = None) -> Any:
        image = require("PIL.Image").open(io.BytesIO(read_file(stored, token_per_repo_id)))
        if image.format == "EPS":
            raise CastError("An EPS image is a PostScript program, and is not run. Read it with Image(decode=False).")
        image.load()
        if stored["bytes"] is None:
            image.filename = stored["path"]
        if image.getexif().get(_ORIENTATION, 1) != 1:
            image = require("PIL.ImageOps").exif_transpose(image)
        return image.convert(self.mode) if self.mode not in (None, image.mode) else image

    def _encode_decoded(self, value: Any) -> dict[str, Any]:
        if not is_image_type(type(value)):
            if not isinstance(value, list) and not hasattr(value, "__array__"):
                return super()._encode_decoded(value)
            value = _from_pixels(np.asarray(value))
        if source := self._unchanged_source(value):
            return source
        # Never in the image's own format: saving a JPEG again would change its pixels.
        buffer = io.BytesIO()
        value.save(
            buffer, **({"format": "PNG", "compress_level": 1} if value.mode in _PNG_MODES else {"format": "TIFF"})
        )
        return {"bytes": buffer.getvalue(), "path": None}

    def _unchanged_source(self, image: Any) -> dict[str, Any] | None:
        """The file that `image` came from, unless it has been drawn on or resized in place since."""
        source: dict[str, Any] | None = getattr(image, "arrowset_source", None)
        if source is None:
            if not os.path.isfile(getattr(image, "filename", "")):
                return None
            source = {"bytes": None, "path": os.fspath(image.filename)}
            if getattr(image, "tile", None) and not image.tell():  # Its pixels have not even been read.
                return source
        original = self._open(source)
        alike = (original.mode, original.size, original.getpalette()) == (image.mode, image.size, image.getpalette())
        return source if alike and original.tobytes() == image.tobytes() else None


def _has_image_shape(pixels: np.ndarray) -> bool:
    return pixels.ndim == 2 or (pixels.ndim == 3 and 2 <= pixels.shape[2] <= 4)


def _from_pixels(pixels: np.ndarray) -> Any:
    """An image with exactly these pixel values."""
    if pixels.ndim == 2 and pixels.dtype.kind in "bf":
        return require("PIL.Image").fromarray(pixels if pixels.dtype.kind == "b" else pixels.astype(np.float32))
    if pixels.dtype.kind in "iu" and _has_image_shape(pixels):
        choices = _PIXEL_TYPES if pixels.ndim == 2 else _PIXEL_TYPES[:1]
        for dtype in [pixels.dtype] if pixels.dtype in choices else reversed(choices):
            if np.array_equal(narrow := pixels.astype(dtype), pixels):
                return require("PIL.Image").fromarray(narrow)
    raise CastError(
        f"No image holds a {pixels.dtype} array of shape {pixels.shape}. Give (height, width) numbers or "
        "(height, width, channels) integers from 0 to 255, or use Array3D."
    )
