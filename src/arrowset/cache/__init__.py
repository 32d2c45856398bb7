"""Fingerprints, and the store that keeps finished and half-finished results."""
