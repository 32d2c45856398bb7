"""Compiles the kernels into one object file for this processor.

Numba only translates here, on several cores. Its output is linked into one module and optimized once, as a whole.
"""

import multiprocessing
import sys
from concurrent.futures import ProcessPoolExecutor
from typing import Any

import llvmlite.binding as llvm

from arrowset import config
from arrowset.tokenizer.engine.kernels import premerge, rows, tabulate
from arrowset.tokenizer.engine.kernels.jit import KERNELS, symbol_of, translate
from arrowset.tokenizer.engine.native import host_machine

ENTRY_POINTS: list[Any] = [
    rows.encode_rows,
    rows.encode_text,
    tabulate.scan_json,
    tabulate.add_strings,
    tabulate.add_merges,
    tabulate.descend,
    premerge.add_premerged,
]
_PREFIX = "arrowset_"
_MOST_PROCESSES = 8


def _wrapper(name: str, target: Any) -> str:
    """The IR of a C function that calls a kernel in Numba's convention, and returns -1 if it raises."""
    kinds = [str(argument.type) for argument in target.arguments]
    parameters = ", ".join(f"{kind} %p{index}" for index, kind in enumerate(kinds[2:]))
    return f"""
        declare i32 @"{target.name}"({", ".join(kinds)})
        define i64 @{_PREFIX}{name}({parameters}) {{
            %result = alloca i64
            %error = alloca i8*
            %status = call i32 @"{target.name}"({kinds[0]} %result, {kinds[1]} %error, {parameters})
            %value = load i64, {kinds[0]} %result
            %failed = icmp ne i32 %status, 0
            %answer = select i1 %failed, i64 -1, i64 %value
            ret i64 %answer
        }}"""


def _link() -> Any:
    first = translate(0)  # Before the fork, so that Numba sets itself up only once.
    with ProcessPoolExecutor(min(config.cpu_count(), _MOST_PROCESSES), multiprocessing.get_context("fork")) as pool:
        others = list(pool.map(translate, range(1, len(KERNELS))))
    module = llvm.parse_bitcode(first)
    for bitcode in others:
        module.link_in(llvm.parse_bitcode(bitcode))
    for entry in ENTRY_POINTS:
        module.link_in(llvm.parse_assembly(_wrapper(entry.__name__, module.get_function(symbol_of(entry)))))
    for symbol in [*module.functions, *module.global_variables]:
        if not symbol.is_declaration and not symbol.name.startswith(_PREFIX):
            symbol.linkage = "internal"
    return module


def main() -> None:
    """Write the object file to standard output."""
    module, machine = _link(), host_machine()
    tuning = llvm.create_pipeline_tuning_options(speed_level=2)
    tuning.loop_vectorization = False  # Loops here run for a few bytes, which never repays it.
    passes = llvm.create_pass_builder(machine, tuning)
    passes.getModulePassManager().run(module, passes)
    sys.stdout.buffer.write(machine.emit_object(module))
