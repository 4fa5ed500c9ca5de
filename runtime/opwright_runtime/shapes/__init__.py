"""The rules that an entry's `shape` may name, and the helpers that its kernels may call."""

from .axes import along, at_least, expanded, moved, permuted, reduced, same, squeezed, swapped
from .creation import given, grid, matrix, stepped
from .indexing import (
    add_at,
    along_key,
    assigned,
    indexed,
    may_repeat,
    mirrored,
    nonzero,
    scattered,
    searched,
    signed,
    taken,
    taken_along,
    unique,
)
from .joining import (
    concatenated,
    differenced,
    joined_columns,
    joined_rows,
    split,
    stacked,
    unstacked,
)
from .lengths import Number, Shape, product
from .products import contracted, contracted_axes, dotted
from .resizing import broadcast, broadcast_each, repeated, reshaped, rolled, tiled
from .signatures import gufunc

__all__ = [
    "RULES",
    "Number",
    "Shape",
    "add_at",
    "along_key",
    "contracted_axes",
    "gufunc",
    "may_repeat",
    "mirrored",
    "product",
    "reduced",
    "signed",
]

RULES = {
    rule.__name__: rule
    for rule in (
        *(along, at_least, expanded, moved, permuted, reduced, same, squeezed, swapped),
        *(given, grid, matrix, stepped),
        *(assigned, indexed, nonzero, scattered, searched, taken, taken_along, unique),
        *(concatenated, differenced, joined_columns, joined_rows, split, stacked, unstacked),
        *(contracted, dotted),
        *(broadcast, broadcast_each, repeated, reshaped, rolled, tiled),
    )
}
