"""The table that a notebook shows for a dataset. Every piece of the user's data is escaped."""

import base64
import io
from html import escape
from typing import Any

from arrowset.extras import require
from arrowset.formats.codec import codec_for
from arrowset.formats.spec import PLAIN
from arrowset.schema.base import FeatureType
from arrowset.schema.fields import feature_of
from arrowset.schema.image import Image
from arrowset.schema.scalars import ClassLabel
from arrowset.table.view import View

_ROWS = 5
_COLUMNS = 30
_CHARACTERS = 200
_THUMBNAIL = (96, 96)


def html_of(view: View) -> str:
    """The size, the types and the first rows of `view`."""
    head = view.project(view.names[:_COLUMNS]).slice(0, _ROWS)
    features = [feature_of(field) for field in head.schema]
    titles = "".join(
        f"<th>{_text(name)}<br><small>{_text(repr(feature))}</small></th>"
        for name, feature in zip(head.names, features, strict=True)
    )
    rows = "".join(
        f"<tr>{''.join(f'<td>{_cell(*pair)}</td>' for pair in zip(row.values(), features, strict=True))}</tr>"
        for row in codec_for(head.schema, PLAIN).rows(head.table())
    )
    size = f"Dataset: {view.num_rows:,} rows, {len(view.names):,} columns"
    # The two classes keep MathJax from typesetting text between dollar signs.
    return (
        f'<div class="tex2jax_ignore mathjax_ignore"><p>{size}</p>'
        f"<table><thead><tr>{titles}</tr></thead><tbody>{rows}</tbody></table></div>"
    )


def _cell(value: Any, feature: FeatureType) -> str:
    if value is not None and isinstance(feature, Image) and feature.decode:
        thumbnail = require("PIL.ImageOps").contain(value.convert("RGB"), _THUMBNAIL)
        thumbnail.save(png := io.BytesIO(), "PNG")
        return f'<img src="data:image/png;base64,{base64.b64encode(png.getvalue()).decode()}">'
    if value is not None and isinstance(feature, ClassLabel) and 0 <= value < len(feature.names):
        return _text(f"{value} ({feature.names[value]})")
    return _text(value if isinstance(value, str) else repr(value))


def _text(text: str) -> str:
    return escape(text if len(text) <= _CHARACTERS else f"{text[:_CHARACTERS]}…")
