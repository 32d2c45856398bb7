"""Arrow text arrays from their buffers. Unlike `pa.array`, this never imports pandas."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa


def text_array(data: bytes, offsets: np.ndarray) -> pa.Array:
    """The strings `data[offsets[i]:offsets[i + 1]]`, not yet checked to be UTF-8."""
    return pa.StringArray.from_buffers(len(offsets) - 1, pa.py_buffer(offsets.astype(np.int32)), pa.py_buffer(data))


def text_array_of(values: Sequence[bytes]) -> pa.Array:
    """The given UTF-8 strings."""
    return text_array(b"".join(values), np.cumsum([0, *map(len, values)]))
