"""The operations, one file each, shared by datasets and streams."""
