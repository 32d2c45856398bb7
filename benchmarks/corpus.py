"""The text that the benchmarks use when they are given none: the documentation strings of the standard library."""

import ast
import sysconfig
from pathlib import Path


def write_docstrings(path: Path, megabytes: float = 40) -> Path:
    """Write one docstring a line, repeated up to the given size. Repeats flatter word caches: prefer a real corpus."""
    lines = []
    for source in sorted(Path(sysconfig.get_path("stdlib")).glob("*.py")):
        for node in ast.walk(ast.parse(source.read_bytes())):
            if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef) and (text := ast.get_docstring(node)):
                lines.append(" ".join(text.split()))
    block = "\n".join(lines) + "\n"
    path.write_text(block * int(megabytes * 1e6 / len(block) + 1), encoding="utf-8")
    return path
