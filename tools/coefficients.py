#!/usr/bin/env python3
"""Derives the constants of src/kernel/maths. It needs mpmath.

    tools/coefficients.py | rustfmt > src/kernel/maths/coefficients.rs

A polynomial is a weighted least-squares fit at Chebyshev's points, which is within a bit of the best.
Each coefficient is rounded in turn, and the higher ones are fitted again to make up for that.
"""

from collections.abc import Callable
from dataclasses import dataclass

from mpmath import mp, mpf

mp.prec = 400
Function = Callable[[mpf], mpf]
SINGLE, DOUBLE = 24, 53
POINTS = 120


def rounded(number: mpf, bits: int) -> mpf:
    with mp.workprec(bits):
        return +number


def pieces(number: mpf, *widths: int) -> list[mpf]:
    """Numbers of these many bits, whose sum is nearest to this one."""
    found: list[mpf] = []
    for bits in widths:
        found.append(rounded(number - mp.fsum(found), bits))
    return found


@dataclass
class Fit:
    function: Function
    # What an error in the polynomial becomes in the result, relative to that.
    weight: Function
    start: mpf
    end: mpf

    def coefficients(self, count: int, bits: int) -> tuple[list[mpf], mpf]:
        """The constant term first, and the greatest error."""
        middle, radius = (self.start + self.end) / 2, (self.end - self.start) / 2
        points = [middle + radius * mp.cospi((i + mpf(0.5)) / POINTS) for i in range(POINTS)]
        weights = [self.weight(x) for x in points]
        left = [self.function(x) * w for x, w in zip(points, weights)]
        found: list[mpf] = []
        for power in range(count):
            rows = [[w * x**n for n in range(power, count)] for x, w in zip(points, weights)]
            found.append(rounded(mp.lu_solve(mp.matrix(rows), mp.matrix(left))[0], bits))
            left = [rest - found[-1] * row[0] for rest, row in zip(left, rows)]
        return found, max(abs(rest) for rest in left)


def odd(function: Function, end: mpf, first: int = 1) -> Fit:
    """`function(x) = first*x + x**3 * polynomial(x**2)`."""
    return Fit(
        lambda z: (function(mp.sqrt(z)) / mp.sqrt(z) - first) / z,
        lambda z: z * mp.sqrt(z) / function(mp.sqrt(z)),
        mpf(0),
        end**2,
    )


def listed(numbers: list[mpf]) -> str:
    return "[" + ", ".join(repr(float(number)) for number in numbers) + "]"


def series(name: str, meaning: str, counts: tuple[int, int], *fits: Fit) -> None:
    found = [fit.coefficients(*it) for fit, it in zip((fits[0], fits[-1]), zip(counts, (SINGLE, DOUBLE)))]
    errors = " and ".join(f"{float(error):.1e}" for _, error in found)
    print(f"/// `{meaning}`, within {errors}.")
    print(f"pub const {name}: [&[f64]; 2] = [&{listed(found[0][0])}, &{listed(found[1][0])}];")


def constant(name: str, number: mpf, *kinds: tuple[int, ...]) -> None:
    lists, ty = [listed(pieces(number, *widths)) for widths in kinds], f"[f64; {len(kinds[0])}]"
    if len(kinds) == 1:
        print(f"pub const {name}: {ty} = {lists[0]};")
    else:
        print(f"pub const {name}: [{ty}; 2] = [{', '.join(lists)}];")


def main() -> None:
    print("//! Written by `tools/coefficients.py`. Of a pair of lists, the first is for singles.")
    print("#![allow(clippy::approx_constant)]\n")
    print("// In pieces. A short first piece has exact products with small whole numbers.")
    constant("LN_2", mp.ln2, (15, SINGLE), (41, DOUBLE))
    constant("HALF_PI", mp.pi / 2, (SINGLE,) * 3, (DOUBLE,) * 3)
    constant("QUARTER_PI", mp.pi / 4, (21, SINGLE), (50, DOUBLE))
    constant("LOG10_E", 1 / mp.ln10, (DOUBLE, DOUBLE))
    constant("TWO_THIRDS", mpf(2) / 3, (DOUBLE, DOUBLE))
    print()

    reach = mp.ln2 / 2 * mpf("1.001")
    exp = Fit(lambda r: (mp.expm1(r) - r) / r**2, lambda r: r**2 / mp.exp(r), -reach, reach)
    series("EXP", "exp(r) = 1 + r + r**2*P(r)", (5, 10), exp)
    log = odd(lambda s: 2 * mp.atanh(s), 3 - 2 * mp.sqrt(2), 2)
    series("LOG", "2*atanh(s) = 2*s + s**3*P(s**2)", (3, 7), log)
    precise = Fit(lambda z: (log.function(z) - mpf(2) / 3) / z, lambda z: z * log.weight(z), log.start, log.end)
    found, error = precise.coefficients(7, DOUBLE)
    print(f"/// `2*atanh(s) = 2*s + 2*s**3/3 + s**5*P(s**2)`, within {float(error):.1e}.")
    print(f"pub const LOG_PRECISE: &[f64] = &{listed(found)};")

    octant = mp.pi / 4 * mpf("1.005")
    series("SIN", "sin(r) = r + r**3*P(r**2)", (4, 7), odd(mp.sin, octant))
    cos = Fit(lambda z: (mp.cos(mp.sqrt(z)) - 1) / z, lambda z: z / mp.cos(mp.sqrt(z)), mpf(0), octant**2)
    series("COS", "cos(r) = 1 + r**2*P(r**2)", (4, 7), cos)
    series("ATAN", "atan(t) = t + t**3*P(t**2)", (6, 14), odd(mp.atan, mpf("0.6")))
    series("TANH", "tanh(x) = x + x**3*P(x**2)", (6, 13), odd(mp.tanh, mpf("0.75")))

    def ratio(z: mpf) -> mpf:
        return mp.erf(mp.sqrt(z)) / mp.sqrt(z)

    near = Fit(lambda z: ratio(z) - 1, lambda z: 1 / ratio(z), mpf(0), mpf(1))
    series("ERF_NEAR", "erf(x) = x + x*P(x**2)", (7, 12), near)

    def far(end: int) -> Fit:
        # The floor keeps the polynomial from straying where its exponential is negligible.
        return Fit(lambda t: mp.log(mp.erfc(t + 1)), lambda t: mp.erfc(t + 1) + 1e-13, mpf(0), mpf(end - 1))

    series("ERF_FAR", "erf(x) = 1 - exp(P(x - 1))", (7, 18), far(4), far(6))


main()
