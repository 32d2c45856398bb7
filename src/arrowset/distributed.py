"""Splitting a dataset between the nodes of a training run."""

from arrowset.api.combine import split_dataset_by_node

__all__ = ["split_dataset_by_node"]
