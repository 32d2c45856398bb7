import pickle
from collections import Counter

import numpy as np
import pytest

from arrowset.table.permutation import Permutation


def order(length, key):
    return Permutation(length, key).resolve(range(length))


@pytest.mark.parametrize("power", range(19))
def test_is_a_bijection_around_every_power_of_two(power):
    for length in (2**power - 1, 2**power, 2**power + 1):
        assert np.array_equal(np.sort(order(length, power)), np.arange(length))


@pytest.mark.parametrize("power", range(19, 63))
def test_long_permutations_are_injective_and_in_range(power):
    for length in (2**power - 1, 2**power, 2**power + 1):
        positions = np.r_[0:2000, length - 2000 : length]
        rows = Permutation(length, 1).resolve(positions)
        assert len(set(rows.tolist())) == len(rows)
        assert 0 <= rows.min() < length // 50
        assert length - length // 50 < rows.max() < length


@pytest.mark.parametrize("length", [1, 100, 20_000, 10**11])
def test_single_positions_agree_with_arrays_and_pickles(length):
    permutation = Permutation(length, (3, 4))
    positions = np.random.default_rng(0).integers(length, size=200)
    expected = [permutation.at(position) for position in positions.tolist()]
    assert permutation.resolve(positions).tolist() == expected
    assert pickle.loads(pickle.dumps(permutation)).resolve(positions).tolist() == expected


def chi_square_in_deviations(first, second, length, cells=32):
    counts = np.bincount(first * cells // length * cells + second * cells // length, minlength=cells**2)
    freedom = (cells - 1) ** 2
    return abs(((counts - counts.mean()) ** 2 / counts.mean()).sum() - freedom) / (2 * freedom) ** 0.5


@pytest.mark.parametrize("length", [16_000, 16_385, 100_003, 262_144])
def test_mixes_well_and_keys_are_independent(length):
    rows = order(length, (0, 0))
    assert chi_square_in_deviations(np.arange(length), rows, length) < 5
    for lag in (1, 2, 128, 256, 512):
        assert chi_square_in_deviations(rows, np.roll(rows, lag), length) < 5
        assert chi_square_in_deviations(rows % 32, np.roll(rows, lag) % 32, 32) < 5
    for key in ((0, 1), (1, 0), 0):
        other = order(length, key)
        assert chi_square_in_deviations(rows, other, length) < 5
        assert (rows == other).sum() < 10


def test_every_short_order_is_equally_likely():
    counts = Counter(tuple(order(4, seed).tolist()) for seed in range(4800))
    assert len(counts) == 24
    assert 140 < min(counts.values()) <= max(counts.values()) < 260
