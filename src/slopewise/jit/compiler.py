"""Turn staged functions into machine code, once per process."""

from __future__ import annotations

import functools
import hashlib
import os
import threading
from collections.abc import Mapping, Sequence

import llvmlite.binding as llvm

from slopewise.jit.staging import Source
from slopewise.jit.target import CodeGenerationError, Target

_addresses: dict[str, int] = {}
_libraries: list[object] = []  # machine code lives as long as its library
_lock = threading.RLock()

if hasattr(os, "register_at_fork"):
    # A fork waits for compilation to end; otherwise the child would inherit LLVM's lock, held by no thread.
    os.register_at_fork(before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release)


@functools.cache
def _machine(target: Target) -> llvm.TargetMachine:
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    return llvm.Target.from_triple(target.triple).create_target_machine(
        cpu=target.cpu, features=target.features, opt=2, reloc="pic", codemodel="small", jit=True
    )


@functools.cache
def _linker() -> object:
    return llvm.create_lljit_compiler(suppress_errors=True)


def _module_text(target: Target, functions: Mapping[str, Source]) -> str:
    parts = sorted({line for source in functions.values() for line in source.declarations})
    parts += [source.text.replace("@NAME", f"@{name}", 1) for name, source in functions.items()]
    if "windows" in target.triple:
        parts.append("@_fltused = weak global i32 0")  # Windows expects it of any code that uses floats
    return "\n".join([f'target triple = "{target.triple}"', *parts])


def assembly(target: Target, sources: Sequence[Source]) -> str:
    """The assembly text of these functions, for any target, whether or not this CPU runs it."""
    with _lock:
        text = _module_text(target, {f"kernel{number}": source for number, source in enumerate(sources)})
        return str(_machine(target).emit_assembly(llvm.parse_assembly(text)))


def compile_functions(target: Target, sources: Sequence[Source]) -> list[int]:
    """The address of each function. Those not seen before are compiled together."""
    names = [f"{target.name}_{hashlib.sha256(source.text.encode()).hexdigest()[:32]}" for source in sources]
    with _lock:
        missing = {name: source for name, source in zip(names, sources, strict=True) if name not in _addresses}
        if missing:
            _load(_object_code(target, _module_text(target, missing)), list(missing))
        return [_addresses[name] for name in names]


def _object_code(target: Target, text: str) -> bytes:
    module = llvm.parse_assembly(text)
    module.verify()
    return bytes(_machine(target).emit_object(module))


def _load(code: bytes, names: list[str]) -> None:
    builder = llvm.JITLibraryBuilder().add_object_img(code)
    for name in names:
        builder.export_symbol(name)
    try:
        # Nothing else is linked in, so an unresolved symbol fails here instead of crashing when it is called.
        library = builder.link(_linker(), os.urandom(8).hex())
    except RuntimeError as error:
        raise CodeGenerationError(f"generated code could not be loaded ({error})") from error
    _libraries.append(library)
    _addresses.update({name: library[name] for name in names})
