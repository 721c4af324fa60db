"""What numba has no words for, said to LLVM directly. It finds the instructions on any processor."""

from typing import Any

from llvmlite import ir
from numba import extending, types

FLOAT_LANES = 16
BYTE_LANES = 64
SCRATCH_LANES = 128

intrinsic: Any = extending.intrinsic  # Callers omit the first parameter, which type checkers cannot know.


@intrinsic
def either(typing: Any, condition: Any, if_true: Any, if_false: Any) -> Any:
    """``if_true if condition else if_false`` on integers, kept from becoming a branch that mispredicts."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        choice = builder.select(*arguments)
        choice.set_metadata("unpredictable", builder.module.add_metadata([]))
        # An empty instruction hides how the choice is used, or LLVM would rewrite it and lose the mark.
        return builder.asm(ir.FunctionType(choice.type, [choice.type]), "", "=r,0", [choice], False)

    return types.int64(types.boolean, types.int64, types.int64), generate


@intrinsic
def scratch(typing: Any) -> Any:
    """Room for `SCRATCH_LANES` int32 until the kernel returns. No array can overlap it, so it may live in registers."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        with builder.goto_entry_block():
            room = builder.alloca(ir.VectorType(ir.IntType(32), SCRATCH_LANES))
        return builder.bitcast(room, ir.IntType(32).as_pointer())

    return types.CPointer(types.int32)(), generate


@intrinsic
def lowest_bit(typing: Any, word: Any) -> Any:
    """The position of the lowest bit that is set."""
    return types.int64(types.int64), lambda _, builder, __, words: builder.cttz(*words, ir.IntType(1)(0))


@intrinsic
def spare_bits(typing: Any, word: Any) -> Any:
    """How many of the 64 bits lie above the highest that is set."""
    return types.int64(types.int64), lambda _, builder, __, words: builder.ctlz(*words, ir.IntType(1)(0))


@intrinsic
def count_below(typing: Any, numbers: Any, limit: Any) -> Any:
    """How many of the first `FLOAT_LANES` float32 numbers are below the limit."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        values, limits = _vectors(context, builder, numbers, arguments, FLOAT_LANES)
        below = builder.bitcast(builder.fcmp_ordered("<", values, limits), ir.IntType(FLOAT_LANES))
        return builder.ctpop(builder.zext(below, ir.IntType(64)))

    return types.int64(numbers, types.float32), generate


@intrinsic
def mark_outside(typing: Any, numbers: Any, low: Any, high: Any) -> Any:
    """A bit for each of the first `BYTE_LANES` bytes, set if it is below ``low`` or above ``high``."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        values, lows, highs = _vectors(context, builder, numbers, arguments, BYTE_LANES)
        below, above = builder.icmp_unsigned("<", values, lows), builder.icmp_unsigned(">", values, highs)
        return builder.bitcast(builder.or_(below, above), ir.IntType(BYTE_LANES))

    return types.int64(numbers, types.uint8, types.uint8), generate


def _vectors(context: Any, builder: Any, array_type: Any, arguments: Any, lanes: int) -> list[Any]:
    """The start of the first argument, an array that must be long enough; then each other one, repeated."""
    array, *scalars = arguments
    vector = ir.VectorType(scalars[0].type, lanes)
    data = context.make_array(array_type)(context, builder, array).data
    vectors = [builder.load(builder.bitcast(data, vector.as_pointer()), align=1)]
    for scalar in scalars:
        first = builder.insert_element(vector(None), scalar, ir.IntType(32)(0))
        vectors.append(builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), lanes)(None)))
    return vectors
