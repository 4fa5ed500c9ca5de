"""The dtypes and their groups, and the rules that promote operand types to one dtype."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias, TypeVar

import numpy as np

Value = TypeVar("Value")

# What promotion sees of an operand: a dtype's name, or the class of a Python scalar, which is weak.
OperandType: TypeAlias = str | type

SIGNED = ("int8", "int16", "int32", "int64")
UNSIGNED = ("uint8", "uint16", "uint32", "uint64")
FLOATING = ("float16", "float32", "float64")
COMPLEX = ("complex64", "complex128")
NUMERIC = SIGNED + UNSIGNED + FLOATING + COMPLEX
ALL = ("bool", *NUMERIC)

# From the most specific to the least.
GROUPS: Mapping[str, tuple[str, ...]] = {
    "bool": ("bool",),
    "signed": SIGNED,
    "unsigned": UNSIGNED,
    "floating": FLOATING,
    "complex": COMPLEX,
    "integer": SIGNED + UNSIGNED,
    "numeric": NUMERIC,
    "all": ALL,
}

DTYPES: Mapping[str, np.dtype[Any]] = {name: np.dtype(name) for name in ALL}
NAMES: Mapping[np.dtype[Any], str] = {
    spelling: name for name, dtype in DTYPES.items() for spelling in (dtype, dtype.newbyteorder())
}

# The dtype of a Python scalar that meets no array.
DEFAULTS: Mapping[type, str] = {bool: "bool", int: "int64", float: "float64", complex: "complex128"}

_RANKS = {"b": 0, "i": 1, "u": 1, "f": 2, "c": 3}


def name_of(dtype: Any) -> str:
    """Other libraries' dtypes print as NumPy's names, after a prefix."""
    return NAMES.get(dtype) or str(dtype).rpartition(".")[2]


def rank(operand: OperandType) -> int:
    """Orders the kinds: bool, integer, floating, complex."""
    return _RANKS[DTYPES[operand if isinstance(operand, str) else DEFAULTS[operand]].kind]


def working(dtype: str) -> str:
    """The dtype that the steps of a body run in."""
    return "float32" if dtype == "float16" else dtype


def real_of(dtype: str) -> str:
    return {"complex64": "float32", "complex128": "float64"}.get(dtype, dtype)


def pick(cases: Mapping[str, Value], dtype: str) -> Value | None:
    """The case whose key, a dtype or a group, is the most specific one for a dtype."""
    for key in (dtype, working(dtype)):
        if key in cases:
            return cases[key]
    for key, members in GROUPS.items():
        if key in cases and dtype in members:
            return cases[key]
    return None


def describe(dtypes: Sequence[str]) -> list[str]:
    """Names a set of dtypes briefly, by whole groups where it can."""
    left = set(dtypes)
    names = {}
    for group, members in reversed(list(GROUPS.items())):
        if left.issuperset(members):
            left.difference_update(members)
            names[members[0]] = group
    return [names.get(name, name) for name in ALL if name in left or name in names]


def limit(name: str, dtype: str) -> int | float:
    """The value of `dtype_min`, `dtype_max`, `dtype_eps` or `dtype_bits`."""
    field = name.removeprefix("dtype_")
    if field == "bits":
        return DTYPES[dtype].itemsize * 8
    if dtype in FLOATING + COMPLEX:
        return float(getattr(np.finfo(dtype), field))
    if field == "eps":
        return 1
    return int(field == "max") if dtype == "bool" else int(getattr(np.iinfo(dtype), field))


def common(operands: Sequence[OperandType]) -> str:
    """NumPy 2's result type."""
    first = operands[0]
    if isinstance(first, str) and operands.count(first) == len(operands):
        return first
    return NAMES[np.result_type(*(each if isinstance(each, str) else each() for each in operands))]


def _to_float(operands: Sequence[OperandType]) -> str:
    dtype = common(operands)
    return dtype if rank(dtype) >= rank(float) else "float64"


def _accumulate(operands: Sequence[OperandType]) -> str:
    dtype = common(operands)
    if dtype in UNSIGNED:
        return "uint64"
    return "int64" if rank(dtype) <= rank(int) else dtype


def _first(operands: Sequence[OperandType]) -> str:
    return common(operands[:1])


def _strict(operands: Sequence[OperandType]) -> str:
    arrays = {each for each in operands if isinstance(each, str)}
    dtype = common(operands)
    if arrays and arrays != {dtype}:
        raise TypeError("its inputs must have one dtype")
    return dtype


PROMOTIONS: Mapping[str, Callable[[Sequence[OperandType]], str]] = {
    "common": common,
    "to_float": _to_float,
    "accumulate": _accumulate,
    "first": _first,
    "strict": _strict,
    "ordered": common,  # Signature.resolve keeps int64 and uint64 apart
    "none": common,  # this only picks the body: the inputs are not cast
}
