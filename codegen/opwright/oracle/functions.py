"""Calls a function of mpmath at one point, as IEEE 754 would, in bounded time and memory."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from mpmath.libmp import NoConvergence

from ..formula import mathematical as kinds
from .values import (
    SIGN_OF_NAN,
    Value,
    is_complex,
    is_finite,
    is_nan,
    is_negative,
    magnitude,
    mp,
    parts,
    plain,
)

# Beyond 2 ** FAR an argument counts as infinite, and below 2 ** -FAR a function is linear.
FAR = 4096
_SPECIAL_PRECISION = 700
# Above this, mpmath finds e to a whole power by squaring, which for 1e300 takes a second.
_STEEP_PRECISION = 500
_NOISE_BITS = 16


@dataclass
class Blurs:
    """The inexact results of the evaluation that is under way."""

    count: int = 0
    last: Value = None


blurs = Blurs()


def exact_or_blurred(result: Value, args: Sequence[Value], may_be_exact: bool) -> Value:
    """Adds noise to the last bits of a result that has been rounded.

    Without it, log(1 + 1e-300) would be 0 at every precision below 1000 bits, and look settled.
    """
    if not result or not is_finite(result):
        return result
    if may_be_exact and all(each._mpf_[3] < mp.prec - 24 for each in parts(result)):
        return result
    seed = hash((*(hash(part) for each in args for part in parts(each)), mp.prec))
    noise = (seed % (1 << _NOISE_BITS) + 16) * (1 if seed & (1 << 20) else -1)
    blurs.count += 1
    blurs.last = result + result * mp.ldexp(noise, -mp.prec)
    return blurs.last


def call(name: str, args: Sequence[Value], real: bool) -> Value:
    """`real` says that a complex result is NaN."""
    if any(each is None for each in args):
        return None
    if not args:
        value = plain(+getattr(mp, name))
        return exact_or_blurred(value, [value] if is_finite(value) else [], name == "j")
    first = args[0]
    if name in kinds.TESTS:
        return bool(getattr(mp, name)(first))
    if name in ("re", "im"):
        return (*parts(first), 0.0)[name == "im"]
    if name == "conj" and type(first) is complex:
        return first.conjugate()
    if any(is_complex(each) and not is_finite(each) for each in args):
        return None
    if missing := [each for each in args if is_nan(each)]:
        return (SIGN_OF_NAN if name == "sign" else missing[0]) if real else None

    result = _in_reach(name, args)
    if result is None and real and name in kinds.MONOTONE and not args[1:] and not is_finite(first):
        # A function that has left the real line, as log has below 0, stays off it at infinity.
        far = _guarded(name, [math.copysign(2.0**60, first)])
        result = far if is_complex(far) and far.imag else None
    if is_complex(result) and real:
        result = math.nan if result.imag else result.real
    if not real and result is not None:
        result = mp.mpc(result) if is_finite(result) else complex(result)
    if type(result) is not mp.mpf and type(result) is not mp.mpc:
        return result
    if not result and real:
        return _zero(name, args)
    if name in kinds.EXACT or all(not each or not is_finite(each) for each in args):
        return exact_or_blurred(result, args, True)
    whole = name in kinds.ROOTS and all(each._mpf_[3] < mp.prec // 3 for each in parts(result))
    return exact_or_blurred(result, args, whole)


def _in_reach(name: str, args: Sequence[Value]) -> Value:
    sizes = [magnitude(each) if each and is_finite(each) else 0 for each in args]
    if name not in kinds.ELEMENTARY:
        free = name in kinds.ASYMPTOTIC and not is_complex(args[-1])
        bounded = sizes[:-1] if free else sizes
        if mp.prec > _SPECIAL_PRECISION or any(not -200 < each <= 8 for each in bounded):
            return None
    if (
        name in ("erfc", "ncdf")
        and len(args) == 1
        and 64 < sizes[0] <= FAR // 4
        and not is_complex(args[0])
    ):
        return (
            _gaussian_tail(args[0]) if name == "erfc" else _gaussian_tail(-args[0] / mp.sqrt(2)) / 2
        )
    if name in kinds.STEEP and mp.prec > _STEEP_PRECISION and 32 < sizes[0] <= FAR:
        if name != "exp" or is_complex(args[0]):
            return None
        args = [mp.fadd(args[0], mp.ldexp(1, -2 * mp.prec), exact=True)]
    if name in kinds.ANY_SIZE:
        return _guarded(name, args)
    if any(map(is_complex, args)):
        sizes = [magnitude(p) for each in args for p in parts(each) if p and is_finite(p)]
        if any(abs(each) > FAR for each in sizes):
            return None
        # mpmath adds a small part to 1, and so finds that asin(1e-70j) is 0, or misses a cut.
        with mp.extraprec(-int(min([0, *sizes]))):
            return _guarded(name, args)
    if max(sizes) > FAR and name not in kinds.LOGARITHMIC:
        return _at_infinity(name, args, FAR)
    if min(sizes) < -FAR:
        if len(args) > 1:
            return None
        nearer = mp.ldexp(mp.sign(args[0]), -FAR)
        result = _guarded(name, [nearer])
        if not result or not is_finite(result):
            return result
        return result * (args[0] / nearer) ** round(-magnitude(result) / FAR)
    return _guarded(name, args)


def _gaussian_tail(x: Value) -> Value:
    """erfc of a huge value, for which mpmath raises its own precision and becomes slow."""
    if x < 0:
        return mp.mpf(2)
    return _in_reach("exp", [-mp.fmul(x, x, exact=True)]) / (x * mp.sqrt(mp.pi))


def _at_infinity(name: str, args: Sequence[Value], beyond: int) -> Value:
    far = [is_finite(each) and magnitude(each) > beyond for each in args]
    if not any(far):
        return None
    infinite = [math.inf * int(mp.sign(a)) if f else a for a, f in zip(args, far, strict=True)]
    limit = _guarded(name, infinite)
    return None if is_nan(limit) else limit


def _guarded(name: str, args: Sequence[Value]) -> Value:
    function = getattr(mp, name)
    if name in kinds.ROUNDING and not is_finite(args[0]):
        return args[0]
    try:
        if any(type(each) is complex for each in args):
            return plain(off_the_cut(function, args))
        result = plain(function(*args))
    except OverflowError:
        return None if any(map(is_complex, args)) else _at_infinity(name, args, 256)
    except (NoConvergence, NotImplementedError, TypeError):
        return None
    except (ValueError, ZeroDivisionError) as error:
        # "cannot convert" is mpmath tripping over an infinity, which says nothing of the value.
        if any(map(is_complex, args)) or any(e in str(error) for e in ("converge", "convert")):
            return None
        return _at_pole(function, args)
    return mp.convert(result) if type(result) is int else result


def _at_pole(function: Callable[..., Value], args: Sequence[Value]) -> float:
    """The infinity that both sides tend to, or the side of a signed zero; otherwise NaN."""
    *fixed, at = args
    if not is_finite(at):
        return math.nan
    sides = [-1 if is_negative(at) else 1] if type(at) is float and not at else [-1, 1]
    limits = set()
    for side in sides:
        try:
            near, nearer = (
                mp.re(function(*fixed, mp.fadd(at, mp.ldexp(side, -bits), exact=True)))
                for bits in (40, 80)
            )
        except (ValueError, ZeroDivisionError, OverflowError, NoConvergence):
            return math.nan
        limits.add(math.inf * int(mp.sign(nearer - near)) if abs(nearer - near) > 1 else math.nan)
    return limits.pop() if len(limits) == 1 else math.nan


def off_the_cut(function: Callable[..., Value], args: Sequence[Value]) -> Value:
    """mpmath has no signed zero, which on a branch cut says which side is meant."""
    result = function(*args)
    moved = [_nudged(each) if type(each) is complex else each for each in args]
    if (
        not result
        or not mp.isfinite(result)
        or all(a is b for a, b in zip(args, moved, strict=True))
    ):
        return result
    beside = function(*moved)
    return beside if abs(beside - result) > mp.ldexp(abs(result), -45) else result


def _nudged(value: complex) -> Value:
    if value.real and value.imag:
        return value
    step = mp.ldexp(min(abs(value) or 1, 1), -100)
    return mp.mpc(*(each or (-step if is_negative(each) else step) for each in parts(value)))


def _zero(name: str, args: Sequence[Value]) -> Value:
    """A zero result, with its sign where that is known."""
    first = args[0]
    if name in ("fabs", "sign", "sqrt") and not is_complex(first) and not first:
        return first if name == "sqrt" else 0.0
    if len(args) > 1 or is_complex(first) or (type(first) is mp.mpf and not first):
        return mp.zero
    if name in kinds.ROUNDING:
        return -0.0 if is_negative(first) else 0.0
    if type(first) is not float:
        return mp.zero
    if first == 0:
        beside = _guarded(name, [math.copysign(2.0**-30, first)])
        return mp.zero if type(beside) is not mp.mpf else -0.0 if beside < 0 else 0.0
    return 0.0 if name in kinds.ELEMENTARY else mp.zero
