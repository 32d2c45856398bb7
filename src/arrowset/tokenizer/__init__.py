"""Text to token ids, from Arrow to Arrow, with no knowledge of datasets."""
