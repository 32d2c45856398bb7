"""Importing optional dependencies, with the install command when one is missing."""

import importlib
from typing import Any

from arrowset.errors import MissingExtraError

_PACKAGES = {"PIL": "pillow", "ray": "'ray[data]'"}


def require(module: str) -> Any:
    """Import and return `module`, or say how to install it."""
    package = module.partition(".")[0]
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        if error.name not in (package, module):
            raise
        command = f"pip install {_PACKAGES.get(package, package)}"
        raise MissingExtraError(f"This call needs {package}, which is not installed. Run: {command}") from error
