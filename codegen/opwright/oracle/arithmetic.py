"""The operators and casts of the formula language at one point, at mpmath's current precision."""

import math
import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from opwright_runtime import dtypes, scalars

from ..formula.syntax import COMPARISONS
from .functions import FAR, call, exact_or_blurred, off_the_cut
from .values import (
    INDETERMINATE,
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

UFUNCS: Mapping[str, Callable[..., Any]] = {
    "pow": np.power,
    "bitwise_invert": np.invert,
    "bitwise_left_shift": np.left_shift,
    "bitwise_right_shift": np.right_shift,
}


def ufunc(name: str) -> Callable[..., Any]:
    """NumPy's function for a built-in op."""
    return UFUNCS.get(name) or getattr(np, name)


def operate(name: str, dtype: str, args: Sequence[Value]) -> Value:
    """A built-in op that computes in `dtype`."""
    if name == "where":
        if args[0] is None:
            return args[1] if is_nan(args[1]) and is_nan(args[2]) else None
        return args[1 if args[0] else 2]
    if name in ("logical_and", "logical_or"):
        decisive = name == "logical_or"
        if any(each is not None and bool(each) == decisive for each in args):
            return decisive
        return None if any(each is None for each in args) else not decisive
    if any(each is None for each in args):
        spreads = dtype in dtypes.FLOATING and name not in (*COMPARISONS, "pow")
        return next(filter(is_nan, args), None) if spreads else None
    if name in COMPARISONS or name == "logical_not":
        return _test(name, args)
    if dtype not in dtypes.FLOATING + dtypes.COMPLEX:
        return _integer(name, dtype, args)
    if len(args) == 1:
        return args[0] if name == "positive" or args[0] is INDETERMINATE else _negated(args[0])
    if dtype in dtypes.COMPLEX:
        return _complex(name, *args)
    return _real(name, *args)


def _test(name: str, args: Sequence[Value]) -> bool | None:
    if len(args) > 1 and any(map(is_nan, args)):
        return None if any(each is SIGN_OF_NAN for each in args) else name == "not_equal"
    return bool(scalars.OPERATIONS[name](*args))


def _negated(value: Value) -> Value:
    return -value if type(value) in (float, complex) else mp.fneg(value, exact=True)


def wrapped(value: int, dtype: str) -> int:
    if dtype == "bool":
        return bool(value)
    bits = dtypes.DTYPES[dtype].itemsize * 8
    half = 1 << (bits - 1) if dtype in dtypes.SIGNED else 0
    return ((value + half) & ((1 << bits) - 1)) - half


def _integer(name: str, dtype: str, args: Sequence[int]) -> int | None:
    left, right = args[0], args[-1]
    if name in ("floor_divide", "remainder") and right == 0:
        return 0
    if name == "bitwise_invert" and dtype == "bool":
        return not left
    if name == "pow":
        return None if right < 0 else wrapped(pow(left, right, 1 << 64), dtype)
    if name.endswith("_shift") and not 0 <= right < 64:
        args = left, 64
    return wrapped(scalars.OPERATIONS[name](*args), dtype)


def _real(name: str, left: Value, right: Value) -> Value:
    if left and right and is_finite(left) and is_finite(right):
        return _ORDINARY[name](mp.convert(left), mp.convert(right))
    if name == "floor_divide":
        name = "divide"
    if name in ("add", "subtract") and is_finite(left) and is_finite(right) and (left or right):
        return left or (right if name == "add" else _negated(right))
    if name == "remainder" and left and is_finite(left) and right and not is_nan(right):
        return left if is_negative(left) == is_negative(right) else right
    with np.errstate(all="ignore"):
        result = float(ufunc(name)(_class_of(left), _class_of(right, exponent=name == "pow")))
    if result != result:
        # A remainder by 0, or of infinity, has no limit that a kernel might give instead.
        made = math.nan if name == "remainder" else INDETERMINATE
        return next(filter(is_nan, (left, right)), made)
    signless = any(type(each) is mp.mpf and not each for each in (left, right))
    return mp.zero if signless and result == 0 else result


def _class_of(value: Value, exponent: bool = False) -> float:
    """A float that IEEE 754's special cases treat as they treat the value."""
    if not value or not is_finite(value):
        return float(value)
    if exponent:
        power = mp.convert(value)._mpf_[2]
        size = 0.75 if power < 0 else 3.0 if power == 0 else 4.0  # NumPy takes 0.5 for a root
    else:
        size = 0.5 if -1 < value < 1 else 1.0 if value in (-1, 1) else 2.0
    return -size if value < 0 else size


def _add(left: Value, right: Value) -> Value:
    span = max(magnitude(left), magnitude(right)) - min(left._mpf_[2], right._mpf_[2])
    total = left + right
    # The zero of a cancellation is left unsigned: exp(x) - 1 says nothing of expm1(-0.0).
    return exact_or_blurred(total, (left, right), span < mp.prec)


def _multiply(left: Value, right: Value) -> Value:
    return exact_or_blurred(left * right, (left, right), left._mpf_[3] + right._mpf_[3] <= mp.prec)


def _divide(left: Value, right: Value) -> Value:
    quotient = left / right
    return exact_or_blurred(quotient, (left, right), mp.fmul(quotient, right, exact=True) == left)


def _divmod(left: Value, right: Value) -> tuple[Value, Value]:
    if magnitude(left) - magnitude(right) > FAR:
        return None, None
    if magnitude(left) < magnitude(right):
        return (0.0, left) if (left < 0) == (right < 0) else (-1.0, _add(left, right))
    unit = min(left._mpf_[2], right._mpf_[2])
    quotient, rest = divmod(int(mp.ldexp(left, -unit)), int(mp.ldexp(right, -unit)))
    zero = -0.0 if right < 0 else 0.0
    return mp.convert(quotient) or 0.0, mp.ldexp(mp.convert(rest), unit) or zero


def _power(base: Value, exponent: Value) -> Value:
    whole = exponent._mpf_[2] >= 0
    if base < 0 and not whole:
        return math.nan
    if whole and abs(exponent) <= 64:
        result = base ** int(exponent)
        short = base._mpf_[3] * abs(exponent) < mp.prec or base._mpf_[3] == 1
        return exact_or_blurred(result, (base, exponent), short)
    size = mp.fneg(base, exact=True) if base < 0 else base
    if size == 1:
        result = mp.one
    elif size == 2 and whole and magnitude(exponent) < 32:
        result = mp.ldexp(1, int(exponent))
    else:
        with mp.extraprec(40):
            logarithm = mp.log(size) * exponent
        result = call("exp", [logarithm], real=True)
    return _negated(result) if base < 0 and exponent._mpf_[2] == 0 else result


_ORDINARY: Mapping[str, Callable[[Value, Value], Value]] = {
    "add": _add,
    "subtract": lambda left, right: _add(left, _negated(right)),
    "multiply": _multiply,
    "divide": _divide,
    "floor_divide": lambda left, right: _divmod(left, right)[0],
    "remainder": lambda left, right: _divmod(left, right)[1],
    "pow": _power,
}


def _complex(name: str, left: Value, right: Value) -> Value:
    """Only finite results are known: C and NumPy do not agree on the others."""
    if not is_finite(left) or not is_finite(right) or (name == "divide" and not right):
        return None
    if name == "pow":
        if not left or not right:
            return complex(1) if not right else complex(0) if right.real > 0 else None
        logarithm = exact_or_blurred(off_the_cut(mp.log, [left]), (left,), False)
        return call("exp", [_complex("multiply", logarithm, right)], real=False)
    args = mp.mpc(mp.convert(left)), mp.mpc(mp.convert(right))
    result = plain(getattr(operator, "truediv" if name == "divide" else name[:3])(*args))
    sizes = [magnitude(part) for each in args for part in parts(each) if part]
    swamped = bool(sizes) and max(sizes) - min(sizes) > mp.prec // 3
    return exact_or_blurred(result, args, not swamped)


def cast(value: Value, dtype: str) -> Value:
    """A value as one of a dtype's kind. A floating value is not rounded."""
    if value is None:
        return None
    if dtype == "bool":
        return bool(value)
    if dtype in dtypes.COMPLEX:
        if is_complex(value):
            return value
        return complex(value) if type(value) is float else mp.mpc(value)
    value = parts(value)[0]
    if dtype in dtypes.FLOATING:
        return (mp.convert(int(value)) or 0.0) if isinstance(value, int) else value
    if isinstance(value, int):
        return wrapped(value, dtype)
    # C leaves undefined what a float becomes in an integer type that cannot hold it.
    if not is_finite(value) or magnitude(value) > 64:
        return None
    whole = int(value) if magnitude(value) > 0 else 0
    return whole if whole == wrapped(whole, dtype) else None
