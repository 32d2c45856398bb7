"""A tokenizer's folder, read as transformers reads it and written so that transformers can."""

import json
import os
import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Any

from arrowset.errors import ArgumentTypeError, TokenizerError, listed
from arrowset.tokenizer.backends import added_tokens, parse_backend
from arrowset.tokenizer.pipeline import Pipeline
from arrowset.tokenizer.settings import END_FLAGS, ROLES, SETTINGS
from arrowset.tokenizer.sources.hub import find_folder
from arrowset.tokenizer.sources.wrapped import settings_of

if TYPE_CHECKING:
    import tokenizers

Loaded = tuple[Pipeline, dict[str, Any]]

_OVERRIDES = (
    *SETTINGS, *END_FLAGS, "additional_special_tokens", "add_prefix_space", "trim_offsets", "do_lower_case",
    "strip_accents", "tokenize_chinese_chars", "legacy", "extra_ids",
)  # fmt: skip


def load_file(path: str | os.PathLike[str]) -> Loaded:
    """The tokenizer in one tokenizer.json."""
    backend = _read_backend(Path(path))
    settings = settings_of(backend)
    return Pipeline(backend), settings


def load(name: str, subfolder: str, hub: dict[str, Any], overrides: dict[str, Any]) -> Loaded:
    """The tokenizer of a folder or a Hub repository."""
    from arrowset.tokenizer.sources import families

    if unknown := [key for key in overrides if key not in _OVERRIDES]:
        raise ArgumentTypeError(f"{unknown[0]!r} is not an option. The choices are: {listed(_OVERRIDES)}.")
    folder = find_folder(name, subfolder, hub)
    model, config = _read_json(folder / "config.json"), _read_config(folder)
    has_pipeline = (folder / "tokenizer.json").is_file()
    backend = _read_backend(folder / "tokenizer.json") if has_pipeline else families.read_vocabulary(folder)
    if has_pipeline:
        config = {key: value for key, value in config.items() if key not in END_FLAGS}
    declared = config.get("tokenizer_class") or model.get("tokenizer_class")
    byte_level = backend is not None and "ByteLevel" in str(backend.pre_tokenizer)
    family = families.choose_family(name, model.get("model_type") or "", declared, byte_level)
    if backend is None or not (has_pipeline or (family and family.rebuild)):
        raise TokenizerError(
            f"{name} has no tokenizer.json. If transformers can load it, pass that object to `Tokenizer`, or save it "
            "with `save_pretrained`."
        )
    if family is None:
        family = families.AS_IT_STANDS
        warnings.warn(
            f"{name} ({declared or model['model_type']}) is loaded as its tokenizer.json stands, and transformers may "
            "build it otherwise. To be sure of its ids, use Tokenizer(AutoTokenizer.from_pretrained(...)).",
            stacklevel=3,
        )

    config = family.defaults | settings_of(backend) | config | overrides
    config = _add_tokens(backend, config)
    if family.rebuild:
        family.rebuild(backend, config)
    if family.frame:
        backend.post_processor = family.frame(backend, config)
    elif backend.post_processor is None or any(flag in config for flag in END_FLAGS):
        backend.post_processor = families.frame_by_flags(backend, config)
    backend.encode_special_tokens = bool(config.get("split_special_tokens"))
    settings = {key: config[key] for key in SETTINGS + END_FLAGS if config.get(key) is not None}
    return Pipeline(backend), settings | {"marks_language": "src_lang" in config}


def save(path: Path, pipeline: Pipeline, settings: dict[str, Any]) -> None:
    """Write one tokenizer.json, or a folder with the two files that transformers and `load` need."""
    if path.suffix == ".json":
        _replace(path, pipeline.snapshot.text)
        return
    config = {key: value for key, value in settings.items() if value is not None}
    config["tokenizer_class"] = "PreTrainedTokenizerFast"
    _replace(path / "tokenizer.json", pipeline.snapshot.text)
    _replace(path / "tokenizer_config.json", json.dumps(config, ensure_ascii=False, indent=2))


def _replace(path: Path, text: str) -> None:
    """Replace a small file in one step."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        draft.write_text(text, encoding="utf-8")
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def _read_backend(path: Path) -> "tokenizers.Tokenizer":
    data = path.read_bytes()
    try:
        return parse_backend(data.decode())
    except Exception as error:  # `tokenizers` raises nothing more specific.
        raise TokenizerError(f"{path} is not a valid tokenizer.json: {error}") from None


def _read_json(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_bytes())) if path.is_file() else {}
    except (ValueError, TypeError) as error:
        raise TokenizerError(f"{path} does not hold a JSON object: {error}") from None


def _read_config(folder: Path) -> dict[str, Any]:
    """tokenizer_config.json, with what older and newer repositories keep in files beside it."""
    config = _read_json(folder / "tokenizer_config.json")
    config.setdefault("model_max_length", config.get("max_len"))
    if "added_tokens_decoder" not in config:
        config |= _read_json(folder / "special_tokens_map.json")
        config["plain_added_tokens"] = _read_json(folder / "added_tokens.json")
    if (template := folder / "chat_template.jinja").is_file():
        config["chat_template"] = template.read_text(encoding="utf-8")
    return config


def _add_tokens(backend: "tokenizers.Tokenizer", config: dict[str, Any]) -> dict[str, Any]:
    """Add the tokens that `config` names and `backend` lacks. Returns `config` with its tokens as strings."""
    extra = config.get("extra_special_tokens") or config.get("additional_special_tokens") or []
    extra = list(extra.values() if isinstance(extra, dict) else extra)
    if not any("<extra_id_" in _content(token) for token in extra):
        extra += [f"<extra_id_{number}>" for number in range(config.get("extra_ids") or 0)]
    roles = {role: config[role] for role in ROLES if config.get(role)}
    special = {_content(token): token for token in [*roles.values(), *extra]}

    decoder, plain = config.get("added_tokens_decoder", {}), config.get("plain_added_tokens", {})
    backend.add_tokens(added_tokens(decoder[token_id] for token_id in sorted(decoder, key=int)))
    entries = [{"content": token, "special": token in special} for token in sorted(plain, key=plain.get)]
    for content, token in special.items():
        flags = {} if isinstance(token, str) else token if isinstance(token, dict) else token.__getstate__()
        entries.append({**flags, "content": content, "special": True})
    present = {token.content for token in backend.get_added_tokens_decoder().values()}
    backend.add_tokens(added_tokens(entry for entry in entries if entry["content"] not in present))
    named = {role: _content(token) for role, token in roles.items()}
    return config | named | {"extra_special_tokens": list(map(_content, extra))}


def _content(token: Any) -> str:
    return str(token["content"] if isinstance(token, dict) else token)
