"""The less common import paths of `datasets`, such as `arrowset.arrow_dataset`. Each offers the public names."""

import sys
from types import ModuleType

from arrowset import distributed, errors, features, logging
from arrowset.ops.function.lazy import LazyRow

_PATHS = (
    "arrow_dataset", "combine", "dataset_dict", "formatting", "formatting.formatting", "info", "iterable_dataset",
    "load", "splits", "utils",
)  # fmt: skip
_MODULES = {"distributed": distributed, "exceptions": errors, "features.features": features, "utils.logging": logging}


class _Alias(ModuleType):
    LazyBatch = LazyRow = LazyRow

    def __getattr__(self, name: str) -> object:
        package = sys.modules["arrowset"]
        if name not in package.__all__:
            raise AttributeError(f"module {self.__name__!r} has no attribute {name!r}")
        return getattr(package, name)


def install() -> None:
    """Make the paths importable."""
    for path, module in ({path: _Alias(f"arrowset.{path}") for path in _PATHS} | _MODULES).items():
        parent, _, child = f"arrowset.{path}".rpartition(".")
        sys.modules[f"arrowset.{path}"] = module
        setattr(sys.modules[parent], child, module)
