"""`Tokenizer`: the interface of a transformers tokenizer, on the engine and on arrays."""

import copy
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Self

from arrowset.errors import ArgumentError, TokenizerError
from arrowset.tokenizer.backends import twin
from arrowset.tokenizer.batch_encoding import BatchEncoding
from arrowset.tokenizer.calling import Call
from arrowset.tokenizer.padding import pad_rows
from arrowset.tokenizer.pipeline import Pipeline
from arrowset.tokenizer.plan import Options, Plan, make_plan
from arrowset.tokenizer.settings import END_FLAGS, SETTINGS, Settings
from arrowset.tokenizer.sources import pretrained, wrapped
from arrowset.tokenizer.vocabulary import Vocabulary

_MOST_CALLS = 64


def _end_flag(flag: str) -> property:
    def write(self: "Tokenizer", value: bool) -> None:
        from arrowset.tokenizer.sources.families import frame_by_flags

        self._end_flags = self._end_flags | {flag: bool(value)}
        backend = twin(self._pipeline.backend)
        backend.post_processor = frame_by_flags(backend, self.special_tokens_map | self._end_flags)
        self._pipeline = Pipeline(backend)

    doc = "Assigning this replaces the special tokens of a row with those of `add_bos_token` and `add_eos_token`."
    return property(lambda self: self._end_flags[flag], write, doc=doc)


class Tokenizer(Vocabulary):
    """Gives the results of a transformers tokenizer, many times faster.

    Build it from a transformers tokenizer or a `tokenizers.Tokenizer`, of which it keeps a copy, or with
    `from_pretrained`, `from_file` or `train`. Threads and forked processes may share it.

    >>> tokenizer = Tokenizer.train(iter(["the cat sat on the mat"]), vocab_size=300)
    >>> tokenizer.decode(tokenizer("the mat")["input_ids"])
    'the mat'
    """

    is_fast = True
    add_bos_token = _end_flag("add_bos_token")
    add_eos_token = _end_flag("add_eos_token")

    def __init__(self, tokenizer: Any) -> None:
        if isinstance(tokenizer, Tokenizer):
            vars(self).update(copy.deepcopy(tokenizer.__getstate__()))
        else:
            self._start(*wrapped.read(tokenizer), getattr(tokenizer, "name_or_path", ""))

    def _start(self, pipeline: Pipeline, settings: dict[str, Any], name: str) -> None:
        self._marks_language = settings.pop("marks_language", False)
        self._end_flags = {flag: bool(settings.pop(flag, False)) for flag in END_FLAGS}
        Settings.__init__(self, **settings)
        self.name_or_path = name
        self._pipeline = pipeline
        self._calls: dict[object, Call] = {}

    @classmethod
    def _of(cls, pipeline: Pipeline, settings: dict[str, Any], name: str = "") -> Self:
        tokenizer = cls.__new__(cls)
        tokenizer._start(pipeline, settings, name)
        return tokenizer

    @classmethod
    def from_pretrained(
        cls,
        pretrained_model_name_or_path: str | os.PathLike[str],
        *,
        revision: str | None = None,
        subfolder: str = "",
        token: str | bool | None = None,
        cache_dir: str | os.PathLike[str] | None = None,
        force_download: bool = False,
        local_files_only: bool = False,
        use_fast: bool = True,
        **config: Any,
    ) -> Self:
        """Load what `AutoTokenizer.from_pretrained` loads from a Hub name or a folder, without transformers.

        `config` overrides entries of tokenizer_config.json, such as `padding_side`, `pad_token` or `add_prefix_space`.
        Files in the Hub cache are used without asking the Hub: `force_download=True` fetches them anew.
        """
        name = os.fspath(pretrained_model_name_or_path)
        hub = {"revision": revision, "token": token, "cache_dir": cache_dir}
        hub |= {"force_download": force_download, "local_files_only": local_files_only}
        return cls._of(*pretrained.load(name, subfolder, hub, config), name)

    @classmethod
    def from_file(cls, path: str | os.PathLike[str]) -> Self:
        """Load a tokenizer.json, exactly as it stands."""
        return cls._of(*pretrained.load_file(path), os.fspath(path))

    @classmethod
    def train(
        cls,
        data: Any,
        model: str = "bpe",
        vocab_size: int = 30_000,
        *,
        column: str = "text",
        special_tokens: Sequence[str] = (),
        min_frequency: int = 0,
        lowercase: bool = False,
    ) -> Self:
        """Train a tokenizer on a dataset's `column`, a UTF-8 text file or a list of them, or an iterator of texts.

        `model` is "bpe" (on bytes, like GPT-2), "wordpiece" (like BERT) or "unigram" (like T5). It gets the special
        tokens that such a model needs, and then `special_tokens`.
        """
        from arrowset.tokenizer.sources.training import train

        return cls._of(*train(data, model, vocab_size, column, special_tokens, min_frequency, lowercase))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a folder that `from_pretrained` and transformers load; or, to a ".json" path, the pipeline alone."""
        pretrained.save(Path(path), self._pipeline, self._settings())

    def save_pretrained(self, save_directory: str | os.PathLike[str]) -> None:
        """`save`, under the name that `transformers.Trainer` calls."""
        self.save(save_directory)

    @property
    def path(self) -> str:
        """The route that large inputs take: the name of a kernel family, or "tokenizers"."""
        return self._pipeline.engine.path

    @property
    def reason(self) -> str:
        """Why `path` was chosen."""
        return self._pipeline.engine.reason

    @property
    def backend_tokenizer(self) -> Any:
        """A copy of the pipeline, as a `tokenizers.Tokenizer`."""
        return self._pipeline.snapshot.backend()

    def __call__(
        self,
        text: Any = None,
        text_pair: Any = None,
        text_target: Any = None,
        text_pair_target: Any = None,
        add_special_tokens: bool = True,
        padding: bool | str = False,
        truncation: bool | str | None = None,
        max_length: int | None = None,
        stride: int = 0,
        is_split_into_words: bool = False,
        pad_to_multiple_of: int | None = None,
        padding_side: str | None = None,
        return_tensors: str | None = None,
        return_token_type_ids: bool | None = None,
        return_attention_mask: bool | None = None,
        return_overflowing_tokens: bool = False,
        return_special_tokens_mask: bool = False,
        return_offsets_mapping: bool = False,
        return_length: bool = False,
        verbose: bool = True,
        split_special_tokens: bool | None = None,
        max_target_length: int | None = None,
    ) -> BatchEncoding:
        """Tokenize a text or a batch: a list, a `Column`, or an Arrow, NumPy or pandas array of strings.

        The options mean what they mean in transformers. A None in a batch gives None in that row.
        """
        options = (
            add_special_tokens, padding, truncation, max_length, stride, is_split_into_words, pad_to_multiple_of,
            padding_side, return_token_type_ids, return_attention_mask, return_overflowing_tokens,
            return_special_tokens_mask, return_offsets_mapping, return_length, split_special_tokens,
        )  # fmt: skip
        if text_target is None:
            if text is None:
                raise ArgumentError("There is no text: pass `text` or `text_target`. Only a batch may hold None.")
            return self._call(options)(text, text_pair, return_tensors)
        if self._marks_language:
            raise TokenizerError("This tokenizer marks targets with a language. Use the transformers one for those.")
        for_target = Options(*options)._replace(max_length=max_target_length or max_length)
        target = self._call(for_target)(text_target, text_pair_target, return_tensors)
        if text is None:
            return target
        result = self._call(options)(text, text_pair, return_tensors)
        return result | {"labels": target["input_ids"]}

    def plan(self, options: Options) -> tuple[Pipeline, Plan]:
        """What a call with these options would do, fixed against later changes to this tokenizer."""
        split = self.split_special_tokens if options.split_special_tokens is None else options.split_special_tokens
        return self._pipeline.splitting_special_tokens(bool(split)), make_plan(options, self, self.pad_token_id)

    def _call(self, options: tuple[Any, ...]) -> Call:
        """Settling the options takes longer than a short text does, so it is done once."""
        key = (
            options, self._pipeline, self.split_special_tokens, self.model_max_length, self.truncation_side,
            self.padding_side, self.pad_token, self.pad_token_type_id, *self.model_input_names,
        )  # fmt: skip
        call = self._calls.get(key)
        if call is None:
            if len(self._calls) >= _MOST_CALLS:
                self._calls.clear()
            call = self._calls[key] = Call(*self.plan(Options(*options)))
        return call

    def encode(
        self,
        text: Any,
        text_pair: Any = None,
        add_special_tokens: bool = True,
        padding: bool | str = False,
        truncation: bool | str | None = None,
        max_length: int | None = None,
        stride: int = 0,
        padding_side: str | None = None,
        return_tensors: str | None = None,
        is_split_into_words: bool = False,
    ) -> Any:
        """The `input_ids` of a call with these options."""
        plain = not (text_pair or padding or truncation or return_tensors or is_split_into_words) and max_length is None
        if plain and type(text) is str and self.split_special_tokens == self._pipeline.splits_special_tokens:
            return self._pipeline.encode_one(text, add_special_tokens)
        options = (add_special_tokens, padding, truncation, max_length, stride, is_split_into_words, None, padding_side)
        return self._call((*options, False, False))(text, text_pair, return_tensors)["input_ids"]

    def tokenize(
        self,
        text: Any,
        pair: Any = None,
        add_special_tokens: bool = False,
        is_split_into_words: bool = False,
    ) -> list[str]:
        """The string of each token of a text."""
        ids = self.encode(text, pair, add_special_tokens, is_split_into_words=is_split_into_words)
        if self._pipeline.irregular_ids.isdisjoint(ids):
            return list(map(self._pipeline.token_of, ids))
        return self(text, pair, add_special_tokens=add_special_tokens, is_split_into_words=is_split_into_words).tokens()

    def pad(
        self,
        encoded_inputs: Mapping[str, Any] | Sequence[Mapping[str, Any]],
        padding: bool | str = True,
        max_length: int | None = None,
        pad_to_multiple_of: int | None = None,
        padding_side: str | None = None,
        return_attention_mask: bool | None = None,
        return_tensors: str | None = None,
        verbose: bool = True,
    ) -> BatchEncoding:
        """Pad rows that are already tokenized. The collators of transformers call this."""
        options = True, padding, False, max_length, 0, False, pad_to_multiple_of, padding_side
        return pad_rows(encoded_inputs, self._call((*options, False, return_attention_mask)).plan, return_tensors)

    def _settings(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in SETTINGS} | self.special_tokens_map

    def __fingerprint__(self) -> object:
        return self._pipeline, self._settings()

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_calls": {}}

    def __repr__(self) -> str:
        return f"Tokenizer(name_or_path={self.name_or_path!r}, vocab_size={self.vocab_size}, path={self.path!r})"


def as_tokenizer(source: Any, borrow: bool = False) -> Tokenizer:
    """The tokenizer that a Hub name, a folder, a tokenizer.json or a tokenizer object stands for.

    To `borrow` another library's object spares copying it, for a caller that is done before the object can change.
    """
    if isinstance(source, str | os.PathLike):
        return Tokenizer.from_file(source) if os.path.isfile(source) else Tokenizer.from_pretrained(source)
    return source if isinstance(source, Tokenizer) else Tokenizer._of(*wrapped.read(source, borrow))
