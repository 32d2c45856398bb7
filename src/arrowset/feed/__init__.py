"""Feeding training: the loader, streams and their checkpoints."""
