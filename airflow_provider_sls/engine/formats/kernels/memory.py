"""The only ways in which kernels touch memory.

Unlike indexing, these compile quickly and spend nothing on negative indexes. They trust their caller, except under
``NUMBA_BOUNDSCHECK=1``, where each raises IndexError rather than step outside its array.
"""

from typing import Any

from llvmlite import ir
from numba.core import cgutils, config, types
from numba.extending import intrinsic

from airflow_provider_sls.engine.formats.kernels.compiler import INT

#: How many bytes `spill` may write past the end of what it copies.
BLOCK = 64

_I64 = ir.IntType(64)
_BLOCK = ir.VectorType(_I64, BLOCK // 8)
_LONGEST_SPILL = 4 * BLOCK


class View:
    """An array argument, while code is generated."""

    def __init__(self, context: Any, builder: Any, kind: Any, value: Any) -> None:
        self._context, self._builder = context, builder
        array = context.make_array(kind)(context, builder, value)
        self.data, self.size = array.data, array.nitems

    def pointer(self, index: Any, count: Any, to: Any = None) -> Any:
        builder = self._builder
        if config.BOUNDSCHECK:
            outside = builder.or_(
                builder.icmp_unsigned(">", index, self.size),
                builder.icmp_unsigned(">", count, builder.sub(self.size, index)),
            )
            with builder.if_then(outside, likely=False):
                self._context.call_conv.return_user_exc(builder, IndexError, ("a kernel left its array",))
        pointer = builder.gep(self.data, [index], inbounds=True)
        return pointer if to is None else builder.bitcast(pointer, to.as_pointer())

    def load(self, index: Any, kind: Any, count: int) -> Any:
        return self._builder.load(self.pointer(index, _I64(count), kind), align=1)

    def store(self, index: Any, value: Any, count: int) -> None:
        self._builder.store(value, self.pointer(index, _I64(count), value.type), align=1)

    def peek(self, at: Any, kind: Any, count: int, length: Any) -> Any:
        """Load ``count`` bytes, of which only the first ``length`` need to exist, or mean anything."""
        builder = self._builder
        roomy = builder.icmp_signed("<=", builder.add(at, _I64(count)), self.size)
        with builder.if_else(roomy, likely=True) as (inside, near_the_end):
            with inside:
                whole = self.load(at, kind, count), builder.block
            with near_the_end:
                copy = cgutils.alloca_once(builder, kind)
                builder.store(kind(None), copy)
                cgutils.raw_memcpy(builder, copy, self.pointer(at, length), length, 1)
                part = builder.load(copy), builder.block
        result = builder.phi(kind)
        result.add_incoming(*whole)
        result.add_incoming(*part)
        return result


def call(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    """Call one of LLVM's own functions."""
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments)


def generated(signature: Any, generate: Any) -> tuple[Any, Any]:
    """Define an intrinsic by a function of the builder and the arguments, in which arrays are views."""

    def codegen(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        arguments = [
            View(context, builder, kind, value) if isinstance(kind, types.Array) else value
            for kind, value in zip(signature.args, values, strict=True)
        ]
        result = generate(builder, *arguments)
        return context.get_dummy_value() if signature.return_type == types.void else result

    return signature, codegen


@intrinsic
def size(_: Any, array: Any) -> Any:
    """Return ``len(array)``."""
    return generated(INT(array), lambda _, view: view.size)


@intrinsic
def smaller(_: Any, one: Any, other: Any) -> Any:
    """Return ``min(one, other)``, which numba would compile a function for."""
    return generated(INT(INT, INT), lambda builder, *both: call(builder, "llvm.smin.i64", _I64, *both))


@intrinsic
def get(_: Any, array: Any, index: Any) -> Any:
    """Return ``array[index]`` as an int64."""

    def generate(builder: Any, view: View, index: Any) -> Any:
        widen = builder.sext if array.dtype.signed else builder.zext
        return widen(builder.load(view.pointer(index, _I64(1))), _I64)

    return generated(INT(array, INT), generate)


@intrinsic
def put(_: Any, array: Any, index: Any, value: Any) -> Any:
    """Store the value's low bits in ``array[index]``."""

    def generate(builder: Any, view: View, index: Any, value: Any) -> None:
        builder.store(builder.trunc(value, ir.IntType(array.dtype.bitwidth)), view.pointer(index, _I64(1)))

    return generated(types.void(array, INT, INT), generate)


@intrinsic
def get_word(_: Any, data: Any, at: Any) -> Any:
    """Return eight bytes as a little-endian number."""
    return generated(INT(data, INT), lambda _, view, at: view.load(at, _I64, 8))


@intrinsic
def put_word(_: Any, data: Any, at: Any, value: Any) -> Any:
    """Store a number as eight little-endian bytes."""
    return generated(types.void(data, INT, INT), lambda _, view, at, value: view.store(at, value, 8))


@intrinsic
def prefetch(_: Any, data: Any, at: Any) -> Any:
    """Ask for a byte to be brought into the cache. That reads nothing, so it may lie outside the array."""

    def generate(builder: Any, view: View, at: Any) -> None:
        flags = [ir.IntType(32)(flag) for flag in (0, 3, 1)]
        call(builder, "llvm.prefetch.p0", ir.VoidType(), builder.gep(view.data, [at]), *flags)

    return generated(types.void(data, INT), generate)


@intrinsic
def spill(_: Any, target: Any, at: Any, source: Any, start: Any, length: Any) -> Any:
    """Copy bytes, and perhaps garbage into the BLOCK after them: whole blocks are far cheaper than exact lengths."""

    def generate(builder: Any, target: View, at: Any, source: View, start: Any, length: Any) -> None:
        def copy_block(offset: Any) -> None:
            target.store(builder.add(at, offset), source.load(builder.add(start, offset), _BLOCK, BLOCK), BLOCK)

        roomy = builder.icmp_signed("<=", builder.add(start, _I64(_LONGEST_SPILL)), source.size)
        short = builder.icmp_unsigned("<=", length, _I64(_LONGEST_SPILL))
        with builder.if_else(builder.and_(roomy, short), likely=True) as (in_blocks, exactly):
            with in_blocks:
                copy_block(_I64(0))
                with builder.if_then(builder.icmp_signed(">", length, _I64(BLOCK))):
                    copy_block(_I64(BLOCK))
                    with builder.if_then(builder.icmp_signed(">", length, _I64(2 * BLOCK))):
                        copy_block(_I64(2 * BLOCK))
                        copy_block(builder.sub(length, _I64(BLOCK)))
            with exactly:
                cgutils.raw_memcpy(builder, target.pointer(at, length), source.pointer(start, length), length, 1)

    return generated(types.void(target, INT, source, INT, INT), generate)


@intrinsic
def fill(_: Any, array: Any, at: Any, count: Any, byte: Any) -> Any:
    """Set every byte of ``count`` items."""

    def generate(builder: Any, view: View, at: Any, count: Any, byte: Any) -> None:
        length = builder.mul(count, _I64(array.dtype.bitwidth // 8))
        cgutils.memset(builder, view.pointer(at, count), length, builder.trunc(byte, ir.IntType(8)))

    return generated(types.void(array, INT, INT, INT), generate)
