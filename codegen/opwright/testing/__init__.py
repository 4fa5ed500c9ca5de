"""The checks that generated tests declare. Each takes a subject, and fails with a minimal input."""

from .examples import check_examples
from .gradients import check_forward_mode, check_gradients, check_second_order
from .graphs import check_graphs
from .layouts import check_layouts
from .promotion import check_promotion
from .refusals import check_refusals
from .subject import Subject, each_dtype
from .values import check_laws, check_values

__all__ = [
    "Subject",
    "check_examples",
    "check_forward_mode",
    "check_gradients",
    "check_graphs",
    "check_laws",
    "check_layouts",
    "check_promotion",
    "check_refusals",
    "check_second_order",
    "check_values",
    "each_dtype",
]
