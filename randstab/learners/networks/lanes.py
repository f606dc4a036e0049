"""Vectors of float32 for compiled code. They take + - * / with each other and with numbers.

Numba vectorises one loop at a time, and so cannot keep a block of sums in registers.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import binding, ir
from numba import types
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

LANES = 32 if binding.get_host_cpu_features().get("avx512f") else 16
"""Two of the processor's widest registers, which gives it two chains of work to overlap."""
_FLOAT, _WHOLE = ir.FloatType(), ir.IntType(32)
_VECTOR, _WHOLES = ir.VectorType(_FLOAT, LANES), ir.VectorType(_WHOLE, LANES)
_FUSING = ("contract",)


class _Lanes(types.Type):
    pass


_TYPE = _Lanes("Lanes")


@register_model(_Lanes)
class _InRegisters(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _VECTOR)


def _vectors(context: Any, builder: Any, signature: Any, values: Any) -> list[Any]:
    """The arguments, with each number put in every lane."""
    vectors = []
    for kind, value in zip(signature.args, values, strict=True):
        if kind != _TYPE:
            number = context.cast(builder, value, kind, types.float32)
            first = builder.insert_element(_VECTOR(ir.Undefined), number, _WHOLE(0))
            value = builder.shuffle_vector(first, first, _WHOLES(None))
        vectors.append(value)
    return vectors


def _define(operation: Any, instruction: str) -> None:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        operands = _vectors(context, builder, signature, values)
        return getattr(builder, instruction)(*operands, flags=_FUSING)

    type_callable(operation)(lambda _: lambda a, b: _TYPE if _TYPE in (a, b) else None)
    for kinds in ((_Lanes, _Lanes), (_Lanes, types.Number), (types.Number, _Lanes)):
        lower_builtin(operation, *kinds)(generate)


_define(operator.add, "fadd")
_define(operator.iadd, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")


def _call(builder: Any, name: str, result: Any, *values: Any, **flags: Any) -> Any:
    kind = ir.FunctionType(result, [value.type for value in values])
    function = builder.module.declare_intrinsic(f"llvm.{name}.v{LANES}f32", (), kind)
    return builder.call(function, values, **flags)


def _of_one(build: Callable[[Any, Any], Any], result: Any = _TYPE) -> Any:
    def typed(context: Any, x: Any) -> Any:
        return result(x), lambda *call: build(call[1], *_vectors(*call))

    return intrinsic(typed)


def _power_of_two(builder: Any, whole: Any) -> Any:
    exponents = builder.add(builder.fptosi(whole, _WHOLES), _WHOLES([127] * LANES))
    return builder.bitcast(builder.shl(exponents, _WHOLES([23] * LANES)), _VECTOR)


def _sum(builder: Any, x: Any) -> Any:
    return _call(builder, "vector.reduce.fadd", _FLOAT, _FLOAT(-0.0), x, fastmath=("reassoc",))


spread = _of_one(lambda builder, x: x)
root = _of_one(lambda builder, x: _call(builder, "sqrt", _VECTOR, x))
logarithm = _of_one(lambda builder, x: _call(builder, "log", _VECTOR, x))
rounded = _of_one(lambda builder, x: _call(builder, "rint", _VECTOR, x))
power_of_two = _of_one(_power_of_two)
total = _of_one(_sum, types.float32)


@intrinsic
def if_above(context: Any, first: Any, second: Any, then: Any, otherwise: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        left, right, *choices = _vectors(context, builder, signature, values)
        return builder.select(builder.fcmp_ordered(">", left, right), *choices)

    return _TYPE(first, second, then, otherwise), generate


def _address(context: Any, builder: Any, signature: Any, values: Any, kind: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, values[0]).data
    return builder.bitcast(builder.gep(data, [values[1]]), kind.as_pointer())


@intrinsic
def load(context: Any, array: Any, start: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, signature, values, _VECTOR), align=4)

    return _TYPE(array, types.int64), generate


@intrinsic
def load_one(context: Any, array: Any, place: Any) -> Any:
    """`array[place]`, without the test for a negative place."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, signature, values, _FLOAT))

    return types.float32(array, types.int64), generate


@intrinsic
def store(context: Any, array: Any, start: Any, x: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        builder.store(values[2], _address(context, builder, signature, values, _VECTOR), align=4)
        return context.get_dummy_value()

    return types.none(array, types.int64, _TYPE), generate
