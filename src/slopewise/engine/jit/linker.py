"""Put compiled code into this process's memory.

LLVM writes it to fresh pages, and then makes those executable and no longer writable. No page is ever both, which is
what Apple's chips and SELinux ask for.
"""

from __future__ import annotations

import functools
import os

import llvmlite.binding as llvm

from slopewise.engine.jit.target import CodeGenerationError
from slopewise.host import forks, system
from slopewise.host.memory import check_room

LEAST_ROOM, ROOM_PER_BYTE = 2**23, 16

_linked: list[object] = []  # machine code lives as long as its library

# llvmlite takes this lock round every call, Numba's calls too, and has no public name for it.
forks.wait_before_forking(llvm.ffi.lib._lock._lock, forks.Order.LLVM)


@functools.cache
def _linker() -> object:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    # JITLink gives a library one block of memory. The older linker gives each section its own, and aborts the process
    # if a large array has come to lie between them. Windows has only that one, so its code assumes no distance.
    return llvm.create_lljit_compiler(use_jit_link=not system.IS_WINDOWS, suppress_errors=True)


def link(code: bytes, names: list[str]) -> dict[str, int]:
    """The address of each of these functions of an object file."""
    check_room(LEAST_ROOM + ROOM_PER_BYTE * len(code), "Loading compiled code")
    builder = llvm.JITLibraryBuilder().add_object_img(code)
    for name in names:
        builder.export_symbol(name)
    # Our code needs no other symbol. An older llvmlite would refuse one here, and a newer finds it in the process.
    for name, address in system.runtime_symbols().items():
        builder.import_symbol(name, address)
    try:
        library = builder.link(_linker(), os.urandom(8).hex())
    except RuntimeError as error:
        raise CodeGenerationError(f"generated code could not be loaded ({error})") from error
    _linked.append(library)
    return {name: library[name] for name in names}
