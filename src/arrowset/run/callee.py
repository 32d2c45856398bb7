"""A shipped function at the far end: its calls, its rank, and its exceptions on their way back."""

import io
import pickle
import traceback
from contextlib import suppress
from typing import Any

import cloudpickle

from arrowset.errors import WorkerError
from arrowset.run.shipping import Made, unpack
from arrowset.run.task import set_rank


class Callee:
    """Unpacks a parcel's data at the first call. Calls return `(True, result)` or `(False, packed error)`."""

    def __init__(self, data: bytes, rank: int) -> None:
        self._data = data
        self._rank = rank
        self._function: Any = None
        self._classes: list[type] = []

    def call(self, *arguments: Any) -> tuple[bool, Any]:
        set_rank(self._rank)
        try:
            if self._function is None:
                self._function, self._classes = unpack(self._data)
                self._data = b""
            return True, self._function(*arguments)
        except BaseException as error:
            return self.failure(error)

    def failure(self, error: BaseException) -> tuple[bool, Any]:
        return False, _pack_error(error, self._classes, f"worker {self._rank}")


def _pack_error(error: BaseException, classes: list[type], place: str) -> tuple[bytes | None, str]:
    """An exception as it travels: its pickle if it has one, and its traceback."""
    report = f"Raised in {place}:\n{''.join(traceback.format_exception(error)).rstrip()}"
    for candidate in (error, Made(_new_error, type(error), (str(error),), getattr(error, "__notes__", []))):
        with suppress(Exception):
            stream = io.BytesIO()
            _ErrorPickler(stream, classes).dump(candidate)
            if isinstance(_ErrorUnpickler(io.BytesIO(stream.getvalue()), classes).load(), type(error)):
                return stream.getvalue(), report
    return None, report


def unpack_error(packed: tuple[bytes | None, str], classes: list[type]) -> BaseException:
    """The exception that a worker raised, of the caller's own class, with the worker's traceback as its cause."""
    data, report = packed
    error: BaseException = WorkerError(report)
    with suppress(Exception):  # Its class may exist on the worker alone.
        error = _ErrorUnpickler(io.BytesIO(data or b""), classes).load()
        error.__cause__ = WorkerError(report)
    return error


def _new_error(kind: type[BaseException], arguments: tuple[Any, ...], notes: list[str]) -> BaseException:
    error = kind.__new__(kind)
    error.args, error.__notes__ = arguments, notes
    return error


class _ErrorPickler(cloudpickle.Pickler):  # type: ignore[misc]
    def __init__(self, stream: io.BytesIO, classes: list[type]) -> None:
        super().__init__(stream)
        self._numbers = {id(kind): number for number, kind in enumerate(classes)}

    def persistent_id(self, value: object) -> int | None:
        return self._numbers.get(id(value))

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, BaseException) and id(type(value)) in self._numbers and not isinstance(value, OSError):
            # Its constructor may not take its `args`.
            return _new_error, (type(value), value.args, []), vars(value)
        return super().reducer_override(value)


class _ErrorUnpickler(pickle.Unpickler):
    def __init__(self, stream: io.BytesIO, classes: list[type]) -> None:
        super().__init__(stream)
        self._classes = classes

    def persistent_load(self, number: int) -> type:
        return self._classes[number]
