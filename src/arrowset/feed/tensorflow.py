"""A dataset as a `tf.data.Dataset`, with the loader's order and gathering.

Each element that crosses from Python to TensorFlow costs about 0.1 ms, more than a batch itself. So the generator
yields runs of batches with the same shapes, stacked, and TensorFlow takes them apart again.
"""

import itertools
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from arrowset.arguments import as_names, whole_number
from arrowset.errors import ArgumentError, CastError, listed, missing_column
from arrowset.extras import require
from arrowset.feed.batches import BatchMaker
from arrowset.feed.epoch import Epoch, Sampling
from arrowset.feed.loader import batches_of
from arrowset.formats.codec import codec_for
from arrowset.formats.spec import Format
from arrowset.table.buffers import Array
from arrowset.table.view import View

# The collators of transformers take the first two, and return them as the third.
_LABEL_NAMES = ("label", "label_ids", "labels")
_NUMPY = Format("numpy")
_DTYPES = {"f": np.float32, **dict.fromkeys("biu", np.int64), **dict.fromkeys("OSU", object)}


@dataclass(frozen=True)
class Outputs:
    """The columns that make up an element: all of them, or `inputs` alone, or a pair of `inputs` and `labels`."""

    inputs: tuple[str, ...]
    labels: tuple[str, ...]

    @classmethod
    def of(cls, columns: str | Sequence[str] | None, label_cols: str | Sequence[str] | None) -> "Outputs":
        if label_cols and not columns:
            raise ArgumentError("label_cols needs columns too, to say what the model's inputs are.")
        return cls(_names("columns", columns), _names("label_cols", label_cols))

    def needs(self, name: str) -> bool:
        return not self.inputs or name in self.inputs or name in self.labels or name in _LABEL_NAMES

    def among(self, names: Sequence[str]) -> "Outputs":
        """These outputs, checked against the columns of a collated batch."""

        def resolve(name: str) -> str:
            if name not in names and not (name in _LABEL_NAMES and "labels" in names):
                raise missing_column(name, names)
            return name if name in names else "labels"

        return Outputs(tuple(map(resolve, self.inputs)), tuple(map(resolve, self.labels)))

    def element(self, batch: dict[str, Any]) -> Any:
        """`batch` arranged for Keras. A single column stands without a dict around it."""
        if not self.inputs:
            return batch
        parts = [{name: batch[name] for name in names} for names in (self.inputs, self.labels) if names]
        bare = tuple(next(iter(part.values())) if len(part) == 1 else part for part in parts)
        return bare if self.labels else bare[0]


@dataclass(frozen=True)
class Column:
    """A column of the batches, as the test batches showed it. `shape` is that of a row, with None where it varies."""

    name: str
    dtype: np.dtype[Any]
    shape: tuple[int | None, ...]

    @classmethod
    def of(cls, name: str, samples: Sequence[Any]) -> "Column":
        arrays = [_as_array(name, sample) for sample in samples]
        sizes = zip(*(array.shape[1:] for array in arrays), strict=False)
        dtype = np.result_type(*{array.dtype for array in arrays if array.size} or {arrays[0].dtype})
        return cls(
            name, np.dtype(_DTYPES[dtype.kind]), tuple(seen[0] if len(set(seen)) == 1 else None for seen in sizes)
        )

    def stacked(self, values: Any, count: int, batched: bool) -> Array:
        """The column of `count` joined batches, with those batches as a new first dimension if they are kept."""
        array = _as_array(self.name, values)
        shape = array.shape[1:]
        fits = len(shape) == len(self.shape) and all(a in (None, b) for a, b in zip(self.shape, shape, strict=True))
        if not fits or (array.size and not np.can_cast(array.dtype, self.dtype, "same_kind")):
            raise CastError(
                f"Column {self.name!r} has rows of {array.dtype} {shape}, but the test batches had {self.dtype} "
                f"{self.shape}. Remove its nulls, or raise num_test_batches."
            )
        array = array.astype(self.dtype, copy=False)
        return array.reshape(count, len(array) // count, *shape) if batched else array


def numpy_batches(view: View, format: Format, outputs: Outputs, collate: Callable[[Any], Any] | None) -> BatchMaker:
    """The maker of NumPy batches, or of the transform's, with the columns that `outputs` may need."""
    if format.type not in ("custom", "numpy"):
        format = _NUMPY
    shown = format.shown(view.names)
    names = shown if format.type == "custom" else [name for name in shown if outputs.needs(name)]
    if not names or (format.type != "custom" and collate is None):
        outputs.among(shown)
    return BatchMaker(view.project(names), format, None, collate and partial(_collate_needed, collate, outputs))


def tf_dataset(
    maker: BatchMaker,
    outputs: Outputs,
    sampling: Sampling,
    batched: bool,
    prefetch: bool,
    num_workers: int,
    num_test_batches: int,
) -> Any:
    """The dataset of `maker`'s batches, or of the single row in each unless `batched`."""
    tf = require("tensorflow")
    num_workers = whole_number("num_workers", num_workers, 0)
    samples = _test_batches(maker, whole_number("num_test_batches", num_test_batches, 1))
    outputs = outputs.among(list(samples[0]))
    names = dict.fromkeys(outputs.inputs + outputs.labels or samples[0])
    columns = [Column.of(name, [sample[name] for sample in samples]) for name in names]
    if not maker.runs_user_code:
        maker = replace(maker, view=maker.view.project(list(names)))
    seed = int(tf.random.uniform((), maxval=1 << 62, dtype=tf.int64)) if sampling.shuffle or num_workers else 0
    epochs = (Epoch(maker.view, sampling, (seed, number)) for number in itertools.count())

    def runs() -> Iterator[dict[str, Array]]:
        for batch, count in _runs(maker, next(epochs), num_workers):
            yield {column.name: column.stacked(batch[column.name], count, batched) for column in columns}

    leading = [None, sampling.batch_size if sampling.drop_last else None] if batched else [None]
    signature = {
        column.name: tf.TensorSpec([*leading, *column.shape], tf.string if column.dtype.kind == "O" else column.dtype)
        for column in columns
    }
    dataset = tf.data.Dataset.from_generator(runs, output_signature=signature)
    dataset = dataset.map(tf.autograph.experimental.do_not_convert(lambda run: outputs.element(run)))
    dataset = dataset.prefetch(2) if prefetch else dataset
    return dataset.unbatch().apply(tf.data.experimental.assert_cardinality(len(Epoch(maker.view, sampling, ()))))


def _runs(maker: BatchMaker, epoch: Epoch, num_workers: int) -> Iterator[tuple[Any, int]]:
    """Batches with the same shapes, joined into one, and how many they are."""
    if num_workers or maker.runs_user_code or codec_for(maker.view.schema, maker.format).decodes:
        yield from ((batch, 1) for batch, _ in batches_of(maker, epoch, num_workers, prefetch=0))
        return
    for reader, load in maker.loads(epoch, prefetch=0):
        full = load.bounds[-1] // epoch.sampling.batch_size
        joined = reader.batch(range(load.bounds[full]))
        if full and not any(map(_is_ragged, joined.values())):
            yield joined, full
            load = load._replace(bounds=load.bounds[full:], ends=load.ends[full:])
        yield from ((batch, 1) for batch in maker.convert(reader, load))


def _test_batches(maker: BatchMaker, count: int) -> list[Any]:
    """Batches of one row each, from all over the dataset."""
    if not maker.view.num_rows:
        raise ArgumentError("The dataset is empty, so the shapes of its tensors cannot be found.")
    epoch = Epoch(maker.view, Sampling.of(1, True, 0, 1, False), (0,))
    batches = list(maker.convert(*maker.gather(epoch.load(range(min(count, len(epoch)))))))
    if not isinstance(batches[0], Mapping):
        raise CastError(f"For TensorFlow a batch must be a dict of arrays, not {type(batches[0])}.")
    return batches


def _is_ragged(values: Any) -> bool:
    return not isinstance(values, np.ndarray) or (values.dtype.kind == "O" and not _holds_text(values))


def _holds_text(array: Array) -> bool:
    return all(isinstance(value, str | bytes) for value in array.flat)


def _as_array(name: str, values: Any) -> Array:
    """One column of a batch as int64, float32 or string objects."""
    is_text = isinstance(values, list) and values and isinstance(values[0], str | bytes)
    with suppress(ValueError):
        array = np.asarray(values, object if is_text else None)
        overflows = array.dtype == np.uint64 and array.max(initial=0) >= 2**63
        if array.dtype.kind in _DTYPES and not overflows and not _is_ragged(array):
            return array.astype(_DTYPES[array.dtype.kind], copy=False)
    raise CastError(
        f"Column {name!r} does not form a tensor: it has nulls, dicts, dates, integers past int64, or lists of "
        "different lengths. Pad or convert it with collate_fn, or leave it out of `columns`."
    )


def _collate_needed(collate: Callable[[Any], Any], outputs: Outputs, rows: list[dict[str, Any]]) -> Any:
    return collate([{name: value for name, value in row.items() if outputs.needs(name)} for row in rows])


def _names(argument: str, given: str | Sequence[str] | None) -> tuple[str, ...]:
    names = as_names(given)
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise ArgumentError(f"{argument} names a column twice: {listed(repeated)}.")
    return names
