"""From stored Python values to the ones that users read: parsed JSON, images and sound."""

from collections.abc import Callable
from typing import Any

from arrowset.schema import jsontext
from arrowset.schema.base import FeatureType
from arrowset.schema.containers import AnyList
from arrowset.schema.scalars import Json

Decoder = Callable[[Any], Any]


def decoder(feature: FeatureType, token_per_repo_id: dict[str, Any] | None = None) -> Decoder | None:
    """A function that decodes one stored value of `feature`, None included; or None if there is nothing to decode."""
    if isinstance(feature, dict):
        children = {name: found for name, child in feature.items() if (found := decoder(child, token_per_repo_id))}
        return _struct_decoder(children) if children else None
    if isinstance(feature, AnyList):
        item = decoder(feature.feature, token_per_repo_id)
        return (lambda items: None if items is None else list(map(item, items))) if item else None
    if not getattr(feature, "decode", False):
        return None
    if isinstance(feature, Json):
        return _decode_json
    return lambda value: None if value is None else feature.decode_example(value, token_per_repo_id)


def _decode_json(text: str | None) -> Any:
    return None if text is None else jsontext.load(text)


def _struct_decoder(children: dict[str, Decoder]) -> Decoder:
    def decode(value: dict[str, Any] | None) -> dict[str, Any] | None:
        if value is None:
            return None
        return {name: children[name](item) if name in children else item for name, item in value.items()}

    return decode
