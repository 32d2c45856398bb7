"""From Arrow to what users read: Python objects, arrays, tensors and data frames."""
