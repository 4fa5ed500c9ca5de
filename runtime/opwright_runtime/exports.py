"""What `opwright_ops` exports besides its ops: for each module of the runtime, the names in it."""

from collections.abc import Mapping

from .dtypes import ALL

EXPORTS: Mapping[str, tuple[str, ...]] = {
    "constants": (*ALL, "e", "inf", "nan", "newaxis", "pi"),
}
