"""CSV: `dialect` cuts records, `file` and `cells` read them as text, and `types` and `source` type the columns."""
