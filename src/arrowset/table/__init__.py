"""Views over memory-mapped Arrow columns, with no knowledge of datasets."""
