"""The side of `Tokenizer` that deals in tokens and ids: special tokens, look-ups, new tokens and decoding."""

from collections.abc import Iterable, Mapping, Sequence
from operator import attrgetter
from typing import TYPE_CHECKING, Any, overload

from arrowset.errors import ArgumentError, TokenizerError, listed
from arrowset.tokenizer.backends import twin
from arrowset.tokenizer.pipeline import Pipeline
from arrowset.tokenizer.settings import ROLES, Settings
from arrowset.tokenizer.template import count_special

if TYPE_CHECKING:
    from tokenizers import AddedToken

_role_tokens = attrgetter(*ROLES)
_EXTRA = ("extra_special_tokens", "additional_special_tokens")
_GLUED = (" .", " ?", " !", " ,", " ' ", " n't", " 'm", " 's", " 've", " 're")


def _id_of(role: str) -> property:
    def read(self: "Vocabulary") -> int | None:
        token = getattr(self, role)
        return None if token is None else self.convert_tokens_to_ids(str(token))

    def write(self: "Vocabulary", token_id: int | None) -> None:
        setattr(self, role, None if token_id is None else self.convert_ids_to_tokens(token_id))

    return property(read, write, doc=f"The id of `{role}`.")


class Vocabulary(Settings):
    """The base of `Tokenizer`."""

    _pipeline: Pipeline

    bos_token_id = _id_of("bos_token")
    eos_token_id = _id_of("eos_token")
    unk_token_id = _id_of("unk_token")
    sep_token_id = _id_of("sep_token")
    pad_token_id = _id_of("pad_token")
    cls_token_id = _id_of("cls_token")
    mask_token_id = _id_of("mask_token")

    def __len__(self) -> int:
        return int(self._pipeline.backend.get_vocab_size(with_added_tokens=True))

    @property
    def vocab_size(self) -> int:
        """The size of the model's vocabulary. `len` counts the added tokens too."""
        return int(self._pipeline.backend.get_vocab_size(with_added_tokens=False))

    @property
    def vocab(self) -> dict[str, int]:
        """The same as `get_vocab()`."""
        return self.get_vocab()

    def get_vocab(self) -> dict[str, int]:
        """The id of every token."""
        return self._pipeline.vocab.copy()

    def get_added_vocab(self) -> dict[str, int]:
        """The id of every added token."""
        added = self._pipeline.backend.get_added_tokens_decoder()
        return {added[token_id].content: token_id for token_id in sorted(added)}

    @property
    def special_tokens_map(self) -> dict[str, str]:
        """The token of each role that has one."""
        return {role: str(token) for role in ROLES if (token := getattr(self, role)) is not None}

    @property
    def all_special_tokens(self) -> list[str]:
        """The tokens that have a role, then `extra_special_tokens`."""
        tokens = (*_role_tokens(self), *self.extra_special_tokens)
        return list({str(token): None for token in tokens if token is not None})

    @property
    def all_special_ids(self) -> list[int | None]:
        """The ids of `all_special_tokens`."""
        return self.convert_tokens_to_ids(self.all_special_tokens)

    def num_special_tokens_to_add(self, pair: bool = False) -> int:
        """How many special tokens a row gets."""
        return count_special(self._pipeline.template.pieces(pair, True))

    def get_special_tokens_mask(
        self, token_ids_0: Iterable[int], token_ids_1: None = None, already_has_special_tokens: bool = False
    ) -> list[int]:
        """1 for each special token of a finished row, and 0 for the others."""
        if token_ids_1 is not None or not already_has_special_tokens:
            raise ArgumentError("Give one finished row, with already_has_special_tokens=True.")
        special = set(self.all_special_ids)
        return [1 if token_id in special else 0 for token_id in map(int, _plain(token_ids_0))]

    def add_tokens(
        self, new_tokens: "str | AddedToken | Sequence[str | AddedToken]", special_tokens: bool = False
    ) -> int:
        """Add tokens that are never split, and return how many were taken."""
        tokens = list(new_tokens) if isinstance(new_tokens, list | tuple) else [new_tokens]
        backend = twin(self._pipeline.backend)
        count: int = backend.add_special_tokens(tokens) if special_tokens else backend.add_tokens(tokens)
        self._pipeline = Pipeline(backend)
        return count

    def add_special_tokens(
        self, special_tokens_dict: Mapping[str, Any], replace_extra_special_tokens: bool = True
    ) -> int:
        """Give tokens their roles, as in `{"pad_token": "[PAD]"}`, and add them to the vocabulary."""
        if unknown := [role for role in special_tokens_dict if role not in ROLES + _EXTRA]:
            raise ArgumentError(f"{unknown[0]!r} is not a role. The choices are: {listed(ROLES + _EXTRA[:1])}.")
        tokens = []
        for role, value in special_tokens_dict.items():
            if role in ROLES:
                tokens.append(value)
                setattr(self, role, str(value))
            else:
                tokens.extend(value)
                kept = [] if replace_extra_special_tokens and value else self.extra_special_tokens
                self.extra_special_tokens = list(dict.fromkeys([*kept, *map(str, value)]))
        return self.add_tokens(tokens, special_tokens=True)

    @overload
    def convert_tokens_to_ids(self, tokens: str) -> int | None: ...
    @overload
    def convert_tokens_to_ids(self, tokens: list[str] | tuple[str, ...]) -> list[int | None]: ...
    def convert_tokens_to_ids(self, tokens: str | Iterable[str]) -> Any:
        """The id of a token, or of each. One that is not in the vocabulary gets that of `unk_token`."""
        find = self._pipeline.backend.token_to_id
        ids = [find(tokens)] if isinstance(tokens, str) else list(map(find, tokens))
        if None in ids and self.unk_token is not None:
            unknown = find(str(self.unk_token))
            ids = [unknown if token_id is None else token_id for token_id in ids]
        return ids[0] if isinstance(tokens, str) else ids

    def convert_ids_to_tokens(self, ids: Any, skip_special_tokens: bool = False) -> Any:
        """The token of an id, or of each."""
        ids, find = _plain(ids), self._pipeline.token_of
        if isinstance(ids, int):
            return find(ids)
        skipped = set(self.all_special_ids) if skip_special_tokens else ()
        return [find(token_id) for token_id in map(int, ids) if token_id not in skipped]

    def convert_tokens_to_string(self, tokens: Sequence[str]) -> str:
        """The text that the tokens spell."""
        decoder = self._pipeline.backend.decoder
        return " ".join(tokens) if decoder is None else str(decoder.decode(tokens))

    def decode(
        self, token_ids: Any, skip_special_tokens: bool = False, clean_up_tokenization_spaces: bool | None = None
    ) -> Any:
        """The text of an id or a row of ids, or a list with the text of each row."""
        ids = _plain(token_ids)
        if not isinstance(ids, int) and len(ids) and not isinstance(_plain(ids[0]), int):
            return self.batch_decode(ids, skip_special_tokens, clean_up_tokenization_spaces)
        return self._decode(ids, skip_special_tokens, clean_up_tokenization_spaces)

    def batch_decode(
        self, sequences: Any, skip_special_tokens: bool = False, clean_up_tokenization_spaces: bool | None = None
    ) -> list[str]:
        """The text of each row of ids. A flat list of ids is one row."""
        rows = _plain(sequences)
        rows = [rows] if len(rows) and isinstance(_plain(rows[0]), int) else rows
        return [self._decode(_plain(row), skip_special_tokens, clean_up_tokenization_spaces) for row in rows]

    def _decode(self, ids: int | list[int], skip_special_tokens: bool, clean_up: bool | None) -> str:
        backend = self._pipeline.backend
        try:
            text: str = backend.decode([ids] if isinstance(ids, int) else ids, skip_special_tokens)
        except OverflowError:
            raise TokenizerError(
                "An id is negative or too large. Replace labels such as -100 before decoding."
            ) from None
        if clean_up is None:
            clean_up = self.clean_up_tokenization_spaces
        # A BPE model keeps the text's own spaces, so transformers leaves those alone.
        if clean_up and type(backend.model).__name__ != "BPE":
            for spaced in _GLUED:
                text = text.replace(spaced, spaced.strip())
        return text


def _plain(ids: Any) -> Any:
    return ids.tolist() if hasattr(ids, "tolist") else ids
