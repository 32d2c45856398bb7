"""`train_test_split`: the sizes of the two parts, and stratified draws equal to those of `datasets`."""

from __future__ import annotations  # So that the signatures do not import numpy.random.

import math
from numbers import Integral, Real

import numpy as np

from arrowset.errors import ArgumentError
from arrowset.schema.arrays import to_numpy
from arrowset.schema.fields import feature_of
from arrowset.schema.scalars import ClassLabel
from arrowset.table.gather import join
from arrowset.table.selection import IndexArray
from arrowset.table.view import View

_DEFAULT_TEST_SIZE = 0.25


def split_sizes(count: int, train_size: float | None, test_size: float | None) -> tuple[int, int]:
    """The rows for training and for testing. A fraction rounds down for the first, and up for the second."""
    if train_size is None and test_size is None:
        test_size = _DEFAULT_TEST_SIZE
    for name, size in (("train_size", train_size), ("test_size", test_size)):
        if size is not None and not (
            isinstance(size, Real) and 0 < size < (count if isinstance(size, Integral) else 1)
        ):
            raise ArgumentError(f"{name} must be a fraction between 0 and 1, or 1 to {count - 1} rows, not {size!r}.")
    train = int(train_size if isinstance(train_size, Integral) else math.floor((train_size or 0) * count))
    test = int(test_size if isinstance(test_size, Integral) else math.ceil((test_size or 0) * count))
    train, test = count - test if train_size is None else train, count - train if test_size is None else test
    over_one = isinstance(train_size, float) and isinstance(test_size, float) and train_size + test_size > 1
    if over_one or train + test > count or train == 0:
        raise ArgumentError(
            f"train_size={train_size} and test_size={test_size} ask for {train} and {test} of {count} rows. "
            "They must fit together, and leave at least one row for training."
        )
    return train, test


def stratified(
    view: View, column: str, train: int, test: int, generator: np.random.Generator
) -> tuple[IndexArray, IndexArray]:
    """Random rows for training and testing, each with the classes of `column` in their overall proportions."""
    if not isinstance(feature := feature_of(view.placed(column)[0]), ClassLabel):
        raise ArgumentError(f"Column {column!r} is {feature}, not a ClassLabel. Call class_encode_column first.")
    values = join([view.column(column)])
    labels = to_numpy(values.fill_null(feature.num_classes) if values.null_count else values)
    labels = labels - labels.min()  # Negative labels mark missing ones, and form classes too.
    counts = np.bincount(labels)
    counts = counts[counts > 0]
    if counts.min() < 2 or min(train, test) < len(counts):
        raise ArgumentError(
            f"To stratify by {column!r}, each class needs 2 rows and each part a row a class. The rarest class has "
            f"{counts.min()}, and there are {len(counts)} classes for parts of {train} and {test} rows."
        )
    by_class = labels.astype(np.min_scalar_type(labels.max())).argsort(kind="stable")
    for_train = _apportion(counts, train, generator)
    for_test = _apportion(counts - for_train, test, generator)
    train_rows, test_rows = [], []
    for members, first, second in zip(np.split(by_class, counts.cumsum()[:-1]), for_train, for_test, strict=True):
        drawn = generator.permutation(members)
        train_rows.append(drawn[:first])
        test_rows.append(drawn[first : first + second])
    return generator.permutation(np.concatenate(train_rows)), generator.permutation(np.concatenate(test_rows))


def _apportion(counts: IndexArray, total: int, generator: np.random.Generator) -> IndexArray:
    """`total` shared out in proportion to `counts`, by largest remainder, with ties drawn at random."""
    exact = total * counts / counts.sum()
    shares: IndexArray = exact.astype(np.int64)
    remainders = exact - shares
    for remainder in np.unique(remainders)[::-1]:
        if not (missing := total - shares.sum()):
            break
        tied = np.flatnonzero(remainders == remainder)
        shares[generator.choice(tied, min(len(tied), missing), replace=False)] += 1
    return shares
