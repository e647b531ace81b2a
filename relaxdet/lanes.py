"""A vector of 32 floats for kernels, which LLVM lowers to the widest registers that the CPU has.

Channels come in blocks of 32, so one value of this type is one descriptor. Offsets count elements from the
start of a C-contiguous array and are not checked.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import models, overload, register_model

intrinsic: Any = extending.intrinsic  # Its stubs would demand the typing context from callers.

LANES = 32
_FLOATS = ir.VectorType(ir.FloatType(), LANES)
_WHOLES = ir.VectorType(ir.IntType(32), LANES)
_FLAGS = ("contract", "nsz")


class LanesType(types.Type):
    def __init__(self) -> None:
        super().__init__(name="Lanes")


_lanes = LanesType()


@register_model(LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _FLOATS)


def _pointer(context: Any, builder: Any, array_type: Any, array: Any, offset: Any) -> Any:
    data = context.make_array(array_type)(context, builder, array).data
    vector = ir.VectorType(context.get_data_type(array_type.dtype), LANES)
    return builder.bitcast(builder.gep(data, [offset]), vector.as_pointer())


def _to_floats(builder: Any, vector: Any) -> Any:
    return vector if vector.type == _FLOATS else builder.sitofp(builder.zext(vector, _WHOLES), _FLOATS)


def _call(builder: Any, name: str, result: Any, *values: Any, flags: tuple[str, ...] = ()) -> Any:
    signature = ir.FunctionType(result, [value.type for value in values])
    function = cgutils.get_or_insert_function(builder.module, signature, f"llvm.{name}.v{LANES}f32")
    return builder.call(function, values, fastmath=flags)


@intrinsic
def load(_: Any, array: Any, offset: Any) -> Any:
    """32 elements of a float32 or unsigned array."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _to_floats(builder, builder.load(_pointer(context, builder, array, *values), align=1))

    return _lanes(array, types.intp), generate


@intrinsic
def store(_: Any, array: Any, offset: Any, lanes: Any) -> Any:
    """Write 32 elements. An integer array takes them truncated, so they must be in its range."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        pointer, vector = _pointer(context, builder, array, *values[:2]), values[2]
        if array.dtype != types.float32:
            vector = builder.fptosi(vector, _WHOLES)
        if array.dtype.bitwidth < 32:
            vector = builder.trunc(vector, pointer.type.pointee)
        builder.store(vector, pointer, align=1)

    return types.none(array, types.intp, _lanes), generate


@intrinsic
def copy(_: Any, target: Any, target_offset: Any, source: Any, source_offset: Any) -> Any:
    """Copy 32 elements between arrays of one type."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        vector = builder.load(_pointer(context, builder, source, *values[2:]), align=1)
        builder.store(vector, _pointer(context, builder, target, *values[:2]), align=1)

    return types.none(target, types.intp, source, types.intp), generate


@intrinsic
def rectangle_sum(_: Any, integral: Any, top: Any, bottom: Any, left: Any, right: Any) -> Any:
    """A sum from an unsigned integral image that may have wrapped around. Corners are row + column."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        def row_sum(row: Any) -> Any:
            ends = [_pointer(context, builder, integral, values[0], builder.add(row, x)) for x in values[3:]]
            return builder.sub(builder.load(ends[1], align=1), builder.load(ends[0], align=1))

        return _to_floats(builder, builder.sub(row_sum(values[2]), row_sum(values[1])))

    return _lanes(integral, types.intp, types.intp, types.intp, types.intp), generate


@intrinsic
def splat(_: Any, value: Any) -> Any:
    """One number in every lane."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        blank = ir.Constant(_FLOATS, ir.Undefined)
        first = builder.insert_element(blank, values[0], ir.Constant(ir.IntType(32), 0))
        return builder.shuffle_vector(first, blank, ir.Constant(_WHOLES, None))

    return _lanes(types.float32), generate


@intrinsic
def root(_: Any, lanes: Any) -> Any:
    return _lanes(_lanes), lambda context, builder, _, values: _call(builder, "sqrt", _FLOATS, *values)


@intrinsic
def floor(_: Any, lanes: Any) -> Any:
    return _lanes(_lanes), lambda context, builder, _, values: _call(builder, "floor", _FLOATS, *values)


@intrinsic
def total(_: Any, lanes: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        zero = ir.Constant(ir.FloatType(), 0)
        return _call(builder, "vector.reduce.fadd", ir.FloatType(), zero, *values, flags=("reassoc",))

    return types.float32(_lanes), generate


def _binary(emit: Callable[[Any, Any, Any], Any]) -> Any:
    @intrinsic
    def operation(_: Any, first: Any, second: Any) -> Any:
        return _lanes(_lanes, _lanes), lambda context, builder, _, values: emit(builder, *values)

    return operation


maximum = _binary(lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))
minimum = _binary(lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b))


def _define_operator(symbol: Any, instruction: str) -> None:
    operation = _binary(lambda builder, a, b: getattr(builder, instruction)(a, b, flags=_FLAGS))

    def choose(first, second):  # type: ignore[no-untyped-def]  # numba compares the two signatures.
        if first == second == _lanes:
            return lambda first, second: operation(first, second)

    overload(symbol)(choose)


_define_operator(operator.add, "fadd")
_define_operator(operator.sub, "fsub")
_define_operator(operator.mul, "fmul")
_define_operator(operator.truediv, "fdiv")
