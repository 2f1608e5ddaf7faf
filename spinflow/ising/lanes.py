"""A 256-bit vector type for kernels, which LLVM lowers to whatever the processor has.

Numba vectorises loops over contiguous arrays by itself, but not sums over rows that are picked by index.
"""

import operator
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, models, overload, register_model

Lanes = Any  # exists only inside kernels

BYTES = 32
WORDS = BYTES // 8
_VECTOR = ir.VectorType(ir.IntType(64), WORDS)


class LanesType(types.Type):  # type: ignore[misc]
    """Four unsigned 64-bit words that are added, masked and shifted together."""


_LANES = LanesType("lanes")
register_model(LanesType)(lambda manager, type_: models.PrimitiveModel(manager, type_, _VECTOR))


def _address(context: Any, builder: Any, array_type: Any, array: Any, offset: Any) -> Any:
    data = context.make_array(array_type)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [offset]), _VECTOR.as_pointer())


@intrinsic  # type: ignore[untyped-decorator]
def load(typing: Any, array: Any, offset: Any) -> Any:
    """The 32 bytes of a contiguous array that start at a flat index."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, array, *values), align=1, typ=_VECTOR)

    return _LANES(array, types.intp), emit


@intrinsic  # type: ignore[untyped-decorator]
def store(typing: Any, array: Any, offset: Any, lanes: Any) -> Any:
    """Write 32 bytes where `load` would read them."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        builder.store(values[2], _address(context, builder, array, *values[:2]), align=1)

    return types.none(array, types.intp, lanes), emit


@intrinsic  # type: ignore[untyped-decorator]
def repeat(typing: Any, word: Any) -> Any:
    """The same word in every lane."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector = ir.Constant(_VECTOR, None)
        for lane in range(WORDS):
            vector = builder.insert_element(vector, values[0], ir.IntType(32)(lane))
        return vector

    return _LANES(types.int64), emit


@intrinsic  # type: ignore[untyped-decorator]
def add_floats(typing: Any, left: Any, right: Any) -> Any:
    """Add lanes that hold 64-bit floats."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        floats = [builder.bitcast(value, ir.VectorType(ir.DoubleType(), WORDS)) for value in values]
        return builder.bitcast(builder.fadd(*floats), _VECTOR)

    return _LANES(left, right), emit


def _define(function: Any, instruction: str) -> None:
    @intrinsic  # type: ignore[untyped-decorator]
    def apply(typing: Any, left: Any, right: Any) -> Any:
        return _LANES(left, right), lambda _, builder, __, values: getattr(builder, instruction)(*values)

    @overload(function)  # type: ignore[untyped-decorator]
    def on_lanes(left: Any, right: Any) -> Any:
        def implementation(left: Any, right: Any) -> Any:
            return apply(left, right)

        return implementation if left == right == _LANES else None


_define(operator.add, "add")
_define(operator.and_, "and_")
_define(operator.or_, "or_")
_define(operator.xor, "xor")
_define(operator.lshift, "shl")
_define(operator.rshift, "lshr")
