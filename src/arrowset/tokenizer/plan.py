"""From the options of a call, with all the shorthands of transformers, to a plan that leaves nothing open."""

from typing import Any, NamedTuple

from arrowset.arguments import whole_number
from arrowset.errors import ArgumentError, TokenizerError, listed
from arrowset.tokenizer.settings import Settings

SAMPLES = "overflow_to_sample_mapping"


class Options(NamedTuple):
    """The options of `Tokenizer.__call__` that shape its rows."""

    add_special_tokens: bool = True
    padding: bool | str = False
    truncation: bool | str | None = None
    max_length: int | None = None
    stride: int = 0
    is_split_into_words: bool = False
    pad_to_multiple_of: int | None = None
    padding_side: str | None = None
    return_token_type_ids: bool | None = None
    return_attention_mask: bool | None = None
    return_overflowing_tokens: bool = False
    return_special_tokens_mask: bool = False
    return_offsets_mapping: bool = False
    return_length: bool = False
    split_special_tokens: bool | None = None


class Truncation(NamedTuple):
    """`max_length` counts the special tokens too. With `overflow`, what is cut off makes further rows."""

    strategy: str
    max_length: int
    stride: int
    left: bool
    overflow: bool


class Padding(NamedTuple):
    """A `length` of None means that of the longest row."""

    length: int | None
    multiple: int
    left: bool
    token_id: int
    type_id: int

    @property
    def fills(self) -> dict[str, int]:
        """What each column is padded with."""
        return {
            "input_ids": self.token_id,
            "token_type_ids": self.type_id,
            "attention_mask": 0,
            "special_tokens_mask": 1,
        }

    def width(self, longest: int) -> int:
        """The length to pad to."""
        return -(-(longest if self.length is None else self.length) // self.multiple) * self.multiple


class Plan(NamedTuple):
    """What to make of the texts. `keys` are the result's, in order."""

    keys: tuple[str, ...]
    add_special_tokens: bool
    words_given: bool
    truncation: Truncation | None
    padding: Padding | None


def make_plan(options: Options, settings: Settings, pad_token_id: int | None) -> Plan:
    """Check `options`, and fill in what they leave to the tokenizer's `settings`."""
    limit = settings.length_limit() if options.max_length is None else whole_number("max_length", options.max_length, 0)
    truncation = _truncation(options, settings, limit)
    padding = _padding(options, settings, limit, pad_token_id)
    if truncation and padding and truncation.max_length % padding.multiple:
        raise ArgumentError(
            f"max_length ({limit}) must be a multiple of pad_to_multiple_of ({padding.multiple}) when rows are both "
            "truncated and padded."
        )
    keys = _keys(options, settings.model_input_names)
    return Plan(keys, bool(options.add_special_tokens), bool(options.is_split_into_words), truncation, padding)


def _keys(options: Options, model_input_names: list[str]) -> tuple[str, ...]:
    asked = {
        "input_ids": True,
        "token_type_ids": options.return_token_type_ids,
        "attention_mask": options.return_attention_mask,
        "special_tokens_mask": bool(options.return_special_tokens_mask),
        "offset_mapping": bool(options.return_offsets_mapping),
        "length": bool(options.return_length),
        SAMPLES: bool(options.return_overflowing_tokens),
    }
    return tuple(key for key, wanted in asked.items() if wanted or (wanted is None and key in model_input_names))


def _truncation(options: Options, settings: Settings, limit: int | None) -> Truncation | None:
    asked = options.truncation
    if asked is None:
        asked = options.max_length is not None and options.padding is False
    strategy = _choice("truncation", asked, ("longest_first", "only_first", "only_second", "do_not_truncate"))
    stride = whole_number("stride", options.stride, 0)
    if strategy == "do_not_truncate" or limit is None:
        return None
    left = _is_left("truncation_side", settings.truncation_side)
    return Truncation(strategy, limit, stride, left, bool(options.return_overflowing_tokens))


def _padding(options: Options, settings: Settings, limit: int | None, token_id: int | None) -> Padding | None:
    strategy = _choice("padding", options.padding, ("longest", "max_length", "do_not_pad"))
    if strategy == "do_not_pad" or (strategy == "max_length" and limit is None):
        return None
    if token_id is None:
        raise TokenizerError(
            "Padding needs a padding token, and this tokenizer has none. Choose one, for example with "
            "`tokenizer.pad_token = tokenizer.eos_token`."
        )
    multiple = whole_number("pad_to_multiple_of", options.pad_to_multiple_of or 1, 1)
    left = _is_left("padding_side", options.padding_side or settings.padding_side)
    return Padding(limit if strategy == "max_length" else None, multiple, left, token_id, settings.pad_token_type_id)


def _choice(name: str, value: Any, strategies: tuple[str, ...]) -> str:
    """True stands for the first strategy, and False for the last."""
    if value is True or value is False:
        return strategies[0 if value else -1]
    if value not in strategies:
        raise ArgumentError(f"{name}={value!r} is not valid. The choices are: {listed([True, False, *strategies])}.")
    return strategies[strategies.index(value)]


def _is_left(name: str, side: str) -> bool:
    if side not in ("left", "right"):
        raise ArgumentError(f"{name}={side!r} is not valid. The choices are: 'left', 'right'.")
    return side == "left"
