"""Getting the kernels into this process as plain machine code.

Importing Numba and reading its cache takes most of a second, which is more than most jobs. So a child process
compiles the kernels once into an object file that needs no runtime, and later runs load that with llvmlite alone.
The file's name is a hash of the kernels' source, the compiler and the processor, so a stale one is never found.
"""

import contextlib
import ctypes
import functools
import logging
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import llvmlite
import llvmlite.binding as llvm
import xxhash

from arrowset import config
from arrowset.errors import TokenizerError

_HERE = Path(__file__).parent
_CHECKSUM_BYTES = 16
_POINTER, _INT = ctypes.c_void_p, ctypes.c_int64


class Kernels:
    """The entry points. Each releases the GIL, takes pointers as addresses, and returns -1 if Python failed it."""

    def __init__(self, code: bytes) -> None:
        self._linker = llvm.create_mcjit_compiler(llvm.parse_assembly(""), host_machine())
        self._linker.add_object_file(llvm.ObjectFileRef.from_data(code))
        self._linker.finalize_object()
        self.encode_rows = self._function("encode_rows", _POINTER, _POINTER, _POINTER, _INT, _POINTER)
        self.encode_text = self._function("encode_text", _POINTER, ctypes.c_char_p, _INT)
        self.scan_json = self._function("scan_json", ctypes.c_char_p, _INT, _POINTER, _POINTER, _POINTER, _POINTER)
        self.add_strings = self._function("add_strings", _POINTER, _INT, _POINTER, _POINTER, _POINTER, _INT)
        self.add_merges = self._function("add_merges", _POINTER, _POINTER, _POINTER, _INT, _POINTER)
        self.add_premerged = self._function("add_premerged", _POINTER, _POINTER)
        self.descend = self._function("descend", _POINTER, _INT, _POINTER, _INT, _INT)

    def _function(self, name: str, *arguments: Any) -> Any:
        return ctypes.CFUNCTYPE(_INT, *arguments)(self._linker.get_function_address(f"arrowset_{name}"))


def host_machine() -> Any:
    """LLVM's description of this processor."""
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    target = llvm.Target.from_triple(llvm.get_process_triple())
    return target.create_target_machine(llvm.get_host_cpu_name(), _features(), opt=2, jit=True)


def _features() -> str:
    features: str = llvm.get_host_cpu_features().flatten()
    return features


@functools.cache
def _file_name() -> str:
    digest = xxhash.xxh3_128(f"{llvmlite.__version__} {llvm.get_process_triple()} {llvm.get_host_cpu_name()}".encode())
    digest.update(_features().encode())
    for source in [_HERE / "abi.py", _HERE / "native.py", *sorted((_HERE / "kernels").glob("*.py"))]:
        digest.update(source.read_bytes())
    return f"kernels-{digest.hexdigest()}.o"


def _folders() -> list[Path]:
    """Beside the package's bytecode, as it belongs to the installation; else in the cache."""
    return [_HERE / "__pycache__", config.cache_root() / "kernels"]


def _read() -> bytes | None:
    for folder in _folders():
        with contextlib.suppress(OSError), (folder / _file_name()).open("rb") as file:
            # This is code, and a cache is often shared: trust only ourselves and whoever installed the package.
            if os.fstat(file.fileno()).st_uid in (os.getuid(), Path(__file__).stat().st_uid):
                checksum, code = file.read(_CHECKSUM_BYTES), file.read()
                if checksum == xxhash.xxh3_128_digest(code):
                    return code
    return None


def _write(code: bytes) -> None:
    """Keep `code` in the first folder that takes it. With none, the next process compiles again."""
    for folder in _folders():
        with contextlib.suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=folder) as scratch:
                draft = Path(scratch, "draft")
                draft.write_bytes(xxhash.xxh3_128_digest(code) + code)
                draft.chmod(0o644)
                draft.replace(folder / _file_name())
            return


def _compile() -> bytes:
    environment = {name: value for name, value in os.environ.items() if not name.startswith("NUMBA_")}
    environment.update(NUMBA_OPT="0", PYTHONPATH=os.pathsep.join([str(_HERE.parents[2]), *filter(None, sys.path)]))
    script = f"import gc; gc.disable(); from {__package__}.kernels import build; build.main()"
    logging.getLogger(__name__).warning("Compiling the tokenizing kernels. This happens once, and takes some seconds.")
    command = [sys.executable, "-P", "-c", script]
    child = subprocess.run(command, env=environment, stdin=subprocess.DEVNULL, capture_output=True)
    if child.returncode:
        raise TokenizerError(
            "The tokenizing kernels did not compile. Set ARROWSET_KERNELS=never to work without them. "
            f"The compiler ended with status {child.returncode}:\n{child.stderr.decode(errors='replace')}"
        )
    return child.stdout


@functools.cache
def load() -> Kernels:
    """The kernels, compiled first if this installation has never run them."""
    if (code := _read()) is None:
        _write(code := _compile())
    return Kernels(code)


def is_compiled() -> bool:
    """Whether `load` will be quick."""
    return bool(load.cache_info().currsize) or _read() is not None
