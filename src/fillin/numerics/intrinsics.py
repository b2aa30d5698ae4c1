"""The functions of `simd.py` as LLVM instructions, by Numba's interface for extensions."""

import math
import operator
from collections.abc import Callable
from functools import wraps
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

from fillin.numerics import simd
from fillin.numerics.simd import WIDTH

_VECTOR = ir.VectorType(ir.FloatType(), WIDTH)
_FLAGS = ("contract", "reassoc", "nsz")


class _LanesType(types.Type):  # type: ignore[misc]
    def __init__(self, number: Any) -> None:
        self.number = number
        super().__init__(name=f"Lanes({number})")


_LANES, _DOUBLE_LANES = _LanesType(types.float32), _LanesType(types.float64)


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, lanes: Any) -> None:
        number = manager.lookup(lanes.number).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(number, WIDTH))


def _operation(function: Any, result: Any) -> Callable[[Callable[..., Any]], None]:
    """Compile calls of a function by `emit(context, builder, argument types, *arguments)`.

    `result` is its type, or a function of its first argument's.
    """

    @wraps(function)
    def result_type(*arguments: Any) -> Any:
        return result if isinstance(result, types.Type) else result(arguments[0])

    def register(emit: Callable[..., Any]) -> None:
        def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            return emit(context, builder, signature.args, *values)

        type_callable(function)(lambda _: result_type)
        lower_builtin(function, types.VarArg(types.Any))(lower)

    return register


def _address(context: Any, builder: Any, array_type: Any, array: Any, offset: Any) -> Any:
    data = cgutils.create_struct_proxy(array_type)(context, builder, value=array).data
    vector = ir.VectorType(context.get_data_type(array_type.dtype), WIDTH)
    return builder.bitcast(builder.gep(data, [offset]), vector.as_pointer())


@_operation(simd.load, lambda array: _DOUBLE_LANES if array.dtype == types.float64 else _LANES)
def _load(context: Any, builder: Any, kinds: Any, array: Any, offset: Any) -> Any:
    offset = context.cast(builder, offset, kinds[1], types.intp)
    lanes = builder.load(_address(context, builder, kinds[0], array, offset), align=1)
    return builder.uitofp(lanes, _VECTOR) if kinds[0].dtype == types.uint8 else lanes


@_operation(simd.store, types.none)
def _store(context: Any, builder: Any, kinds: Any, array: Any, offset: Any, lanes: Any) -> Any:
    offset = context.cast(builder, offset, kinds[1], types.intp)
    builder.store(lanes, _address(context, builder, kinds[0], array, offset), align=4)
    return context.get_dummy_value()


@_operation(simd.spread, _LANES)
def _spread(context: Any, builder: Any, kinds: Any, number: Any) -> Any:
    return _repeated(builder, context.cast(builder, number, kinds[0], types.float32))


@_operation(simd.spread_double, _DOUBLE_LANES)
def _spread_double(context: Any, builder: Any, kinds: Any, number: Any) -> Any:
    return _repeated(builder, context.cast(builder, number, kinds[0], types.float64))


def _repeated(builder: Any, number: Any) -> Any:
    lanes = ir.VectorType(number.type, WIDTH)(None)
    first = builder.insert_element(lanes, number, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), WIDTH)(None))


@_operation(simd.if_at_most, _LANES)
def _if_at_most(_: Any, builder: Any, __: Any, left: Any, right: Any, yes: Any, no: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<=", left, right), yes, no)


@_operation(simd.smaller, _LANES)
def _smaller(_: Any, builder: Any, __: Any, left: Any, right: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", left, right), left, right)


@_operation(simd.larger, _LANES)
def _larger(_: Any, builder: Any, __: Any, left: Any, right: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", left, right), left, right)


def _call(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    shape = ir.FunctionType(result, [argument.type for argument in arguments])
    name = f"llvm.{name}.v{WIDTH}f32"
    function = cgutils.get_or_insert_function(builder.module, shape, name)
    return builder.call(function, arguments, fastmath=("reassoc", "nnan"))


@_operation(simd.total, types.float32)
def _total(_: Any, builder: Any, __: Any, lanes: Any) -> Any:
    return _call(builder, "vector.reduce.fadd", ir.FloatType(), ir.FloatType()(0), lanes)


@_operation(simd.largest, types.float32)
def _largest(_: Any, builder: Any, __: Any, lanes: Any) -> Any:
    return _call(builder, "vector.reduce.fmax", ir.FloatType(), lanes)


@_operation(simd.square_root, _LANES)
def _square_root(_: Any, builder: Any, __: Any, lanes: Any) -> Any:
    return _call(builder, "sqrt", _VECTOR, lanes)


@_operation(simd.logarithm, _LANES)
def _logarithm(_: Any, builder: Any, __: Any, lanes: Any) -> Any:
    whole = ir.VectorType(ir.IntType(32), WIDTH)
    bits = builder.bitcast(lanes, whole)

    def scaled(integers: Any, factor: float) -> Any:
        return builder.fmul(builder.sitofp(integers, _VECTOR), _VECTOR([factor] * WIDTH))

    # A float's bits are a piecewise linear logarithm; a parabola in the mantissa rounds it off.
    linear = scaled(builder.sub(bits, whole([127 << 23] * WIDTH)), math.log(2) / 2**23)
    mantissa = builder.and_(bits, whole([2**23 - 1] * WIDTH))
    rest = builder.sub(whole([2**23] * WIDTH), mantissa)
    return builder.fadd(linear, builder.fmul(scaled(mantissa, 2**-23), scaled(rest, 0.24 / 2**23)))


def _define(symbol: Any, instruction: str) -> None:
    def typing(_: Any) -> Any:
        return lambda left, right: left if left == right and isinstance(left, _LanesType) else None

    def lowering(_: Any, builder: Any, __: Any, values: Any) -> Any:
        return getattr(builder, instruction)(*values, flags=_FLAGS)

    type_callable(symbol)(typing)
    lower_builtin(symbol, _LanesType, _LanesType)(lowering)


for _name, _instruction in (("add", "fadd"), ("sub", "fsub"), ("mul", "fmul"), ("truediv", "fdiv")):
    _define(getattr(operator, _name), _instruction)
    _define(getattr(operator, f"i{_name}"), _instruction)
