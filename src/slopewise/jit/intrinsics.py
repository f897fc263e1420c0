"""What Numba loops need and Numba lacks: calls by address, atomic counters, and hints to the processor."""

from __future__ import annotations

import platform
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

_WORD = ir.IntType(64)


def _element(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    return builder.gep(array.data, [context.cast(builder, arguments[1], signature.args[1], types.int64)])


@intrinsic
def call(_: Any, address: Any, arguments: Any) -> Any:
    """Call native code with a tuple of integers and addresses."""

    def write(context: Any, builder: Any, signature: Any, given: Any) -> None:
        pairs = zip(cgutils.unpack_tuple(builder, given[1]), signature.args[1], strict=True)
        words = [context.cast(builder, value, kind, types.int64) for value, kind in pairs]
        kind = ir.FunctionType(ir.VoidType(), [_WORD] * len(words))
        builder.call(builder.inttoptr(given[0], kind.as_pointer()), words)

    return types.void(types.int64, arguments), write


@intrinsic
def atomic_load(_: Any, array: Any, index: Any) -> Any:
    def write(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        return builder.load_atomic(_element(context, builder, signature, given), "acquire", 8)

    return types.int64(array, index), write


@intrinsic
def atomic_add(_: Any, array: Any, index: Any, amount: Any) -> Any:
    """Returns the value from before."""

    def write(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        return builder.atomic_rmw("add", _element(context, builder, signature, given), given[2], "acq_rel")

    return types.int64(array, index, types.int64), write


@intrinsic
def atomic_replace(_: Any, array: Any, index: Any, old: Any, new: Any) -> Any:
    """Whether the element was still `old`, and so is now `new`."""

    def write(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        place = _element(context, builder, signature, given)
        return builder.extract_value(builder.cmpxchg(place, given[2], given[3], "acq_rel", "acquire"), 1)

    return types.boolean(array, index, types.int64, types.int64), write


@intrinsic
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Ask for the cache line of the element with this flat index, which need not exist."""

    def write(context: Any, builder: Any, signature: Any, given: Any) -> None:
        byte, small = ir.IntType(8).as_pointer(), ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [byte, small, small, small])
        place = builder.bitcast(_element(context, builder, signature, given), byte)
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [place, small(0), small(3), small(1)])

    return types.void(array, index), write


@intrinsic
def pause(_: Any) -> Any:
    """Tell the core that this thread is only waiting."""

    def write(context: Any, builder: Any, signature: Any, given: Any) -> None:
        if platform.machine().lower() in ("x86_64", "amd64"):
            kind = ir.FunctionType(ir.VoidType(), [])
            builder.call(cgutils.get_or_insert_function(builder.module, kind, "llvm.x86.sse2.pause"), [])

    return types.void(), write
