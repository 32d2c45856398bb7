"""A shipped function at the far end: its calls, its rank, and its results and exceptions on their way back.

A class of the user's comes back as its number in the parcel, so that the caller gets its own class and not a copy.
"""

import io
import pickle
import traceback
from contextlib import suppress
from typing import Any

import cloudpickle

from arrowset.errors import WorkerError
from arrowset.run.shipping import Made, unpack
from arrowset.run.witness import set_rank

_RESULT, _FAILURE = b"r", b"f"


class Callee:
    """Unpacks a parcel's data at the first call. Each call returns a reply for `open_reply`."""

    def __init__(self, data: bytes) -> None:
        self._data = data
        self._function: Any = None
        self._classes: list[type] = []

    def call(self, rank: int, *arguments: Any) -> bytes:
        set_rank(rank)
        try:
            if self._function is None:
                self._unpack()
            return self._reply(_RESULT, self._function(*arguments))
        except BaseException as error:
            report = f"Raised in worker {rank}:\n{''.join(traceback.format_exception(error)).rstrip()}"
            return self._reply(_FAILURE, (self._pickled(error), report))

    def _unpack(self) -> None:
        try:
            self._function, self._classes = unpack(self._data)
        except (TypeError, AttributeError) as error:
            raise WorkerError(
                f"A worker could not rebuild an object that the function uses ({type(error).__name__}: {error}). "
                "Create that object inside the function, or leave out num_proc and executor."
            ) from error
        self._data = b""

    def _reply(self, kind: bytes, value: object) -> bytes:
        stream = io.BytesIO()
        stream.write(kind)
        _Replier(stream, self._classes).dump(value)
        return stream.getvalue()

    def _pickled(self, error: BaseException) -> bytes:
        """The exception whole if it survives pickling, or else its class and text."""
        for candidate in (error, Made(_new_error, type(error), (str(error),), getattr(error, "__notes__", []))):
            with suppress(Exception):
                reply = self._reply(_RESULT, candidate)
                if isinstance(open_reply(reply, self._classes), type(error)):
                    return reply
        return b""


def open_reply(reply: bytes, classes: list[type]) -> Any:
    """Return a call's result, or raise its exception with the worker's traceback as the cause."""
    stream = io.BytesIO(reply)
    kind = stream.read(1)
    value = _ReplyReader(stream, classes).load()
    if kind == _RESULT:
        return value
    try:
        error = open_reply(value[0], classes)
    except Exception:  # Its class may exist on the worker alone.
        raise WorkerError(value[1]) from None
    raise error from WorkerError(value[1])


def _new_error(kind: type[BaseException], arguments: tuple[Any, ...], notes: list[str]) -> BaseException:
    error = kind.__new__(kind)
    error.args, error.__notes__ = arguments, notes
    return error


def _numbered_class(number: int) -> type:
    """A name in the pickle, for which `_ReplyReader` puts its own list."""
    raise pickle.UnpicklingError(f"Class {number} of a parcel can only be read with that parcel.")


class _Replier(cloudpickle.Pickler):  # type: ignore[misc]
    def __init__(self, stream: io.BytesIO, classes: list[type]) -> None:
        super().__init__(stream, protocol=5)
        self._numbers = {id(kind): number for number, kind in enumerate(classes)}

    def reducer_override(self, value: Any) -> Any:
        if id(value) in self._numbers:
            return _numbered_class, (self._numbers[id(value)],)
        if isinstance(value, BaseException) and id(type(value)) in self._numbers and not isinstance(value, OSError):
            return _new_error, (type(value), value.args, []), vars(value)  # Its constructor may not take its `args`.
        return super().reducer_override(value)


class _ReplyReader(pickle.Unpickler):
    def __init__(self, stream: io.BytesIO, classes: list[type]) -> None:
        super().__init__(stream)
        self._classes = classes

    def find_class(self, module: str, name: str) -> Any:
        if (module, name) == (__name__, _numbered_class.__name__):
            return self._classes.__getitem__
        return super().find_class(module, name)
