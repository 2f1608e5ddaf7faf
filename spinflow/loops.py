"""Vector operations for kernels. NumPy's own would allocate, and compile far more slowly."""

from spinflow.arrays import Array, Floats
from spinflow.jit import inlined


@inlined
def dot(left: Floats, right: Array) -> float:
    total = 0.0
    for i in range(len(left)):
        total += left[i] * right[i]
    return total


@inlined
def add_scaled(target: Floats, factor: float, source: Array) -> None:
    for i in range(len(target)):
        target[i] += factor * source[i]


@inlined
def copy(source: Floats, target: Floats) -> None:
    for i in range(len(target)):
        target[i] = source[i]


@inlined
def fill(target: Floats, value: float) -> None:
    for i in range(len(target)):
        target[i] = value


@inlined
def dots(rows: Array, vector: Floats, out: Floats) -> None:
    """out = rows @ vector. Taking four rows at a time reads the vector a quarter as often."""
    whole = len(out) - len(out) % 4
    for j in range(0, whole, 4):
        a, b, c, d = rows[j], rows[j + 1], rows[j + 2], rows[j + 3]
        sum_a = sum_b = sum_c = sum_d = 0.0
        for i in range(len(vector)):
            sum_a += a[i] * vector[i]
            sum_b += b[i] * vector[i]
            sum_c += c[i] * vector[i]
            sum_d += d[i] * vector[i]
        out[j], out[j + 1], out[j + 2], out[j + 3] = sum_a, sum_b, sum_c, sum_d
    for j in range(whole, len(out)):
        out[j] = dot(rows[j], vector)


@inlined
def subtract_rows(target: Floats, factors: Floats, rows: Array) -> None:
    """target -= factors @ rows, likewise."""
    whole = len(factors) - len(factors) % 4
    for j in range(0, whole, 4):
        a, b, c, d = rows[j], rows[j + 1], rows[j + 2], rows[j + 3]
        by_a, by_b, by_c, by_d = factors[j], factors[j + 1], factors[j + 2], factors[j + 3]
        for i in range(len(target)):
            target[i] -= by_a * a[i] + by_b * b[i] + by_c * c[i] + by_d * d[i]
    for j in range(whole, len(factors)):
        add_scaled(target, -factors[j], rows[j])
