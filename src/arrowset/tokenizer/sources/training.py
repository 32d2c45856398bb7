"""Training a tokenizer with the trainers of `tokenizers`, each model inside the pipeline that it is known for."""

import os
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from tokenizers import Tokenizer, decoders, models, normalizers, pre_tokenizers, processors, trainers

from arrowset.arguments import whole_number
from arrowset.errors import ArgumentError, DataFilesNotFoundError, TokenizerError, listed, missing_column
from arrowset.tokenizer.pipeline import Pipeline

_BATCH_ROWS = 1000
_ROLES = {
    "bpe": {"eos_token": "<|endoftext|>", "pad_token": "<|pad|>"},
    "wordpiece": {
        "pad_token": "[PAD]", "unk_token": "[UNK]", "cls_token": "[CLS]", "sep_token": "[SEP]", "mask_token": "[MASK]"
    },
    "unigram": {"pad_token": "<pad>", "eos_token": "</s>", "unk_token": "<unk>"},
}  # fmt: skip


def train(
    data: Any, model: str, vocab_size: int, column: str, extra: Sequence[str], min_frequency: int, lowercase: bool
) -> tuple[Pipeline, dict[str, Any]]:
    """The pipeline and settings of a tokenizer trained on `data`. See `Tokenizer.train`."""
    if model not in _ROLES:
        raise ArgumentError(f"model={model!r} is not valid. The choices are: {listed(_ROLES)}.")
    settings: dict[str, Any] = {
        **_ROLES[model],
        "extra_special_tokens": [extra] if isinstance(extra, str) else [*extra],
    }
    options = {
        "vocab_size": whole_number("vocab_size", vocab_size, 1),
        "special_tokens": list(dict.fromkeys([*_ROLES[model].values(), *settings["extra_special_tokens"]])),
        "show_progress": False,
    }
    if whole_number("min_frequency", min_frequency, 0):
        if model == "unigram":
            raise ArgumentError("min_frequency applies to 'bpe' and 'wordpiece', not to 'unigram'.")
        options["min_frequency"] = min_frequency
    backend, trainer = {"bpe": _bpe, "wordpiece": _wordpiece, "unigram": _unigram}[model](options, lowercase)
    _fit(backend, trainer, data, column)
    if model == "wordpiece":
        settings["model_input_names"] = ["input_ids", "token_type_ids", "attention_mask"]
    return Pipeline(backend), settings


def _bpe(options: dict[str, Any], lowercase: bool) -> tuple[Tokenizer, Any]:
    backend = Tokenizer(models.BPE())
    backend.normalizer = normalizers.Lowercase() if lowercase else None
    backend.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    backend.decoder = decoders.ByteLevel()
    return backend, trainers.BpeTrainer(initial_alphabet=pre_tokenizers.ByteLevel.alphabet(), **options)


def _wordpiece(options: dict[str, Any], lowercase: bool) -> tuple[Tokenizer, Any]:
    backend = Tokenizer(models.WordPiece(unk_token="[UNK]"))
    backend.normalizer = normalizers.BertNormalizer(lowercase=lowercase)
    backend.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    backend.post_processor = processors.BertProcessing(_marked("[SEP]", options), _marked("[CLS]", options))
    backend.decoder = decoders.WordPiece()
    return backend, trainers.WordPieceTrainer(**options)


def _unigram(options: dict[str, Any], lowercase: bool) -> tuple[Tokenizer, Any]:
    backend = Tokenizer(models.Unigram())
    backend.normalizer = normalizers.Sequence([normalizers.NFKC(), *[normalizers.Lowercase()] * lowercase])
    backend.pre_tokenizer = pre_tokenizers.Metaspace()
    backend.post_processor = processors.TemplateProcessing("$A </s>", "$A </s> $B </s>", [_marked("</s>", options)])
    backend.decoder = decoders.Metaspace()
    return backend, trainers.UnigramTrainer(unk_token="<unk>", **options)


def _marked(token: str, options: dict[str, Any]) -> tuple[str, int]:
    """A special token and the id that it will have: the trainers put them first."""
    return token, options["special_tokens"].index(token)


def _fit(backend: Tokenizer, trainer: Any, data: Any, column: str) -> None:
    try:
        if isinstance(data, str | os.PathLike | list | tuple):
            backend.train(_paths(data), trainer)
        else:
            backend.train_from_iterator(
                _batches(data, column) if hasattr(data, "column_names") else _texts(data), trainer
            )
    except Exception as error:
        if type(error) is not Exception:  # `tokenizers` raises the bare class, and the rest are the caller's or ours.
            raise
        raise TokenizerError(f"The tokenizer could not be trained: {error}") from None


def _paths(files: Any) -> list[str]:
    paths = [os.fspath(file) for file in (files if isinstance(files, list | tuple) else [files])]
    for path in paths:
        if not os.path.isfile(path):
            raise DataFilesNotFoundError(
                f"There is no file {path[:80]!r}. To train on a list of texts, pass iter(texts)."
            )
    return paths


def _batches(dataset: Any, column: str) -> Iterator[list[str]]:
    if isinstance(dataset, dict):
        raise ArgumentError(f"Choose the split to train on: {listed(dataset)}.")
    if dataset.column_names is not None and column not in dataset.column_names:
        raise missing_column(column, dataset.column_names)
    return _texts(batch[column] for batch in dataset.select_columns([column]).with_format(None).iter(_BATCH_ROWS))


def _texts(items: Iterable[Any]) -> Iterator[list[str]]:
    """Texts, or batches of them, as batches without nulls."""
    for item in items:
        texts = [text for text in (item if isinstance(item, list | tuple) else [item]) if text is not None]
        if kinds := set(map(type, texts)) - {str}:
            raise TokenizerError(f"A tokenizer is trained on strings, but the data holds a {kinds.pop().__name__}.")
        if texts:
            yield texts
