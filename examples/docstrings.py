"""Real text that every machine has: the documentation strings of Python's standard library."""

import ast
import sysconfig
from collections.abc import Iterator
from pathlib import Path

KINDS = {ast.ClassDef: "class", ast.FunctionDef: "function"}


def docstrings(pattern: str = "*.py") -> Iterator[dict[str, str]]:
    """A row for each documented class and function in the modules that match `pattern`."""
    for path in sorted(Path(sysconfig.get_path("stdlib")).glob(pattern)):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if type(node) in KINDS and (text := ast.get_docstring(node)):
                yield {"module": path.stem, "name": node.name, "kind": KINDS[type(node)], "text": text}
