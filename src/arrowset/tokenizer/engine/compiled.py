"""The route through the kernels: shares rows among threads, each with a workspace that outlives the call."""

import os
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import numpy as np
import pyarrow as pa
import tokenizers
from numpy.typing import NDArray

from arrowset import config
from arrowset.table import buffers
from arrowset.tokenizer.engine import native, reference
from arrowset.tokenizer.engine.encoded import Encoded, concatenate
from arrowset.tokenizer.engine.recipe import Recipe
from arrowset.tokenizer.engine.tables import Tables
from arrowset.tokenizer.engine.workspace import Workspace

# Each thread fills caches of its own, which less text than this does not repay.
_THREAD_BYTES = 3 << 19
_PIECE_BYTES = 1 << 20

_busy: set[int] = set()
"""The workspaces, of any tokenizer, that are in a kernel. Their cores are not free for more threads."""
os.register_at_fork(after_in_child=_busy.clear)


class Compiled:
    """A bare tokenizer on the kernels. Building one loads them and makes the tables."""

    def __init__(self, backend: tokenizers.Tokenizer, recipe: Recipe) -> None:
        self._backend = backend
        self._tables = Tables(native.load(), backend, recipe)
        # Taking from and adding to a list are atomic. A workspace that fails, or is lost in a fork, never comes back.
        self._idle: list[Workspace] = []
        self._idle_with_details: list[Workspace] = []

    def encode(self, texts: pa.Array, *, offsets: bool, words: bool) -> Encoded:
        """Encode an Arrow array of strings that has no nulls."""
        starts = np.asarray(buffers.offsets(texts), np.int64)
        n_bytes = int(starts[-1] - starts[0])
        threads = max(min(config.cpu_count() - len(_busy), n_bytes // _THREAD_BYTES), 1)

        def encode_piece(rows: tuple[int, int]) -> Encoded:
            part = self._encode_rows(texts[rows[0] : rows[1]], starts[rows[0] : rows[1] + 1], offsets or words)
            return Encoded(part.ids, part.bounds, part.offsets if offsets else None, part.words if words else None)

        if threads == 1:
            return encode_piece((0, len(texts)))
        cuts = starts.searchsorted(np.arange(starts[0], starts[-1], _PIECE_BYTES)).tolist()
        with ThreadPoolExecutor(threads) as pool:
            return concatenate(pool.map(encode_piece, pairwise(sorted({*cuts, len(texts)}))), n_bytes // 2)

    def encode_one(self, text: str) -> list[int]:
        """The ids of one text."""
        encoded = text.encode()
        try:
            workspace = self._idle.pop()
        except IndexError:
            workspace = Workspace(self._tables, details=False)
        ids = workspace.encode_one(encoded)
        self._idle.append(workspace)
        return reference.encode_one(self._backend, text) if ids is None else ids

    def _encode_rows(self, texts: pa.Array, starts: NDArray[np.int64], details: bool) -> Encoded:
        idle = self._idle_with_details if details else self._idle
        try:
            workspace = idle.pop()
        except IndexError:
            workspace = Workspace(self._tables, details)
        data = texts.buffers()[2]
        _busy.add(workspace.address)
        try:
            encoded, doubted = workspace.encode(data.address if data else 0, starts)
        finally:
            _busy.discard(workspace.address)
        idle.append(workspace)
        return self._mend(encoded, doubted, texts, details) if doubted else encoded

    def _mend(self, encoded: Encoded, rows: list[int], texts: pa.Array, details: bool) -> Encoded:
        """Replace `rows` with what `tokenizers` makes of them."""
        right = reference.encode(self._backend, [texts[row].as_py() for row in rows], offsets=details, words=details)
        parts = [encoded.rows(0, rows[0])]
        for index, (row, following) in enumerate(pairwise([*rows, len(texts)])):
            parts += [right.rows(index, index + 1), encoded.rows(row + 1, following)]
        return concatenate(parts, len(encoded.ids))
