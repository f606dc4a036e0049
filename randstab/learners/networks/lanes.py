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
NARROW = LANES // 2
"""One such register, for code that keeps many sums at once."""
_FLOAT, _WHOLE = ir.FloatType(), ir.IntType(32)
_FUSING = ("contract",)


class _Lanes(types.Type):
    def __init__(self, width: int) -> None:
        super().__init__(f"Lanes{width}")
        self.width = width


_WIDE, _NARROW = _Lanes(LANES), _Lanes(NARROW)


@register_model(_Lanes)
class _InRegisters(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, ir.VectorType(_FLOAT, kind.width))


def _kind_among(*kinds: Any) -> Any:
    return next((kind for kind in kinds if isinstance(kind, _Lanes)), None)


def _vectors(context: Any, builder: Any, signature: Any, values: Any) -> list[Any]:
    """The arguments, with each number put in every lane."""
    vectors, width = [], _kind_among(signature.return_type, *signature.args).width
    for kind, value in zip(signature.args, values, strict=True):
        if not isinstance(kind, _Lanes):
            number = context.cast(builder, value, kind, types.float32)
            empty = ir.VectorType(_FLOAT, width)(ir.Undefined)
            first = builder.insert_element(empty, number, _WHOLE(0))
            value = builder.shuffle_vector(first, first, ir.VectorType(_WHOLE, width)(None))
        vectors.append(value)
    return vectors


def _define(operation: Any, instruction: str) -> None:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        operands = _vectors(context, builder, signature, values)
        return getattr(builder, instruction)(*operands, flags=_FUSING)

    type_callable(operation)(lambda _: lambda a, b: _kind_among(a, b))
    for kinds in ((_Lanes, _Lanes), (_Lanes, types.Number), (types.Number, _Lanes)):
        lower_builtin(operation, *kinds)(generate)


_define(operator.add, "fadd")
_define(operator.iadd, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")


def _call(builder: Any, name: str, result: Any, *values: Any, **flags: Any) -> Any:
    kind = ir.FunctionType(result, [value.type for value in values])
    width = values[-1].type.count
    function = builder.module.declare_intrinsic(f"llvm.{name}.v{width}f32", (), kind)
    return builder.call(function, values, **flags)


def _of_one(build: Callable[[Any, Any], Any], result: Any = None) -> Any:
    def typed(context: Any, x: Any) -> Any:
        return (result or x)(x), lambda *call: build(call[1], *_vectors(*call))

    return intrinsic(typed)


def _power_of_two(builder: Any, whole: Any) -> Any:
    width = whole.type.count
    wholes = ir.VectorType(_WHOLE, width)
    exponents = builder.add(builder.fptosi(whole, wholes), wholes([127] * width))
    return builder.bitcast(builder.shl(exponents, wholes([23] * width)), whole.type)


def _exponent(builder: Any, x: Any) -> Any:
    """The power of 2 at or below a positive number."""
    width = x.type.count
    wholes = ir.VectorType(_WHOLE, width)
    biased = builder.ashr(builder.bitcast(x, wholes), wholes([23] * width))
    return builder.sitofp(builder.sub(biased, wholes([127] * width)), x.type)


def _sum(builder: Any, x: Any) -> Any:
    return _call(builder, "vector.reduce.fadd", _FLOAT, _FLOAT(-0.0), x, fastmath=("reassoc",))


spread = _of_one(lambda builder, x: x, _WIDE)
zeros_like = _of_one(lambda builder, x: x.type(None))
root = _of_one(lambda builder, x: _call(builder, "sqrt", x.type, x))
rounded = _of_one(lambda builder, x: _call(builder, "rint", x.type, x))
power_of_two = _of_one(_power_of_two)
total = _of_one(_sum, types.float32)
spread_narrow = _of_one(lambda builder, x: x, _NARROW)
exponent = _of_one(_exponent)


@intrinsic
def if_above(context: Any, first: Any, second: Any, then: Any, otherwise: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        left, right, *choices = _vectors(context, builder, signature, values)
        return builder.select(builder.fcmp_ordered(">", left, right), *choices)

    kinds = first, second, then, otherwise
    return _kind_among(*kinds)(*kinds), generate


def _address(context: Any, builder: Any, signature: Any, values: Any, kind: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, values[0]).data
    return builder.bitcast(builder.gep(data, [values[1]]), kind.as_pointer())


def _loader(kind: _Lanes) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector = ir.VectorType(_FLOAT, kind.width)
        return builder.load(_address(context, builder, signature, values, vector), align=4)

    return intrinsic(lambda context, array, start: (kind(array, types.int64), generate))


load, load_narrow = _loader(_WIDE), _loader(_NARROW)


@intrinsic
def load_one(context: Any, array: Any, place: Any) -> Any:
    """`array[place]`, without the test for a negative place."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, signature, values, _FLOAT))

    return types.float32(array, types.int64), generate


@intrinsic
def store(context: Any, array: Any, start: Any, x: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        place = _address(context, builder, signature, values, values[2].type)
        builder.store(values[2], place, align=4)
        return context.get_dummy_value()

    return types.none(array, types.int64, x), generate
