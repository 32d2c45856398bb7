"""A stream's batch: a view whose columns may be Python objects."""
