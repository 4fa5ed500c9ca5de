"""The functions of the standard namespace that tell of dtypes, shapes and devices."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from . import dtypes
from .dtypes import DEFAULTS, DTYPES, GROUPS, NAMES
from .params import DEVICE, Param
from .shapes import lengths

__array_api_version__ = "2025.12"

_KINDS: Mapping[str, tuple[str, ...]] = {
    "bool": GROUPS["bool"],
    "signed integer": GROUPS["signed"],
    "unsigned integer": GROUPS["unsigned"],
    "integral": GROUPS["integer"],
    "real floating": GROUPS["floating"],
    "complex floating": GROUPS["complex"],
    "numeric": GROUPS["numeric"],
}


@dataclass(frozen=True)
class FloatInfo:
    bits: int
    eps: float
    max: float
    min: float
    smallest_normal: float
    dtype: np.dtype[Any]


@dataclass(frozen=True)
class IntegerInfo:
    bits: int
    max: int
    min: int
    dtype: np.dtype[Any]


def _name(function: str, value: Any, among: Sequence[str] = dtypes.ALL) -> str:
    """The name of a dtype, or of an array's."""
    given = value if isinstance(value, type) else getattr(value, "dtype", value)
    try:
        name = NAMES[Param("dtype", "dtype", required=True).convert(given, function)]
    except (TypeError, ValueError):
        raise TypeError(f"{function}: expected a dtype or an array, not {value!r:.60}") from None
    if name not in among:
        raise ValueError(f"{function}: {name} is not {' or '.join(dtypes.describe(among))}")
    return name


def finfo(type: Any, /) -> FloatInfo:
    """The limits of a floating dtype or array, or of the parts of a complex one."""
    info = np.finfo(_name("finfo", type, dtypes.FLOATING + dtypes.COMPLEX))
    limits = map(float, (info.eps, info.max, info.min, info.smallest_normal))
    eps, greatest, least, smallest_normal = limits
    return FloatInfo(info.bits, eps, greatest, least, smallest_normal, info.dtype)


def iinfo(type: Any, /) -> IntegerInfo:
    """The limits of an integer dtype or array."""
    info = np.iinfo(_name("iinfo", type, GROUPS["integer"]))
    return IntegerInfo(info.bits, info.max, info.min, info.dtype)


def can_cast(from_: Any, to: Any, /) -> bool:
    """Whether promoting a dtype or array with the dtype `to` gives `to`."""
    target = _name("can_cast", to)
    return dtypes.common([_name("can_cast", from_), target]) == target


def isdtype(dtype: Any, kind: Any) -> bool:
    """Whether a dtype is another, or of a kind such as "real floating", or fits one of a tuple."""
    name = _name("isdtype", dtype)
    members: list[str] = []
    for each in kind if isinstance(kind, tuple) else (kind,):
        if isinstance(each, str) and each not in _KINDS:
            raise ValueError(f"isdtype: the kind {each!r:.60} is not one of {', '.join(_KINDS)}")
        members += _KINDS[each] if isinstance(each, str) else [_name("isdtype", each)]
    return name in members


def result_type(*arrays_and_dtypes: Any) -> np.dtype[Any]:
    """The dtype that arrays, dtypes and Python scalars are promoted to."""
    if not arrays_and_dtypes:
        raise ValueError("result_type: needs at least one array or dtype")
    operands = [
        type(each) if type(each) in DEFAULTS else _name("result_type", each)
        for each in arrays_and_dtypes
    ]
    return DTYPES[dtypes.common(operands)]


def broadcast_shapes(*shapes: int | Sequence[Any]) -> tuple[Any, ...]:
    """The shape that arrays of these shapes broadcast to. Raises ValueError if there is none."""
    convert = Param("shapes", "shape", required=True).convert
    named = (lengths.plain(each) if type(each) is tuple else each for each in shapes)
    given = [convert(each, "broadcast_shapes") for each in named]
    try:
        for each in given:
            lengths.check_counts(each)
        return lengths.broadcast_shapes(*given)
    except ValueError as error:
        raise ValueError(f"broadcast_shapes: {error}") from None


broadcast_shape = broadcast_shapes


class Info:
    """What this namespace supports."""

    def capabilities(self) -> dict[str, bool | int]:
        return {
            "boolean indexing": True,
            "data-dependent shapes": True,
            "max dimensions": lengths.MOST_AXES,
        }

    def default_device(self) -> Literal["cpu"]:
        return "cpu"

    def devices(self) -> tuple[Literal["cpu"]]:
        return ("cpu",)

    def default_dtypes(self, *, device: Any = None) -> dict[str, np.dtype[Any]]:
        DEVICE.convert(device, "default_dtypes")
        kinds = {"real floating": float, "complex floating": complex, "integral": int}
        return {kind: DTYPES[DEFAULTS[each]] for kind, each in (kinds | {"indexing": int}).items()}

    def dtypes(self, *, device: Any = None, kind: Any = None) -> dict[str, np.dtype[Any]]:
        """The standard's dtypes by name, or those of a kind. float16 is not one of them."""
        DEVICE.convert(device, "dtypes")
        return {
            name: dtype
            for name, dtype in DTYPES.items()
            if name != "float16" and (kind is None or isdtype(dtype, kind))
        }


def __array_namespace_info__() -> Info:
    """The capabilities, devices and dtypes of this namespace."""
    return Info()
