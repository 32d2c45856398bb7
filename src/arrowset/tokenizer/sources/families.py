"""The tokenizer classes of transformers 5, as data.

For these classes transformers takes only the vocabulary from tokenizer.json, and builds the rest of the pipeline from
the class and tokenizer_config.json. To give the same ids, so do we.
"""

import fnmatch
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from tokenizers import Regex, Tokenizer, decoders, models, normalizers, pre_tokenizers, processors

Config = dict[str, Any]

_QWEN_WORDS = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)


class Family(NamedTuple):
    """`rebuild` sets the steps before and after the model. `frame` makes the post-processor, once ids are known."""

    defaults: Config
    rebuild: Callable[[Tokenizer, Config], None] | None = None
    frame: Callable[[Tokenizer, Config], Any] | None = None


def _wordpiece(backend: Tokenizer, config: Config) -> None:
    backend.model.unk_token = config["unk_token"]
    backend.model.continuing_subword_prefix = "##"
    backend.model.max_input_chars_per_word = 100
    backend.normalizer = normalizers.BertNormalizer(
        handle_chinese_chars=config.get("tokenize_chinese_chars", True),
        strip_accents=config.get("strip_accents"),
        lowercase=config.get("do_lower_case", True),
    )
    backend.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    backend.decoder = decoders.WordPiece()


def _bpe(backend: Tokenizer, *, byte_fallback: bool = False, unk_token: str | None = None) -> None:
    model = backend.model
    model.dropout, model.unk_token, model.ignore_merges = None, unk_token, False
    model.byte_fallback = model.fuse_unk = byte_fallback


def _byte_level(backend: Tokenizer, config: Config) -> None:
    _bpe(backend)
    backend.normalizer = None
    backend.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=bool(config.get("add_prefix_space")))
    backend.decoder = decoders.ByteLevel()


def _neox(backend: Tokenizer, config: Config) -> None:
    _byte_level(backend, config)
    backend.normalizer = normalizers.NFC()


def _qwen(backend: Tokenizer, config: Config) -> None:
    _neox(backend, config)
    to_bytes = pre_tokenizers.ByteLevel(add_prefix_space=bool(config.get("add_prefix_space")), use_regex=False)
    backend.pre_tokenizer = pre_tokenizers.Sequence([pre_tokenizers.Split(Regex(_QWEN_WORDS), "isolated"), to_bytes])


def _from_pieces() -> list[Any]:
    return [decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Fuse()]


def _llama(backend: Tokenizer, config: Config) -> None:
    _bpe(backend, byte_fallback=True)
    prefixed = config.get("add_prefix_space") is not False
    scheme = "never" if not prefixed else "always" if config.get("legacy") else "first"
    backend.normalizer = None
    backend.pre_tokenizer = pre_tokenizers.Metaspace(prepend_scheme=scheme, split=False)
    backend.decoder = decoders.Sequence(_from_pieces() + [decoders.Strip(" ", left=1)] * prefixed)


def _gemma(backend: Tokenizer, config: Config) -> None:
    _bpe(backend, byte_fallback=True, unk_token=config["unk_token"])
    backend.normalizer = normalizers.Replace(" ", "▁")
    backend.pre_tokenizer = pre_tokenizers.Split(" ", "merged_with_previous")
    backend.decoder = decoders.Sequence(_from_pieces())


def _unigram(backend: Tokenizer, config: Config) -> None:
    steps: Any = backend.normalizer if isinstance(backend.normalizer, normalizers.Sequence) else [backend.normalizer]
    backend.normalizer = next((step for step in steps if isinstance(step, normalizers.Precompiled)), None)
    scheme = "always" if config.get("add_prefix_space", True) else "never"
    spaces = pre_tokenizers.Metaspace(prepend_scheme=scheme)
    backend.pre_tokenizer = pre_tokenizers.Sequence([pre_tokenizers.WhitespaceSplit(), spaces])
    backend.decoder = decoders.Metaspace(prepend_scheme=scheme)


def _t5(backend: Tokenizer, config: Config) -> None:
    _unigram(backend, {})


def _marked(backend: Tokenizer, token: str) -> tuple[str, Any]:
    return token, backend.token_to_id(token)


def _template(backend: Tokenizer, config: Config, single: list[str], pair: list[str]) -> Any:
    """A template in which a role, such as "eos_token" or "eos_token:1", stands for its token."""
    roles = {item.partition(":")[0] for item in pair if not item.startswith("$")}
    special = [
        {"id": role, "ids": [backend.token_to_id(config[role])], "tokens": [config[role]]} for role in sorted(roles)
    ]
    return processors.TemplateProcessing(single=single, pair=pair, special_tokens=special)


def _frame_bert(backend: Tokenizer, config: Config) -> Any:
    return processors.BertProcessing(_marked(backend, config["sep_token"]), _marked(backend, config["cls_token"]))


def _frame_roberta(backend: Tokenizer, config: Config) -> Any:
    ends = _marked(backend, config["sep_token"]), _marked(backend, config["cls_token"])
    return processors.RobertaProcessing(*ends, config.get("trim_offsets", True), bool(config.get("add_prefix_space")))


def _frame_t5(backend: Tokenizer, config: Config) -> Any:
    return _template(backend, config, ["$A", "eos_token"], ["$A", "eos_token", "$B", "eos_token"])


def _frame_xlm_roberta(backend: Tokenizer, config: Config) -> Any:
    single = ["bos_token", "$A", "eos_token"]
    return _template(backend, config, single, [*single, "eos_token", "$B", "eos_token"])


def frame_by_flags(backend: Tokenizer, config: Config) -> Any:
    """The post-processor that `add_bos_token` and `add_eos_token` ask for."""
    before, after = ([role] * bool(config.get(f"add_{role}") and config.get(role)) for role in _ENDS)
    single = [*before, "$A", *after]
    return _template(backend, config, single, single + [f"{item}:1" for item in (*before, "$B", *after)])


def _roles(**tokens: str) -> Config:
    return {f"{role}_token": token for role, token in tokens.items()}


_ENDS = ("bos_token", "eos_token")
_END = "<|endoftext|>"
_BERT = _roles(unk="[UNK]", sep="[SEP]", pad="[PAD]", cls="[CLS]", mask="[MASK]")
_GPT2 = _roles(bos=_END, eos=_END, unk=_END)
_ROBERTA = _roles(bos="<s>", eos="</s>", unk="<unk>", sep="</s>", pad="<pad>", cls="<s>", mask="<mask>")
_LEFT = {"padding_side": "left"}
_WITH_TYPES = {"model_input_names": ["input_ids", "token_type_ids", "attention_mask"]}

AS_IT_STANDS = Family({})
_FAMILIES = {
    "Bert": Family(_BERT | _WITH_TYPES, _wordpiece, _frame_bert),
    "DistilBert": Family(_BERT, _wordpiece, _frame_bert),
    "MPNet": Family(_ROBERTA | _roles(unk="[UNK]"), _wordpiece, _frame_roberta),
    "GPT2": Family(_GPT2, _byte_level),
    "Roberta": Family(_ROBERTA, _byte_level, _frame_roberta),
    "GPTNeoX": Family(_GPT2 | _roles(pad="<|padding|>"), _neox, frame_by_flags),
    "Qwen2": Family(_roles(eos=_END, unk=_END, pad=_END), _qwen),
    "Llama": Family(_roles(bos="<s>", eos="</s>", unk="<unk>") | _LEFT, _llama),
    "Gemma": Family(_roles(bos="<bos>", eos="<eos>", unk="<unk>", pad="<pad>", mask="<mask>") | _LEFT, _gemma),
    "T5": Family(_roles(eos="</s>", unk="<unk>", pad="<pad>") | {"extra_ids": 100}, _t5, _frame_t5),
    "XLMRoberta": Family(_ROBERTA, _unigram, _frame_xlm_roberta),
}
_GENERIC = ("PreTrained", "TokenizersBackend", "Bloom")
_ALIASES = dict.fromkeys(("Electra", "ConvBert", "MobileBert", "SqueezeBert", "LayoutLM"), "Bert")
_ALIASES |= {"Bart": "Roberta", "Longformer": "Roberta", "MT5": "T5"}

# The class for a `model_type` whose repository names none.
_MODEL_TYPES = {
    "Bert": "bert distilbert electra convbert ernie layoutlm megatron-bert mobilebert nomic_bert squeezebert",
    "MPNet": "mpnet",
    "GPT2": "gpt2 gpt_neo gptj codegen dbrx opt phi starcoder2",
    "Roberta": "roberta bart longformer data2vec-text roberta-prelayernorm",
    "GPTNeoX": "gpt_neox falcon_mamba mamba mamba2 mpt olmo olmoe rwkv",
    "Qwen2": "qwen2 qwen2_* qwen3 qwen3_moe qwen3_next qwen3_vl*",
    "Gemma": "gemma gemma2 gemma3* recurrent_gemma t5gemma",
    "T5": "t5 mt5 switch_transformers",
    "XLMRoberta": "xlm-roberta xmod",
}
# For these model types and repositories, transformers sets aside the class that the repository names.
_TYPES_AS_THEY_STAND = (
    "arctic aria ernie4_5* flex_olmo fuyu glm* gpt_bigcode granite* internlm* jamba llava llava_next minicpm* "
    "minimax_m2 ministral* mistral* mixtral modernbert* molmo* nemotron olmo2 olmo3 persimmon phi3* phimoe pixtral "
    "smolvlm stablelm umt5 xlm-roberta-xl"
)
_NAMES_AS_THEY_STAND = "deepseek-ai/deepseek-r1-distill-llama-* deepseek-ai/deepseek-coder-* allenai/dolma2-tokenizer"


def choose_family(name: str, model_type: str, declared_class: str | None, byte_level: bool) -> Family | None:
    """The family that `AutoTokenizer` picks, or None if it is unknown. `byte_level` describes the file."""
    if _matches(model_type, _TYPES_AS_THEY_STAND) or _matches(name.lower(), _NAMES_AS_THEY_STAND):
        return AS_IT_STANDS
    if declared_class is None or model_type == "qwen2":
        chosen = next((family for family, types in _MODEL_TYPES.items() if _matches(model_type, types)), "")
    else:
        chosen = declared_class.removesuffix("Fast").removesuffix("Tokenizer")
    if chosen in _GENERIC or (chosen == "Llama" and byte_level) or not (declared_class or model_type):
        return AS_IT_STANDS
    return _FAMILIES.get(_ALIASES.get(chosen, chosen))


def _matches(name: str, patterns: str) -> bool:
    return any(fnmatch.fnmatchcase(name, pattern) for pattern in patterns.split())


def read_vocabulary(folder: Path) -> Tokenizer | None:
    """A bare model from the plain vocabulary files of a repository that has no tokenizer.json."""
    pieces, vocab, merges = (folder / name for name in ("vocab.txt", "vocab.json", "merges.txt"))
    if pieces.is_file():
        return Tokenizer(models.WordPiece.from_file(str(pieces)))
    return Tokenizer(models.BPE.from_file(str(vocab), str(merges))) if vocab.is_file() and merges.is_file() else None
