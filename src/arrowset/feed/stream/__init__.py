"""Streams: a tree of stages that pass batches of rows, each of which can say where it is and start again there."""
