"""Arrow strings to token ids, equal to `tokenizers` and, where the pipeline allows, on compiled kernels."""

from arrowset.tokenizer.engine.encoded import Encoded
from arrowset.tokenizer.engine.engine import Engine

__all__ = ["Encoded", "Engine"]
