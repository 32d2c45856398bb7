"""The less common import paths of `datasets`, such as `arrowset.arrow_dataset`, each a module of a few public names."""

import sys
from types import ModuleType

from arrowset import distributed, errors, features, logging
from arrowset.ops.lazy import LazyRow

_PUBLIC = {
    "arrow_dataset": ("Column", "Dataset"),
    "combine": ("concatenate_datasets", "interleave_datasets"),
    "dataset_dict": ("DatasetDict", "IterableDatasetDict"),
    "formatting": (),
    "info": ("DatasetInfo",),
    "iterable_dataset": ("IterableColumn", "IterableDataset"),
    "load": ("load_dataset", "load_from_disk"),
    "splits": ("NamedSplit", "ReadInstruction", "Split", "SplitDict", "SplitInfo"),
    "utils": (
        "VerificationMode", "Version", "are_progress_bars_disabled", "disable_progress_bar", "disable_progress_bars",
        "enable_progress_bar", "enable_progress_bars", "is_progress_bar_enabled",
    ),
}  # fmt: skip


def install(package: ModuleType) -> None:
    """Make the paths importable under `package`, which must already hold its public names."""

    def add(path: str, module: ModuleType | None = None, **members: object) -> None:
        name = f"{package.__name__}.{path}"
        module = sys.modules[name] = module or ModuleType(name)
        vars(module).update(members)
        parent, _, child = name.rpartition(".")
        setattr(sys.modules[parent], child, module)

    for path, names in _PUBLIC.items():
        add(path, **{name: getattr(package, name) for name in names})
    add("distributed", distributed)
    add("exceptions", errors)
    add("features.features", features)
    add("formatting.formatting", LazyBatch=LazyRow, LazyRow=LazyRow)
    add("utils.logging", logging)
