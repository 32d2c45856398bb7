"""Compiles the kernels into one object file for this processor.

Numba only translates here. Its output is linked into one module and optimized once, as a whole.
"""

import sys
from typing import Any

import llvmlite.binding as llvm

from arrowset.tokenizer.engine.kernels import rows, vocabulary
from arrowset.tokenizer.engine.native import host_machine

ENTRY_POINTS: list[Any] = [
    rows.encode_rows,
    rows.encode_text,
    vocabulary.scan_json,
    vocabulary.add_strings,
    vocabulary.add_merges,
    vocabulary.descend,
]
_PREFIX = "arrowset_"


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
    module = llvm.parse_assembly("")
    for entry in ENTRY_POINTS:
        (compiled,) = entry.overloads.values()
        part = llvm.parse_assembly(compiled.library.get_llvm_str())
        for symbol in [*part.functions, *part.global_variables]:
            if not symbol.is_declaration:
                symbol.linkage = "weak_odr"
        wrapper = _wrapper(entry.__name__, part.get_function(compiled.fndesc.mangled_name))
        module.triple, module.data_layout = part.triple, part.data_layout
        module.link_in(part)
        module.link_in(llvm.parse_assembly(wrapper))
    for symbol in [*module.functions, *module.global_variables]:
        if not symbol.is_declaration and not symbol.name.startswith(_PREFIX):
            symbol.linkage = "internal"
    return module


def main() -> None:
    """Write the object file to standard output."""
    module, machine = _link(), host_machine()
    tuning = llvm.create_pipeline_tuning_options(speed_level=3)
    tuning.loop_vectorization = False  # Loops here run for a few bytes, which never repays it.
    passes = llvm.create_pass_builder(machine, tuning)
    passes.getModulePassManager().run(module, passes)
    sys.stdout.buffer.write(machine.emit_object(module))
