"""Features, and how values become typed Arrow columns: inference, widening and casts."""
