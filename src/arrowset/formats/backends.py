"""What differs between NumPy, torch, TensorFlow and JAX: dtypes, text, stacking, and the last step to a tensor.

Every tensor is made from a copy. Stored data is memory-mapped and read-only, and torch ignores NumPy's read-only
flag, so a write into a shared tensor would crash the process or change the dataset.
"""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from arrowset.errors import ArgumentError, CastError, listed
from arrowset.extras import require
from arrowset.table.buffers import NUMBERS, Array

_INT64, _UINT64, _FLOAT32, _FLOAT64 = (np.dtype(name) for name in ("int64", "uint64", "float32", "float64"))
_WIDENED: dict[np.dtype[Any], np.dtype[Any]] = {
    dtype: _FLOAT32 if dtype.kind == "f" else _INT64 for dtype in NUMBERS.values() if dtype != _UINT64
}

# NumPy pads each string of an array to the longest one. Past this many characters in all, objects take their place.
_MOST_PADDING = 1 << 24


class Backend(ABC):
    """Makes one library's tensors. `kwargs` are the options of the format, such as `dtype`."""

    def __init__(self, kwargs: dict[str, Any]) -> None:
        self.kwargs = kwargs
        self.dtypes = {} if "dtype" in kwargs else dict(_WIDENED)

    @abstractmethod
    def wrap(self, owned: Array) -> Any:
        """The tensor for an array that nothing else refers to, with the array's dtype unless the format gives one."""

    @abstractmethod
    def stack(self, items: list[Any]) -> Any:
        """One tensor if `items` are tensors of one shape and dtype, else a sequence of them."""

    def tensor(self, values: Array) -> Any:
        """A copy of `values`, with integers as int64 and floats as float32."""
        return self.wrap(values.astype(self.dtypes.get(values.dtype) or self._unwidened(values)))

    def masked(self, values: Array, valid: Array) -> Any:
        """A copy of the numbers `values` with NaN wherever they are not `valid`."""
        return self.tensor(np.where(valid, values if values.dtype.kind == "f" else values.astype(_FLOAT64), np.nan))

    def number(self, value: float) -> Any:
        """A Python number, as in a struct or in JSON."""
        return self.tensor(np.array(value))

    def text(self, value: str | bytes) -> Any:
        """One string."""
        return value

    def texts(self, values: list[Any]) -> Any:
        """Strings, none of them null."""
        return values

    def image(self, pixels: Array) -> Any:
        """An image, given as height, width and, unless it has one, channels."""
        return self.wrap(pixels)

    def _unwidened(self, values: Array) -> np.dtype[Any]:
        return _INT64 if values.dtype == _UINT64 and self.dtypes and values.max(initial=0) < 2**63 else values.dtype


class NumPy(Backend):
    """Unlike the others, it keeps float64, and keeps integers beside nulls exact."""

    def __init__(self, kwargs: dict[str, Any]) -> None:
        super().__init__(kwargs)
        self.dtypes.pop(_FLOAT64, None)

    def wrap(self, owned: Array) -> Any:
        return np.asarray(owned, **self.kwargs) if self.kwargs else owned

    def stack(self, items: list[Any]) -> Any:
        return np.stack(items) if _alike(items, np.ndarray) else np.fromiter(items, object, len(items))

    def masked(self, values: Array, valid: Array) -> Any:
        if values.dtype.kind == "f" or self.kwargs.get("dtype") is not None:
            return super().masked(values, valid)
        largest = max(int(values.max(initial=0, where=valid)), -int(values.min(initial=0, where=valid)))
        if largest > 2**53:
            return np.where(valid, values.astype(object), np.array(None))
        is_narrow = self.dtypes and largest <= 2**24
        return self.wrap(np.where(valid, values.astype(_FLOAT32 if is_narrow else _FLOAT64), np.nan))

    def texts(self, values: list[Any]) -> Any:
        return np.fromiter(values, object, len(values))

    def fixed_width(self, values: list[Any]) -> Array:
        """Strings as an array of NumPy's own string dtype, unless that would drop a final NUL or waste memory."""
        lengths = list(map(len, values))
        total = sum(lengths)
        if values and max(lengths) * len(values) <= 4 * total + _MOST_PADDING:
            array = np.array(values)
            if np.strings.str_len(array).sum() == total:
                return array
        return np.fromiter(values, object, len(values))


class Torch(Backend):
    """Images have their channels first."""

    def __init__(self, kwargs: dict[str, Any]) -> None:
        super().__init__(kwargs)
        self._torch = require("torch")
        self._from_numpy = self._torch.from_numpy

    def wrap(self, owned: Array) -> Any:
        return self._torch.tensor(owned, **self.kwargs) if self.kwargs else self._from_numpy(owned)

    def stack(self, items: list[Any]) -> Any:
        return self._torch.stack(items) if _alike(items, self._torch.Tensor) else items

    def image(self, pixels: Array) -> Any:
        return self.wrap(np.atleast_3d(pixels).transpose(2, 0, 1))


class TensorFlow(Backend):
    """Strings are tensors too, and vectors of different lengths stack to a ragged tensor."""

    def __init__(self, kwargs: dict[str, Any]) -> None:
        super().__init__(kwargs)
        self._tf = require("tensorflow")

    def wrap(self, owned: Array) -> Any:
        return self._tf.convert_to_tensor(owned, **self.kwargs) if self.kwargs else self._tf.constant(owned)

    def stack(self, items: list[Any]) -> Any:
        tf = self._tf
        if _alike(items, tf.Tensor):
            return tf.stack(items)
        if items and all(isinstance(x, tf.Tensor) and x.ndim == 1 and x.dtype == items[0].dtype for x in items):
            return tf.RaggedTensor.from_row_lengths(tf.concat(items, 0), [len(x) for x in items], validate=False)
        return items

    def number(self, value: float) -> Any:
        return self._tf.convert_to_tensor(value, **self.kwargs)

    def text(self, value: str | bytes) -> Any:
        return self._tf.constant(value)

    def texts(self, values: list[Any]) -> Any:
        return self._tf.constant(values) if values else values


class Jax(Backend):
    """Integers are int32 unless JAX has 64-bit types switched on. `device` is a device's name."""

    def __init__(self, kwargs: dict[str, Any]) -> None:
        super().__init__({name: value for name, value in kwargs.items() if name != "device"})
        self._jax = require("jax")
        self._device = None
        if (name := kwargs.get("device")) is not None:
            devices = {str(device): device for device in self._jax.devices()}
            if name not in devices:
                raise ArgumentError(f"device must be the name of a JAX device, not {name!r}. Names: {listed(devices)}.")
            self._device = devices[name]

    def wrap(self, owned: Array) -> Any:
        if "dtype" not in self.kwargs and owned.dtype in (_INT64, _UINT64) and not self._jax.config.jax_enable_x64:
            owned = _as_int32(owned)
        if self.kwargs:
            return self._jax.numpy.array(owned, device=self._device, **self.kwargs)
        return self._jax.device_put(owned, self._device)

    def stack(self, items: list[Any]) -> Any:
        return self._jax.numpy.stack(items) if _alike(items, self._jax.Array) else items


BACKENDS: dict[str | None, type[Backend]] = {"numpy": NumPy, "torch": Torch, "tensorflow": TensorFlow, "jax": Jax}


def _alike(items: list[Any], kind: Any) -> bool:
    if not items or not isinstance(items[0], kind):
        return False
    shape, dtype = items[0].shape, items[0].dtype
    return all(isinstance(item, kind) and item.shape == shape and item.dtype == dtype for item in items)


def _as_int32(values: Array) -> Array:
    narrow = values.astype(np.int32)
    if (changed := narrow != values).any():
        raise CastError(
            f"{values[changed].flat[0]} does not fit int32, the widest integer that JAX uses by default. "
            'Call jax.config.update("jax_enable_x64", True), or leave this column out of the format.'
        )
    return narrow
