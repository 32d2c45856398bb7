"""Random generators as inputs of a run: the global ones of `random`, NumPy and torch, and those that it captures.

A run that draws from a generator depends on that generator's state, and moves it on. Both are kept with the result,
so a cache hit gives what computing would have given, and leaves the generators where computing would have left them.
"""

import marshal
import random
import sys
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import xxhash


def _global_generators() -> dict[str, Any]:
    found = {"random": random.random.__self__, "numpy": np.random.random.__self__}  # type: ignore[attr-defined]
    if (generator := getattr(sys.modules.get("torch"), "default_generator", None)) is not None:
        found["torch"] = generator
    return found


def global_generator(name: str) -> Any:
    """The global generator of "random", "numpy" or "torch"."""
    __import__(name)
    return _global_generators()[name]


def global_name(generator: object) -> str | None:
    """The library whose global generator this is, if any."""
    return next((name for name, known in _global_generators().items() if known is generator), None)


def is_generator(value: object) -> bool:
    """Whether `value` holds a random state. A NumPy `Generator` keeps its own in a `BitGenerator`."""
    if isinstance(value, random.Random):
        return not isinstance(value, random.SystemRandom)
    if "numpy.random" in sys.modules and isinstance(value, np.random.RandomState | np.random.BitGenerator):
        return True
    return isinstance(value, getattr(sys.modules.get("torch"), "Generator", ()))


def _state(generator: Any) -> Any:
    """A state that compares with `==`, and is JSON."""
    if isinstance(generator, random.Random):
        return generator.getstate()
    if isinstance(generator, np.random.RandomState):
        return _listed(generator.get_state(legacy=False))
    if isinstance(generator, np.random.BitGenerator):
        return _listed(generator.state)
    return generator.get_state().numpy().tobytes().hex()


def _listed(state: Any) -> Any:
    if isinstance(state, dict):
        return {name: _listed(value) for name, value in state.items()}
    return state.tolist() if isinstance(state, np.ndarray) else state


def _restore(generator: Any, state: Any) -> None:
    if isinstance(generator, random.Random):
        generator.setstate((state[0], tuple(state[1]), state[2]))
    elif isinstance(generator, np.random.RandomState):
        generator.set_state(state)
    elif isinstance(generator, np.random.BitGenerator):
        generator.state = state
    else:
        torch = sys.modules["torch"]
        generator.set_state(torch.frombuffer(bytearray.fromhex(state), dtype=torch.uint8))


def _reseed(generator: Any, seed: str, stream: int) -> None:
    entropy = int(seed, 16) << 64 | stream
    if isinstance(generator, random.Random):
        generator.seed(entropy)
    elif isinstance(generator, np.random.RandomState) and isinstance(generator._bit_generator, np.random.MT19937):
        generator.seed(np.frombuffer(entropy.to_bytes(24), np.uint32))
    elif isinstance(generator, np.random.RandomState):
        generator.set_state({**type(generator._bit_generator)(entropy).state, "has_gauss": 0, "gauss": 0.0})
    elif isinstance(generator, np.random.BitGenerator):
        generator.state = type(generator)(entropy).state
    else:  # torch keeps 32 bits of a seed, so hashed seeds would collide where consecutive ones do not.
        torch = sys.modules["torch"]
        is_for_devices = generator is torch.default_generator and torch.cuda.device_count()
        (torch if is_for_devices else generator).manual_seed(int(seed[:15], 16) + stream)


def _draw(generator: Any) -> None:
    if isinstance(generator, random.Random | np.random.RandomState):
        generator.random()
    elif isinstance(generator, np.random.BitGenerator):
        generator.random_raw()
    else:
        sys.modules["torch"].rand(1, generator=generator, device=generator.device)


class Draws:
    """Tells which generators have been drawn from, since it was made or since it seeded them."""

    def __init__(self, captured: Sequence[Any] = ()) -> None:
        self._generators = {**_global_generators(), **{str(index): item for index, item in enumerate(captured)}}
        self._marks = self.states(self._generators)
        self._drawn: set[str] = set()

    def seeds(self) -> dict[str, str]:
        """A hash of the state in which each generator was found."""
        return {name: xxhash.xxh3_128_hexdigest(marshal.dumps(mark, 2)) for name, mark in self._marks.items()}

    def drawn(self) -> set[str]:
        """The names of the generators that have been drawn from."""
        untouched = self._generators.keys() - self._drawn
        self._drawn.update(name for name, state in self.states(untouched).items() if state != self._marks[name])
        return self._drawn

    def states(self, names: Iterable[str]) -> dict[str, Any]:
        """The present state of some generators, as JSON."""
        return {name: _state(self._generators[name]) for name in names}

    def restore(self, states: dict[str, Any]) -> None:
        """Put generators in the given states."""
        for name, state in states.items():
            _restore(self._generators[name], state)

    def reseed(self, seeds: dict[str, str], stream: int) -> None:
        """Start each generator on the stream with this number, of those that its seed gives."""
        drawn = self.drawn()
        for name, generator in self._generators.items():  # In a fixed order, since two may share their state.
            if name in seeds:
                _reseed(generator, seeds[name], stream)
        self._marks |= self.states(self._generators.keys() - drawn)

    def advance(self, names: Iterable[str]) -> None:
        """Move generators on, so that the next run on workers gets other seeds."""
        for name in names:
            _draw(self._generators[name])
