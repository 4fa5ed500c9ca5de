"""Fits the vector math's polynomials and writes them, with its constants, as C headers."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from minimax import Function, Real, fit, rounded
from mpmath import mp

HEADERS = Path(__file__).parents[1] / "runtime/opwright_runtime/include/opwright/math"


@dataclass(frozen=True)
class Precision:
    ctype: str
    suffix: str
    bits: int
    bias: int

    def literal(self, value: Real) -> str:
        digits, exponent = float(rounded(value, self.bits)).hex().split("p")
        return f"{digits.rstrip('0').rstrip('.')}p{exponent}{self.suffix}"


FLOAT = Precision("float", "f", 24, 127)
DOUBLE = Precision("double", "", 53, 1023)


@dataclass(frozen=True)
class Polynomial:
    """`weight` turns an error in `function` into the relative error of the final result."""

    name: str
    meaning: str
    function: Function
    weight: Function
    low: Real
    high: Real
    terms: int


def odd(name: str, f: Function, limit: Real, terms: int, pin: Real | None = None) -> Polynomial:
    """The P of f(r) = r + r**3 P(r**2), closest around r = `pin`."""

    def function(z: Real) -> Real:
        return (f(mp.sqrt(z)) / mp.sqrt(z) - 1) / z

    def weight(z: Real) -> Real:
        r = mp.sqrt(z)
        return r * z / f(r) * (1 if pin is None else pinned(r - pin))

    return Polynomial(name, f"{name}(r) = r + r^3 P(r^2)", function, weight, 0, limit**2, terms)


def pinned(distance: Real) -> Real:
    """Extra weight at a point where users expect the nearest number, such as cos(0) = 1."""
    return 1 + 15 * mp.exp(-((distance * 200) ** 2))


def exponentials(single: bool) -> Iterator[Polynomial]:
    half = mp.ln2 / 2 * 1.001
    yield Polynomial(
        "exp",
        "exp(r) = 1 + r P(r)",
        lambda r: mp.expm1(r) / r,
        lambda r: r / mp.exp(r),
        -half,
        half,
        6 if single else 11,
    )
    yield Polynomial(
        "exp2",
        "2^r = 1 + r P(r)",
        lambda r: (2**r - 1) / r,
        lambda r: r / 2**r,
        -0.5,
        0.5,
        6 if single else 11,
    )
    yield Polynomial(
        "expm1",
        "expm1(r) = r + r^2 P(r)",
        lambda r: (mp.expm1(r) - r) / r**2,
        lambda r: r**2 / mp.expm1(r),
        -half,
        half,
        5 if single else 11,
    )
    yield odd("sinh", mp.sinh, half, 2 if single else 5)
    yield Polynomial(
        "cosh",
        "cosh(r) = 1 + r^2 P(r^2)",
        lambda z: (mp.cosh(mp.sqrt(z)) - 1) / z,
        lambda z: z,
        0,
        half**2,
        3 if single else 5,
    )
    yield odd("tanh", mp.tanh, half / 2, 3 if single else 6)


def logarithms(single: bool) -> Iterator[Polynomial]:
    low, high = mp.sqrt(0.5) - 1, mp.sqrt(2) - 1
    widest = 2 * high / (2 + high)

    def cubic(z: Real) -> Real:
        return (2 * mp.atanh(mp.sqrt(z) / 2) / mp.sqrt(z) - 1) / z

    if single:
        yield Polynomial(
            "log",
            "log(1 + f) = f + f^2 P(f)",
            lambda f: (mp.log1p(f) - f) / f**2,
            lambda f: f**2 / mp.log1p(f),
            low,
            high,
            8,
        )
    else:
        yield Polynomial(
            "log",
            "2 atanh(s) = 2 s + s^3 P(s^2)",
            lambda z: 8 * cubic(4 * z),
            lambda z: z / 2,
            0,
            widest**2 / 4,
            7,
        )
    twelfth = rounded(mp.mpf(1) / 12, (FLOAT if single else DOUBLE).bits)
    yield Polynomial(
        "pow",
        "2 atanh(s / 2) = s + s^3 (P(s^2) + 1 / 12, rounded)",
        lambda z: cubic(z) - twelfth,
        lambda z: z,
        0,
        widest**2,
        4 if single else 8,
    )
    yield Polynomial(
        "cbrt",
        "cbrt(1 + f) = P(f), to half the precision",
        lambda f: mp.cbrt(1 + f),
        lambda f: 1 / mp.cbrt(1 + f),
        low,
        high,
        4 if single else 10,
    )


def tan_denominator(single: bool) -> list[Real]:
    """The coefficients in r**2 of the denominator of a Padé approximant to tan(r) / r."""
    degree = 2 if single else 4
    series = mp.taylor(mp.tan, 0, 4 * degree + 1)[1::2]
    bits = (FLOAT if single else DOUBLE).bits
    return [rounded(c, bits) for c in mp.pade(series, degree, degree)[1]]


def circular(single: bool) -> Iterator[Polynomial]:
    # The quotient by pi is rounded, so a large angle is reduced to a little past the half.
    slack = 0.045 if single else 0.002
    denominator = tan_denominator(single)[::-1]
    # The peak is raised until all that should round to 1 comes within one ULP of it.
    lift = 2**-27 if single else 2**-55
    yield odd(
        "sin",
        lambda r: mp.sin(r) + lift * (2 * r / mp.pi) ** 7,
        mp.pi / 2 + slack,
        4 if single else 8,
        pin=mp.pi / 2,
    )
    yield odd(
        "tan_numerator",
        lambda r: mp.tan(r) * mp.polyval(denominator, r * r),
        mp.pi / 4 + slack,
        2 if single else 4,
    )
    yield odd("asin", mp.asin, 0.5, 5 if single else 12)
    yield odd("atan", mp.atan, 1, 8 if single else 20, pin=1)


def erfc_pole(single: bool) -> float:
    return 2.5 if single else 4


def error_functions(single: bool) -> Iterator[Polynomial]:
    # The floor keeps the exponent near the truth where erf has already rounded to 1.
    floor = 1e-6 if single else 1e-15
    yield Polynomial(
        "erf",
        "erfc(a) = exp(-a - a P(a))",
        lambda a: -mp.log(mp.erfc(a)) / a - 1,
        lambda a: a * (mp.erfc(a) + floor) / mp.erf(a),
        0,
        4.1 if single else 6.1,
        8 if single else 23,
    )
    pole, last = erfc_pole(single), 10.1 if single else 27.3

    def scaled(t: Real) -> Real:
        a = pole * (0.5 + t) / (0.5 - t)
        return mp.erfc(a) * mp.exp(a * a) * (1 + 2 * a)

    yield Polynomial(
        "erfc",
        "erfc(a) = exp(-a^2) (1 + P(a / (a + erfc_pole) - 1 / 2)) / (1 + 2 a)",
        lambda t: scaled(t) - 1,
        lambda t: pinned(t + 0.5) / scaled(t),
        -0.5,
        last / (last + pole) - 0.5,
        10 if single else 23,
    )


def pieces(value: Real, *widths: int) -> Iterator[Real]:
    """Numbers of the given widths in bits that add up to `value`, the largest first."""
    for width in widths:
        piece = rounded(value, width)
        value -= piece
        yield piece


def constants(precision: Precision) -> Iterator[str]:
    bits = precision.bits
    short = bits - precision.bias.bit_length() - 1  # times any exponent, this is still exact
    values = {
        "ln2": mp.ln2,
        "log2_e": 1 / mp.ln2,
        "log10_e": 1 / mp.ln10,
        "sqrt_half": mp.sqrt(0.5),
        "inverse_pi": 1 / mp.pi,
        "cbrt2_odd": (mp.cbrt(2) - mp.cbrt(0.5)) / 2,
        "cbrt2_even": (mp.cbrt(2) + mp.cbrt(0.5)) / 2 - 1,
        "erfc_pole": erfc_pole(precision is FLOAT),
    }
    for name, value, widths in [
        ("ln2", mp.ln2, (short, bits)),
        ("log10_2", mp.log10(2), (bits, bits)),
        ("pi", mp.pi, (bits, bits, bits)),
    ]:
        ends = ("hi", "lo", "rest")
        values |= {f"{name}_{e}": v for e, v in zip(ends, pieces(value, *widths), strict=False)}
    for name, value in values.items():
        yield f"static const real F({name}) = {precision.literal(value)};"
    if precision is FLOAT:
        yield "\n/* 1 / pi in pieces whose products with a float are exact. */"
        yield "static const double F(inverse_pi_pieces)[] = {"
        yield from (f"    {DOUBLE.literal(piece)}," for piece in pieces(1 / mp.pi, *[29] * 6))
    else:
        yield "\n/* Row i is 2^(16 i - 8) / pi, less an even number, in pieces of 50 bits. */"
        yield "static const double F(inverse_pi_windows)[] = {"
        for exponent in range(-8, precision.bias - bits + 2, 16):
            yield f"    {', '.join(map(DOUBLE.literal, window(exponent)))},"
    yield "};"


def window(exponent: int) -> list[Real]:
    with mp.workprec(exponent + 300):
        rest, found = mp.ldexp(1, exponent) / mp.pi, []
        for last in (1, -50, -100, -150):
            found.append(mp.ldexp(mp.nint(mp.ldexp(rest, -last)), last))
            rest -= found[-1]
        return [*found[1:], rest]


def evaluator(name: str, comment: str, literals: list[str]) -> Iterator[str]:
    """Horner's rule. A long polynomial starts as two chains in x**2, which halves its latency."""
    yield f"\n/* {comment} */"
    yield f"OW_INLINE real F({name}_poly)(real x) {{"
    rest = literals[::-1]
    if len(rest) >= 8:
        yield f"    real xx = F(square)(x), p = {rest.pop(0)}, q = {rest.pop(0)};"
        chains = ["p", "q"]
        while len(rest) > 2:
            yield f"    {chains[0]} = FMA({chains[0]}, xx, {rest.pop(0)});"
            chains.reverse()
        yield f"    p = FMA({chains[0]}, x, {chains[1]});"
    else:
        yield f"    real p = {rest.pop(0)};"
    yield from (f"    p = FMA(p, x, {literal});" for literal in rest[:-1])
    yield f"    return FMA(p, x, {rest[-1]});\n}}"


def header(precision: Precision) -> Iterator[str]:
    single = precision is FLOAT
    yield f"/* Constants and polynomials in {precision.ctype}. Written by tools/fit_math.py. */\n"
    yield from constants(precision)
    for family in (exponentials, logarithms, circular, error_functions):
        for p in family(single):
            coefficients, error = fit(
                p.function, p.low, p.high, p.terms, weight=p.weight, bits=precision.bits
            )
            comment = f"{p.meaning}; error 2^{float(mp.log(error, 2)):.1f}"
            yield from evaluator(p.name, comment, [precision.literal(c) for c in coefficients])
    yield from evaluator(
        "tan_denominator",
        "tan(r) = tan_numerator(r) / (1 + r^2 P(r^2))",
        [precision.literal(c) for c in tan_denominator(single)[1:]],
    )


def main() -> None:
    mp.dps = 80
    for precision in (FLOAT, DOUBLE):
        (HEADERS / f"fitted_{precision.ctype}.h").write_text("\n".join(header(precision)) + "\n")


if __name__ == "__main__":
    main()
