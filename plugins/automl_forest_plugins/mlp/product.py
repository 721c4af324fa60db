"""A matrix product that gives a row the same result alone and in a batch.

BLAS does not, and would need double precision to hide the difference.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from automl_forest_plugins.compiled import lean_kernel
from automl_forest_plugins.instructions import intrinsic

TILE_ROWS, TILE_VECTORS = 6, 2
"""Twelve vectors of sums keep the multipliers busy, and still fit in the registers."""
WIDEST_TILE = 32
CACHED_VALUES = 2**17


def product(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """``left @ right``, in the precision of ``left``."""
    n_terms, n_columns = right.shape
    if left.shape[1] != n_terms:
        raise ValueError(f"Cannot multiply matrices of shapes {left.shape} and {right.shape}.")
    if n_columns < WIDEST_TILE:
        padded = np.zeros((n_terms, WIDEST_TILE), left.dtype)
        padded[:, :n_columns] = right
        return product(left, padded)[:, :n_columns].copy()
    output = np.empty((len(left), n_columns), left.dtype)
    _multiply(left, np.ascontiguousarray(right, left.dtype), output)
    return output


def quickest_product(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """For training, where rounding may vary. BLAS is better at large matrices and at narrow ones."""
    suits = left.size <= CACHED_VALUES and right.shape[1] >= WIDEST_TILE
    return product(left, right) if suits else left @ right


@lean_kernel
def _multiply(left: np.ndarray, right: np.ndarray, output: np.ndarray) -> None:
    for row in range(0, len(output), TILE_ROWS):
        column = 0
        while column < output.shape[1]:
            column += _fill_tile(left, right, output, row, column)


@intrinsic
def _fill_tile(typing: Any, left: Any, right: Any, output: Any, row: Any, column: Any) -> Any:
    """Compute the tile of ``output`` that starts at this row and column, and return a tile's width.

    It is written as vector instructions because the compiler would keep the sums in memory.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kinds, index = signature.args, context.get_value_type(types.intp)
        arrays = [context.make_array(kind)(context, builder, each) for kind, each in zip(kinds[:3], arguments)]
        _, _, features = context.codegen().magic_tuple()
        lanes = (512 if "+avx512f" in features else 256) // output.dtype.bitwidth
        vector, width = ir.VectorType(context.get_value_type(output.dtype), lanes), TILE_VECTORS * lanes

        def address(matrix: int, *position: Any) -> Any:
            return cgutils.get_item_pointer(context, builder, kinds[matrix], arrays[matrix], position)

        def vector_address(matrix: int, *position: Any) -> Any:
            return builder.bitcast(address(matrix, *position), vector.as_pointer())

        def repeated(value: Any) -> Any:
            single = builder.insert_element(vector(None), value, index(0))
            return builder.shuffle_vector(single, single, ir.VectorType(ir.IntType(32), lanes)(None))

        def inside(start: Any, offset: int, extent: int, length: Any) -> Any:
            """At an edge, a tile steps back and computes some values twice."""
            wanted, last = builder.add(start, index(offset)), builder.sub(length, index(extent))
            return builder.select(builder.icmp_signed("<", wanted, last), wanted, last)

        n_rows, n_columns = cgutils.unpack_tuple(builder, arrays[2].shape)
        rows = [inside(arguments[3], offset, 1, n_rows) for offset in range(TILE_ROWS)]
        columns = [inside(arguments[4], offset, lanes, n_columns) for offset in range(0, width, lanes)]
        sums = [[cgutils.alloca_once_value(builder, vector(None)) for _ in columns] for _ in rows]
        with cgutils.for_range(builder, builder.extract_value(arrays[0].shape, 1)) as term:
            factors = [builder.load(vector_address(1, term.index, at), align=1) for at in columns]
            for at, totals in zip(rows, sums):
                value = repeated(builder.load(address(0, at, term.index)))
                for factor, total in zip(factors, totals):
                    addend = builder.fmul(value, factor, flags=["contract"])
                    builder.store(builder.fadd(builder.load(total), addend, flags=["contract"]), total)
        for at, totals in zip(rows, sums):
            for start, total in zip(columns, totals):
                builder.store(builder.load(total), vector_address(2, at, start), align=1)
        return index(width)

    return types.intp(left, right, output, types.intp, types.intp), generate
