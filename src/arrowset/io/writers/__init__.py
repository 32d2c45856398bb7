"""Exporting a dataset as JSON, CSV, Parquet or an SQL table, a bounded batch at a time."""
