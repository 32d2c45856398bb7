"""The public containers and functions: signatures and docstrings over the layers below."""
