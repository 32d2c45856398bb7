"""What a post-processor adds to the tokens of one text or a pair, read from its JSON as a list of pieces."""

from typing import Any, NamedTuple

from arrowset.errors import TokenizerError

SPECIAL = -1


class Piece(NamedTuple):
    """One special token, or all the tokens of the first (0) or second (1) text.

    `overflow_type` is the type id in every window but the text's first, where `tokenizers` ignores a template's.
    """

    side: int
    type_id: int
    overflow_type: int
    token_id: int = 0


Pieces = tuple[Piece, ...]


class Template(NamedTuple):
    """The pieces for one text and for a pair. `trims` holds `add_prefix_space` for each step that trims offsets."""

    single: Pieces
    pair: Pieces
    trims: tuple[bool, ...] = ()

    def pieces(self, pair: bool, add_special_tokens: bool) -> Pieces:
        """The pieces of one row, in order."""
        pieces = self.pair if pair else self.single
        if add_special_tokens:
            return pieces
        return tuple(piece._replace(overflow_type=piece.side) for piece in pieces if piece.side != SPECIAL)


def count_special(pieces: Pieces) -> int:
    """How many tokens the pieces add."""
    return sum(piece.side == SPECIAL for piece in pieces)


def read_template(spec: dict[str, Any] | None) -> Template:
    """The template of the `post_processor` entry of a tokenizer.json."""
    steps = _steps(spec)
    trims = tuple(step["add_prefix_space"] for step in steps if step.get("trim_offsets"))
    adding = [step for step in steps if step["type"] != "ByteLevel"]
    if not adding:
        return Template((_FIRST,), (_FIRST, _SECOND), trims)
    if len(adding) > 1 or adding[0]["type"] not in _READERS:
        kinds = " then ".join(step["type"] for step in adding)
        raise TokenizerError(f"The post-processor ({kinds}) is not supported. Write it as one TemplateProcessing.")
    return Template(*_READERS[adding[0]["type"]](adding[0]), trims)


_FIRST = Piece(0, 0, 0)
_SECOND = Piece(1, 1, 1)


def _steps(spec: dict[str, Any] | None) -> list[dict[str, Any]]:
    if spec is None:
        return []
    return [step for part in spec["processors"] for step in _steps(part)] if spec["type"] == "Sequence" else [spec]


def _special(token_id: int, type_id: int = 0) -> Piece:
    return Piece(SPECIAL, type_id, type_id, token_id)


def _bert(spec: dict[str, Any]) -> tuple[Pieces, Pieces]:
    single = (_special(spec["cls"][1]), _FIRST, _special(spec["sep"][1]))
    return single, (*single, _SECOND, _special(spec["sep"][1], 1))


def _roberta(spec: dict[str, Any]) -> tuple[Pieces, Pieces]:
    single, _ = _bert(spec)
    return single, (*single, single[-1], Piece(1, 0, 0), single[-1])


def _written(spec: dict[str, Any]) -> tuple[Pieces, Pieces]:
    def expand(item: dict[str, Any]) -> list[Piece]:
        if text := item.get("Sequence"):
            side = "AB".index(text["id"])
            return [Piece(side, text["type_id"], side)]
        token = item["SpecialToken"]
        return [_special(token_id, token["type_id"]) for token_id in spec["special_tokens"][token["id"]]["ids"]]

    single, pair = (tuple(piece for item in spec[kind] for piece in expand(item)) for kind in ("single", "pair"))
    return single, pair


_READERS = {"BertProcessing": _bert, "RobertaProcessing": _roberta, "TemplateProcessing": _written}
