"""The stages that a stream is a tree of."""
