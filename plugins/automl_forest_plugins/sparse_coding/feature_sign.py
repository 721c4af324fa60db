"""Feature-sign search (Lee et al., 2006): exact lasso codes from the atoms' Gram matrix.

The search keeps a square root of the inverse of the active atoms' Gram matrix. It gains a row when an
atom enters and is reflected when one leaves. Solving with it vectorises, unlike with a Cholesky factor,
and it stays accurate for nearly dependent atoms, unlike the inverse itself.
"""

from typing import NamedTuple

import numpy as np

from automl_forest_plugins.compiled import kernel

TOLERANCE = 1e-9
"""How closely the optimality conditions hold, as a share of the row's largest correlation."""
DEPENDENT = 1e-11
"""An atom with less than this share of its squared norm outside the active span counts as inside it."""
MAX_ATOMS = 1 << 16
"""What the position bits of `largest` can number."""
STEPS_PER_ATOM = 50
"""Far more than a search needs; only there so that rounding can never make one endless."""

inner = kernel(fastmath=True, error_model="numpy", inline="always")


class Active(NamedTuple):
    """The atoms in use, in the leading entries of each array."""

    atoms: np.ndarray
    values: np.ndarray
    signs: np.ndarray
    pull: np.ndarray
    """Minus the objective's gradient under the guessed signs: zero at the optimum."""
    root: np.ndarray
    """``root.T @ root`` is the inverse of the active Gram matrix."""
    overlap: np.ndarray
    direction: np.ndarray


@kernel(fastmath=True, error_model="numpy")
def feature_sign(gram: np.ndarray, correlations: np.ndarray, alpha: float, codes: np.ndarray) -> None:
    """Minimise ``s @ gram @ s / 2 - s @ correlation + alpha * |s|`` per row of `codes`, from its value."""
    k = len(gram)
    active = Active(
        np.empty(k, np.uint32), np.empty(k), np.empty(k), np.empty(k), np.empty((k, k)), np.empty(k), np.empty(k)
    )
    residual = np.empty(k)
    for row in range(len(codes)):
        correlation, code = correlations[row], codes[row]
        tolerance = TOLERANCE * abs(correlation[largest(correlation)])
        size = 0
        for atom in range(k):
            if code[atom] != 0:
                outside = project(gram, active, size, atom)
                if outside > DEPENDENT * gram[atom, atom]:
                    size = enter(active, size, atom, code[atom], np.sign(code[atom]), 0.0, outside)
                code[atom] = 0

        for _ in range(STEPS_PER_ATOM * k):
            correlate_residual(gram, correlation, active, size, residual)
            settled = True
            for i in range(size):
                active.pull[i] = residual[active.atoms[i]] - alpha * active.signs[i]
                settled &= abs(active.pull[i]) <= tolerance
            if settled:
                atom = largest(residual)
                if abs(residual[atom]) <= alpha + 2 * tolerance:
                    break
                size = activate(gram, active, size, atom, residual[atom], alpha)
            size = descend(active, size, alpha)

        for i in range(size):
            code[active.atoms[i]] = active.values[i]


@inner
def largest(values: np.ndarray) -> int:
    """The position of the largest magnitude, to 36 bits."""
    # Magnitudes order as their bits do, and an integer maximum vectorises where argmax does not.
    bits = values.view(np.int64)
    best = 0
    for i in range(len(bits)):
        best = max(best, bits[i] & 0x7FFF_FFFF_FFFF_0000 | i)
    return best & 0xFFFF


@inner
def correlate_residual(gram: np.ndarray, correlation: np.ndarray, active: Active, size: int, out: np.ndarray) -> None:
    """Each atom's correlation with what the active atoms leave unexplained."""
    for j in range(len(out)):
        out[j] = correlation[j]
    # Four atoms a pass, because storing the sum costs more than adding to it.
    for i in range(0, size - 3, 4):
        a, b, c, d = active.atoms[i], active.atoms[i + 1], active.atoms[i + 2], active.atoms[i + 3]
        p, q, r, s = active.values[i], active.values[i + 1], active.values[i + 2], active.values[i + 3]
        for j in range(len(out)):
            out[j] -= p * gram[a, j] + q * gram[b, j] + r * gram[c, j] + s * gram[d, j]
    for i in range(size - size % 4, size):
        a, p = active.atoms[i], active.values[i]
        for j in range(len(out)):
            out[j] -= p * gram[a, j]


@inner
def solve(active: Active, size: int, right: np.ndarray) -> float:
    """Solve the active system into `direction`, and return ``right @ direction``."""
    product = 0.0
    for j in range(size):
        active.direction[j] = 0.0
    for i in range(size):
        total = 0.0
        for j in range(size):
            total += active.root[i, j] * right[j]
        for j in range(size):
            active.direction[j] += total * active.root[i, j]
        product += total * total
    return product


@inner
def project(gram: np.ndarray, active: Active, size: int, atom: int) -> float:
    """Express an atom by the active ones in `direction`, and return the squared norm that is left."""
    for i in range(size):
        active.overlap[i] = gram[atom, active.atoms[i]]
    return gram[atom, atom] - solve(active, size, active.overlap)


@inner
def enter(active: Active, size: int, atom: int, value: float, sign: float, pull: float, outside: float) -> int:
    """Append the atom that was just projected. Returns the new size."""
    scale = 1 / np.sqrt(outside)
    for i in range(size):
        active.root[i, size], active.root[size, i] = 0.0, -scale * active.direction[i]
    active.root[size, size] = scale
    active.atoms[size], active.values[size], active.signs[size], active.pull[size] = atom, value, sign, pull
    return size + 1


@inner
def leave(active: Active, size: int, place: int) -> int:
    """Drop one active atom, and move the last into its place. Returns the new size."""
    root, mirror, image, last = active.root, active.overlap, active.direction, size - 1
    # A Householder reflection gathers the atom's column into the last row, which is then dropped.
    norm = 0.0
    for i in range(size):
        mirror[i], image[i] = root[i, place], 0.0
        root[i, place] = root[i, last]
        norm += mirror[i] ** 2
    norm = np.copysign(np.sqrt(norm), mirror[last])
    mirror[last] += norm
    for i in range(size):
        for j in range(last):
            image[j] += mirror[i] * root[i, j]
    for i in range(last):
        factor = mirror[i] / (norm * mirror[last])
        for j in range(last):
            root[i, j] -= factor * image[j]
    active.atoms[place], active.values[place] = active.atoms[last], active.values[last]
    active.signs[place], active.pull[place] = active.signs[last], active.pull[last]
    return last


@inner
def activate(gram: np.ndarray, active: Active, size: int, atom: int, residual: float, alpha: float) -> int:
    """Let in an atom that breaks the optimality conditions. Returns the new size."""
    sign, value = np.sign(residual), 0.0
    outside = project(gram, active, size, atom)
    while outside <= DEPENDENT * gram[atom, atom]:
        # The active atoms already span this one. Trading them for it keeps the fit and lowers the
        # penalty, until one of them reaches zero and makes room.
        place, step = -1, 0.0
        for i in range(size):
            if sign * active.direction[i] * active.signs[i] > DEPENDENT:
                reach = abs(active.values[i] / active.direction[i])
                if place < 0 or reach < step:
                    place, step = i, reach
        if place < 0:
            return size
        for i in range(size):
            active.values[i] -= step * sign * active.direction[i]
        value += step * sign
        size = leave(active, size, place)
        outside = project(gram, active, size, atom)
    return enter(active, size, atom, value, sign, residual - alpha * sign, outside)


@inner
def descend(active: Active, size: int, alpha: float) -> int:
    """Take feature-sign steps until one ends with every sign as guessed. Returns the new size."""
    values, signs, direction = active.values, active.signs, active.direction
    for _ in range(STEPS_PER_ATOM * size):
        curvature = solve(active, size, active.pull)
        step, zeroed = best_stop(active, size, alpha, curvature)
        as_guessed = zeroed < 0
        for i in range(size):
            values[i] += step * direction[i]
            active.pull[i] *= 1 - step
            if values[i] * signs[i] < 0:
                active.pull[i] += 2 * alpha * signs[i]
                signs[i] = -signs[i]
                as_guessed = False
        if as_guessed:
            break
        if zeroed >= 0:
            size = leave(active, size, zeroed)
    return size


@inner
def best_stop(active: Active, size: int, alpha: float, curvature: float) -> tuple[float, int]:
    """The best of the end point and the zero crossings: its step, and the place that is zero there or -1."""
    values, signs, direction = active.values, active.signs, active.direction
    best_step, best_place, best_change = 1.0, -1, 0.0
    found = False
    for place in range(size + 1):
        if place == size:
            step = 1.0
        elif (values[place] + direction[place]) * signs[place] < 0:
            step = -values[place] / direction[place]
        else:
            continue
        change = curvature * step * (step / 2 - 1)
        for i in range(size):
            change += 2 * alpha * max(0.0, -signs[i] * (values[i] + step * direction[i]))
        if not found or change < best_change:
            best_step, best_place, best_change, found = step, place if place < size else -1, change, True
    return best_step, best_place
