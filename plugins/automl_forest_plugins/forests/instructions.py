"""What numba has no words for, said to LLVM directly. It finds the instructions on any processor."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

LANES = 16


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
def count_below(typing: Any, numbers: Any, limit: Any) -> Any:
    """How many of an array of `LANES` float32 numbers are below the limit, by one vector comparison."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = ir.VectorType(ir.FloatType(), LANES)
        data = context.make_array(numbers)(context, builder, arguments[0]).data
        loaded = builder.load(builder.bitcast(data, vector.as_pointer()), align=4)
        limits = vector(None)
        for lane in range(LANES):
            limits = builder.insert_element(limits, arguments[1], ir.IntType(32)(lane))
        below = builder.bitcast(builder.fcmp_ordered("<", loaded, limits), ir.IntType(LANES))
        return builder.ctpop(builder.zext(below, ir.IntType(64)))

    return types.int64(numbers, types.float32), generate
