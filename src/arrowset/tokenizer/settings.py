"""The settings of a tokenizer that lie outside its pipeline, under the names that transformers gives them."""

from dataclasses import dataclass, field, fields

# What transformers stores when a model has no length limit. It takes anything past `_LIMITED` to mean the same.
UNLIMITED = int(1e30)
_LIMITED = int(1e20)

ROLES = ("bos_token", "eos_token", "unk_token", "sep_token", "pad_token", "cls_token", "mask_token")
END_FLAGS = ("add_bos_token", "add_eos_token")


@dataclass(eq=False, repr=False)
class Settings:
    """Each of these may be assigned at any time."""

    bos_token: str | None = None
    eos_token: str | None = None
    unk_token: str | None = None
    sep_token: str | None = None
    pad_token: str | None = None
    cls_token: str | None = None
    mask_token: str | None = None
    extra_special_tokens: list[str] = field(default_factory=list)
    model_input_names: list[str] = field(default_factory=lambda: ["input_ids", "attention_mask"])
    model_max_length: int = UNLIMITED
    padding_side: str = "right"
    truncation_side: str = "right"
    pad_token_type_id: int = 0
    split_special_tokens: bool = False
    clean_up_tokenization_spaces: bool = False
    chat_template: str | None = None

    def length_limit(self) -> int | None:
        """`model_max_length`, or None if there is none."""
        return None if self.model_max_length > _LIMITED else int(self.model_max_length)


SETTINGS = tuple(each.name for each in fields(Settings))
