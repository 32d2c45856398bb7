"""Arrow to Python objects, NumPy arrays, data frames and tensors."""
