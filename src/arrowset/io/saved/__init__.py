"""Datasets saved as folders, in the layout that `datasets` reads and writes. docs/storage.md describes it."""
