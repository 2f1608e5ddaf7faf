"""A node's loss on its patterns, mean log(1 + exp(-2 y f)) + ridge / 2 * |theta|^2, and its derivatives.

`theta[0]` is the field, which the ridge spares. The odds exp(-2 y f) are a product over the variables, so a
table for each byte of the patterns' codes stands in for eight columns and for the exponential.
"""

import math
from typing import NamedTuple

import numpy as np

from spinflow.arrays import Floats
from spinflow.ising.patterns import Patterns, write_signed
from spinflow.ising.sample import Packed
from spinflow.jit import inner, kernel
from spinflow.loops import fill

CHUNK = 256  # patterns whose products stay in the first-level cache
EVEN_CURVATURE = 0.05  # a variance of the curvature, relative to its squared mean, that a guess may ignore
LONGEST_ODDS = 1e100  # keeps the square finite for a pattern of no weight

_ATANH = tuple(1 / k for k in range(19, 0, -2))
_ROOT_HALF = int(np.float64(math.sqrt(0.5)).view(np.int64))


class Point(NamedTuple):
    """The loss's pieces at `theta`, which `evaluate` updates in place."""

    theta: Floats  # (k,)
    gradient: Floats  # (k,)
    odds: Floats  # (m,): against the node's value
    scratch: Floats  # (m,)
    tables: Floats  # (2, 256): scratch for two bytes


@kernel()
def point_at(patterns: Patterns, theta: Floats) -> Point:
    space = np.empty((2, len(patterns.weights)))
    return Point(theta, np.empty(len(theta)), space[0], space[1], np.empty((2, 256)))


@inner
def _tabulate(theta: Floats, first: int, stride: int, table: Floats) -> None:
    """Write the factor in the odds for each value of the byte that holds `theta[first::stride]`."""
    table[0], size = 1.0, 1
    for a in range(first, len(theta), stride):
        factor, agreeing = math.exp(2 * theta[a]) if theta[a] else 1.0, table[size:]
        for code in range(size):
            agreeing[code], table[code] = table[code] / factor, table[code] * factor
        size *= 2


@inner
def _fold(table: Floats, first: int, stride: int, gradient: Floats) -> None:
    """Turn the sums for each value of a byte into signed sums for each bit, `gradient[first::stride]`."""
    for place in range((len(gradient) - 1 - first) // stride, -1, -1):
        agreeing, total = table[1 << place :], 0.0
        for code in range(1 << place):
            total += agreeing[code] - table[code]
            table[code] += agreeing[code]
        gradient[first + place * stride] = total


@inner
def evaluate(patterns: Patterns, ridge: float, point: Point) -> None:
    """Bring `point` up to date with its theta."""
    theta, gradient, odds, slopes, tables = point
    (g, m), left, right = patterns.codes.shape, tables[0], tables[1]
    fill(odds, 1.0)
    for byte in range(0, g, 2):
        first, second = patterns.codes[byte], patterns.codes[min(byte + 1, g - 1)]
        _tabulate(theta, byte, g, left)
        if byte + 1 < g:
            _tabulate(theta, byte + 1, g, right)
            for i in range(m):
                odds[i] *= left[first[i]] * right[second[i]]
        else:
            for i in range(m):
                odds[i] *= left[first[i]]
    for i in range(m):
        odds[i] = min(odds[i], LONGEST_ODDS)
        slopes[i] = -2 * patterns.weights[i] * odds[i] / (1 + odds[i])
    for byte in range(g):
        codes = patterns.codes[byte]
        fill(left[: 1 << -(-len(theta) // g)], 0.0)
        for i in range(m):
            left[codes[i]] += slopes[i]
        _fold(left, byte, g, gradient)
    for a in range(1, len(theta)):
        gradient[a] += ridge * theta[a]


@inner
def _log(x: float) -> float:
    """The logarithm, to 1e-16. libm's would keep a loop over patterns from vectorising."""
    bits = np.float64(x).view(np.int64)
    exponent = (bits - _ROOT_HALF) >> 52
    mantissa = np.int64(bits - (exponent << 52)).view(np.float64)
    ratio, series = (mantissa - 1) / (mantissa + 1), 0.0
    for coefficient in _ATANH:
        series = series * (ratio * ratio) + coefficient
    return float(2 * ratio * series + math.log(2) * np.int32(exponent))


@inner
def loss_at(weights: Floats, point: Point) -> float:
    """The patterns' losses, summed with these weights. The ridge is left out."""
    total = 0.0
    for i in range(len(weights)):
        total += weights[i] * _log(1 + point.odds[i])
    return total


@inner
def curvature(odds: float) -> float:
    """1 - tanh^2 f."""
    return 4 * odds / ((1 + odds) * (1 + odds))


@inner
def mean_curvature(patterns: Patterns, point: Point) -> tuple[float, float]:
    """The mean of the curvature, and of its square."""
    mean = square = 0.0
    for i in range(len(point.odds)):
        value = curvature(point.odds[i])
        mean, square = mean + patterns.weights[i] * value, square + patterns.weights[i] * value * value
    return mean, square


@inner
def write_residuals(patterns: Patterns, point: Point, residuals: Floats) -> None:
    """Each pattern's tanh f - y."""
    for i in range(len(residuals)):
        point.scratch[i] = -2 * point.odds[i] / (1 + point.odds[i])
    write_signed(patterns, 0, 0, point.scratch, residuals)


@inner
def separates(patterns: Patterns, point: Point) -> bool:
    """Whether every row is on the right side of f = 0, so that only the penalty keeps theta finite."""
    for i in range(len(patterns.weights)):
        if patterns.weights[i] > 0 and point.odds[i] > 1 - 2e-6:
            return False
    return True


@inner
def _add_products(scaled: Floats, a: int, size: int, sums: Floats) -> None:
    """Add the products of row a with the rows up to it, four at a time."""
    for b in range(0, a + 1, 4):
        own, r0, r1, r2, r3 = scaled[a], scaled[b], scaled[b + 1], scaled[b + 2], scaled[b + 3]
        s0 = s1 = s2 = s3 = 0.0
        for i in range(size):
            s0, s1, s2, s3 = (
                s0 + own[i] * r0[i],
                s1 + own[i] * r1[i],
                s2 + own[i] * r2[i],
                s3 + own[i] * r3[i],
            )
        sums[b], sums[b + 1], sums[b + 2], sums[b + 3] = (
            sums[b] + s0,
            sums[b + 1] + s1,
            sums[b + 2] + s2,
            sums[b + 3] + s3,
        )


@kernel()
def hessian_at(patterns: Patterns, ridge: float, point: Point) -> Floats:
    k, m, roots = len(point.theta), len(point.odds), point.scratch
    for i in range(m):
        roots[i] = math.sqrt(patterns.weights[i] * curvature(point.odds[i]))
    sums, scaled = np.zeros((k, k + 3)), np.zeros((k + 3, min(m, CHUNK) + 8))
    for first in range(0, m, CHUNK):
        chunk = roots[first : first + CHUNK]
        for a in range(k):
            write_signed(patterns, a, first, chunk, scaled[a])
            _add_products(scaled, a, len(chunk), sums[a])
    hessian = np.empty((k, k))
    for a in range(k):
        for b in range(a + 1):
            hessian[a, b] = hessian[b, a] = sums[a, b]
        hessian[a, a] += ridge if a else 0.0
    return hessian


@kernel()
def first_hessian(data: Packed, patterns: Patterns, ridge: float, point: Point) -> Floats:
    """A Hessian to start from. Where the rows curve alike, the Gram matrix gives one for free."""
    variables, k = patterns.variables, len(patterns.variables)
    mean, square = mean_curvature(patterns, point)
    if square >= (1 + EVEN_CURVATURE) * mean**2 or len(data.usable):
        return hessian_at(patterns, ridge, point)
    hessian = np.empty((k, k))
    for a in range(k):
        for b in range(k):
            centres = (data.centres[variables[a]] if a else 1.0) * (data.centres[variables[b]] if b else 1.0)
            hessian[a, b] = mean * (centres + (data.gram[variables[a], variables[b]] if a and b else 0.0))
        hessian[a, a] += ridge + 1e-6 * mean if a else 0.0  # the Gram matrix has only 32 bits
    return hessian
