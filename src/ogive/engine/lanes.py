"""Eight nodes at a time, as one value that stays in vector registers.

A row of a table is only a few vectors long. At that length the loops that numba vectorises by
itself spend most of their time getting started. LLVM maps these to whatever the processor has.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic as typed_intrinsic
from numba.extending import models, register_model

from ogive.common.arrays import Floats
from ogive.common.jit import inlined

WIDTH = 8

# Kernels call an intrinsic without its first argument, which a type checker cannot follow.
intrinsic: Callable[[Callable[..., Any]], Callable[..., Any]] = typed_intrinsic

_VECTOR = ir.VectorType(ir.DoubleType(), WIDTH)
_FLAGS = ("reassoc", "contract", "nsz")


class _Lanes(types.Type):
    def __init__(self) -> None:
        super().__init__(name=f"Lanes{WIDTH}")


@register_model(_Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _VECTOR)


_LANES = _Lanes()


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """Where entry [row, column] of a C-ordered matrix is, as a pointer to a vector."""
    matrix = context.make_array(signature.args[0])(context, builder, arguments[0])
    row, column = (
        context.cast(builder, arguments[k], signature.args[k], types.intp) for k in (1, 2)
    )
    offset = builder.add(builder.mul(row, builder.extract_value(matrix.shape, 1)), column)
    return builder.bitcast(builder.gep(matrix.data, [offset]), _VECTOR.as_pointer())


def _is_table(matrix: Any) -> bool:
    return (matrix.ndim, matrix.layout, matrix.dtype) == (2, "C", types.float64)


@intrinsic
def load(typing: Any, matrix: Any, row: Any, column: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments), align=8)

    return (_LANES(matrix, row, column), generate) if _is_table(matrix) else None


@intrinsic
def store(typing: Any, matrix: Any, row: Any, column: Any, lanes: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        builder.store(arguments[3], _address(context, builder, signature, arguments), align=8)
        return context.get_dummy_value()

    return (types.void(matrix, row, column, lanes), generate) if _is_table(matrix) else None


@intrinsic
def spread(typing: Any, number: Any) -> Any:
    """One number in every lane."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        first = builder.insert_element(_VECTOR(ir.Undefined), arguments[0], ir.IntType(32)(0))
        return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), WIDTH)(None))

    return _LANES(types.float64), generate


@intrinsic
def total(typing: Any, lanes: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        double = ir.DoubleType()
        reduce = cgutils.get_or_insert_function(
            builder.module,
            ir.FunctionType(double, [double, _VECTOR]),
            f"llvm.vector.reduce.fadd.v{WIDTH}f64",
        )
        return builder.call(reduce, [double(0.0), arguments[0]], fastmath=_FLAGS)

    return types.float64(lanes), generate


def _arithmetic(instruction: str) -> Callable[..., Any]:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return getattr(builder, instruction)(*arguments, flags=_FLAGS)

    return intrinsic(lambda typing, left, right: (_LANES(_LANES, _LANES), generate))


plus, times = _arithmetic("fadd"), _arithmetic("fmul")


@inlined
def dot(left: Floats, left_row: int, right: Floats, right_row: int) -> float:
    return dot_within(left, left_row, right, right_row, 0, left.shape[1])


@inlined
def dot_within(
    left: Floats, left_row: int, right: Floats, right_row: int, low: int, high: int
) -> float:
    result = spread(0.0)
    for node in range(low, high, WIDTH):
        result = plus(result, times(load(left, left_row, node), load(right, right_row, node)))
    return total(result)
