"""One thread's buffers and caches, and the answers to what its kernels ask of Python."""

import ctypes
import weakref

import numpy as np
from numpy.typing import NDArray

from arrowset.tokenizer.engine import abi
from arrowset.tokenizer.engine.encoded import Encoded
from arrowset.tokenizer.engine.tables import Array, Bound, Tables, aligned_zeros

_CALLBACK = ctypes.CFUNCTYPE(None, ctypes.c_int64, ctypes.c_int64, ctypes.c_int64)
_KEPT_TEXT, _KEPT_WORD, _KEPT_OUTPUT = 1 << 18, 1 << 14, 1 << 15  # Larger buffers are given back after each call.


def _key_masks() -> Array:
    """For each size of chunk: the masks of the key's two words, and its top byte. A long chunk's key matches none."""
    masks = np.zeros((abi.KEY_BYTES + 2, 32), np.uint8)
    for size in range(abi.KEY_BYTES + 1):
        masks[size, :size], masks[size, 23] = 0xFF, size
    masks[-1, 16] = 1
    return masks


class Workspace(Bound):
    """Encodes for one thread at a time. With `details` it also gives offsets and word ids."""

    def __init__(self, tables: Tables, details: bool) -> None:
        super().__init__(abi.Job.from_buffer_copy(tables.job))
        self._tables = tables
        self._encode_text = tables.kernels.encode_text
        self._error: BaseException | None = None
        self._doubted: list[int] = []
        serve = weakref.WeakMethod(self._serve)  # A cycle would keep the caches until the next collection.
        self._callback = _CALLBACK(lambda *request: serve()(*request))  # type: ignore[misc]
        self.job.callback = ctypes.cast(self._callback, ctypes.c_void_p).value or 0
        self.job.details = details
        if details:
            self.job.inner_cuts = 0
        self.bind(
            borders=np.empty(2 * abi.WINDOW, np.int64),
            keys=np.empty(3 * abi.WINDOW, np.int64),
            counts=np.empty(abi.WINDOW, np.int64),
            key_masks=_key_masks(),
            one_row=np.zeros(2, np.int64),
            one_bounds=np.zeros(2, np.int64),
            front=aligned_zeros(0 if details else abi.BUCKET << abi.FRONT_BITS),
            memo_slots=np.zeros(1 << abi.MEMO_BITS, np.int64),
            memo=np.empty(abi.MEMO_ITEMS, np.int32),
        )
        self._reset()

    def encode(self, source: int, offsets: NDArray[np.int64]) -> tuple[Encoded, list[int]]:
        """Encode the rows of the buffer at `source`. Also returns those that are wrong, and need `tokenizers`."""
        job, rows = self.job, len(offsets) - 1
        bounds = np.empty(rows + 1, np.int64)
        job.count = 0
        self._resize_output(int(offsets[-1] - offsets[0]) // 2 + _KEPT_OUTPUT)
        encode_rows = self._tables.kernels.encode_rows
        self._check(encode_rows(self.address, source, offsets.ctypes.data, rows, bounds.ctypes.data))
        ids, *details = (self.arrays[name][: job.count] for name in ("ids", "spans", "words"))
        doubted = sorted({int(offsets.searchsorted(place, "right")) - 1 for place in self._doubted})
        self._reset()
        return Encoded(ids, bounds, *(details if job.details else ())), doubted

    def encode_one(self, text: bytes) -> list[int] | None:
        """The ids of one text, or None if it needs `tokenizers`."""
        count = self._encode_text(self.address, text, len(text))
        ids: list[int] = self._ids[:count].tolist()
        if self._is_plain and count >= 0:
            return ids
        self._check(count)
        doubted = bool(self._doubted)
        self._reset()
        return None if doubted else ids

    def _check(self, result: int) -> None:
        """Raise what stopped a kernel. The workspace is then unusable."""
        if result < 0:
            # An interrupt can arrive before `_serve` is able to catch it.
            raise self._error or KeyboardInterrupt

    def _reset(self) -> None:
        job = self.job
        job.count = job.top = 0
        if job.text_room != _KEPT_TEXT:
            self._resize_text(_KEPT_TEXT)
        if job.word_room != _KEPT_WORD:
            self._resize_word(_KEPT_WORD)
        self._resize_output(_KEPT_OUTPUT)
        self.arrays.pop("answer", None)
        self._doubted.clear()
        self._is_plain = True

    def _serve(self, request: int, first: int, second: int) -> None:
        try:
            self._answer(request, first, second)
            self.job.answered = True
        except BaseException as error:  # It cannot pass through the kernel's frames.
            self._error = error

    def _answer(self, request: int, first: int, second: int) -> None:
        if request == abi.PROBE:
            self._tables.characters.probe(first)
        elif request == abi.NORMALIZE:
            cluster = self.arrays["text"][first:second].tobytes()
            answer, holds = self._tables.characters.normalize_cluster(cluster, bool(self.job.details))
            self.bind(answer=answer)
            self.job.answer_size = len(answer)
            if not holds:
                self._answer(abi.DOUBT, 0, 0)
        elif request == abi.DOUBT:
            self._doubted.append(self.job.chunk + self.job.source_shift)
            self.job.doubts += 1
            self._is_plain = False
        else:
            resizers = {
                abi.GROW_TEXT: self._resize_text,
                abi.GROW_WORD: self._resize_word,
                abi.GROW_OUTPUT: self._resize_output,
            }
            resizers[request](first + first // 2)
            self._is_plain = False

    def _move(self, name: str, fresh: Array, kept: int) -> None:
        if kept and len(fresh):
            fresh[:kept] = self.arrays[name][:kept]
        self.bind(**{name: fresh})

    def _resize_text(self, room: int) -> None:
        job = self.job
        self._move("text", np.zeros(room, np.uint8), job.top)
        self._move("row_starts", np.zeros(room, np.uint8), job.top)
        self._move("origins", np.empty(room * job.details, np.int32), job.top)
        job.text_room = room

    def _resize_word(self, room: int) -> None:
        lists = {name: np.empty(room, np.int32) for name in ("symbols", "starts", "before", "after", "ranks")}
        self.bind(**lists, heap=np.empty(2 * room, np.int64), best=np.empty(room, np.float64))
        self.job.word_room = room

    def _resize_output(self, room: int) -> None:
        job = self.job
        self._move("ids", np.empty(room, np.int32), job.count)
        self._move("spans", np.empty((room * job.details, 2), np.int32), job.count)
        self._move("words", np.empty(room * job.details, np.int32), job.count)
        self._ids = self.arrays["ids"].data
        job.output_room = room
