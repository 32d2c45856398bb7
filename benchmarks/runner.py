"""Finds the chosen workloads of one module, and runs them."""

import importlib
import json
import sys
import tempfile
import traceback
from dataclasses import asdict
from pathlib import Path

from benchmarks import report, workloads
from benchmarks.harness import Bench, Row, Settings, Workload


def chosen(module: str, names: tuple[str, ...]) -> list[Workload]:
    members = vars(importlib.import_module(f"{workloads.__name__}.{module}")).values()
    marked = [member for member in members if callable(member) and isinstance(getattr(member, "group", None), str)]
    return [
        function
        for function in marked
        if not names or {module, function.__name__, function.group, function.group.split()[0]} & set(names)
    ]


def run_module(module: str, names: tuple[str, ...], settings: Settings, results: Path) -> None:
    def add(row: Row) -> None:
        print(report.line(row), flush=True)
        with results.open("a") as file:
            print(json.dumps(asdict(row)), file=file)

    failed = False
    for function in chosen(module, names):
        with tempfile.TemporaryDirectory() as folder:
            try:
                function(Bench(function.group, Path(folder), settings, add))
            except Exception:
                traceback.print_exc()
                failed = True
    sys.exit(failed)
