"""Datasets to and from Ray Data."""

import os
from typing import Any, Self

from arrowset.api.base import DatasetBase
from arrowset.config import cache_root


class ClusterMethods(DatasetBase):
    """Both methods join a Ray cluster that is already running, whose nodes share the dataset's files and the cache."""

    def to_ray(self) -> Any:
        """A `ray.data.Dataset` of the stored values, in order. Ray's workers read the files themselves."""
        from arrowset.run.ray_data import to_ray_data

        return to_ray_data(self._view)

    @classmethod
    def from_ray(cls, dataset: Any, cache_dir: str | os.PathLike[str] | None = None) -> Self:
        """Run a `ray.data.Dataset`, whose workers write its rows to files that last until this process ends."""
        from arrowset.run.ray_data import from_ray_data

        return cls._of(from_ray_data(dataset, str(cache_root(cache_dir))))
